import { clone, type Fields, getField, isObject, setField } from "../util/json.js";
import type { JsonSchema } from "../meta/schema.js";
import { childPath } from "./field-errors.js";
import { DecodeError, throughGoStruct } from "./go-struct.js";
import { SchemaNode } from "./schema-node.js";

/** The schema of an object's field, whether it is declared or a map's entry. */
export function schemaOfField(schema: JsonSchema, name: string): JsonSchema | undefined {
  const { properties, additionalProperties: rest } = schema;
  return getField(properties, name) ?? (isObject(rest) ? rest : undefined);
}

/**
 * A custom resource without the fields that its schema lacks, whose paths go into `unknown`, and
 * without nulls that it does not allow.
 */
export function prune(object: Fields, schema: JsonSchema, unknown: string[]): Fields {
  function visit(value: unknown, at: JsonSchema, path: string, keeps: boolean): unknown {
    const keepsUnknown = keeps || at["x-kubernetes-preserve-unknown-fields"] === true;
    if (Array.isArray(value)) {
      if (keepsUnknown && !at.items) return value;
      return value.map((item, i) => visit(item, at.items ?? {}, `${path}[${i}]`, keepsUnknown));
    }
    if (!isObject(value)) return value;

    const isResource = path === "" || at["x-kubernetes-embedded-resource"] === true;
    const result: Fields = {};
    for (const name in value) {
      const given = value[name];
      const field = schemaOfField(at, name);
      const fieldPath = childPath(path, name);
      if (given === null && field && !field.nullable && field.default === undefined) continue;
      if (isResource && name === "metadata") {
        result[name] = throughGoStruct(given ?? {}, SchemaNode.METADATA, fieldPath, unknown);
      } else if (isResource && (name === "apiVersion" || name === "kind")) {
        if (typeof given !== "string") throw new DecodeError(`${fieldPath}: must be a string`);
        result[name] = given;
      } else if (field || at.additionalProperties !== undefined) {
        setField(result, name, visit(given, field ?? {}, fieldPath, false));
      } else if (keepsUnknown) setField(result, name, given);
      else unknown.push(fieldPath);
    }
    return result;
  }
  return visit(object, schema, "", false) as Fields;
}

/** A copy of a value with its schema's defaults filled in. */
export function withDefaults<T>(given: T, schema: JsonSchema): T {
  const lacking = given === undefined || (given === null && !schema.nullable);
  const value: unknown = lacking && schema.default != null ? clone(schema.default) : given;
  const { items, properties = {} } = schema;
  if (Array.isArray(value) && items) return value.map((item) => withDefaults(item, items)) as T;
  if (!isObject(value) || !(schema.properties ?? schema.additionalProperties)) return value as T;

  const result: Fields = {};
  for (const name in value) {
    const field = schemaOfField(schema, name);
    setField(result, name, field ? withDefaults(value[name], field) : value[name]);
  }
  for (const name in properties) {
    const field = properties[name];
    if (field?.default != null && !Object.hasOwn(result, name)) {
      setField(result, name, withDefaults<unknown>(undefined, field));
    }
  }
  return result as T;
}
