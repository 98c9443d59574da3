import { type Fields, fieldPath } from "../util/json.js";
import { mayBeRounded } from "./decode.js";

/** The deepest nesting that the server reads. */
export const MAX_DEPTH = 10_000;

/** `JSON.stringify` recurses, so it is left only what is this shallow. */
const NATIVE_DEPTH = 200;

/**
 * JSON text that means exactly what `value` does. It throws, naming the field, on a number that
 * would be stored changed, and writes a `bigint` with all its digits.
 */
export function encodeJson(value: unknown): string {
  return isPlain(value, 0) ? JSON.stringify(value) : write(value, faultOf);
}

/** `JSON.stringify` for what `decodeJson` gives: it takes a `bigint`, and any nesting that the server does. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // Both are too rare to look for beforehand.
    return write(value, () => undefined);
  }
}

/** An apply body. The server reads it as YAML, which refuses or folds these characters when they are raw. */
export function encodeApply(value: unknown): string {
  // Half of an emoji, as `slice` can leave it, is refused too. Every other verb stores U+FFFD for it.
  const text = encodeJson(value).replace(/\\(?:\\|ud[89a-f]..)/g, (escape) =>
    escape.length === 2 ? escape : "\ufffd",
  );
  return text.replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Why JSON would change a value, if it would. */
function faultOf(value: unknown): string | undefined {
  if (value instanceof Map || value instanceof Set)
    return "is a Map or Set, which JSON writes as empty";
  if (typeof value !== "number") return undefined;
  // JSON would write null, which in a patch removes the field.
  if (!Number.isFinite(value)) return `is ${value}, which JSON cannot hold`;
  if (!mayBeRounded(value)) return undefined;
  return "is an integer above 2^53, whose last digits JavaScript may have rounded. Write it as a bigint";
}

/** Whether `JSON.stringify` writes a value faithfully. */
function isPlain(value: unknown, depth: number): boolean {
  if (typeof value === "bigint" || faultOf(value)) return false;
  if (typeof value !== "object" || value === null) return true;
  if (depth > NATIVE_DEPTH) return false;
  if (Array.isArray(value)) return value.every((item) => isPlain(item, depth + 1));
  for (const key in value) {
    const field = (value as Fields)[key];
    if (typeof field !== "string" && !isPlain(field, depth + 1)) return false;
  }
  return true;
}

/** An object or array that is being written. */
interface Level {
  readonly value: object;
  readonly rest: Iterator<[string | number, unknown]>;
  /** The key or index of the part being written, once there is one. */
  step?: string | number;
}

/** Writes as `JSON.stringify` does, without recursing. It throws on a value in which `check` finds a fault. */
function write(root: unknown, check: typeof faultOf): string {
  const levels: Level[] = [];
  const ancestors = new Set<object>();
  let text = "";

  function refuse(fault: string, steps = levels.length): never {
    const path = fieldPath(levels.slice(0, steps).map(({ step }) => step ?? ""));
    throw new TypeError(`Nothing was written: ${path || "the body"} ${fault}`);
  }

  function begin(value: unknown): void {
    const fault = check(value);
    if (fault) refuse(fault);
    if (typeof value !== "object" || value === null) {
      text += typeof value === "bigint" ? value : (JSON.stringify(value) ?? "null");
      return;
    }
    if (ancestors.has(value)) refuse("is circular", 8);
    if (levels.length === MAX_DEPTH) refuse(`is nested more than ${MAX_DEPTH} deep`, 8);
    ancestors.add(value);
    const isList = Array.isArray(value);
    levels.push({ value, rest: isList ? value.entries() : Object.entries(value).values() });
    text += isList ? "[" : "{";
  }

  begin(jsonOf(root));
  for (let level; (level = levels.at(-1));) {
    const next = level.rest.next();
    if (next.done) {
      text += Array.isArray(level.value) ? "]" : "}";
      ancestors.delete(level.value);
      levels.pop();
      continue;
    }
    const [step, value] = [next.value[0], jsonOf(next.value[1])];
    const isField = typeof step === "string";
    if (isField && ["undefined", "function", "symbol"].includes(typeof value)) continue;
    if (level.step !== undefined) text += ",";
    if (isField) text += `${JSON.stringify(step)}:`;
    level.step = step;
    begin(value);
  }
  return text;
}

/** What an object such as a `Date` asks to be written as. */
function jsonOf(value: unknown): unknown {
  const toJSON = typeof value === "object" && (value as Fields | null)?.toJSON;
  return typeof toJSON === "function" ? toJSON.call(value) : value;
}
