import type { Fields } from "../../runtime/util/json.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { apiVersionOf } from "../../runtime/meta/resource.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { meets, numberFor, textFor } from "../../runtime/schema/sample-values.js";
import type { ApiResource } from "../model.js";
import { unionIn } from "../types/unions.js";

/** A small object of some kind, made from its schema. */
export interface Sample {
  readonly object: UnknownObject;
  /** The object without its `apiVersion`, `kind` and `metadata`. */
  readonly fields: Fields;
  /** Whether it meets the schema. Not every pattern or choice of fields can be guessed. */
  readonly isValid: boolean;
  /** Whether CEL rules apply to it, which only a real server evaluates. */
  readonly hasRules: boolean;
}

/** A sample stays readable, whatever size a schema demands. */
const MOST_VALUES = 500;

/** Makes an object with only the fields that its schema requires, and its `spec`. */
export function sampleOf(resource: ApiResource): Sample {
  let hasRules = false;
  let budget = MOST_VALUES;

  function valueFor(schema: JsonSchema = {}, wanted: readonly string[] = []): unknown {
    if (budget-- < 0) return null;
    const rules = schema["x-kubernetes-validations"] ?? [];
    hasRules ||= rules.some((each) => each.optionalOldSelf || !each.rule.includes("oldSelf"));
    if (schema.default !== undefined) return schema.default;
    if (schema.enum?.length) return schema.enum[0];
    if (schema.type === "string") return textFor(schema);
    if (schema.type === "boolean") return false;
    if (schema.type === "array") {
      const length = Math.min(schema.minItems ?? 0, MOST_VALUES);
      return Array.from({ length }, () => valueFor(schema.items));
    }
    if (schema["x-kubernetes-int-or-string"] || /integer|number/.test(schema.type ?? ""))
      return numberFor(schema);
    const { properties = {}, allOf = [], oneOf = [], anyOf = [] } = schema;
    const union = unionIn(schema);
    const tag = union && valueFor(properties[union.tag]);
    const choice = union?.cases.find(({ values }) => values.includes(tag)) ?? anyOf[0];
    const required = [schema, ...allOf, oneOf[0], choice].flatMap((each) => each?.required ?? []);
    const names = new Set([...wanted.filter((name) => name in properties), ...required]);
    for (const name of Object.keys(properties))
      if (names.size < (schema.minProperties ?? 0)) names.add(name);
    return Object.fromEntries([...names].map((name) => [name, valueFor(properties[name])]));
  }

  const whole = valueFor(resource.schema, ["spec"]) as Fields;
  const { apiVersion: _, kind: __, metadata: ___, ...fields } = whole;
  const metadata = { name: "sample" };
  const object = { apiVersion: apiVersionOf(resource), kind: resource.kind, metadata, ...fields };
  return { object, fields, isValid: meets(resource.schema, object), hasRules };
}
