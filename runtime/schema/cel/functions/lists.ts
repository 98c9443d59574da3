import { callStandard, cel } from "../library.js";
import { durationOf } from "../time.js";
import { compare, equals, type Value } from "../values.js";
import { forEach, type Functions } from "./table.js";

const ORDERED = "int uint double bool duration timestamp string bytes";
const MAX_RANGE = 1_000_000;

const ZEROS: Readonly<Record<string, () => Value>> = {
  int: () => 0n,
  uint: () => cel().celUint(0n),
  double: () => 0,
  duration: () => durationOf(0n),
};

const extreme = (name: string, sign: number) => (list: Value[]) => {
  if (list.length === 0) throw new Error(`${name} called on empty list`);
  return list.reduce((best, item) => (compare(item, best) * sign > 0 ? item : best));
};

/** Tells whether a list has an item, which for text takes no search. */
function membership(list: Value[]): (item: Value) => boolean {
  const members = new Set(list);
  return (item) =>
    typeof item === "string" ? members.has(item) : list.some((each) => equals(each, item));
}

const containsAll = (list: Value[], items: Value[]): boolean => items.every(membership(list));

/** Kubernetes' functions on lists, and those that take lists as sets. */
export const listFunctions: Functions = {
  ...forEach(ORDERED, (type) => ({
    [`list(${type}).isSorted(): bool`]: (list: Value[]) =>
      list.every((item, i) => i === 0 || compare(list[i - 1] as Value, item) <= 0),
    [`list(${type}).min(): ${type}`]: extreme("min", -1),
    [`list(${type}).max(): ${type}`]: extreme("max", 1),
  })),
  ...forEach("duration double uint int", (type) => ({
    [`list(${type}).sum(): ${type}`]: (list: Value[]) =>
      list.length > 0 ? list.reduce((sum, item) => callStandard("_+_", sum, item)) : ZEROS[type]!(),
  })),
  "list(A).indexOf(A): int": (list: Value[], item: Value) =>
    BigInt(list.findIndex((each) => equals(each, item))),
  "list(A).lastIndexOf(A): int": (list: Value[], item: Value) =>
    BigInt(list.findLastIndex((each) => equals(each, item))),

  "sets.contains(list(A), list(A)): bool": containsAll,
  "sets.equivalent(list(A), list(A)): bool": (a: Value[], b: Value[]) =>
    containsAll(a, b) && containsAll(b, a),
  "sets.intersects(list(A), list(A)): bool": (a: Value[], b: Value[]) => a.some(membership(b)),
};

function flatten(list: Value[], depth = 1n): Value[] {
  if (depth < 0) throw new Error("level must be non-negative");
  return list.flatMap((item) =>
    depth > 0 && cel().isCelList(item) ? flatten([...item], depth - 1n) : [item],
  );
}

const sortBy = (list: Value[], keys: Value[]): Value[] =>
  [...keys.entries()].sort(([, a], [, b]) => compare(a, b)).map(([i]) => list[i] as Value);

/** The extended lists. Kubernetes 1.34 runs them, but takes them in no new CRD before 1.35. */
export const newestFunctions: Functions = {
  "list(A).slice(int, int): list(A)": (list: Value[], start: bigint, end: bigint) => {
    if (start >= 0 && start <= end && end <= list.length)
      return list.slice(Number(start), Number(end));
    throw new Error(`cannot slice(${start}, ${end}), list is length ${list.length}`);
  },
  "list(list(A)).flatten(): list(A)": flatten,
  "list(dyn).flatten(int): list(dyn)": flatten,
  "list(A).reverse(): list(A)": (list: Value[]) => list.reverse(),
  "list(A).distinct(): list(A)": (list: Value[]) =>
    list.filter((item, i) => list.findIndex((each) => equals(each, item)) === i),
  "lists.range(int): list(int)": (length: bigint) => {
    if (length > MAX_RANGE) throw new Error(`cannot make a range of more than ${MAX_RANGE} items`);
    return Array.from({ length: Number(length) }, (_, i) => BigInt(i));
  },
  ...forEach(ORDERED, (type) => ({
    [`list(${type}).sort(): list(${type})`]: (list: Value[]) => sortBy(list, list),
    [`internal.sortBy(list(A), list(${type})): list(A)`]: sortBy,
  })),
};
