import { type DeepMutable, type Fields, isObject, setField } from "../util/json.js";
import type { Decoder } from "../meta/decode.js";
import { stringifyJson } from "../meta/encode.js";
import { keyOf } from "../meta/keys.js";
import type { Logger } from "../util/logger.js";
import type { KubernetesObject } from "../meta/object.js";
import type { Stored } from "../meta/views.js";
import { withManagedFields } from "./managed-fields.js";
import { packingDecoder } from "./object-decoder.js";
import { PackedFields } from "./packed-fields.js";
import { SHARED_DEPTH } from "./share.js";
import { shareStored } from "./share-stored.js";

type Metadata = Stored["metadata"];

/**
 * Edits an object before it is cached, usually to save memory. It cannot change its identity or
 * version, and does not compile if it drops a field that readers of the cache count on.
 */
export type Transform<T extends KubernetesObject = KubernetesObject> = (
  object: DeepMutable<Stored<T>>,
) => DeepMutable<Stored<T>> | void;

/** A transform that drops `managedFields`. Updating such an object leaves them as they are. */
export function dropManagedFields<T extends Stored>(object: T): T {
  // A copy, because `delete` turns an object into a larger and slower kind.
  const { managedFields: _dropped, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** Turns parsed objects into cached ones: transformed, frozen, and sharing what they can. */
export class ObjectPreparer {
  readonly #transform: Transform | undefined;
  readonly #logger: Logger;
  /** Objects of one owner are the most alike, and outside a list they do not arrive together. */
  readonly #latestByOwner = new Map<string, Stored>();
  #latest: Stored | undefined;

  constructor(transform: Transform | undefined, logger: Logger) {
    this.#transform = transform;
    this.#logger = logger;
  }

  /** A decoder whose objects must go through `prepare`, for a cache that holds `objects`. */
  decoder(objects: ReadonlyMap<string, Stored>): Decoder {
    return packingDecoder({
      previous: (object) => (objects.size > 0 ? objects.get(keyOf(object)) : undefined),
      sibling: (object) => this.#siblingOf(ownerOf(object)),
    });
  }

  prepare(parsed: Stored, previous: Stored | undefined): Stored {
    const object = this.#transform ? this.#transformed(parsed, this.#transform) : parsed;
    const owner = ownerOf(object);
    const cached = shareStored(object, previous, this.#siblingOf(owner) ?? this.#latest);
    const formerOwner = previous && ownerOf(previous);
    if (formerOwner !== undefined && formerOwner !== owner) this.#latestByOwner.delete(formerOwner);
    if (owner !== undefined) this.#latestByOwner.set(owner, cached);
    return (this.#latest = cached);
  }

  /** Lets go of an object that left the cache. */
  forget(object: Stored): void {
    const owner = ownerOf(object);
    if (owner !== undefined) this.#latestByOwner.delete(owner);
  }

  /** Lets go of everything, as the objects of an abandoned list are never forgotten one by one. */
  reset(): void {
    this.#latestByOwner.clear();
  }

  #siblingOf(owner: string | undefined): Stored | undefined {
    return owner === undefined ? undefined : this.#latestByOwner.get(owner);
  }

  #transformed(object: Stored, transform: Transform): Stored {
    const { name, namespace, uid, resourceVersion } = object.metadata;
    const isUsers = transform !== dropManagedFields;
    const packed: unknown = object.metadata.managedFields;
    const repack =
      isUsers && packed instanceof PackedFields ? lendUnpacked(object.metadata, packed) : undefined;
    let result = object;
    try {
      const returned = transform(object);
      if (isObject(returned)) result = returned as Stored;
    } catch (err) {
      this.#logger.error(
        { key: keyOf({ metadata: { name, namespace } }), err },
        "A transform failed; the object is cached as it left it",
      );
    }
    if (repack && result.metadata) result = { ...result, metadata: repack(result.metadata) };
    if (isUsers) result = asParsed(result, 0) as Stored;
    const identity = { name, ...(namespace && { namespace }), uid, resourceVersion };
    return { ...result, metadata: { ...result.metadata, ...identity } };
  }
}

/**
 * Gives a transform `managedFields` to edit, which are parsed if it reads them. The result packs
 * them again in the metadata that the transform gave, if they are as they were.
 */
function lendUnpacked(metadata: Metadata, packed: PackedFields): (result: Metadata) => Metadata {
  let text: string | undefined;
  let entries: unknown = packed;
  const get = (): unknown =>
    entries === packed ? (entries = JSON.parse((text = packed.text()))) : entries;
  const set = (value: unknown): void => void (entries = value);
  Object.defineProperty(metadata, "managedFields", { get, set });
  return (result) => {
    const isUnread =
      entries === packed && Object.getOwnPropertyDescriptor(result, "managedFields")?.get === get;
    return isUnread || (text !== undefined && stringifyJson(result.managedFields) === text)
      ? withManagedFields(result, packed)
      : result;
  };
}

/** A copy such as parsing gives and sharing needs: nothing frozen, used twice or `undefined`. */
function asParsed(value: unknown, depth: number): unknown {
  if (depth > SHARED_DEPTH || value instanceof PackedFields) return value;
  if (Array.isArray(value)) return value.map((item) => asParsed(item, depth + 1));
  if (!isObject(value)) return value;
  const copy: Fields = {};
  for (const key in value)
    if (value[key] !== undefined) setField(copy, key, asParsed(value[key], depth + 1));
  return copy;
}

function ownerOf(object: Stored): string | undefined {
  return object.metadata.ownerReferences?.[0]?.uid;
}
