import type { StatusCause } from "../meta/status.js";
import { stringifyJson } from "../meta/encode.js";

/** One fault in one field, worded as the server words it. */
export type FieldError = Required<StatusCause>;

function fault(reason: string, field: string, ...parts: string[]): FieldError {
  return { reason, message: parts.filter(Boolean).join(": "), field: field || "<nil>" };
}

const show = (value: unknown): string => stringifyJson(value ?? null);

/** The path of a field below another. */
export function childPath(parent: string, name: string): string {
  return parent ? `${parent}.${name}` : name;
}

/** A field that must be present is not. */
export function requiredValue(field: string, detail = ""): FieldError {
  return fault("FieldValueRequired", field, "Required value", detail);
}

/** A value breaks a rule. */
export function invalidValue(field: string, value: unknown, detail: string): FieldError {
  return fault("FieldValueInvalid", field, "Invalid value", show(value), detail);
}

/** A value has the wrong type or format. */
export function wrongType(field: string, value: unknown, detail: string): FieldError {
  return { ...invalidValue(field, value, detail), reason: "FieldValueTypeInvalid" };
}

/** A value is not one of those allowed. */
export function unsupportedValue(
  field: string,
  value: unknown,
  allowed: readonly unknown[],
): FieldError {
  const list = allowed.map((each) => show(typeof each === "string" ? each : show(each))).join(", ");
  const detail = `supported values: ${list}`;
  return fault("FieldValueNotSupported", field, "Unsupported value", show(value), detail);
}

/** A field may not be set, or changed, here. */
export function forbiddenValue(field: string, detail: string): FieldError {
  return fault("FieldValueForbidden", field, "Forbidden", detail);
}

/** A list repeats an item or a key. */
export function duplicateValue(field: string, value: unknown): FieldError {
  return fault("FieldValueDuplicate", field, "Duplicate value", show(value));
}

/** A value refers to something that is not there. */
export function notFoundValue(field: string, value: unknown): FieldError {
  return fault("FieldValueNotFound", field, "Not found", show(value));
}

/** A string is longer than its limit. */
export function tooLong(field: string, limit: number): FieldError {
  const detail = `may not be more than ${limit} ${limit === 1 ? "byte" : "bytes"}`;
  return fault("FieldValueTooLong", field, "Too long", detail);
}

/** A list or map has more entries than its limit. */
export function tooMany(field: string, count: number, limit: number): FieldError {
  const detail = `must have at most ${limit} ${limit === 1 ? "item" : "items"}`;
  return fault("FieldValueTooMany", field, "Too many", String(count), detail);
}
