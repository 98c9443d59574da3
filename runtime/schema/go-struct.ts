import { type Fields, isObject, setField } from "../util/json.js";
import { microTime, timestamp } from "../meta/time.js";
import { childPath } from "./field-errors.js";
import { isEmpty, isNumber } from "./json.js";
import { isBase64 } from "./formats.js";
import {
  isAmong,
  isNullByDefault,
  KEPT_WHEN_EMPTY,
  NULL_WHEN_EMPTY,
  OMITTED_WHEN_ZERO,
} from "./go-tags.js";
import { readQuantity } from "../meta/quantity.js";
import type { SchemaNode } from "./schema-node.js";

/** A value that does not fit the Go type that the server reads it into. */
export class DecodeError extends Error {}

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)$/;

/**
 * What is left of JSON once the server has read it into a Go struct and written it out again, as
 * it does with built-in kinds and all metadata. The paths of dropped fields go into `unknown`.
 */
export function throughGoStruct(
  value: unknown,
  node: SchemaNode,
  path: string,
  unknown: string[],
): unknown {
  const { type, format } = node.schema;
  if (node.goType === "Quantity") return quantity(value);
  if (node.goType === "IntOrString") {
    return typeof value === "string" || fitsInteger(value, 32)
      ? value
      : mismatch(value, path, "int32");
  }
  switch (type) {
    case "object":
      if (node.fields.size === 0 && !node.schema.additionalProperties) return value;
      return isObject(value) ? struct(value, node, path, unknown) : mismatch(value, path, "object");
    case "array":
      if (!Array.isArray(value)) return mismatch(value, path, "array");
      return value.map((item, i) => element(item, node.items, `${path}[${i}]`, unknown));
    case "string":
      if (typeof value !== "string") return mismatch(value, path, "string");
      if (format === "date-time") return time(value, node.goType === "MicroTime");
      return format === "byte" ? bytes(value, path) : value;
    case "integer":
      return fitsInteger(value, format === "int32" ? 32 : 64)
        ? value
        : mismatch(value, path, format ?? "int");
    case "number":
      return isNumber(value) ? value : mismatch(value, path, "float64");
    case "boolean":
      return typeof value === "boolean" ? value : mismatch(value, path, "bool");
    default:
      return value;
  }
}

function mismatch(value: unknown, path: string, expected: string): never {
  const actual = Array.isArray(value) ? "array" : isNumber(value) ? "number" : typeof value;
  const found = actual === "boolean" ? "bool" : actual;
  throw new DecodeError(
    `json: cannot unmarshal ${found} into Go struct field ${path} of type ${expected}`,
  );
}

/** In a list or a map, null becomes the type's zero value. */
function element(value: unknown, node: SchemaNode, path: string, unknown: string[]): unknown {
  const zero = node.goType === "Quantity" ? "0" : node.schema.format === "byte" ? "" : null;
  const given = value ?? node.schema.default ?? zero;
  return given === null ? null : throughGoStruct(given, node, path, unknown);
}

/** The empty lists and maps that decoding has left out of each struct. */
const emptied = new WeakMap<object, string[]>();

/** Whether a decoded value came with an empty list or map. Go's struct has it until it is written out. */
export function hadEmptyCollection(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  const isLost = (name: string): boolean => !Object.hasOwn(value, name);
  return emptied.get(value)?.some(isLost) || Object.values(value).some(hadEmptyCollection);
}

function struct(value: Fields, node: SchemaNode, path: string, unknown: string[]): Fields {
  const result: Fields = {};

  for (const name in value) {
    const given = value[name];
    const field = node.field(name);
    const at = childPath(path, name);
    if (!field) unknown.push(at);
    else if (!node.fields.has(name)) setField(result, name, element(given, field, at, unknown));
    else if (given !== null && given !== undefined) {
      const decoded = throughGoStruct(given, field, at, unknown);
      if (!isOmitted(name, decoded, field, node)) result[name] = decoded;
      else if (isEmpty(decoded)) emptied.set(result, [...(emptied.get(result) ?? []), name]);
    }
  }
  for (const [name, field] of alwaysWritten(node)) {
    if (Object.hasOwn(result, name) && (result[name] !== "" || !field.schema.default)) continue;
    result[name] = element(undefined, field, path, unknown);
  }
  return result;
}

