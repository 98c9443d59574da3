import { type Fields, getField } from "../util/json.js";

/** Deeper parts are frozen without sharing, so that no object can overflow the stack. */
export const SHARED_DEPTH = 200;

/** `JSON.parse` already makes one copy of strings up to this length. */
const INTERNED_LENGTH = 10;

/**
 * A stack of the shared parts found for the objects being walked. Storing by a computed key is
 * the dearest step of the walk, so it waits until an object is known to be kept.
 */
const replacements: unknown[] = [];
let top = 0;

const { freeze } = Object;
const { isArray } = Array;

/**
 * Freezes freshly parsed JSON deeply, first replacing each part that equals the part at the same
 * path of `previous` or `neighbour` with that frozen copy. The replaced parts die young.
 */
export function freezeSharing<T extends object>(
  value: T,
  previous: object | undefined,
  neighbour: object | undefined,
): T {
  return share(value, previous, neighbour, 0) as T;
}

function share(value: object, a: unknown, b: unknown, depth: number): unknown {
  if (depth > SHARED_DEPTH) return freezeDeep(value);
  if (b === a) b = undefined;
  if (isArray(value))
    return shareArray(value, isArray(a) ? a : undefined, isArray(b) ? b : undefined, depth + 1);
  return shareObject(value as Fields, asFields(a), asFields(b), depth + 1);
}

function asFields(value: unknown): Fields | undefined {
  return typeof value === "object" && value !== null && !isArray(value)
    ? (value as Fields)
    : undefined;
}

function shareObject(
  value: Fields,
  a: Fields | undefined,
  b: Fields | undefined,
  depth: number,
): unknown {
  const base = top;
  let equalsA = a !== undefined;
  let equalsB = b !== undefined;
  for (const key in value) {
    // Anything else that objects inherit is a function, which equals no JSON.
    const inherited = key === "__proto__";
    const inA = inherited ? getField(a, key) : a?.[key];
    const inB = inherited ? getField(b, key) : b?.[key];
    const field = value[key];
    let shared: unknown;
    if (typeof field === "object" && field !== null) {
      const part = share(field, inA, inB, depth);
      equalsA &&= part === inA;
      equalsB &&= part === inB;
      if (part !== field) shared = part;
    } else {
      const sameA = field === inA;
      const sameB = field === inB;
      equalsA &&= sameA;
      equalsB &&= sameB;
      if (typeof field === "string" && field.length > INTERNED_LENGTH)
        shared = sameA ? inA : sameB ? inB : undefined;
    }
    replacements[top++] = shared;
  }
  const count = top - base;
  top = base;
  if (equalsA && fieldCount(a) === count) return a;
  if (equalsB && fieldCount(b) === count) return b;
  let index = base;
  for (const key in value) {
    const shared = replacements[index++];
    if (shared !== undefined) value[key] = shared;
  }
  return freeze(value);
}

/** Unlike `Object.keys`, this allocates nothing. */
function fieldCount(fields: Fields | undefined): number {
  let count = 0;
  for (const _key in fields) count++;
  return count;
}

function shareArray(
  value: unknown[],
  a: unknown[] | undefined,
  b: unknown[] | undefined,
  depth: number,
): unknown {
  let equalsA = a?.length === value.length;
  let equalsB = b?.length === value.length;
  for (let index = 0; index < value.length; index++) {
    const inA = a !== undefined && index < a.length ? a[index] : undefined;
    const inB = b !== undefined && index < b.length ? b[index] : undefined;
    let item = value[index];
    if (typeof item === "object" && item !== null)
      value[index] = item = share(item, inA, inB, depth);
    else if (typeof item === "string")
      value[index] = item === inA ? inA : item === inB ? inB : item;
    equalsA &&= item === inA;
    equalsB &&= item === inB;
  }
  return equalsA ? a : equalsB ? b : freeze(value);
}

function freezeDeep(root: object): object {
  for (const pending: unknown[] = [root]; pending.length > 0;) {
    const part = pending.pop();
    if (typeof part === "object" && part !== null)
      for (const field of Object.values(freeze(part))) pending.push(field);
  }
  return root;
}
