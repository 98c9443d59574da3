import type { Cached } from "../meta/views.js";
import type { Entry } from "./entry-template.js";
import type { PackedFields } from "./packed-fields.js";
import { type Fields, setField } from "../util/json.js";

type Metadata = Pick<Cached["metadata"], "managedFields">;

/** Unlike a private field, a symbol is also found through a proxy or a copy of the descriptors. */
const PACKED = Symbol("packed managedFields");
const INSPECT = Symbol.for("nodejs.util.inspect.custom");

interface Holder {
  readonly [PACKED]: PackedFields;
}

// Every object has the same two functions, so that V8 gives them all one hidden class.
const GETTER: PropertyDescriptor = {
  enumerable: true,
  get(this: Holder) {
    return this[PACKED].value;
  },
};
const PRINTER: PropertyDescriptor = {
  value(this: Metadata) {
    return withManagedFields(this, managedFieldsOf(this));
  },
};

/** Adds `managedFields` that are parsed when first read. What holds them is not enumerable, so no comparison or copy sees it. */
export function defineManagedFields(metadata: object, packed: PackedFields): void {
  Object.defineProperty(metadata, "managedFields", GETTER);
  Object.defineProperty(metadata, PACKED, { value: packed });
  Object.defineProperty(metadata, INSPECT, PRINTER);
}

/** The unparsed `managedFields` of a cached object, if it has them in that form. */
export function packedFieldsOf(metadata: object | undefined): PackedFields | undefined {
  return (metadata as Partial<Holder> | undefined)?.[PACKED];
}

/** A field of any part of a cached object, with packed `managedFields` left as they are. */
export function unparsedField(part: Fields, key: string): unknown {
  return (key === "managedFields" && packedFieldsOf(part)) || part[key];
}

/**
 * The entries of `managedFields` of one manager, of those that pass a test, or of all. Reading the
 * field of a cached object parses every entry and keeps it. This parses only these, and keeps none.
 */
export function managedFieldsOf(
  metadata: Metadata,
  managers: string | ((manager: string | undefined) => boolean) = () => true,
): Entry[] {
  const isWanted =
    typeof managers === "string" ? (name: string | undefined) => name === managers : managers;
  return (
    packedFieldsOf(metadata)?.peek(isWanted) ??
    (metadata.managedFields ?? []).filter(({ manager }) => isWanted(manager))
  );
}

/** Whether an object has `managedFields`, which a transform may have dropped. It parses nothing. */
export function hasManagedFields(metadata: Metadata): boolean {
  return !!(packedFieldsOf(metadata) ?? metadata.managedFields);
}

/** A shallow copy with another value for any `managedFields`. A spread would parse them first. */
export function withManagedFields<T extends Metadata>(metadata: T, value: unknown): T {
  const copy: Fields = {};
  for (const key in metadata)
    setField(copy, key, key === "managedFields" ? value : (metadata as Fields)[key]);
  return copy as T;
}
