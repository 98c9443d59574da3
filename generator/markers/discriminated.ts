import type { JsonSchema, ValidationRule } from "../../runtime/meta/schema.js";
import { escapeName } from "../../runtime/schema/cel/names.js";
import { deepEqual, getField } from "../../runtime/util/json.js";
import { asBranches, type Case, tagTest } from "../types/unions.js";
import { refuse } from "./errors.js";
import type { Site } from "./site.js";

/** One schema for the members of a union of objects, which a field of literals tells apart. */
export function discriminatedSchema(members: readonly JsonSchema[], site: Site): JsonSchema {
  const tag = discriminantOf(members, site);
  const valuesOf = (member: JsonSchema): unknown[] => member.properties![tag]!.enum!;
  const label = (member: JsonSchema): string => `${tag} is ${JSON.stringify(valuesOf(member)[0])}`;
  function expectAlike(
    some: readonly JsonSchema[],
    partOf: (member: JsonSchema) => JsonSchema,
    problem: string,
    remedy: string,
  ): void {
    const first = demandsOf(partOf(some[0]!));
    const other = some.find((member) => !deepEqual(demandsOf(partOf(member)), first));
    if (!other) return;
    refuse(
      site.place,
      `${problem} when ${label(some[0]!)} and when ${label(other)}, which a CRD cannot express; ${remedy}`,
    );
  }

  function fieldOf(name: string): JsonSchema {
    const having = members.filter(({ properties }) => getField(properties, name));
    const schemas = having.map(({ properties }) => properties![name]!);
    const path = `${site.path}.${name}`;
    const defaults = schemas.filter((schema) => schema.default !== undefined);
    if (name === tag && defaults.length > 1)
      refuse(site.place, `${path} has a @default in several members; keep one`);
    if (defaults.length > 0 && having.length < members.length) {
      refuse(
        site.place,
        `${path} has a default, which the server would also fill in for the members without that field; move the field into an object of its member's own, or remove the @default`,
      );
    }
    expectAlike(
      having,
      ({ properties }) => without(properties![name]!, name === tag ? ["enum", "default"] : []),
      `${path} has different types or markers`,
      "make them the same, or give each member's field its own name",
    );
    const merged = schemas.reduce((earlier, later) => ({ ...earlier, ...later, ...earlier }));
    return name === tag ? { ...merged, enum: members.flatMap(valuesOf) } : merged;
  }

  const frameOf = (member: JsonSchema): JsonSchema =>
    without(member, ["properties", "required", "x-kubernetes-validations", ...ANNOTATIONS]);
  expectAlike(
    members,
    frameOf,
    `${site.path} has different markers or index signatures`,
    "put the marker on the whole union",
  );
  const names = [...new Set(members.flatMap(({ properties }) => Object.keys(properties!)))];
  const properties = Object.fromEntries(names.map((name) => [name, fieldOf(name)]));
  const hasDefault = properties[tag]!.default !== undefined;
  const required = names.filter((name) => members.every((each) => each.required?.includes(name)));
  const cases = members.map((member): Case => ({
    values: valuesOf(member),
    required: (member.required ?? []).filter((name) => !required.includes(name)),
    forbidden: names.filter((name) => !getField(member.properties, name)),
  }));

  const isShared = (rule: ValidationRule): boolean =>
    members.every((member) => rulesOf(member).some((other) => deepEqual(rule, other)));
  const own = members.flatMap((member) =>
    rulesOf(member)
      .filter((rule) => !isShared(rule))
      .map((rule) => onlyFor(tag, valuesOf(member), rule)),
  );
  if (own.length > 0 && !(escapeName(tag) && (hasDefault || required.includes(tag)))) {
    refuse(
      site.place,
      `a member of ${site.path} has a rule, which needs ${tag} to tell when it applies; make that field required or give it a @default, and a plain name`,
    );
  }
  const rules = [...rulesOf(members[0]!).filter(isShared), ...own];
  return {
    // Otherwise an apply that changes the member would leave another manager's fields behind, and be refused.
    "x-kubernetes-map-type": "atomic",
    ...frameOf(members[0]!),
    ...(required.length > 0 && { required }),
    properties,
    anyOf: asBranches({ tag, cases }),
    ...(rules.length > 0 && { "x-kubernetes-validations": rules }),
  };
}

const ANNOTATIONS = ["description", "title", "example"] as const;

const rulesOf = (schema: JsonSchema): ValidationRule[] => schema["x-kubernetes-validations"] ?? [];

const without = (schema: JsonSchema, keywords: readonly string[]): JsonSchema =>
  Object.fromEntries(Object.entries(schema).filter(([keyword]) => !keywords.includes(keyword)));

/** A schema without its documentation, and with the order of its sets evened out. */
function demandsOf(schema: JsonSchema): unknown {
  const { properties = {}, items, additionalProperties: values } = schema;
  return {
    ...without(schema, ANNOTATIONS),
    required: schema.required?.toSorted() ?? [],
    enum: schema.enum?.toSorted() ?? [],
    properties: Object.fromEntries(
      Object.entries(properties).map(([name, field]) => [name, demandsOf(field)]),
    ),
    items: items ? demandsOf(items) : null,
    additionalProperties: typeof values === "object" ? demandsOf(values) : null,
  };
}

/** The first field that has other literals in each member. One that must be set comes first. */
function discriminantOf(members: readonly JsonSchema[], site: Site): string {
  const names = Object.keys(members[0]!.properties ?? {}).filter((name) => {
    const fields = members.map(({ properties }) => getField(properties, name));
    if (!fields.every((field) => field?.enum && field.type === fields[0]!.type)) return false;
    const values = fields.flatMap((field) => field!.enum!);
    return new Set(values).size === values.length;
  });
  return (
    names.find((name) => members.every(({ required }) => required?.includes(name))) ??
    names[0] ??
    refuse(
      site.place,
      `${site.path} is a union of object types that no field tells apart; give each a field with a literal of its own, such as type: "a", or use one interface with an optional field for each choice, and @exactlyOneOf`,
    )
  );
}

/** A member's rule as a rule of the whole union. An old value of another member is not compared. */
function onlyFor(tag: string, values: readonly unknown[], given: ValidationRule): ValidationRule {
  const exemptions = [tagTest(tag, values, "none")];
  const code = given.rule.replace(/"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/g, "");
  if (given.optionalOldSelf)
    exemptions.push(`oldSelf.hasValue() && ${tagTest(tag, values, "none", "oldSelf.value()")}`);
  else if (/(?<![.\w])oldSelf\b/.test(code))
    exemptions.push(tagTest(tag, values, "none", "oldSelf"));
  // A rule may end in a comment.
  const body = code.includes("//") ? `${given.rule}\n` : given.rule;
  const message = given.message ?? `failed rule: ${given.rule}`;
  return { ...given, rule: `${exemptions.join(" || ")} || (${body})`, message };
}
