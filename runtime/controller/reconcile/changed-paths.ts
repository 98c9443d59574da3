import { deepEqual, type Fields, fieldPath, getField, isObject } from "../../util/json.js";

const MAX_PATHS = 10;
const MAX_STEPS = 16;

/** What the server changes with any write. */
const BOOKKEEPING = /^metadata\.(resourceVersion|generation|managedFields)$/;

/** The first few paths at which two states of an object differ, for a log line. It holds no value. */
export function changedPaths(before: object, after: object): string[] {
  const paths: string[] = [];
  const visit = (a: unknown, b: unknown, steps: (string | number)[]): void => {
    if (a === b || paths.length >= MAX_PATHS) return;
    if (steps.length === 2 && BOOKKEEPING.test(fieldPath(steps))) return;
    const descends = steps.length < MAX_STEPS;
    if (descends && isObject(a) && isObject(b)) {
      for (const name in { ...a, ...b } as Fields)
        visit(getField(a, name), getField(b, name), [...steps, name]);
    } else if (descends && Array.isArray(a) && Array.isArray(b) && a.length === b.length)
      a.forEach((item, index) => visit(item, b[index], [...steps, index]));
    else if (!deepEqual(a, b)) paths.push(fieldPath(steps));
  };
  visit(before, after, []);
  return paths;
}
