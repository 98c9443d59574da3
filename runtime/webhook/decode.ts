import { parseJson } from "../util/errors.js";
import { type Fields, MAX_DEPTH, mayBeRounded } from "../util/json.js";

/** The steps from an object down to one of its fields. */
export type Steps = (string | number)[];

/** A request that is no review. The server answers it with this HTTP status. */
export class BadReview extends Error {
  override readonly name = "BadReview";
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Parses a review. An int64 that a number would round becomes a `bigint`. */
export function decodeReview(text: string): unknown {
  let review: unknown;
  try {
    review = parseJson(text, "The body");
  } catch (error) {
    throw new BadReview(400, (error as SyntaxError).message);
  }
  return hasRounded(review, 0) ? parseExactly(text) : review;
}

/** Whether parsing may have rounded an integer. The same walk enforces the nesting limit. */
function hasRounded(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) {
    return typeof value === "number" && mayBeRounded(value);
  }
  if (depth >= MAX_DEPTH)
    throw new BadReview(400, `The body is nested more than ${MAX_DEPTH} deep`);
  let found = false;
  if (Array.isArray(value)) {
    for (const item of value) if (hasRounded(item, depth + 1)) found = true;
  } else {
    for (const key in value) {
      const field = (value as Fields)[key];
      if (typeof field !== "string" && hasRounded(field, depth + 1)) found = true;
    }
  }
  return found;
}

// Node 20 does not show a reviver the source text, so the digits pass through as marked strings.
function parseExactly(text: string): unknown {
  const mark = crypto.randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && mayBeRounded(Number(token)) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** Where a value's first `bigint` is, if it has one. */
export function findBigint(value: unknown): Steps | undefined {
  if (typeof value === "bigint") return [];
  if (typeof value !== "object" || value === null) return undefined;
  for (const [key, field] of Object.entries(value)) {
    const below = findBigint(field);
    if (below) return [Array.isArray(value) ? Number(key) : key, ...below];
  }
  return undefined;
}
