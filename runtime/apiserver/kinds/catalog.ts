import { deepEqual } from "../../util/json.js";
import type { UnknownObject } from "../../meta/object.js";
import { sorted } from "../../schema/json.js";
import type { Kind } from "./kind.js";

/** The resources that one server serves. */
export class Catalog {
  readonly #byPlural = new Map<string, Kind>();
  readonly #byKind = new Map<string, Kind>();
  readonly #storageVersions = new Map<string, Kind>();
  readonly #lifetimes = new Map<string, AbortController>();
  #read = new WeakMap<UnknownObject, UnknownObject>();

  /** Of two kinds for the same resource and version, the later one counts. */
  constructor(kinds: readonly Kind[]) {
    for (const kind of kinds) this.add(kind);
  }

  /** Takes in a kind. One that is not `served` has no endpoints, but objects may be stored at its version. */
  add(kind: Kind, served = true): void {
    if (served) this.#byPlural.set(`${kind.apiVersion} ${kind.resource.plural}`, kind);
    this.#byKind.set(`${kind.apiVersion} ${kind.resource.kind}`, kind);
    if (kind.source.custom && kind.source.storage) this.#storageVersions.set(kind.table, kind);
  }

  /** Stops serving every version of a resource. `of` still knows them, for what refers to their objects. */
  remove(table: string): void {
    for (const [id, kind] of this.#byPlural) if (kind.table === table) this.#byPlural.delete(id);
    this.#read = new WeakMap();
    this.#lifetimes.get(table)?.abort();
    this.#lifetimes.delete(table);
  }

  /** Aborts when a kind that is now served is removed. */
  lifetimeOf({ table }: Kind): AbortSignal {
    const lifetime = this.#lifetimes.get(table) ?? new AbortController();
    this.#lifetimes.set(table, lifetime);
    return lifetime.signal;
  }

  get kinds(): Kind[] {
    return [...this.#byPlural.values()];
  }

  byPlural(apiVersion: string, plural: string): Kind | undefined {
    return this.#byPlural.get(`${apiVersion} ${plural}`);
  }

  /** The kind of an object, or of the owner that a reference names. */
  of({ apiVersion, kind }: Pick<UnknownObject, "apiVersion" | "kind">): Kind | undefined {
    return this.#byKind.get(`${apiVersion} ${kind}`);
  }

  /** An object as it goes to storage: at its kind's storage version. */
  toStored(kind: Kind, object: UnknownObject): UnknownObject {
    return sorted((this.#storageVersions.get(kind.table) ?? kind).convert(object));
  }

  /** An object as it comes from storage. That is when the server prunes and defaults a custom resource. */
  read(stored: UnknownObject): UnknownObject {
    let object = this.#read.get(stored);
    if (object) return object;
    const type = this.of(stored)?.type;
    if (!type?.custom) return stored;
    const decoded = type.decode(stored);
    object = deepEqual(decoded, stored) ? stored : sorted(decoded);
    this.#read.set(stored, object);
    return object;
  }
}
