import { getField } from "../../util/json.js";
import type { UnknownObject } from "../../meta/object.js";
import { apiVersionOf, qualifiedName, type Resource, type Verb } from "../../meta/resource.js";
import type { ResourceSchema, Schemas } from "../../meta/schema.js";
import { sorted } from "../../schema/json.js";
import { type ObjectType, objectType } from "../../schema/object-type.js";
import { prune } from "../../schema/structural.js";
import type { Strategy, SubresourceRules } from "./strategy.js";

/** Every verb that a resource can have. */
export const ALL_VERBS = "create delete deletecollection get list patch update watch".split(
  " ",
) as readonly Verb[];

const STANDARD_SUBRESOURCES: Readonly<Record<string, SubresourceRules>> = {
  status: { field: ["status"] },
  scale: { takes: { group: "autoscaling", version: "v1", kind: "Scale" } },
};

/** One resource at one version, with its rules. It holds no objects, so servers can share it. */
export class Kind {
  readonly source: ResourceSchema;
  readonly resource: Resource;
  readonly apiVersion: string;
  readonly namespaced: boolean;
  readonly verbs: readonly Verb[];
  readonly strategy: Strategy;
  /** Where its objects are kept, along with those of its other versions. */
  readonly table: string;
  /** What its schema refers to. */
  readonly definitions: Schemas["definitions"];
  #type: ObjectType | undefined;

  constructor(source: ResourceSchema, definitions: Schemas["definitions"], strategy: Strategy) {
    this.source = source;
    this.resource = source.resource;
    this.apiVersion = apiVersionOf(this.resource);
    this.namespaced = this.resource.scope === "Namespaced";
    this.verbs = this.resource.verbs ?? ALL_VERBS;
    this.strategy = strategy;
    this.table = strategy.table ?? qualifiedName(this.resource);
    this.definitions = definitions;
  }

  get type(): ObjectType {
    const { apiVersion, resource, source, strategy } = this;
    const id = { apiVersion, kind: resource.kind, custom: source.custom };
    return (this.#type ??= objectType(id, source.schema, this.definitions, strategy.setDefaults));
  }

  /** The same kind with some other rules. */
  with(changes: Strategy): Kind {
    return new Kind(this.source, this.definitions, { ...this.strategy, ...changes });
  }

  /** The rules of a subresource, if it has one of that name. */
  subresource(name: string): SubresourceRules | undefined {
    if (!this.resource.subresources?.includes(name)) return undefined;
    return (
      getField(this.strategy.subresources, name) ?? getField(STANDARD_SUBRESOURCES, name) ?? {}
    );
  }

  /** An object of any of the resource's versions, at this one. */
  convert(object: UnknownObject): UnknownObject {
    const { apiVersion, source, strategy } = this;
    if (object.apiVersion === apiVersion) return object;
    const converted = strategy.convert?.(object, this.type) ?? { ...object, apiVersion };
    const isFinal = strategy.convert && !source.custom;
    return sorted(isFinal ? converted : prune(converted, source.schema, [])) as UnknownObject;
  }
}
