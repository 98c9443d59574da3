import { stringifyJson } from "../meta/encode.js";
import { type Fields, getField, isObject, setField } from "../util/json.js";

let latest: { object: object; text: string } | undefined;

/** `stringifyJson` for an object that no longer changes. A write measures, answers with and broadcasts the same one. */
export function stringifyFinal(object: object): string {
  if (latest?.object !== object) latest = { object, text: stringifyJson(object) };
  return latest.text;
}

/** A value with its keys in order, as Go writes maps, and no `undefined` fields. Parts that are so already are shared. */
export function sorted<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const items = value.map(sorted);
    return items.every((item, i) => item === value[i]) ? value : (items as T);
  }
  const fields = value as Fields;
  const keys = Object.keys(fields);
  let same = keys.every((key, i) => i === 0 || (keys[i - 1] as string) < key);
  if (!same) keys.sort();
  const result: Fields = {};
  for (const key of keys) {
    const field = sorted(fields[key]);
    if (field !== undefined) setField<unknown>(result, key, field);
    same &&= field !== undefined && field === fields[key];
  }
  return same ? value : (result as T);
}

/** The steps of a dotted path, with or without a leading dot. */
export function stepsOf(path: string): string[] {
  return path.replace(/^\./, "").split(".");
}

/** The value at a path of field names. */
export function valueAt(value: unknown, steps: readonly string[]): unknown {
  for (const step of steps) value = isObject(value) ? getField(value, step) : undefined;
  return value;
}

/** A copy with another value at a path, or none if it is `undefined`. The rest is shared. */
export function withValueAt<T>(root: T, [step, ...rest]: readonly string[], value: unknown): T {
  if (step === undefined) return value as T;
  if (value === undefined && valueAt(root, [step, ...rest]) === undefined) return root;
  const copy: Fields = isObject(root) ? { ...root } : {};
  const child = withValueAt(getField(copy, step), rest, value);
  if (child === undefined) delete copy[step];
  else setField<unknown>(copy, step, child);
  return copy as T;
}

/** Whether a value is a list or an object with nothing in it. */
export function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (!isObject(value)) return false;
  for (const _ in value) return false;
  return true;
}

/** Whether a value is a number, of any size. */
export function isNumber(value: unknown): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}
