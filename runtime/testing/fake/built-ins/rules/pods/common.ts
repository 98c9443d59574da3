import { readQuantity } from "../../../../../meta/quantity.js";
import { between, required } from "../../../../../schema/rules/checks.js";
import type { Field } from "../../../../../schema/rules/field.js";
import type { Check } from "../../../../../schema/rules/rules.js";
import { deepEqual, isObject } from "../../../../../util/json.js";

export const MAX_INT32 = 2 ** 31 - 1;

/** The number of a user or a group. */
export const unixId: Check = between(0, MAX_INT32);

/** A path that has no `..` in it. */
export const noBacksteps: Check = (path) =>
  path.text.split("/").includes("..") && path.invalid("must not contain '..'");

/** A path that stays below where it starts. */
export const descendingPath: Check = (path) => {
  if (path.text.startsWith("/")) path.invalid("must be a relative path");
  noBacksteps(path);
};

/** The path of a file in a volume, where the kubelet keeps names that begin with `..` for itself. */
export const filePath: Check = (path) => {
  required(path);
  descendingPath(path);
  if (/^\.\.(?!\/)/.test(path.text)) path.invalid("must not start with '..'");
};

/** It is one of some values, and an absent one is not. */
export function alwaysOneOf(...allowed: string[]): Check {
  return (field) => !allowed.includes(field.text) && field.unsupported(allowed);
}

/** Those of some fields that an object has, in the order given. */
export function present(object: Field, names: readonly string[]): Field[] {
  const { keys } = object;
  return names.filter((name) => keys.includes(name)).map((name) => object.at(name));
}

/** The containers in some of a pod spec's lists, by default in all. */
export function containersIn(
  spec: Field,
  lists = ["initContainers", "containers", "ephemeralContainers"],
): Field[] {
  return lists.flatMap((list) => spec.at(list).items);
}

/** Whether two values with pods or claims in them are the same, however they spell their amounts. */
export function meansTheSame(a: unknown, b: unknown): boolean {
  return deepEqual(a, b) || deepEqual(withExactAmounts(a, false), withExactAmounts(b, false));
}

function withExactAmounts(value: unknown, isAmount: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => withExactAmounts(item, false));
  if (!isObject(value))
    return isAmount && typeof value === "string" ? (readQuantity(value)?.nanos ?? value) : value;
  return Object.fromEntries(
    Object.entries(value).map(([name, each]) => [
      name,
      withExactAmounts(
        each,
        isAmount || /^(limits|requests|overhead|sizeLimit|divisor)$/.test(name),
      ),
    ]),
  );
}

/** An object without some of its fields. */
export function without(object: unknown, ...names: string[]): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object ?? {}).filter(([name]) => !names.includes(name)));
}
