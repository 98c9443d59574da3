import type { Fields } from "../util/json.js";
import type { UnknownObject } from "../meta/object.js";
import type { JsonSchema, Schemas } from "../meta/schema.js";
import { DecodeError, throughGoStruct, zeroStruct } from "./go-struct.js";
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
  /**
   * Prunes and defaults JSON. The paths of dropped fields go into `unknown`. For JSON that does not
   * fit, it throws what `refuse` makes, or a `DecodeError`.
   */
  decode(json: Fields, unknown?: string[], refuse?: (why: string) => Error): UnknownObject;
}

/** The type of a custom resource, which its schema prunes and defaults, or of a kind that is a Go struct. */
export function objectType(
  { apiVersion, kind, custom }: Pick<ObjectType, "apiVersion" | "kind" | "custom">,
  schema: JsonSchema,
  definitions: Schemas["definitions"],
  setDefaults?: (object: UnknownObject, node: SchemaNode) => void,
): ObjectType {
  const node = SchemaNode.ofObject(schema, definitions);
  const decode: ObjectType["decode"] = (json, unknown = [], refuse) => {
    try {
      if (custom)
        return withDefaults(
          { metadata: {}, ...prune(json, schema, unknown) },
          schema,
        ) as UnknownObject;
      const object = throughGoStruct(json, node, "", unknown) as UnknownObject;
      object.apiVersion ||= apiVersion;
      object.kind ||= kind;
      setDefaults?.(object, node);
      return object;
    } catch (error) {
      throw refuse && error instanceof DecodeError ? refuse(error.message) : error;
    }
  };
  const zero = { ...(!custom && zeroStruct(node)), apiVersion, kind, metadata: {} };
  return { apiVersion, kind, custom, node, zero, decode };
}

/** The type of every `scale` subresource. */
export const scaleType: ObjectType = objectType(
  { apiVersion: "autoscaling/v1", kind: "Scale", custom: false },
  scaleSchema,
  {},
  ({ spec }) => (spec as Fields).replicas === 0 && delete (spec as Fields).replicas,
);
