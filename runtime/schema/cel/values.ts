import type { CelList, CelMap, CelValue } from "@bufbuild/cel";
import { stringifyJson } from "../../meta/encode.js";
import type { JsonSchema } from "../../meta/schema.js";
import { messageOf } from "../../util/errors.js";
import { deepEqual, type Fields, getField, isObject } from "../../util/json.js";
import { isNumber } from "../json.js";
import { callStandard, cel, noOverload } from "./library.js";
import { escapeName } from "./names.js";
import { durationOfField, timestampOfField } from "./time.js";
import { asResource, typeOfSchema } from "./types.js";

/** How the errors begin that are panics on the server. */
const PANIC = "internal error: runtime error:";

/** Anything that an expression computes. */
export type Value = CelValue | Opaque;

/** A value of a type that the library lacks. It passes through the library in the guise of a type. */
export class Opaque<T = unknown> {
  readonly type: string;
  readonly content: T;

  constructor(type: string, content: T) {
    this.type = type;
    this.content = content;
  }

  /** Whether it equals a value of the same type. */
  equals(other: this): boolean {
    return deepEqual(this.content, other.content);
  }
}

/** A value that may be absent. */
export class Optional extends Opaque<Value | undefined> {
  constructor(content?: Value) {
    super("optional_type", content);
  }

  override equals({ content }: this): boolean {
    return this.content === undefined || content === undefined
      ? this.content === content
      : equals(this.content, content);
  }
}

/** An object with declared fields, each of which is converted when it is read. */
export class Struct extends Opaque<Fields> {
  readonly #properties: JsonSchema["properties"];

  constructor(content: Fields, { properties }: JsonSchema) {
    super("map", content);
    this.#properties = properties;
  }

