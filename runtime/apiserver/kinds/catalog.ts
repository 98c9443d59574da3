import type { UnknownObject } from "../../meta/object.js";
import type { Schemas } from "../../meta/schema.js";
import { Kind } from "./kind.js";

const kindsOf = new WeakMap<Schemas, Kind[]>();

/** The resources that one server serves. */
export class Catalog {
  readonly #byPlural = new Map<string, Kind>();
  readonly #byKind = new Map<string, Kind>();
  readonly #storage = new Map<string, Kind>();

  /** Where two of the `schemas` hold the same resource, the later one counts. */
  constructor(all: readonly Schemas[]) {
    if (!Array.isArray(all) || !all.every((schemas) => Array.isArray(schemas?.resources))) {
      throw new TypeError(
        "FakeServer's `schemas` must list the `schemas` of generated fake.ts files",
      );
    }
    for (const schemas of all as readonly Schemas[]) {
      const kinds =
        kindsOf.get(schemas) ?? schemas.resources.map((each) => new Kind(each, schemas));
      kindsOf.set(schemas, kinds);
      for (const kind of kinds) {
        this.#byPlural.set(`${kind.apiVersion} ${kind.resource.plural}`, kind);
        this.#byKind.set(`${kind.apiVersion} ${kind.resource.kind}`, kind);
        if (kind.source.custom && kind.source.storage) this.#storage.set(kind.table, kind);
      }
    }
  }

  get kinds(): Kind[] {
    return [...this.#byPlural.values()];
  }

  byPlural(apiVersion: string, plural: string): Kind | undefined {
    return this.#byPlural.get(`${apiVersion} ${plural}`);
  }

  /** The kind of an object, or of the owner that a reference names. */
  of({
    apiVersion,
    kind,
  }: {
    readonly apiVersion: string;
    readonly kind: string;
  }): Kind | undefined {
    return this.#byKind.get(`${apiVersion} ${kind}`);
  }

  /** The kind of an object that this server stored. */
  ofStored(object: UnknownObject): Kind {
    return this.of(object) as Kind;
  }

  /** The version in which a kind's objects are stored. */
  storageOf(kind: Kind): Kind {
    return this.#storage.get(kind.table) ?? kind;
  }
}
