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
/** The key of each. */
const keys: string[] = [];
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

/** The same for any value, of which long strings are worth sharing too. */
export function sharedPart(value: unknown, previous: unknown, neighbour: unknown): unknown {
  if (typeof value === "object" && value !== null) return share(value, previous, neighbour, 0);
  if (typeof value !== "string") return value;
  return value === previous ? previous : value === neighbour ? neighbour : value;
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
    } else if (typeof field === "string") {
      const sameA = field === inA;
      const sameB = field === inB;
      equalsA &&= sameA;
      equalsB &&= sameB;
      if (field.length > INTERNED_LENGTH) shared = sameA ? inA : sameB ? inB : undefined;
    } else {
      equalsA &&= Object.is(field, inA);
      equalsB &&= Object.is(field, inB);
    }
    keys[top] = key;
    replacements[top++] = shared;
  }
  const end = top;
  top = base;
  if (equalsA && hasKeys(a, base, end)) return a;
  if (equalsB && hasKeys(b, base, end)) return b;
  for (let index = base; index < end; index++) {
    const shared = replacements[index];
    if (shared !== undefined) value[keys[index] as string] = shared;
  }
  return freeze(value);
}

/** Whether an object has just these of `keys`, in the same order, so that it is written the same. */
function hasKeys(fields: Fields | undefined, start: number, end: number): boolean {
  for (const key in fields) if (start === end || key !== keys[start++]) return false;
  return start === end;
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
      value[index] = Object.is(item, inA) ? inA : Object.is(item, inB) ? inB : item;
    equalsA &&= Object.is(item, inA);
    equalsB &&= Object.is(item, inB);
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
