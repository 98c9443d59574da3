import type { Fields } from "../util/json.js";
import type { UnknownObject } from "../meta/object.js";
import type { JsonSchema } from "../meta/schema.js";
import { throughGoStruct, zeroStruct } from "./go-struct.js";
import { scaleSchema } from "./meta-schemas.js";
import { SchemaNode } from "./schema-node.js";
import { prune, withDefaults } from "./structural.js";

/** How the objects of one kind and version are read from a request. */
export interface ObjectType {
  readonly apiVersion: string;
  readonly kind: string;
  readonly custom: boolean;
  readonly node: SchemaNode;
  /** What the field manager takes an object to have been before it was created. */
  readonly zero: UnknownObject;
  /** Prunes and defaults JSON. The paths of dropped fields go into `unknown`. Throws `DecodeError`. */
  decode(json: Fields, unknown?: string[]): UnknownObject;
}

/** The type of a custom resource. */
export function customType(apiVersion: string, kind: string, schema: JsonSchema): ObjectType {
  return {
    apiVersion,
    kind,
    custom: true,
    node: SchemaNode.ofObject(schema, {}),
    zero: { apiVersion, kind, metadata: {} },
    decode: (json, unknown = []) =>
      withDefaults({ metadata: {}, ...prune(json, schema, unknown) }, schema) as UnknownObject,
  };
}

/** The type of a kind that the server holds in a Go struct. */
export function builtInType(
  apiVersion: string,
  kind: string,
  node: SchemaNode,
  setDefaults: (object: UnknownObject) => void = () => {},
): ObjectType {
  return {
    apiVersion,
    kind,
    custom: false,
    node,
    zero: { ...zeroStruct(node), apiVersion, kind, metadata: {} },
    decode(json, unknown = []) {
      const object = throughGoStruct(json, node, "", unknown) as UnknownObject;
      object.apiVersion ||= apiVersion;
      object.kind ||= kind;
      setDefaults(object);
      return object;
    },
  };
}

/** The type of every `scale` subresource. */
export const scaleType: ObjectType = builtInType(
  "autoscaling/v1",
  "Scale",
  SchemaNode.ofObject(scaleSchema, {}),
  ({ spec }) => {
    if ((spec as Fields).replicas === 0) delete (spec as Fields).replicas;
  },
);
