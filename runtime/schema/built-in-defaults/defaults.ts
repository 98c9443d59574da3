import { clone, type Fields, isObject } from "../../util/json.js";
import { type ByType, typesOf } from "../by-type.js";
import type { SchemaNode } from "../schema-node.js";

type Constant = string | number | boolean | readonly unknown[] | Fields;

/**
 * What one Go type gets, wherever it occurs. A default goes to a field that is absent, or has
 * the `""` that its schema gives an absent one. A
 * type gets its defaults before the values in it do, so `{}` is enough to ask for theirs.
 */
export interface TypeDefaults {
  /** The fields that are never absent afterwards: a value, or how it follows from the others. */
  readonly always?: Readonly<Record<string, Constant | ((self: Fields) => Constant)>>;
  /** The fields that only some objects get. `undefined` leaves one absent. */
  readonly sometimes?: Readonly<Record<string, (self: Fields) => unknown>>;
  /** The defaults that a field's value gets only here, and not wherever its type occurs. */
  readonly within?: Readonly<Record<string, TypeDefaults>>;
  /** Any other change, made last and in place. */
  readonly adjust?: (self: Fields) => void;
}

/** The defaults of the types of one API package, such as `core.v1`. */
export const defaultsOf = typesOf<TypeDefaults>;

/** Fills in a freshly decoded value, in place. */
export function fillDefaults(value: unknown, node: SchemaNode, table: ByType<TypeDefaults>): void {
  if (Array.isArray(value)) for (const item of value) fillDefaults(item, node.items, table);
  if (!isObject(value) || node.goType === "ObjectMeta") return;
  const defaults = table.get(node.schema.$ref ?? "");
  if (defaults) fillType(value, node, defaults);
  for (const name in value) {
    const field = typeof value[name] === "object" && node.fields.get(name);
    if (field) fillDefaults(value[name], field, table);
  }
}

function fillType(
  self: Fields,
  node: SchemaNode,
  { always, sometimes, within, adjust }: TypeDefaults,
): void {
  fillFields(self, node, always);
  fillFields(self, node, sometimes);
  for (const name in within)
    if (isObject(self[name])) fillType(self[name], node.field(name) ?? node, within[name] ?? {});
  adjust?.(self);
}

function fillFields(self: Fields, node: SchemaNode, defaults: Readonly<Fields> | undefined): void {
  for (const name in defaults) {
    const isZero = self[name] === "" && node.fields.get(name)?.schema.default === "";
    if (self[name] !== undefined && !isZero) continue;
    const given = defaults[name];
    const value: unknown = typeof given === "function" ? given(self) : given;
    if (value !== undefined) self[name] = typeof value === "object" ? clone(value) : value;
  }
}
