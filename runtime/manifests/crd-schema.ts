import { clone, type Fields, isObject, setField } from "../util/json.js";
import { stringifyJson } from "../meta/encode.js";
import type { JsonSchema } from "../meta/schema.js";
import type { Path } from "../meta/reading/yaml.js";

/** Throws an error that says what is wrong at a path. */
export type Refuse = (path: Path, problem: string) => never;

/** How to read a schema. */
export interface SchemaOptions {
  /** OpenAPI documents may hold references, and extensions that CRDs may not. */
  readonly dialect: "crd" | "v1beta1" | "openapi";
  /** Hears of each keyword that is dropped. */
  readonly onUnknown?: ((path: Path) => void) | undefined;
}

const types = ["object", "array", "string", "integer", "number", "boolean"];

/** The JavaScript type of each keyword that holds a scalar. */
const scalars = new Map(
  Object.entries({
    string: "title description format pattern x-kubernetes-list-type x-kubernetes-map-type",
    number: `minimum maximum multipleOf minLength maxLength minItems maxItems minProperties maxProperties`,
    boolean: `nullable uniqueItems exclusiveMinimum exclusiveMaximum x-kubernetes-int-or-string
      x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource`,
  }).flatMap(([type, keywords]) => keywords.split(/\s+/).map((keyword) => [keyword, type])),
);

/** What to say of a value that should be of another JavaScript type. */
export function mismatch(expected: string, value: unknown): string {
  if (value === undefined || value === null) return "is missing";
  const isScalar = typeof value !== "object";
  const found = isScalar ? stringifyJson(value) : Array.isArray(value) ? "a list" : "a mapping";
  const fix = expected === "string" && isScalar ? "; put it in quotes" : "";
  return `must be a ${expected}, not ${found}${fix}`;
}

/** Whether the server would drop a keyword, so that a CRD and its export read the same. */
function isAbsent(keyword: string, value: unknown): boolean {
  if (value === null) return true;
  if (keyword === "default" || keyword === "example" || keyword === "additionalProperties")
    return false;
  if (keyword === "properties") return isObject(value) && Object.keys(value).length === 0;
  if (value === false) return scalars.get(keyword) === "boolean";
  return value === "" || (Array.isArray(value) && value.length === 0);
}

/** A copy of a schema whose keywords hold what they must. */
export function readSchema(
  value: unknown,
  start: Path,
  refuse: Refuse,
  { dialect, onUnknown }: SchemaOptions,
): JsonSchema {
  const path = [...start];

  function at<T>(step: string | number, read: (value: unknown) => T, value: unknown): T {
    path.push(step);
    const result = read(value);
    path.pop();
    return result;
  }
  const mapping = (value: unknown): Fields =>
    isObject(value) ? value : refuse(path, mismatch("mapping", value));
  const list = (value: unknown): unknown[] =>
    Array.isArray(value) ? value : refuse(path, mismatch("list", value));
  const text = (value: unknown): string =>
    typeof value === "string" ? value : refuse(path, mismatch("string", value));

  function keyword(value: unknown): unknown {
    const name = path.at(-1) as string;
    switch (name) {
      case "$ref":
        return dialect === "openapi"
          ? text(value)
          : refuse(path, "is not allowed in a CRD; write the schema out in its place");
      case "type":
        if (types.includes(value as string)) return value;
        return refuse(path, `must be one of ${types.join(", ")}, not ${stringifyJson(value)}`);
      case "properties": {
        const [given, properties] = [mapping(value), {}];
        for (const key in given) setField(properties, key, at(key, schema, given[key]));
        return properties;
      }
      case "additionalProperties":
        return typeof value === "boolean" ? value : schema(value);
      case "items":
        // A schema for each position, which no later CRD can say.
        return dialect === "v1beta1" && Array.isArray(value) ? {} : schema(value);
      case "not":
        return schema(value);
      case "allOf":
      case "anyOf":
      case "oneOf":
        return list(value).map((branch, index) => at(index, schema, branch));
      case "required":
      case "x-kubernetes-list-map-keys":
        return list(value).map((item, index) => at(index, text, item));
      case "default":
      case "example":
      case "externalDocs":
        return clone(value);
      case "enum":
        return clone(list(value));
      case "x-kubernetes-validations":
        return list(value).map((rule, index) => at(index, mapping, rule));
    }
    const type = scalars.get(name);
    if (type === "number" && typeof value === "bigint") return Number(value);
    if (type) return typeof value === type ? value : refuse(path, mismatch(type, value));
    if (dialect === "openapi" && name.startsWith("x-kubernetes-")) return clone(value);
    return void onUnknown?.([...path]);
  }

  function schema(value: unknown): JsonSchema {
    const given = mapping(value ?? {});
    const result: Fields = {};
    for (const name in given) {
      const read = isAbsent(name, given[name]) ? undefined : at(name, keyword, given[name]);
      if (read !== undefined) result[name] = read;
    }
    return result;
  }

  return schema(value);
}

/** Says in today's terms that unknown fields are kept at every level, as they were before `v1`. */
export function keepUnknownFields(schema: JsonSchema): void {
  if (schema.type === "array") schema.items ??= {};
  const { properties, items, additionalProperties: values } = schema;
  if (properties || values) schema.type ??= "object";
  if (items) schema.type ??= "array";
  if (schema.type === undefined && (schema.anyOf ?? schema.oneOf)?.length === 2) {
    const branches = (schema.anyOf ?? schema.oneOf)!.map(({ type }) => type);
    if (branches.includes("integer") && branches.includes("string")) {
      delete schema.oneOf;
      schema.anyOf = [{ type: "integer" }, { type: "string" }];
      schema["x-kubernetes-int-or-string"] = true;
    }
  }
  const isUntyped = schema.type === undefined && !schema["x-kubernetes-int-or-string"];
  if (isUntyped || (schema.type === "object" && values === undefined)) {
    schema["x-kubernetes-preserve-unknown-fields"] = true;
  }
  for (const child of [...Object.values(properties ?? {}), items, values]) {
    if (typeof child === "object") keepUnknownFields(child);
  }
}
