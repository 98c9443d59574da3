import { decodeJson } from "../meta/decode.js";
import { MAX_DEPTH } from "../meta/encode.js";
import { Refusal } from "../serving/refusal.js";
import { isObject } from "../util/json.js";
import { type Place, type Steps, stepsTo } from "./place.js";

/** A request that is no review. The server answers it with this HTTP status. */
export class BadReview extends Refusal {
  override readonly name = "BadReview";
}

/** An object may nest as deep as an apiserver stores it, and a review holds it at most this far down. */
const MAX_REVIEW_DEPTH = MAX_DEPTH + 3;

/** Parses a review. An int64 that a number would round becomes a `bigint`. */
export function decodeReview(text: string): unknown {
  let review: unknown;
  try {
    review = decodeJson(text, "The body");
  } catch (error) {
    throw new BadReview(400, (error as SyntaxError).message);
  }
  // Each level takes two brackets.
  if (text.length > 2 * MAX_REVIEW_DEPTH && isTooDeep(review))
    throw new BadReview(400, `The body's objects are nested more than ${MAX_DEPTH} deep`);
  return review;
}

function isTooDeep(review: unknown): boolean {
  let level = [review];
  for (let depth = 0; level.length > 0; depth++) {
    if (depth === MAX_REVIEW_DEPTH) return true;
    const below: unknown[] = [];
    for (const value of level) {
      if (Array.isArray(value)) {
        for (const item of value) if (typeof item === "object" && item) below.push(item);
      } else if (isObject(value)) {
        for (const key in value) {
          const field = value[key];
          if (typeof field === "object" && field) below.push(field);
        }
      }
    }
    level = below;
  }
  return false;
}

/** Where a value's least nested `bigint` is, if it has one. */
export function findBigint(root: unknown): Steps | undefined {
  const pending: [value: unknown, place: Place | undefined][] = [[root, undefined]];
  for (const [value, above] of pending) {
    if (typeof value === "bigint") return stepsTo(above);
    if (typeof value !== "object" || value === null) continue;
    for (const [step, field] of Array.isArray(value) ? value.entries() : Object.entries(value))
      pending.push([field, { above, step }]);
  }
  return undefined;
}
