import type { JsonSchema } from "../../meta/schema.js";
import { deepEqual, getField, isObject } from "../../util/json.js";
import { schemaOfField } from "../structural.js";
import { correlate } from "../validate-values.js";

/** Whether a value is what it was. A map list may be reordered, and a field outside the schema always counts as changed. */
export function isUnchanged(value: unknown, old: unknown, schema: JsonSchema): boolean {
  if (Array.isArray(value) && Array.isArray(old) && schema["x-kubernetes-list-type"] === "map") {
    const before = correlate(old, schema);
    return (
      value.length === old.length &&
      value.every((item) => isUnchanged(item, before(item), schema.items ?? {}))
    );
  }
  if (!isObject(value) || !isObject(old)) return deepEqual(value, old);
  const names = Object.keys(value);
  return (
    names.length === Object.keys(old).length &&
    names.every((name) => {
      const field = schemaOfField(schema, name);
      return field !== undefined && isUnchanged(value[name], getField(old, name), field);
    })
  );
}
