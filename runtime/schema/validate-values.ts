import { deepEqual, getField, isObject } from "../util/json.js";
import type { JsonSchema } from "../meta/schema.js";
import { childPath, type FieldError, invalidValue } from "./field-errors.js";
import { stringifyJson } from "../meta/encode.js";
import { checkKeywords } from "./keywords.js";
import { schemaOfField } from "./structural.js";

/**
 * The faults that a schema finds in a value, which lies at `base`. What has not changed from `old`
 * is not held to the schema, so that tightening a CRD does not lock its objects (ratcheting).
 */
export function validateValues(
  root: unknown,
  rootSchema: JsonSchema,
  oldRoot: unknown,
  base = "",
): FieldError[] {
  function visit(value: unknown, schema: JsonSchema, name: string, old?: unknown): FieldError[] {
    const errors = checkKeywords(value, schema, name ? childPath(base, name) : base, name);
    if (value !== null) errors.push(...combinations(value, schema, name));
    if (Array.isArray(value) && schema.items) {
      const { items } = schema;
      const before = correlate(old, schema);
      value.forEach((item, i) => errors.push(...visit(item, items, `${name}[${i}]`, before(item))));
    } else if (isObject(value)) {
      for (const key in value) {
        const field = schemaOfField(schema, key);
        const before = isObject(old) ? getField(old, key) : undefined;
        if (field) errors.push(...visit(value[key], field, childPath(name, key), before));
      }
    }
    return errors.length > 0 && deepEqual(value, old) ? [] : errors;
  }

  function combinations(value: unknown, schema: JsonSchema, name: string): FieldError[] {
    const { allOf, anyOf, oneOf, not } = schema;
    const errors: FieldError[] = [];
    const tryAll = (list: JsonSchema[]): FieldError[][] =>
      list.map((each) => visit(value, each, name));
    const passing = (results: FieldError[][]): number =>
      results.filter((each) => each.length === 0).length;
    const fail = (rule: string, causes: FieldError[] = []): void =>
      void errors.push(invalidValue(base, "", `"${name}" must ${rule}`), ...causes);

    if (anyOf?.length) {
      const results = tryAll(anyOf);
      if (passing(results) === 0) fail("validate at least one schema (anyOf)", closest(results));
    }
    if (oneOf?.length) {
      const results = tryAll(oneOf);
      const count = passing(results);
      const rule = "validate one and only one schema (oneOf). Found";
      if (count === 0) fail(`${rule} none valid`, closest(results));
      if (count > 1) fail(`${rule} ${count} valid alternatives`);
    }
    if (allOf?.length) {
      const results = tryAll(allOf);
      const count = passing(results);
      const rule = `validate all the schemas (allOf)${count === 0 ? ". None validated" : ""}`;
      if (count < allOf.length) fail(rule, results.flat());
    }
    if (not && passing(tryAll([not])) > 0) fail("not validate the schema (not)");
    return errors;
  }

  const errors = visit(root, rootSchema, "", oldRoot);
  return [...new Map(errors.map((error) => [error.field + error.message, error])).values()];
}

/** The faults of the alternative that came nearest to passing. */
function closest(results: FieldError[][]): FieldError[] {
  return results.reduce((best, each) => (each.length < best.length ? each : best));
}

/** Finds an item's earlier self, which only a list with keys can tell. */
export function correlate(old: unknown, schema: JsonSchema): (item: unknown) => unknown {
  const keys = schema["x-kubernetes-list-map-keys"];
  if (!keys || !Array.isArray(old)) return () => undefined;
  const identify = (item: unknown): string =>
    stringifyJson(keys.map((key) => (isObject(item) ? getField(item, key) : null)));
  const items = new Map(old.map((item: unknown) => [identify(item), item]));
  return (item) => items.get(identify(item));
}
