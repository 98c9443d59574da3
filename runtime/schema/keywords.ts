import { Ajv, type ErrorObject, type ValidateFunction } from "ajv";
import { RE2JS } from "re2js";
import { type Fields, getField } from "../util/json.js";
import type { JsonSchema } from "../meta/schema.js";
import {
  childPath,
  type FieldError,
  invalidValue,
  requiredValue,
  tooLong,
  tooMany,
  unsupportedValue,
  wrongType,
} from "./field-errors.js";
import { formats } from "./formats.js";

const LIMITS = [
  "enum",
  "required",
  "pattern",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
  "minProperties",
  "maxProperties",
  "multipleOf",
] as const;

/** Of these, the server reports only the first that a string fails. */
const STRING_KEYWORDS = ["maxLength", "minLength", "pattern"];

function goRegExp(pattern: string): { test(text: string): boolean; toString(): string } {
  const compiled = RE2JS.compile(pattern);
  // Ajv tells expressions apart by their text.
  return { test: (text) => compiled.matcher(text).find(), toString: () => pattern };
}

let ajv: Ajv | undefined;
const byText = new Map<string, ValidateFunction>();
const bySchema = new WeakMap<JsonSchema, ValidateFunction>();

/**
 * Each node's own keywords are compiled when a value first reaches it, and shared by all nodes and
 * servers. Compiling a large CRD whole would take longer than most test files run.
 */
function validatorOf(schema: JsonSchema): ValidateFunction {
  let validate = bySchema.get(schema);
  if (validate) return validate;
  const own = ownKeywords(schema);
  const text = JSON.stringify(own);
  ajv ??= new Ajv({
    allErrors: true,
    strict: false,
    meta: false,
    validateSchema: false,
    messages: false,
    ownProperties: true,
    multipleOfPrecision: 9,
    formats,
    code: { optimize: false, regExp: Object.assign(goRegExp, { code: "goRegExp" }) },
  });
  validate = byText.get(text) ?? ajv.compile(own);
  byText.set(text, validate);
  bySchema.set(schema, validate);
  return validate;
}

function typesOf(schema: JsonSchema): string[] {
  if (schema["x-kubernetes-int-or-string"]) return ["integer", "string"];
  return schema.type ? [schema.type] : [];
}

function formatOf({ format = "" }: JsonSchema): string {
  return format.replaceAll("-", "");
}

function ownKeywords(schema: JsonSchema): Fields {
  const own: Fields = {};
  for (const key of LIMITS) own[key] = schema[key];
  if (schema.enum?.length === 0) own.enum = undefined;
  own[schema.exclusiveMinimum ? "exclusiveMinimum" : "minimum"] = schema.minimum;
  own[schema.exclusiveMaximum ? "exclusiveMaximum" : "maximum"] = schema.maximum;
  const types = typesOf(schema);
  if (types.length > 0) own.type = schema.nullable ? [...types, "null"] : types;
  if (getField(formats, formatOf(schema))) own.format = formatOf(schema);
  return own;
}

/** The server cuts the fractions off a schema's limits before it holds an integer to them. */
function withWholeLimits(schema: JsonSchema): JsonSchema {
  let whole = schema;
  for (const key of ["minimum", "maximum", "multipleOf"] as const) {
    const limit = schema[key] ?? 0;
    if (!Number.isInteger(limit)) whole = { ...whole, [key]: Math.trunc(limit) };
  }
  return whole;
}

function typeName(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) ? "integer" : typeof value;
}

/** The faults that a schema's own keywords find in a value. `name` is how messages call the field. */
export function checkKeywords(
  given: unknown,
  declared: JsonSchema,
  field: string,
  name: string,
): FieldError[] {
  const value = typeof given === "bigint" ? Number(given) : given;
  const schema = Number.isInteger(value) ? withWholeLimits(declared) : declared;
  const validate = validatorOf(schema);
  if (schema.type === "integer" && typeof given === "number" && Math.abs(given) >= 2 ** 63) {
    return [wrongType(field, "number", `${name} in body must be of type integer: "number"`)];
  }
  // A format asks for a string, even where no type does.
  if (
    typesOf(schema).length === 0 &&
    getField(formats, formatOf(schema)) &&
    value !== null &&
    typeof value !== "string" &&
    !Array.isArray(value)
  ) {
    return checkKeywords(given, { ...schema, type: "string" }, field, name);
  }
  if (validate(value)) return [];

  const failures = validate.errors ?? [];
  const first = STRING_KEYWORDS.find((each) => failures.some(({ keyword }) => keyword === each));
  const breaks = (rule: string): FieldError =>
    invalidValue(field, given, `${name} in body ${rule}`);
  const isNot = (type: string, found: unknown): FieldError =>
    wrongType(field, found, `${name} in body must be of type ${type}: ${JSON.stringify(found)}`);
  const size = (): number => Object.keys(value as object).length;

  function describe({ keyword, params }: ErrorObject): FieldError {
    const limit = params.limit as number;
    switch (keyword) {
      case "type":
        if (value === null || !getField(formats, formatOf(schema)))
          return isNot(typesOf(schema).join(), typeName(value));
        return isNot(
          schema.format ?? "",
          typeof value !== "number" ? "" : Number.isInteger(value) ? "int64" : "float64",
        );
      case "format":
        return isNot(schema.format ?? "", value);
      case "required":
        return requiredValue(childPath(field, params.missingProperty as string));
      case "enum":
        return unsupportedValue(field, given, schema.enum ?? []);
      case "maxLength":
        return tooLong(field, limit);
      case "maxItems":
      case "maxProperties":
        return tooMany(field, size(), limit);
      case "minItems":
      case "minProperties": {
        const rule = `should have at least ${limit} ${keyword.slice("min".length).toLowerCase()}`;
        return invalidValue(field, size(), `${name} in body ${rule}`);
      }
      case "minLength":
        return breaks(`should be at least ${limit} chars long`);
      case "pattern":
        return breaks(`should match '${schema.pattern}'`);
      case "multipleOf":
        if (schema.multipleOf) return breaks(`should be a multiple of ${schema.multipleOf}`);
        return invalidValue(field, 0, `factor MultipleOf declared for ${name} must be positive: 0`);
      default: {
        const side = /minimum/i.test(keyword) ? "greater" : "less";
        const equal = keyword.startsWith("exclusive") ? "" : " or equal to";
        return breaks(`should be ${side} than${equal} ${limit}`);
      }
    }
  }
  return failures
    .filter(({ keyword }) => keyword === first || !STRING_KEYWORDS.includes(keyword))
    .map(describe);
}
