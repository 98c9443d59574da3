import { getField } from "../../util/json.js";
import type { UnknownObject } from "../../meta/object.js";
import { apiVersionOf, qualifiedName, type Resource, type Verb } from "../../meta/resource.js";
import type { ResourceSchema, Schemas } from "../../meta/schema.js";
import { notSimulated } from "../status.js";
import { sorted } from "../../schema/json.js";
import { SchemaNode } from "../../schema/schema-node.js";
import { prune } from "../../schema/structural.js";
// oxlint-disable-next-line no-restricted-imports -- until the built-in rules are passed in
import { builtInStrategies, EVENT_RENAMES } from "../../testing/fake/built-ins/strategies.js";
import { builtInType, customType, type ObjectType } from "../../schema/object-type.js";
import { customStrategy, type Strategy } from "./strategy.js";

/** Every verb that a resource can have. */
export const ALL_VERBS: readonly Verb[] = [
  "create",
  "delete",
  "deletecollection",
  "get",
  "list",
  "patch",
  "update",
  "watch",
];

/** One resource at one version. It holds no objects, so all servers share it. */
export class Kind {
  readonly source: ResourceSchema;
  readonly resource: Resource;
  readonly apiVersion: string;
  readonly namespaced: boolean;
  readonly verbs: readonly Verb[];
  readonly strategy: Strategy;
  /** Where its objects are kept, along with those of its other versions. */
  readonly table: string;
  readonly #schemas: Schemas;
  #type: ObjectType | undefined;

  constructor(source: ResourceSchema, schemas: Schemas) {
    const { resource } = source;
    const name = qualifiedName(resource);
    this.source = source;
    this.resource = resource;
    this.apiVersion = apiVersionOf(resource);
    this.namespaced = resource.scope === "Namespaced";
    this.verbs = resource.verbs ?? ALL_VERBS;
    this.strategy = source.custom ? customStrategy : (getField(builtInStrategies, name) ?? {});
    this.table = name === "events.events.k8s.io" ? "events" : name;
    this.#schemas = schemas;
  }

  get type(): ObjectType {
    const { apiVersion, resource, source, strategy } = this;
    return (this.#type ??= source.custom
      ? customType(apiVersion, resource.kind, source.schema)
      : builtInType(
          apiVersion,
          resource.kind,
          SchemaNode.ofObject(source.schema, this.#schemas.definitions),
          strategy.setDefaults,
        ));
  }

  /** Whether it has a subresource. */
  has(subresource: string): boolean {
    return this.resource.subresources?.includes(subresource) === true;
  }

  /** An object of any of the resource's versions, at this one. */
  convert(object: UnknownObject): UnknownObject {
    const { apiVersion, source } = this;
    if (object.apiVersion === apiVersion) return object;
    if (source.custom)
      return sorted(prune({ ...object, apiVersion }, source.schema, [])) as UnknownObject;
    if (this.table !== "events") {
      throw notSimulated(`converting a ${object.kind} from ${object.apiVersion} to ${apiVersion}`);
    }
    const names = new Map(EVENT_RENAMES.flatMap(([a, b]) => [[a, b] as const, [b, a] as const]));
    const fields = Object.entries(object)
      .filter(([, value]) => value !== "")
      .map(([name, value]) => [names.get(name) ?? name, value]);
    return sorted(this.type.decode({ ...Object.fromEntries(fields), apiVersion }));
  }
}
