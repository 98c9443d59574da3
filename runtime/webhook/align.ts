import { encodeJson } from "../meta/encode.js";
import { isObject } from "../util/json.js";

/** The places of one item in a list, before and after an edit. */
export type Pair = readonly [before: number, after: number];

/** Ways to recognise an item, surest first. `undefined` recognises nothing. */
const CLUES: readonly ((item: unknown) => unknown)[] = [
  (item) => item,
  (item) => (typeof item === "object" ? encodeJson(item) : undefined),
  (item) => (isObject(item) && typeof item.name === "string" ? item.name : undefined),
];

/**
 * The items that stayed in a list, in order. The others were added, removed or moved. Finding the
 * very fewest edits takes quadratic time; this takes n log n.
 */
export function align(before: readonly unknown[], after: readonly unknown[]): Pair[] {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

  const pairs = range(head).map((index): Pair => [index, index]);
  if (head + tail < shorter) {
    const middleOf = (list: readonly unknown[]): unknown[] => list.slice(head, list.length - tail);
    for (const [from, to] of alignMiddle(middleOf(before), middleOf(after))) {
      pairs.push([head + from, head + to]);
    }
  }
  for (; tail > 0; tail--) pairs.push([before.length - tail, after.length - tail]);
  return pairs;
}

function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}

function alignMiddle(before: unknown[], after: unknown[]): Pair[] {
  const recognised = longestInOrder(recognise(before, after));
  // Where values repeat, an item that stayed in its place can be mistaken for its twin.
  const inPlace = range(after.length).filter((index) => before[index] === after[index]);
  return inPlace.length >= recognised.length ? inPlace.map((index) => [index, index]) : recognised;
}

/** Pairs each item of `after` with the one of `before` that it seems to be. */
function recognise(before: unknown[], after: unknown[]): Pair[] {
  const unclaimed = new Set(range(before.length).reverse());
  const sources: (number | undefined)[] = after.map(() => undefined);
  for (const clueOf of CLUES) {
    const candidates = new Map<unknown, number[]>();
    for (const index of unclaimed) {
      const clue = clueOf(before[index]);
      if (clue === undefined) continue;
      if (!candidates.get(clue)?.push(index)) candidates.set(clue, [index]);
    }
    if (candidates.size === 0) continue;
    after.forEach((item, index) => {
      const source = (sources[index] ??= candidates.get(clueOf(item))?.pop());
      if (source !== undefined) unclaimed.delete(source);
    });
  }
  return sources.flatMap((from, to): Pair[] => (from === undefined ? [] : [[from, to]]));
}

interface Run {
  readonly last: Pair;
  readonly rest: Run | undefined;
}

/** The most pairs whose earlier places rise too, by patience sorting. */
function longestInOrder(pairs: Pair[]): Pair[] {
  const bestOfLength: Run[] = [];
  for (const pair of pairs) {
    let [low, high] = [0, bestOfLength.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((bestOfLength[middle] as Run).last[0] < pair[0]) low = middle + 1;
      else high = middle;
    }
    bestOfLength[low] = { last: pair, rest: bestOfLength[low - 1] };
  }
  const longest: Pair[] = [];
  for (let run = bestOfLength.at(-1); run; run = run.rest) longest.push(run.last);
  return longest.reverse();
}
