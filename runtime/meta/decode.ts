import { parseJson } from "../util/errors.js";
import type { Fields } from "../util/json.js";

/** The digits of 2^53, the least integer that a number cannot tell from its neighbour. */
const UNSAFE_DIGITS = 16;

/**
 * Text that may be such a number, though a string can mislead it. The digits are spelt out and come
 * first, which lets V8 skip through ordinary text.
 */
const LONG_NUMBER = new RegExp(
  String.raw`${"\\d".repeat(UNSAFE_DIGITS)}(?<=(?:^|[\s:,[])-?\d{${UNSAFE_DIGITS}})`,
);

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
  return LONG_NUMBER.test(text) ? decodeExactly(text) : value;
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
