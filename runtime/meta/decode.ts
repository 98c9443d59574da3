import { parseJson } from "../util/errors.js";
import type { Fields } from "../util/json.js";

/** The digits of 2^53, the least integer that a number cannot tell from its neighbour. */
const UNSAFE_DIGITS = 16;

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Whether a number may be an int64 that lost digits. Beyond int64 the server keeps a float too. */
export function mayBeRounded(value: number): boolean {
  const size = Math.abs(value);
  return size > Number.MAX_SAFE_INTEGER && size <= 2 ** 63;
}

/**
 * The value of JSON text. An int64 that a number would round is a `bigint`. The `SyntaxError` of
 * bad text names it as `what`, and does not quote it.
 */
export function decodeJson(text: string, what = "The text"): unknown {
  const value = parseJson(text, what);
  return hasLongNumber(text) ? decodeExactly(text) : value;
}

/** Like `decodeJson`, giving `undefined` for text that is no JSON. */
export function decodeIfJson(text: string): unknown {
  try {
    return decodeJson(text);
  } catch {
    return undefined;
  }
}

/**
 * A cheaper way to the value of some JSON, which is an object or has one as its `field`. Where it
 * gives nothing, the bytes are left to `decodeJson`.
 */
export type Decoder = (bytes: Buffer, field?: string) => unknown;

/** Looks at every 16th character, so that ordinary text costs next to nothing. It may be misled by a string. */
function hasLongNumber(text: string): boolean {
  for (let at = UNSAFE_DIGITS - 1; at < text.length; at += UNSAFE_DIGITS) {
    if (!isDigit(text.charCodeAt(at))) continue;
    let start = at;
    while (start > 0 && isDigit(text.charCodeAt(start - 1))) start--;
    while (at < text.length && isDigit(text.charCodeAt(at))) at++;
    if (at - start < UNSAFE_DIGITS) continue;
    if (/(^|[\s:,[])-?$/.test(text.slice(Math.max(0, start - 2), start))) return true;
  }
  return false;
}

function isDigit(code: number): boolean {
  return code >= 48 && code <= 57;
}

// Node 20 does not show a reviver the source text, so the digits pass through as marked strings.
function decodeExactly(text: string): unknown {
  const mark = crypto.randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && mayBeRounded(Number(token)) ? `"${mark}${token}"` : token,
  );
  const root: Fields = { value: JSON.parse(marked) };
  // A reviver would recurse, and overflow the stack on nesting that the server allows.
  for (let parent, pending = [root]; (parent = pending.pop());) {
    for (const key in parent) {
      const field = parent[key];
      if (typeof field === "object" && field !== null) pending.push(field as Fields);
      else if (typeof field === "string" && field.startsWith(mark))
        parent[key] = BigInt(field.slice(mark.length));
    }
  }
  return root.value;
}
