import type { JsonSchema, ValidationRule } from "../../runtime/meta/schema.js";
import { escapeName, unescapeName } from "../../runtime/schema/cel/names.js";
import { deepEqual, getField } from "../../runtime/util/json.js";
import { enumOf, type Member } from "./type.js";

// A structural schema has one set of fields, so a discriminated union is an object with the fields
// of all members, and checks on which of them are set. This file writes and reads those checks.

/** Which of an object's fields go with which values of one of them. */
export interface Union {
  /** The discriminant. */
  readonly tag: string;
  readonly cases: readonly Case[];
}

/** One member of a union. */
export interface Case {
  readonly values: readonly unknown[];
  readonly required: readonly string[];
  readonly forbidden: readonly string[];
}

/** A union's checks as `anyOf`, which can say them all and is free, but gives poor messages. */
export function asBranches({ tag, cases }: Union): JsonSchema[] {
  return cases.map(({ values, required, forbidden }) => ({
    properties: { [tag]: { enum: [...values] } },
    ...(required.length > 0 && { required: [...required] }),
    ...(forbidden.length > 0 && {
      not: { anyOf: forbidden.map((name) => ({ required: [name] })) },
    }),
  }));
}

/** The union that `asBranches` wrote into a schema, if any. */
export function fromBranches({ anyOf = [], properties }: JsonSchema): Union | undefined {
  const [tag] = Object.keys(anyOf[0]?.properties ?? {});
  if (tag === undefined || !getField(properties, tag)?.enum) return undefined;
  const cases = anyOf.map((branch) => ({
    values: getField(branch.properties, tag)?.enum ?? [],
    required: branch.required ?? [],
    forbidden: branch.not?.anyOf?.flatMap(({ required = [] }) => required) ?? [],
  }));
  return deepEqual(asBranches({ tag, cases }), anyOf) ? { tag, cases } : undefined;
}

/** CEL for whether the discriminant of `object` is one of some values, or for whether it is none. */
export function tagTest(
  tag: string,
  values: readonly unknown[],
  is: "one" | "none",
  object = "self",
): string {
  const [compare, join] = is === "one" ? ["==", " || "] : ["!=", " && "];
  const test = (value: unknown): string =>
    `${object}.${escapeName(tag)} ${compare} ${JSON.stringify(value)}`;
  return values.map(test).join(join);
}

const choices = (values: readonly unknown[]): string =>
  values.map((value) => JSON.stringify(value)).join(" or ");

function requiredRule(tag: string, name: string, values: readonly unknown[]): ValidationRule {
  return {
    rule: `has(self.${escapeName(name)}) || ${tagTest(tag, values, "none")}`,
    message: `${name} is required when ${tag} is ${choices(values)}`,
    reason: "FieldValueRequired",
    fieldPath: name.includes(".") ? `['${name}']` : `.${name}`,
  };
}

function allowedRule(tag: string, name: string, values: readonly unknown[]): ValidationRule {
  return {
    ...requiredRule(tag, name, values),
    rule: `!has(self.${escapeName(name)}) || ${tagTest(tag, values, "one")}`,
    message: `${name} may only be set when ${tag} is ${choices(values)}`,
    reason: "FieldValueForbidden",
  };
}

/** A union's checks as CEL rules, whose messages name the field. The discriminant has to be set. */
export function asRules({ tag, cases }: Union): ValidationRule[] {
  const names = new Set(cases.flatMap(({ required, forbidden }) => [...required, ...forbidden]));
  names.delete(tag);
  return [...names].flatMap((name) => {
    const needing = cases.filter(({ required }) => required.includes(name));
    const taking = cases.filter(({ forbidden }) => !forbidden.includes(name));
    const valuesOf = (some: Case[]): unknown[] => some.flatMap(({ values }) => values);
    return [
      ...(needing.length > 0 ? [requiredRule(tag, name, valuesOf(needing))] : []),
      ...(taking.length < cases.length ? [allowedRule(tag, name, valuesOf(taking))] : []),
    ];
  });
}

/** The union that `asRules` wrote into a schema, if any. A rule counts only if it would be written so again. */
function fromRules(schema: JsonSchema): Union | undefined {
  const found = (schema["x-kubernetes-validations"] ?? []).flatMap((given) => {
    const [, not, field, discriminant] =
      /^(!?)has\(self\.(\w+)\) \|\| self\.(\w+) /.exec(given.rule) ?? [];
    if (!field || !discriminant) return [];
    const [name, tag] = [unescapeName(field), unescapeName(discriminant)];
    const literals = new Set(given.rule.match(/(?<=[!=]= )(?:"(?:[^"\\]|\\.)*"|\S+)/g));
    const all = getField(schema.properties, tag)?.enum ?? [];
    const values = all.filter((value) => literals.has(JSON.stringify(value)));
    const { rule, reason } = (not ? allowedRule : requiredRule)(tag, name, values);
    const isOurs = rule === given.rule && reason === given.reason;
    return isOurs ? [{ tag, all, name, values, requires: !not }] : [];
  });
  if (!found[0]) return undefined;
  const { tag, all } = found[0];
  const cases = new Map<string, Case>();
  for (const value of all) {
    const namesWhere = (requires: boolean): string[] =>
      found
        .filter((each) => each.tag === tag && each.requires === requires)
        .filter(({ values }) => values.includes(value) === requires)
        .map(({ name }) => name);
    const [required, forbidden] = [[tag, ...namesWhere(true)], namesWhere(false)];
    const key = JSON.stringify([required, forbidden]);
    cases.set(key, { values: [...(cases.get(key)?.values ?? []), value], required, forbidden });
  }
  return { tag, cases: [...cases.values()] };
}

/** The discriminated union that a schema is, if it is one. */
export function unionIn(schema: JsonSchema): Union | undefined {
  return fromBranches(schema) ?? fromRules(schema);
}

/** If a schema is a discriminated union: for each member, the fields that it narrows. */
export function variantsOf(schema: JsonSchema, members: readonly Member[]): Member[][] | undefined {
  const union = unionIn(schema);
  return union?.cases.map(({ values, required, forbidden }) =>
    members.flatMap((member): Member[] => {
      const { name } = member;
      const fallback = getField(schema.properties, name)?.default;
      if (name === union.tag) {
        const optional =
          fallback === undefined ? !required.includes(name) : values.includes(fallback);
        return [{ ...member, type: enumOf(values), optional: member.optional && optional }];
      }
      // Declaring it lets a merge patch that changes the member set it to null.
      if (forbidden.includes(name)) return [{ ...member, type: enumOf([]), optional: true }];
      const isNeeded = required.includes(name) && fallback === undefined;
      return isNeeded ? [{ ...member, optional: false }] : [];
    }),
  );
}
