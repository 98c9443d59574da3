import { type Fields, getField, isObject, setField } from "../../util/json.js";
import { stringifyJson } from "../../meta/encode.js";
import { isEmpty, isNumber, sorted } from "../json.js";
import { SchemaNode } from "../schema-node.js";
import { describeStep, type FieldSet, hasSelf, SELF, SetBuilder } from "./field-set.js";

/** Whether a value is an object whose fields can have different owners. */
export function isGranularMap(value: unknown, node: SchemaNode): value is Fields {
  return isObject(value) && !node.isAtomicMap;
}

/** Whether a value is a list whose items can have different owners. */
export function isKeyedList(value: unknown, node: SchemaNode): value is unknown[] {
  return Array.isArray(value) && node.keys !== undefined;
}

/** The node of a field, or `ANY` if the schema does not allow it. */
export function nodeOfField(node: SchemaNode, name: string): SchemaNode {
  return node.field(name) ?? SchemaNode.ANY;
}

/** The step that leads to an item of a list with keys, or of a set. */
export function stepOfItem(item: unknown, list: SchemaNode): string {
  const keys = list.keys ?? [];
  if (keys.length === 0) return `v:${goJson(sorted(item))}`;
  const identity: Fields = {};
  for (const key of keys) {
    const given = isObject(item) ? getField(item, key) : undefined;
    const value = given === undefined ? list.items.fields.get(key)?.schema.default : given;
    if (value !== undefined) setField<unknown>(identity, key, value);
  }
  return `k:${goJson(identity)}`;
}

function goJson(value: unknown): string {
  const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return stringifyJson(value).replace(/[<>&\u2028\u2029]/g, escape);
}

/** A list's items by step. Only an update can leave several under one. */
export function itemsByStep(items: readonly unknown[], list: SchemaNode): Map<string, unknown[]> {
  const groups = new Map<string, unknown[]>();
  for (const item of items) {
    const step = stepOfItem(item, list);
    const group = groups.get(step);
    if (group) group.push(item);
    else groups.set(step, [item]);
  }
  return groups;
}

/** The paths that someone owns by applying a value. */
export function fieldsOf(value: unknown, node: SchemaNode, member = false): FieldSet {
  const set = new SetBuilder();
  if (isGranularMap(value, node)) {
    for (const name in value) {
      const field = value[name];
      const isMember = (isObject(field) && isEmpty(field)) || !node.fields.has(name);
      set.add(`f:${name}`, fieldsOf(field, nodeOfField(node, name), isMember));
    }
  } else if (isKeyedList(value, node)) {
    for (const [step, items] of itemsByStep(value, node)) {
      set.add(step, items.length > 1 ? SELF : fieldsOf(items[0], node.items, true));
    }
  } else return SELF;
  return set.build(member);
}

/** A value without some paths. Like the server, it leaves null where that empties an object or list. */
export function without(value: unknown, node: SchemaNode, paths: FieldSet): unknown {
  if (!paths || typeof value !== "object" || value === null) return value;
  if (isKeyedList(value, node)) {
    const items = value.flatMap((item) => {
      const below = paths[stepOfItem(item, node)];
      return hasSelf(below) ? [] : [without(item, node.items, below)];
    });
    return items.length > 0 ? items : null;
  }
  if (!isGranularMap(value, node)) return null;
  const result: Fields = {};
  for (const name in value) {
    const below = paths[`f:${name}`];
    if (!hasSelf(below))
      setField(result, name, without(value[name], nodeOfField(node, name), below));
  }
  return isEmpty(result) ? null : result;
}

/** Why a value cannot be split into paths. Only stored objects may repeat a list's key. */
export function misfits(value: unknown, node: SchemaNode, stored: boolean, path = ""): string[] {
  if (value === null || node === SchemaNode.ANY) return [];
  const expected = expectedType(value, node);
  if (expected) return [`${path}: expected ${expected}, got ${typeof value}`];
  if (isObject(value)) {
    return Object.entries(value).flatMap(([name, field]) => {
      const below = node.field(name);
      const at = `${path}.${name}`;
      return below ? misfits(field, below, stored, at) : [`${at}: field not declared in schema`];
    });
  }
  if (!Array.isArray(value)) return [];
  const { keys } = node;
  const seen = new Set<string>();
  return value.flatMap((item: unknown, i) => {
    if (!keys) return misfits(item, node.items, stored, `${path}[${i}]`);
    const step = stepOfItem(item, node);
    const fault = itemFault(item, keys, step);
    if (fault) return [`${path}: element ${i}: associative list ${fault}`];
    if (!stored && seen.has(step))
      return [`${path}: duplicate entries for key ${describeStep(step)}`];
    seen.add(step);
    return misfits(item, node.items, stored, path + describeStep(step));
  });
}

function itemFault(item: unknown, keys: readonly string[], step: string): string | undefined {
  if (keys.length === 0) {
    if (item === null) return "without keys has an element that's an explicit null";
    if (typeof item !== "object") return undefined;
    return `without keys has an element that's a ${isObject(item) ? "map" : "list"} type`;
  }
  if (item === null) return "with keys may not have a null element";
  if (!isObject(item)) return "with keys may not have non-map elements";
  if (step !== "k:{}") return undefined;
  return `with keys has an element that omits all key fields [${keys.map((key) => `"${key}"`).join(" ")}] (and doesn't have default values for any key fields)`;
}

function expectedType(
  value: unknown,
  { schema: { type, format }, goType }: SchemaNode,
): string | undefined {
  if (goType === "RawExtension" || type === undefined) return undefined;
  if (type === "object") return isObject(value) ? undefined : "map";
  if (type === "array") return Array.isArray(value) ? undefined : "list";
  if (type === "integer" || type === "number") {
    return isNumber(value) ? undefined : "numeric (int or float)";
  }
  if (type === "string" && format && format !== "byte") {
    return typeof value === "object" ? "any scalar" : undefined;
  }
  return typeof value === type ? undefined : type;
}
