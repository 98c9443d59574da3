import { deepEqual, fieldPath, getField, isObject } from "../../util/json.js";

const MAX_PATHS = 10;
const MAX_STEPS = 16;

/** What the server changes with any write. */
const BOOKKEEPING = /^metadata\.(resourceVersion|generation|managedFields)$/;

/** The first few paths at which two states of an object differ, for a log line. It holds no value. */
export function changedPaths(before: object, after: object): string[] {
  const paths: string[] = [];
  const visit = (a: unknown, b: unknown, steps: (string | number)[]): void => {
    if (a === b || paths.length >= MAX_PATHS) return;
    const descends = steps.length < MAX_STEPS;
    if (descends && isObject(a) && isObject(b)) {
      for (const name of new Set([...Object.keys(a), ...Object.keys(b)])) {
        // Before the field is read, since reading `managedFields` parses them.
        if (steps.length === 1 && BOOKKEEPING.test(fieldPath([...steps, name]))) continue;
        visit(getField(a, name), getField(b, name), [...steps, name]);
      }
    } else if (descends && Array.isArray(a) && Array.isArray(b) && a.length === b.length)
      a.forEach((item, index) => visit(item, b[index], [...steps, index]));
    else if (!deepEqual(a, b)) paths.push(fieldPath(steps));
  };
  visit(before, after, []);
  return paths;
}