const alwaysWrittenByNode = new WeakMap<SchemaNode, [string, SchemaNode][]>();

/** The fields that have a value even when none was given: a default, Go's zero, or null. */
function alwaysWritten(node: SchemaNode): [string, SchemaNode][] {
  let fields = alwaysWrittenByNode.get(node);
  if (fields) return fields;
  fields = [...node.fields].filter(([name, { schema }]) => {
    // Some fields declare a zero default, as references do for `name`, yet never write it.
    const omittable = name === "name" || omitsZero(name, node);
    if (omittable && !schema.default && !node.schema.required?.includes(name)) return false;
    return schema.default !== undefined || isNullByDefault(name, node);
  });
  alwaysWrittenByNode.set(node, fields);
  return fields;
}

function omitsZero(name: string, parent: SchemaNode): boolean {
  if (parent.goType === "StatefulSetStatus" && name === "availableReplicas") return false;
  if (parent.goType === "CSIVolumeSource" || parent.goType === "AzureDiskVolumeSource")
    return false;
  return isAmong(OMITTED_WHEN_ZERO, name, parent);
}

function isOmitted(
  name: string,
  value: unknown,
  { schema }: SchemaNode,
  parent: SchemaNode,
): boolean {
  if (value && !isEmpty(value)) return false;
  // The field manager sees an object's own empty list, which `asStored` then drops.
  if (isAmong(NULL_WHEN_EMPTY, name, parent)) return !parent.fields.has("metadata");
  if (parent.schema.required?.includes(name)) return false;
  if (parent.goType === "ObjectMeta") return name !== "deletionGracePeriodSeconds";
  if (value) return schema.type === "array" || schema.additionalProperties !== undefined;
  if (value !== "") return omitsZero(name, parent);
  return schema.type === "string" && !isAmong(KEPT_WHEN_EMPTY, name, parent);
}

/** An object with `null` for those of its empty lists that storage gives back so. */
export function asStored<T extends Fields>(object: T, node: SchemaNode): T {
  const lists = Object.keys(object).filter(
    (name) => isEmpty(object[name]) && isAmong(NULL_WHEN_EMPTY, name, node),
  );
  return lists.reduce((rest, name) => ({ ...rest, [name]: null }), object);
}

/** A Go struct's zero value as JSON, which is what the field manager compares a new object with. */
export function zeroStruct(node: SchemaNode): Fields {
  const result: Fields = {};
  for (const [name, field] of node.fields) {
    const fallback = field.schema.default;
    if (isObject(fallback)) result[name] = zeroStruct(field);
    else if (fallback !== undefined && !fallback) result[name] = fallback;
    else if (
      fallback === undefined &&
      ((node.schema.required?.includes(name) && !omitsZero(name, node)) ||
        isNullByDefault(name, node))
    )
      result[name] = null;
  }
  return result;
}

function fitsInteger(value: unknown, bits: number): boolean {
  if (typeof value !== "bigint" && !Number.isInteger(value)) return false;
  const integer = BigInt(value as number | bigint);
  return BigInt.asIntN(bits, integer) === integer;
}

function quantity(value: unknown): string {
  const canonical =
    typeof value === "string" || isNumber(value) ? readQuantity(String(value)) : undefined;
  if (canonical !== undefined) return canonical.toString();
  throw new DecodeError(
    "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'",
  );
}

function time(text: string, micro: boolean): string {
  if (!micro && text === timestamp()) return text;
  const match = RFC_3339.exec(text);
  const date = new Date(text);
  const fraction = match?.[1] ?? "";
  if (!match || Number.isNaN(date.getTime()) || (micro && fraction.length !== 7)) {
    const layout = `2006-01-02T15:04:05${micro ? ".000000" : ""}Z07:00`;
    throw new DecodeError(`parsing time ${JSON.stringify(text)} as "${layout}": cannot parse it`);
  }
  return micro ? microTime(date).replace(/\.\d+/, fraction) : timestamp(date);
}

function bytes(text: string, path: string): string {
  const joined = text.replace(/[\r\n]/g, "");
  if (joined === "" || isBase64(joined)) return Buffer.from(joined, "base64").toString("base64");
  throw new DecodeError(`illegal base64 data in ${path}`);
}
