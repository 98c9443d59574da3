import type { Stored } from "../meta/views.js";
import { type Fields, getField, setField } from "../util/json.js";
import { defineManagedFields, packedFieldsOf } from "./managed-fields.js";
import { PackedFields } from "./packed-fields.js";
import { sharedPart } from "./share.js";

/**
 * `freezeSharing` for a whole object, which parses no packed `managedFields`, neither its own nor a
 * relative's. An object that equals `previous` gives `previous`.
 */
export function shareStored(
  object: Stored,
  previous: Stored | undefined,
  neighbour: Stored | undefined,
): Stored {
  const fields = object as object as Fields;
  for (const key in fields) {
    const part =
      key === "metadata"
        ? shareMetadata(fields[key] as Fields, previous?.metadata, neighbour?.metadata)
        : sharedPart(fields[key], fieldOf(previous, key), fieldOf(neighbour, key));
    setField(fields, key, part);
  }
  return previous?.metadata === object.metadata && hasSameParts(object, previous)
    ? previous
    : Object.freeze(object);
}

/** A copy, because turning a field into a getter would make the object a larger and slower kind. */
function shareMetadata(
  parsed: Fields,
  previous: Stored["metadata"] | undefined,
  neighbour: object | undefined,
): object {
  const metadata: Fields = {};
  for (const key in parsed) {
    const part = parsed[key];
    if (key === "managedFields" && part instanceof PackedFields) {
      const before = packedFieldsOf(previous);
      defineManagedFields(metadata, before?.isSame(part) ? before : part);
    } else {
      setField(metadata, key, sharedPart(part, fieldOf(previous, key), fieldOf(neighbour, key)));
    }
  }
  const isUnchanged =
    previous !== undefined &&
    previous.resourceVersion === metadata.resourceVersion &&
    hasSameParts(metadata, previous);
  return isUnchanged ? previous : Object.freeze(metadata);
}

/** A field to share with, which packed `managedFields` are not. */
function fieldOf(relative: object | undefined, key: string): unknown {
  if (key === "managedFields" && packedFieldsOf(relative)) return undefined;
  return key === "__proto__"
    ? getField(relative as Fields, key)
    : (relative as Fields | undefined)?.[key];
}

function hasSameParts(a: object, b: object): boolean {
  const [ours, theirs] = [Object.keys(a), Object.keys(b)];
  return (
    packedFieldsOf(a) === packedFieldsOf(b) &&
    ours.length === theirs.length &&
    ours.every((key, at) => key === theirs[at] && Object.is(fieldOf(a, key), fieldOf(b, key)))
  );
}
