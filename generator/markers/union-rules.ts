import type { JsonSchema, ValidationRule } from "../../runtime/meta/schema.js";
import { compile } from "../../runtime/schema/cel/compile.js";
import { CompileError } from "../../runtime/schema/cel/parse.js";
import { escapeName } from "../../runtime/schema/cel/names.js";
import { asRules, fromBranches, type Union } from "../types/unions.js";

/** The server's limit on one rule's estimated cost, times the number of values that it may check. */
const MOST_PER_RULE = 10_000_000;

/** Half of the server's limit for a whole schema. The rest is left to the kind's own rules. */
const MOST_IN_ALL = 50_000_000;

const REQUEST_BYTES = 3 * 1024 * 1024;

/**
 * Turns the `anyOf` of each discriminated union into CEL rules, for their better messages. A union
 * keeps its `anyOf`, which accepts the same values, if CEL cannot check it or the server would find
 * that too costly. It runs on the finished schema, since the cost depends on the lists around a union.
 */
export function preferUnionRules(root: JsonSchema): void {
  const found: { schema: JsonSchema; rules: ValidationRule[]; cost: number }[] = [];
  function visit(schema: JsonSchema, count: number): void {
    const union = fromBranches(schema);
    if (union && isVisible(union, schema)) {
      const rules = asRules(union);
      const times = Number.isFinite(count) ? count : REQUEST_BYTES / (leastBytes(schema) + 1);
      const costs = rules.map((rule) => costOf(rule) * times);
      if (costs.every((cost) => cost <= MOST_PER_RULE))
        found.push({ schema, rules, cost: costs.reduce((a, b) => a + b, 0) });
    }
    const { properties = {}, items, additionalProperties: values } = schema;
    for (const field of Object.values(properties)) visit(field, count);
    if (items) visit(items, count * (schema.maxItems ?? Infinity));
    if (typeof values === "object") visit(values, count * (schema.maxProperties ?? Infinity));
  }
  visit(root, 1);

  let spent = 0;
  for (const { schema, rules, cost } of found.sort((a, b) => a.cost - b.cost)) {
    if ((spent += cost) > MOST_IN_ALL) return;
    delete schema.anyOf;
    const all = [...rules, ...(schema["x-kubernetes-validations"] ?? [])];
    if (all.length > 0) schema["x-kubernetes-validations"] = all;
  }
}

/** Whether CEL can tell which fields are set. It takes null for absent, and cannot see a field with no type. */
function isVisible(union: Union, schema: JsonSchema): boolean {
  const { tag, cases } = union;
  const { properties = {}, required } = schema;
  if (!required?.includes(tag) && properties[tag]!.default === undefined) return false;
  // CEL does not compare a fraction with a whole number.
  if (properties[tag]!.type === "number") return false;
  const names = [tag, ...cases.flatMap((each) => [...each.required, ...each.forbidden])];
  if (names.some((name) => !escapeName(name) || properties[name]!.nullable)) return false;
  try {
    for (const rule of asRules(union)) compile(rule, "rule", schema);
    return true;
  } catch (error) {
    if (error instanceof CompileError) return false;
    throw error;
  }
}

/** No less than the server's estimate: 2 for `!has()`, 2 to read the discriminant, and 1 to compare ten bytes. */
function costOf({ rule }: ValidationRule): number {
  const literals = rule.match(/(?<=[!=]= )(?:"(?:[^"\\]|\\.)*"|\S+)/g) ?? [];
  return literals.reduce((sum, text) => sum + 2 + Math.ceil(Buffer.byteLength(text) / 10), 2);
}

/** No more than the size that the server takes for an object's smallest: `{}`, and `"name":0,` for each required scalar. */
function leastBytes({ required = [], properties = {} }: JsonSchema): number {
  const isCounted = (name: string): boolean =>
    ["string", "integer", "number", "boolean"].includes(properties[name]!.type ?? "");
  return required.filter(isCounted).reduce((sum, name) => sum + name.length + 5, 2);
}
