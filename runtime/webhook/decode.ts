import { decodeJson } from "../meta/decode.js";
import type { Fields } from "../util/json.js";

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

/** The deepest nesting of a review. Finding what a handler changed recurses. */
const MAX_DEPTH = 1000;

/** Parses a review. An int64 that a number would round becomes a `bigint`. */
export function decodeReview(text: string): unknown {
  let review: unknown;
  try {
    review = decodeJson(text, "The body");
  } catch (error) {
    throw new BadReview(400, (error as SyntaxError).message);
  }
  checkDepth(review, 0);
  return review;
}

function checkDepth(value: unknown, depth: number): void {
  if (typeof value !== "object" || value === null) return;
  if (depth >= MAX_DEPTH)
    throw new BadReview(400, `The body is nested more than ${MAX_DEPTH} deep`);
  if (Array.isArray(value)) for (const item of value) checkDepth(item, depth + 1);
  else for (const key in value) checkDepth((value as Fields)[key], depth + 1);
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
