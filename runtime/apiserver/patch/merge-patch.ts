import { type Fields, getField, isObject, setField } from "../../util/json.js";

/** Applies a JSON merge patch (RFC 7386). It does not recurse, since a patch can be 10,000 levels deep. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  const pending: [result: Fields, patch: object][] = [];
  const begin = (old: unknown, part: unknown): unknown => {
    if (typeof part !== "object" || part === null) return part;
    const result = Array.isArray(part) ? [] : isObject(old) ? { ...old } : {};
    pending.push([result as Fields, part]);
    return result;
  };
  const merged = begin(target, patch);
  for (let next; (next = pending.pop());) {
    const [result, part] = next;
    for (const [name, value] of Object.entries(part)) {
      // The server goes beyond the RFC, and drops null fields of a list's items too.
      if (value === null && !Array.isArray(part)) delete result[name];
      else setField(result, name, begin(getField(result, name), value));
    }
  }
  return merged;
}
