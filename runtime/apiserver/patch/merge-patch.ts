import { type Fields, getField, isObject, setField } from "../../util/json.js";

/** Applies a JSON merge patch (RFC 7386). */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return withoutNullFields(patch);
  const result: Fields = isObject(target) ? { ...target } : {};
  for (const name in patch) {
    if (patch[name] === null) delete result[name];
    else setField(result, name, mergePatch(getField(result, name), patch[name]));
  }
  return result;
}

/** The server goes beyond the RFC, and drops null fields inside lists too. */
function withoutNullFields(value: unknown): unknown {
  return Array.isArray(value) ? value.map((item) => mergePatch(undefined, item)) : value;
}
