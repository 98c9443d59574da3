import { stringifyJson } from "../../meta/encode.js";
import type { UnknownObject } from "../../meta/object.js";
import { apiVersionOf, type Resource } from "../../meta/resource.js";
import type { JsonSchema, Schemas } from "../../meta/schema.js";
import { validateRules } from "../../schema/cel/validate.js";
import { numberFor, textFor } from "../../schema/sample-values.js";
import { validateValues } from "../../schema/validate-values.js";
import { type Fields, isObject } from "../../util/json.js";

/** The most samples of one version. */
const MOST_VARIANTS = 32;

/**
 * Objects of a kind at every served version, which together set every field, mostly to a value of its
 * own that is not its default. Where fields exclude each other, each object takes another choice.
 */
export function fullSamples(schemas: Schemas, { group, kind }: Resource): UnknownObject[] {
  const versions = schemas.resources.filter(
    ({ resource, custom }) => custom && resource.group === group && resource.kind === kind,
  );
  if (versions.length === 0) throw new TypeError(`\`schemas\` has no custom resource ${kind}`);
  return versions.flatMap(({ resource, schema }) =>
    variantsOf(schema).map((fields, index) => ({
      ...fields,
      apiVersion: apiVersionOf(resource),
      kind,
      metadata: { name: `${resource.version}-sample-${index + 1}` },
    })),
  );
}

function variantsOf(root: JsonSchema): Fields[] {
  let [variant, needed, serial] = [0, 2, 0];
  /** How often each choice has been made. */
  const turns = new Map<object, number>();
  function choose<T>(place: object, options: readonly T[]): T[] {
    const turn = turns.get(place) ?? 0;
    turns.set(place, turn + 1);
    if (turn + 1 < options.length) needed = Math.max(needed, variant + 2);
    const start = turn % options.length;
    return [...options.slice(start), ...options.slice(0, start)];
  }

  function valueOf(schema: JsonSchema, name: string): unknown {
    const { type, items = {} } = schema;
    if (schema.enum?.length) return choose(schema.enum, schema.enum)[0];
    if (type === "boolean") return choose(schema, [true, false])[0];
    if (type === "string") return textFor(schema, `${name.toLowerCase()}${++serial}`);
    if (type === "integer" || type === "number") {
      const numbers = [++serial + 1, serial + 2, schema.minimum ?? (schema.maximum ?? 1) - 1].map(
        (n) => numberFor(schema, n),
      );
      return numbers.find((each) => each !== schema.default) ?? schema.default;
    }
    if (schema["x-kubernetes-int-or-string"])
      return valueOf({ ...schema, type: choose(schema, ["integer", "string"] as const)[0]! }, name);
    if (type !== "array") return objectOf(schema);
    const length = Math.min(schema.minItems || 1, schema.maxItems ?? Infinity, MOST_VARIANTS);
    return Array.from({ length }, () => valueOf(items, name));
  }

  function objectOf(schema: JsonSchema): Fields {
    const { properties = {}, additionalProperties: rest, required = [] } = schema;
    const entries = Object.entries(properties)
      .filter(([name]) => schema !== root || !/^(apiVersion|kind|metadata)$/.test(name))
      .map(([name, field]): Entry => [name, valueOf(field, name)]);
    if (isObject(rest)) entries.push(["key", valueOf(rest, "value")]);
    else if (schema["x-kubernetes-preserve-unknown-fields"]) entries.push(["undeclared", ++serial]);
    const frame = schema["x-kubernetes-embedded-resource"] && EMBEDDED;
    const whole = { ...Object.fromEntries(entries), ...frame };

    const { anyOf, oneOf, allOf, not, maxProperties } = schema;
    if (!(anyOf ?? oneOf ?? allOf ?? not ?? maxProperties ?? schema["x-kubernetes-validations"]))
      return whole;
    if (schema === root || faultsOf(whole, schema) === 0) return whole;
    // Its fields depend on each other, so it takes each that makes it no worse.
    const isFixed = ([name]: Entry): boolean => required.includes(name);
    let chosen: Fields = { ...Object.fromEntries(entries.filter(isFixed)), ...frame };
    let faults = faultsOf(chosen, schema);
    for (const [name, value] of choose(
      schema,
      entries.filter((entry) => !isFixed(entry)),
    )) {
      const larger = { ...chosen, [name]: value };
      const count = faultsOf(larger, schema);
      if (count <= faults) [chosen, faults] = [larger, count];
    }
    return chosen;
  }

  const found = new Map<string, Fields>();
  for (; variant < Math.min(needed, MOST_VARIANTS); variant++) {
    serial = 0;
    const fields = objectOf(root);
    found.set(stringifyJson(fields), fields);
  }
  return [...found.values()];
}

type Entry = [name: string, value: unknown];

const EMBEDDED = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "embedded" } };

/** A schema that gives CEL the same types, and has no rule. */
function withoutRules(given: JsonSchema): JsonSchema {
  const { "x-kubernetes-validations": _, ...schema } = given;
  const { properties, items, additionalProperties: rest } = schema;
  const fields = Object.entries(properties ?? {}).map(([name, each]) => [name, withoutRules(each)]);
  return {
    ...schema,
    ...(properties && { properties: Object.fromEntries(fields) }),
    ...(items && { items: withoutRules(items) }),
    ...(isObject(rest) && { additionalProperties: withoutRules(rest) }),
  };
}

/** Rules are compiled once for each root that they are given. */
const roots = new WeakMap<JsonSchema, JsonSchema>();

/** How many of an object's own checks fail. Those of its fields do not count. */
function faultsOf(value: Fields, schema: JsonSchema): number {
  const { properties: _, additionalProperties: __, ...own } = schema;
  const rules = schema["x-kubernetes-validations"] ?? [];
  const root = roots.get(schema) ?? {
    type: "object",
    properties: { value: { ...withoutRules(schema), "x-kubernetes-validations": rules } },
  };
  roots.set(schema, root);
  return (
    validateValues(value, own, undefined).length +
    validateRules({ value }, root, undefined, []).length
  );
}