  /** A field's value. One that is null counts as absent. */
  get(name: string): Value | undefined {
    const [value, schema] = [getField(this.content, name), getField(this.#properties, name)];
    return value == null || !schema ? undefined : fromJson(value, schema);
  }

  /** What is outside the schema counts only where both have it, and cannot be compared with a map's. */
  override equals(given: Opaque | CelMap): boolean {
    const other = given as Struct | CelMap;
    const names = Object.keys(this.content);
    if (names.length !== sizeOf(other)) return false;
    return names.every((name) => {
      if (getField(this.#properties, name))
        return new Optional(this.get(name)).equals(new Optional(other.get(name)));
      if (!(other instanceof Struct)) throw noOverload();
      const theirs = getField(other.content, name);
      return theirs === undefined || deepEqual(this.content[name], theirs);
    });
  }
}

const sizeOf = (map: Struct | CelMap): number =>
  map instanceof Struct ? Object.keys(map.content).length : map.size;

/** Finds what identifies an item in a list of type `set` or `map`. */
type Identify = (item: Value) => unknown;

/** The lists whose order does not count, each with the identities of its own items. */
const unordered = new WeakMap<CelList, { identify: Identify; identities(): unknown[] }>();

/** The empty lists and maps that come from an object, which the server never takes for zero values. */
export const emptyInObject = new WeakSet<CelList | CelMap>();

/** A list of values. */
export function listOf(items: readonly Value[]): CelList {
  return cel().celList(items as CelValue[]);
}

/** A part of an object as a rule sees it. Throws if it is not of its schema's type. */
export function fromJson(json: unknown, schema: JsonSchema): Value {
  const { type, format, items, additionalProperties: rest } = schema;
  if (json === null && schema.nullable) return null;
  const isInteger = typeof json === "bigint" || Number.isInteger(json);
  if (schema["x-kubernetes-int-or-string"]) {
    if (isInteger || typeof json === "string")
      return isInteger ? BigInt(json as number) : (json as string);
  } else if (type === "string" && typeof json === "string") {
    if (format === "duration") return durationOfField(json);
    if (format === "date" || format === "date-time") return timestampOfField(json, format);
    return format === "byte" ? bytesOfField(json) : json;
  } else if (type === "object" && isObject(json)) {
    if (schema["x-kubernetes-embedded-resource"]) return new Struct(json, asResource(schema));
    if (!isObject(rest)) return new Struct(json, schema);
    const entries = Object.entries(json).map(([key, each]) => [key, fromJson(each, rest)]);
    const map = cel().celMap(new Map(entries as [string, CelValue][]));
    if (map.size === 0) emptyInObject.add(map);
    return map;
  } else if (type === "array" && Array.isArray(json) && items)
    return listFromJson(json, schema, items);
  else if (type === "integer" && isInteger) return BigInt(json as number);
  else if (type === "number" && isNumber(json)) return Number(json);
  else if (type === "boolean" && typeof json === "boolean") return json;
  else if (!type) return new Opaque("unknown", json);
  throw new Error(
    `invalid data, expected ${typeOfSchema(schema)?.name}, got ${stringifyJson(json)}`,
  );
}

/**
 * An optional `oldSelf` as a rule sees it. The server loses the schema of a list or an object on the
 * way, so inside one, times are text, whole numbers are ints, and every list is ordered.
 */
export function fromJsonInOptional(json: unknown, schema: JsonSchema): Value {
  const plain = (each: unknown): Value => {
    if (Array.isArray(each)) return listOf(each.map(plain));
    if (!isObject(each)) return Number.isInteger(each) ? BigInt(each as number) : (each as Value);
    const entries = Object.entries(each).map(([key, value]) => [key, plain(value)]);
    return cel().celMap(new Map(entries as [string, CelValue][]));
  };
  return typeof json === "object" ? plain(json) : fromJson(json, schema);
}

/** The server checks such a field as standard base64, and then reads it as base64 for URLs. */
function bytesOfField(text: string): Uint8Array {
  const stray = text.search(/[+/]/);
  if (stray < 0) return Buffer.from(text, "base64");
  throw new Error(
    `Invalid byte formatted string ${text}: illegal base64 data at input byte ${stray}`,
  );
}

function listFromJson(json: unknown[], schema: JsonSchema, itemSchema: JsonSchema): CelList {
  const items = json.map((item) => fromJson(item, itemSchema));
  const list = listOf(items);
  if (list.size === 0) emptyInObject.add(list);
  const { "x-kubernetes-list-type": type, "x-kubernetes-list-map-keys": keys = [] } = schema;
  if (type === "map") {
    // The server looks for a key under its escaped name, and so misses one such as `namespace`.
    const names = keys.map((key) => escapeName(key) ?? key);
    const keyOf = (item: Value, name: string): unknown =>
      item instanceof Struct
        ? getField(item.content, name)
        : cel().isCelMap(item) && item.get(name);
    const identify: Identify = (item) =>
      stringifyJson(names.map((name) => keyOf(item, name) ?? null));
    unordered.set(list, { identify, identities: () => items.map(identify) });
  } else if (type === "set") {
    // The server keeps a set's items as they were sent, so a time or a whole double is never found.
    const asSent = (item: unknown): unknown =>
      Number.isInteger(item) ? BigInt(item as number) : item;
    unordered.set(list, { identify: setMember, identities: () => json.map(asSent) });
  }
  return list;
}

function setMember(item: Value): unknown {
  const isList = cel().isCelList(item);
  if (!(isList || item instanceof Struct || item instanceof Uint8Array || cel().isCelMap(item)))
    return item;
  const goType =
    item instanceof Uint8Array ? "[]uint8" : `${isList ? "[]" : "map[string]"}interface {}`;
  throw new Error(`${PANIC} hash of unhashable type ${goType}`);
}

/** CEL's `==`. Of two lists, the left one's type says whether order counts. */
export function equals(a: Value, b: Value): boolean {
  if (typeof a !== "object" && typeof a === typeof b) return a === b;
  const { isCelList, isCelMap } = cel();
  if (b instanceof Struct || isCelMap(b)) {
    if (!isCelMap(a)) return a instanceof Struct && a.equals(b);
    return (
      a.size === sizeOf(b) && [...a].every(([key, value]) => isEntry(value, b.get(key as string)))
    );
  }
  if (a instanceof Opaque || b instanceof Opaque)
    return a instanceof Opaque && b instanceof Opaque && a.type === b.type && a.equals(b);
  if (isCelList(a) && isCelList(b)) return a.size === b.size && haveSameItems(a, b);
  return callStandard("_==_", a, b) === true;
}

/** CEL's `!=`, to which what cannot be compared differs. */
export function differs(a: Value, b: Value): boolean {
  try {
    return !equals(a, b);
  } catch (error) {
    if (messageOf(error).startsWith(PANIC)) throw error;
    return true;
  }
}

const isEntry = (value: Value | undefined, other: Value | undefined): boolean =>
  value !== undefined && other !== undefined && equals(value, other);

function haveSameItems(a: CelList, b: CelList): boolean {
  const keyed = unordered.get(a);
  if (!keyed) return [...a].every((item, i) => isEntry(item, b.get(i)));
  const own = new Map(keyed.identities().map((identity, i) => [identity, a.get(i)]));
  return [...b].every((item) => isEntry(own.get(keyed.identify(item)), item));
}

/** CEL's `+` on lists. A set gains what it lacks, and in a map list an item replaces its namesake. */
export function concatenate(a: CelList, b: CelList): CelList {
  const keyed = unordered.get(a);
  if (!keyed) return a.size === 0 ? b : listOf([...a, ...b]);
  const [items, identities] = [[...a], keyed.identities()];
  const positions = new Map(identities.map((identity, i) => [identity, i]));
  for (const item of b) {
    const identity = keyed.identify(item);
    const position = positions.get(identity) ?? identities.push(identity) - 1;
    if (keyed.identify === setMember) positions.set(identity, position);
    items[position] = item;
  }
  const list = listOf(items);
  unordered.set(list, { identify: keyed.identify, identities: () => [...identities] });
  return list;
}

/** Negative, zero or positive, as one value is less than, equal to or more than another. */
export function compare(a: Value, b: Value): number {
  if (typeof a === "string" && typeof b === "string")
    return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return callStandard("_<_", a, b) ? -1 : Number(callStandard("_>_", a, b));
}
