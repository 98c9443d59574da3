import type { JsonSchema } from "../../../meta/schema.js";
import { asResource } from "../../../schema/cel/types.js";
import {
  type FieldError,
  forbiddenValue,
  invalidValue,
  requiredValue,
  unsupportedValue,
} from "../../../schema/field-errors.js";
import { compilePattern } from "../../../schema/keywords.js";
import { withDefaults } from "../../../schema/structural.js";
import { validateValues } from "../../../schema/validate-values.js";
import { messageOf } from "../../../util/errors.js";
import { getField, isObject } from "../../../util/json.js";
import { validateRulesOf } from "./validate-rules.js";

const TYPES = ["array", "boolean", "integer", "number", "object", "string"];
const UNSUPPORTED = "id additionalItems patternProperties definitions dependencies $ref".split(" ");

/** The faults for which the server refuses the schema of a CRD's version, which lies at `path`. */
export function validateSchema(schema: JsonSchema, path: string): FieldError[] {
  // Defaults cannot be checked against a faulty pattern.
  const patterns = [...ofPatterns(schema, path)];
  if (patterns.length > 0) return patterns;
  const errors = [...ofNode(schema, path, "at the root")];
  if (schema.type && schema.type !== "object")
    errors.push(invalidValue(`${path}.type`, schema.type, "must be object at the root"));
  // Rules cannot be typed against a faulty schema.
  return errors.length > 0 ? errors : ofRules(schema, path, undefined, asResource(schema));
}

function* ofPatterns(schema: unknown, path: string): Iterable<FieldError> {
  if (!isObject(schema)) return;
  const { pattern, properties = {} } = schema as JsonSchema;
  try {
    if (pattern) compilePattern(pattern);
  } catch (error) {
    const detail = `must be a valid regular expression, but isn't: ${messageOf(error)}`;
    yield invalidValue(`${path}.pattern`, pattern, detail);
  }
  for (const [name, field] of Object.entries(properties))
    yield* ofPatterns(field, `${path}.properties[${name}]`);
  for (const keyword of ["additionalProperties", "items", "not", "allOf", "anyOf", "oneOf"]) {
    const below = schema[keyword];
    if (!Array.isArray(below)) yield* ofPatterns(below, `${path}.${keyword}`);
    else
      for (const [i, each] of below.entries()) yield* ofPatterns(each, `${path}.${keyword}[${i}]`);
  }
}

function ofRules(
  schema: JsonSchema,
  path: string,
  unkeyed: string | undefined,
  seen = schema,
): FieldError[] {
  const { properties = {}, items, additionalProperties: rest } = schema;
  const aroundItems = unkeyed ?? (schema["x-kubernetes-list-type"] === "map" ? undefined : path);
  return [
    ...Object.entries(properties).flatMap(([name, field]) =>
      ofRules(field, `${path}.properties[${name}]`, unkeyed),
    ),
    ...(isObject(rest) ? ofRules(rest, `${path}.additionalProperties`, unkeyed) : []),
    ...(items ? ofRules(items, `${path}.items`, aroundItems) : []),
    ...validateRulesOf(seen, path, unkeyed),
  ];
}

function* ofNode(schema: JsonSchema, path: string, where: string): Iterable<FieldError> {
  const { type, properties = {}, items, additionalProperties: rest } = schema;
  const isOpen =
    schema["x-kubernetes-int-or-string"] || schema["x-kubernetes-preserve-unknown-fields"];
  if (!type && !isOpen) yield requiredValue(`${path}.type`, `must not be empty ${where}`);
  if (type && !TYPES.includes(type)) yield unsupportedValue(`${path}.type`, type, TYPES);
  if (type === "array" && !items) yield requiredValue(`${path}.items`, "must be specified");
  for (const keyword of UNSUPPORTED) {
    if (keyword in schema)
      yield forbiddenValue(`${path}.${keyword}`, `${keyword} is not supported`);
  }
  if (schema.uniqueItems) {
    const detail =
      "uniqueItems cannot be set to true since the runtime complexity becomes quadratic";
    yield forbiddenValue(`${path}.uniqueItems`, detail);
  }
  if (schema.properties && rest !== undefined && rest !== true) {
    const detail = "additionalProperties and properties are mutual exclusive";
    yield forbiddenValue(`${path}.additionalProperties`, detail);
  }
  if (schema["x-kubernetes-list-type"] === "map") yield* ofMapKeys(schema, path);
  if (schema.default != null && !path.includes(".properties[metadata]")) {
    const value = withDefaults(schema.default, schema);
    yield* validateValues(value, schema, undefined, `${path}.default`);
  }

  const ofField = "for specified object fields";
  for (const [name, field] of Object.entries(properties))
    yield* ofNode(field ?? {}, `${path}.properties[${name}]`, ofField);
  if (isObject(rest)) yield* ofNode(rest, `${path}.additionalProperties`, ofField);
  if (isObject(items)) yield* ofNode(items, `${path}.items`, "for specified array items");
  else if (items)
    yield forbiddenValue(`${path}.items`, "items must be a schema object and not an array");
}

function* ofMapKeys(schema: JsonSchema, path: string): Iterable<FieldError> {
  const [keys = [], at] = [
    schema["x-kubernetes-list-map-keys"],
    `${path}.x-kubernetes-list-map-keys`,
  ];
  if (keys.length === 0)
    yield requiredValue(at, "must not be empty if x-kubernetes-list-type is map");
  for (const key of keys) {
    const field = getField(schema.items?.properties, key);
    if (!field) yield invalidValue(at, keys, "entries must all be names of item properties");
    else if (field.default === undefined && !schema.items?.required?.includes(key)) {
      const detail =
        "this property is in x-kubernetes-list-map-keys, so it must have a default or be a required property";
      yield requiredValue(`${path}.items.properties[${key}].default`, detail);
    }
  }
}
