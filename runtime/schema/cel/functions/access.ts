import type { CelList, CelMap, CelValue } from "@bufbuild/cel";
import { cel, noOverload } from "../library.js";
import { escapeName, unescapeName } from "../names.js";
import {
  concatenate,
  differs,
  emptyInObject,
  equals,
  listOf,
  Optional,
  Struct,
  type Value,
} from "../values.js";
import type { Functions } from "./table.js";

function find(container: Value, key: Value): Value | undefined {
  if (container instanceof Optional)
    return container.content === undefined ? undefined : find(container.content, key);
  if (container instanceof Struct) return container.get(unescapeName(key as string));
  if (cel().isCelMap(container)) return container.get(key as string);
  if (!cel().isCelList(container)) return undefined;
  const position = cel().isCelUint(key) ? key.value : key;
  if (typeof position === "bigint" || Number.isInteger(position))
    return container.get(Number(position));
  throw noOverload();
}

const findOptional = (container: Value, key: Value): Optional => new Optional(find(container, key));

/** Once a step of a path is optional, all later ones are. */
function get(container: Value, key: Value): Value {
  const value = find(container, key);
  if (container instanceof Optional) return new Optional(value);
  if (value !== undefined) return value;
  throw new Error(`${cel().isCelList(container) ? "index out of bounds" : "no such key"}: ${key}`);
}

/** An object that has lost its type can be measured and iterated over, as a map. */
export function untyped(value: Value): Value {
  if (!(value instanceof Struct)) return value;
  const fields = Object.keys(value.content).map((name) => [
    escapeName(name) ?? name,
    value.get(name),
  ]);
  return cel().celMap(
    new Map(fields.filter(([, each]) => each !== undefined) as [string, CelValue][]),
  );
}

function isZero(value: Value): boolean {
  if (value instanceof Uint8Array) return value.length === 0;
  if (typeof value !== "object" || value === null) return !value;
  if (cel().isCelUint(value)) return value.value === 0n;
  if (!("message" in value))
    return (
      (cel().isCelList(value) || cel().isCelMap(value)) &&
      value.size === 0 &&
      !emptyInObject.has(value)
    );
  const { seconds, nanos } = value.message as { seconds?: bigint; nanos?: number };
  return nanos === 0 && seconds === (value.desc.name === "Duration" ? 0n : -62_135_596_800n);
}

function contentOf(optional: Value): Value | undefined {
  if (optional instanceof Optional) return optional.content;
  throw noOverload();
}

const present = (optionals: Optional[]): Value[] =>
  optionals.flatMap(({ content }) => (content === undefined ? [] : [content]));

/** The arrays behind the lists that `map` and `filter` are building. */
const growing = new WeakMap<CelList, Value[]>();

function append(list: CelList, added: CelList): CelList {
  const item = added.get(0) as Value;
  if (growing.get(list)?.push(item)) return list;
  const items = [item];
  const result = listOf(items);
  growing.set(result, items);
  return result;
}

function merge(maps: CelMap[]): Map<unknown, Value> {
  const merged = new Map<unknown, Value>();
  for (const [key, value] of maps.flatMap((map) => [...map])) {
    if (merged.has(key)) throw new Error(`insert failed: key ${key} already exists`);
    merged.set(key, value);
  }
  return merged;
}

const entry = (key: unknown, value: Value): Map<string, unknown> =>
  new Map([
    ["key", key],
    ["value", value],
  ]);

/** Selection, equality and optionals. Names under `internal` are what syntax and macros become. */
export const accessFunctions: Functions = {
  "_==_(A, A): bool": equals,
  "_!=_(A, A): bool": differs,
  "_+_(List(A), List(A)): list(A)": concatenate,
  "@in(A, list(A)): bool": (item: Value, list: Value[]) => list.some((each) => equals(each, item)),
  "@in(K, map(K, V)): bool": (key: Value, map: CelMap) => find(map, key) !== undefined,
  "dyn(A): dyn": untyped,

  "_[_](List(V), int): V": get,
  "_[_](map(K, V), K): V": get,
  "_[_](optional_type(list(V)), int): optional_type(V)": get,
  "_[_](optional_type(map(K, V)), K): optional_type(V)": get,
  "_[?_](List(V), int): optional_type(V)": findOptional,
  "_[?_](map(K, V), K): optional_type(V)": findOptional,
  "_[?_](optional_type(list(V)), int): optional_type(V)": findOptional,
  "_[?_](optional_type(map(K, V)), K): optional_type(V)": findOptional,
  "internal.select(dyn, dyn): dyn": get,
  "internal.selectOptional(dyn, dyn): dyn": findOptional,
  "internal.has(dyn, dyn): bool": (container: Value, key: Value) =>
    find(container, key) !== undefined,

  "optional.of(A): optional_type(A)": (value: Value) => new Optional(value),
  "optional.ofNonZeroValue(A): optional_type(A)": (value: Value) =>
    new Optional(isZero(value) ? undefined : value),
  "optional.none(): optional_type(A)": () => new Optional(),
  "optional.unwrap(list(optional_type(A))): list(A)": present,
  "list(optional_type(A)).unwrapOpt(): list(A)": present,
  "optional_type(A).hasValue(): bool": (optional: Value) => contentOf(optional) !== undefined,
  "optional_type(A).value(): A": (optional: Value) => {
    const content = contentOf(optional);
    if (content === undefined) throw new Error("optional.none() dereference");
    return content;
  },
  "List(A).first(): optional_type(A)": (list: CelList) => new Optional(list.get(0)),
  "List(A).last(): optional_type(A)": (list: CelList) => new Optional(list.get(list.size - 1)),

  // A message's `oldSelf` is typed as optional and is not, and the server's `orValue` lets that pass.
  "internal.isNone(dyn): bool": (value: Value) =>
    value instanceof Optional && value.content === undefined,
  "internal.content(Optional(A)): A": (value: Value) =>
    value instanceof Optional ? value.content : value,
  "internal.append(List(A), List(A)): list(A)": append,
  "internal.map(list(dyn)): dyn": (entries: CelList[]) =>
    new Map(
      entries.flatMap(([key, value]) =>
        present([value as unknown as Optional]).map((each) => [key, each]),
      ),
    ),
  "internal.merge(list(map(K, V))): map(K, V)": merge,
  "internal.entries(list(V)): list(entry(int, V))": (list: Value[]) =>
    list.map((value, i) => entry(BigInt(i), value)),
  "internal.entries(map(K, V)): list(entry(K, V))": (map: CelMap) =>
    [...map].map(([key, value]) => entry(key, value)),
};
