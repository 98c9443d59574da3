import { fieldPath, MAX_DEPTH, mayBeRounded } from "../util/json.js";

/**
 * JSON text that means exactly what `value` does. It throws, naming the field, on a number that
 * would be stored changed, and writes a `bigint` with all its digits.
 */
export function encodeJson(value: unknown): string {
  if (!inspect(value, [])) return JSON.stringify(value);
  const mark = crypto.randomUUID();
  const text = JSON.stringify(value, (_key, each: unknown) =>
    typeof each === "bigint" ? mark + each : each,
  );
  return text.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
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

/** Throws on a value that JSON would change, and says whether there is a `bigint`. */
function inspect(value: unknown, path: (string | number)[]): boolean {
  if (typeof value !== "object" || value === null) {
    if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER))
      checkLarge(value, path);
    return typeof value === "bigint";
  }
  if (path.length > MAX_DEPTH)
    refuse(path.slice(0, 8), `is circular, or nested more than ${MAX_DEPTH} deep`);
  let found = false;
  const depth = path.length;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      path[depth] = index;
      if (inspect(value[index], path)) found = true;
    }
  } else {
    if (value instanceof Map || value instanceof Set)
      refuse(path, "is a Map or Set, which JSON writes as empty");
    for (const key in value) {
      const field = (value as Record<string, unknown>)[key];
      if (typeof field === "string") continue;
      path[depth] = key;
      if (inspect(field, path)) found = true;
    }
  }
  if (path.length > depth) path.pop();
  return found;
}

function checkLarge(value: number, path: (string | number)[]): void {
  // JSON would write null, which in a patch removes the field.
  if (!Number.isFinite(value)) refuse(path, `is ${value}, which JSON cannot hold`);
  if (!mayBeRounded(value)) return;
  refuse(
    path,
    "is an integer above 2^53, whose last digits JavaScript has rounded. Patch the other fields, or write it as a bigint",
  );
}

function refuse(path: (string | number)[], fault: string): never {
  throw new TypeError(`Nothing was written: ${fieldPath(path) || "the body"} ${fault}`);
}
