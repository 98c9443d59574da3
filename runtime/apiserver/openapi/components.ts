import type { JsonSchema, Schemas } from "../../meta/schema.js";
import { objectMetaSchema, scaleSchema } from "../../schema/meta-schemas.js";
import { type Fields, getField, isObject } from "../../util/json.js";
import type { Kind } from "../kinds/kind.js";

const META = "io.k8s.apimachinery.pkg.apis.meta.v1";
const string: JsonSchema = { type: "string" };

/** What every server has, and no generated `schemas` hold. */
const COMMON: Schemas["definitions"] = {
  [`${META}.ObjectMeta`]: objectMetaSchema,
  [`${META}.ListMeta`]: {
    type: "object",
    properties: {
      continue: string,
      remainingItemCount: { type: "integer", format: "int64" },
      resourceVersion: string,
      selfLink: string,
    },
  },
};

/** The type of an object or of a list, as `x-kubernetes-group-version-kind` names it. */
export interface TypeId {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
}

/** A type, and the reference to its schema. */
export interface Component {
  readonly id: TypeId;
  readonly reference: Fields;
}

const referenceTo = (name: string): Fields => ({ $ref: `#/components/schemas/${name}` });

/** Collects the schemas of one OpenAPI document, with all that they refer to. */
export class Components {
  readonly schemas: Record<string, Fields> = {};

  /** Adds a kind and its list. */
  addKind({ source, resource, definitions }: Kind): { object: Component; list: Component } {
    const { group, version, kind } = resource;
    const { schema, listKind = `${kind}List` } = source;
    const name = schema.$ref ?? [...group.split(".").reverse(), version, kind].join(".");
    const own = (schema.$ref && getField(definitions, schema.$ref)) || schema;
    const list: JsonSchema = {
      type: "object",
      required: ["items"],
      properties: { items: { type: "array", items: { $ref: name } } },
    };
    const listName = name.replace(/[^.]*$/, listKind);
    return {
      object: this.#addType(name, { group, version, kind }, own, "ObjectMeta", definitions),
      list: this.#addType(listName, { group, version, kind: listKind }, list, "ListMeta", {}),
    };
  }

  /** Adds what every `scale` subresource takes. */
  addScale(): Component {
    const id = { group: "autoscaling", version: "v1", kind: "Scale" };
    return this.#addType("io.k8s.api.autoscaling.v1.Scale", id, scaleSchema, "ObjectMeta", {});
  }

  #addType(
    name: string,
    id: TypeId,
    schema: JsonSchema,
    metadata: string,
    definitions: Schemas["definitions"],
  ): Component {
    const properties = {
      ...schema.properties,
      apiVersion: string,
      kind: string,
      metadata: { $ref: `${META}.${metadata}`, default: {} },
    };
    const published = this.#publish({ ...schema, properties }, definitions);
    this.schemas[name] = { ...published, "x-kubernetes-group-version-kind": [id] };
    return { id, reference: referenceTo(name) };
  }

  /** A schema as OpenAPI 3.0 spells it, where a reference can have nothing beside it. */
  #publish({ $ref, ...schema }: JsonSchema, definitions: Schemas["definitions"]): Fields {
    const below = (each: JsonSchema): Fields => this.#publish(each, definitions);
    const { properties, items, additionalProperties } = schema;
    const result: Fields = { ...schema };
    if (properties) {
      const fields = Object.entries(properties).map(([name, each]) => [name, below(each)]);
      result.properties = Object.fromEntries(fields);
    }
    if (items) result.items = below(items);
    if (isObject(additionalProperties)) result.additionalProperties = below(additionalProperties);
    if ($ref === undefined) return result;

    if (!Object.hasOwn(this.schemas, $ref)) {
      // It may refer to itself.
      this.schemas[$ref] = {};
      this.schemas[$ref] = below(getField(COMMON, $ref) ?? getField(definitions, $ref) ?? {});
    }
    const reference = referenceTo($ref);
    return Object.keys(result).length > 0 ? { ...result, allOf: [reference] } : reference;
  }
}
