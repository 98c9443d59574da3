import { RE2JS } from "re2js";
import type { JsonSchema } from "../meta/schema.js";
import { deepEqual, getField, isObject } from "../util/json.js";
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

/** A rule can take a pattern from an object, so there is no end to them. */
const MAX_PATTERNS = 5000;
const patterns = new Map<string, RE2JS>();

/** Compiles one of Go's patterns, which run in linear time. */
export function compilePattern(pattern: string): RE2JS {
  const compiled = patterns.get(pattern) ?? RE2JS.compile(pattern);
  if (patterns.size >= MAX_PATTERNS) patterns.clear();
  patterns.set(pattern, compiled);
  return compiled;
}

function typeName(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) ? "integer" : typeof value;
}

function isBeyondInt64(value: unknown): boolean {
  if (typeof value === "bigint") return value !== BigInt.asIntN(64, value);
  return typeof value === "number" && Math.abs(value) >= 2 ** 63;
}

/** The faults that a schema's own keywords find in a value. `name` is how messages call the field. */
export function checkKeywords(
  given: unknown,
  schema: JsonSchema,
  field: string,
  name: string,
): FieldError[] {
  const value = typeof given === "bigint" ? Number(given) : given;
  const { format = "", pattern } = schema;
  const isFormatted = getField(formats, format.replaceAll("-", ""));
  const errors: FieldError[] = [];
  const breaks = (rule: string, shown = given): number =>
    errors.push(invalidValue(field, shown, `${name} in body should ${rule}`));
  const isNot = (type: string, found: unknown): FieldError =>
    wrongType(field, found, `${name} in body must be of type ${type}: ${JSON.stringify(found)}`);

  const actual = typeName(value);
  let type: string | undefined = schema["x-kubernetes-int-or-string"]
    ? "integer,string"
    : schema.type;
  if (schema.type === "integer" && isBeyondInt64(given)) return [isNot("integer", "number")];
  // A format asks for a string, even where no type does.
  if (isFormatted && actual !== "null" && actual !== "array") type ??= "string";
  const fits =
    actual === "null"
      ? schema.nullable
      : type?.includes(actual) || (type === "number" && actual === "integer");
  if (type && !fits) {
    const goType = actual === "integer" ? "int64" : actual === "number" ? "float64" : "";
    errors.push(isFormatted && value !== null ? isNot(format, goType) : isNot(type, actual));
  }
  if (schema.enum?.length && !schema.enum.some((each) => deepEqual(each, given)))
    errors.push(unsupportedValue(field, given, schema.enum));

  if (typeof value === "number") {
    // The server cuts the fractions off a schema's limits before it holds an integer to them.
    const [maximum, minimum, factor] = [schema.maximum, schema.minimum, schema.multipleOf].map(
      (limit = NaN) => (actual === "integer" ? Math.trunc(Number(limit)) : Number(limit)),
    ) as [number, number, number];
    const [below, above] = [schema.exclusiveMaximum, schema.exclusiveMinimum];
    const exact = given as number | bigint;
    if (below ? exact >= maximum : exact > maximum)
      breaks(`be less than ${below ? "" : "or equal to "}${maximum}`);
    if (above ? exact <= minimum : exact < minimum)
      breaks(`be greater than ${above ? "" : "or equal to "}${minimum}`);
    if (factor === 0)
      errors.push(
        invalidValue(field, 0, `factor MultipleOf declared for ${name} must be positive: 0`),
      );
    else if (Math.abs(Math.round(value / factor) - value / factor) > 1e-9)
      breaks(`be a multiple of ${factor}`);
  } else if (typeof value === "string") {
    const { minLength = 0, maxLength = Infinity } = schema;
    const length = minLength > 0 || value.length > maxLength ? Array.from(value).length : 0;
    // Of these three, the server reports only the first that fails.
    if (length > maxLength) errors.push(tooLong(field, maxLength));
    else if (length < minLength) breaks(`be at least ${minLength} chars long`);
    else if (pattern !== undefined && !compilePattern(pattern).test(value))
      breaks(`match '${pattern}'`);
    if (isFormatted?.(value) === false) errors.push(isNot(format, value));
  } else if (typeof value === "object" && value !== null) {
    const parts = isObject(value) ? "Properties" : "Items";
    const [least = 0, most = Infinity] = [schema[`min${parts}`], schema[`max${parts}`]];
    const size = Array.isArray(value) ? value.length : Object.keys(value).length;
    if (size > most) errors.push(tooMany(field, size, most));
    if (size < least) breaks(`have at least ${least} ${parts.toLowerCase()}`, size);
    for (const key of schema.required ?? []) {
      if (isObject(value) && getField(value, key) === undefined)
        errors.push(requiredValue(childPath(field, key)));
    }
  }
  return errors;
}
