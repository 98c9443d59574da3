import { getField } from "../../runtime/util/json.js";
import type { JsonSchema, ValidationRule } from "../../runtime/meta/schema.js";
import { type Marker, QUOTED, refuseMarker } from "./comment.js";
import { closest, suggest } from "./errors.js";
import { expectType, isOn, typeOf } from "./keywords.js";
import { parsePath, schemaAt } from "./paths.js";
import type { Site } from "./site.js";
import { argumentsOf, choiceOf, flagOf, oneLine, textOf, unquote, wordsOf } from "./values.js";

const ARGUMENTS = [
  "rule",
  "message",
  "messageExpression",
  "reason",
  "fieldPath",
  "optionalOldSelf",
] as const;
const REASONS = [
  "FieldValueInvalid",
  "FieldValueForbidden",
  "FieldValueRequired",
  "FieldValueDuplicate",
];

/** The names of fields that CEL can spell. */
const VISIBLE = /^[A-Za-z_./-][\w./-]*$/;
const RESERVED = new Set(
  `true false null in as break const continue else for function if import let loop package namespace
  return var void while`.split(/\s+/),
);
const ESCAPES: Readonly<Record<string, string>> = {
  __: "__underscores__",
  ".": "__dot__",
  "-": "__dash__",
  "/": "__slash__",
};

const COUNTS: Readonly<Record<string, [test: string, words: string]>> = {
  exactlyOneOf: ["== 1", "exactly one"],
  atMostOneOf: ["<= 1", "at most one"],
  atLeastOneOf: [">= 1", "at least one"],
};

/** Writes the markers that become CEL rules into a schema. */
export function applyRules(schema: JsonSchema, markers: readonly Marker[], site: Site): void {
  const rules = [...(schema["x-kubernetes-validations"] ?? [])];
  markers.forEach((marker, index) => {
    if (marker.name === "message" && markers[index - 1]?.name !== "rule") {
      refuseMarker(marker, "belongs to a rule; put it directly after its @rule");
    }
    const next = markers[index + 1];
    let rule: ValidationRule;
    if (marker.name === "rule")
      rule = ruleOf(marker, schema, next?.name === "message" ? next : undefined);
    else if (marker.name in COUNTS) rule = countRule(marker, schema, site);
    else if (marker.name === "immutable" && flagOf(marker) && isOn(markers, "immutable")) {
      rule = { rule: "self == oldSelf", message: "cannot be changed" };
    } else return;
    checkExpression(rule.rule, marker, schema, site);
    if (rule.messageExpression) checkExpression(rule.messageExpression, marker, schema, site);
    if (!rules.some((other) => other.rule === rule.rule)) rules.push(rule);
  });
  if (rules.length > 0) schema["x-kubernetes-validations"] = rules;
}

function ruleOf(marker: Marker, schema: JsonSchema, messageMarker?: Marker): ValidationRule {
  const { lead, named } = argumentsOf(marker, ARGUMENTS);
  if (!lead === !named.rule) {
    refuseMarker(marker, 'takes one expression; write @rule self.min <= self.max message="..."');
  }
  const rule = named.rule ?? unquote(lead);
  const { messageExpression, reason, fieldPath, optionalOldSelf } = named;
  // The server wants a message on one line, and wants one for a rule of several lines.
  const fallback = rule.includes("\n") ? `failed rule: ${rule}` : "";
  const message = oneLine(messageMarker ? textOf(messageMarker) : (named.message ?? fallback));
  const isOptional =
    optionalOldSelf && choiceOf(marker, ["true", "false"], optionalOldSelf) === "true";
  if (isOptional && !/\boldSelf\b/.test(rule)) {
    refuseMarker(marker, "has optionalOldSelf but does not use oldSelf; remove the argument");
  }
  if (fieldPath !== undefined) {
    const steps = parsePath(marker, fieldPath);
    if (steps.includes(null))
      refuseMarker(marker, `cannot point into a list with ${fieldPath}; name the list`);
    schemaAt(schema, steps, marker);
  }
  return {
    rule,
    ...(message && { message }),
    ...(messageExpression && { messageExpression }),
    ...(reason && { reason: choiceOf(marker, REASONS, reason) }),
    ...(fieldPath && { fieldPath }),
    ...(isOptional && { optionalOldSelf: true }),
  };
}

function countRule(marker: Marker, schema: JsonSchema, site: Site): ValidationRule {
  expectType(schema, marker, ["object"], site);
  const [names, fields] = [wordsOf(marker), Object.keys(schema.properties ?? {})];
  for (const name of names) {
    if (!fields.includes(name))
      refuseMarker(marker, `names ${name}, which is no field; ${suggest(name, fields)}`);
    if (!VISIBLE.test(name) || typeOf(schema.properties![name]!) === "unknown") {
      refuseMarker(marker, `names ${name}, which CEL cannot see; give it a plain name and a type`);
    }
  }
  const [test, words] = COUNTS[marker.name]!;
  const sum = names.map((name) => `(has(self.${escapeName(name)}) ? 1 : 0)`).join(" + ");
  return { rule: `${sum} ${test}`, message: `${words} of ${names.join(", ")} must be set` };
}

/** The rule on an object without which an immutable field could be removed, and then set anew. */
export function keptRule(name: string): ValidationRule[] {
  if (!VISIBLE.test(name)) return [];
  const field = escapeName(name);
  return [
    { rule: `!has(oldSelf.${field}) || has(self.${field})`, message: `${name} cannot be removed` },
  ];
}

/** A field's name as CEL has to spell it. */
function escapeName(name: string): string {
  return RESERVED.has(name) ? `__${name}__` : name.replace(/__|[./-]/g, (text) => ESCAPES[text]!);
}

/** Catches the common slips. Only the server compiles the expression and estimates its cost. */
function checkExpression(expression: string, marker: Marker, schema: JsonSchema, site: Site): void {
  const code = expression.replace(new RegExp(`${QUOTED}|//.*`, "g"), (text) =>
    text.startsWith("//") ? "" : "0",
  );
  const slip =
    /[=!]==|=>|(?<![=!<>])=(?!=)|["'`@;]|[-+*/<>=&|!.?:,]\s*$|\b(?!in\b)\w+(?<!\bin)\s+(?!in\b)\w+/.exec(
      code,
    );
  if (slip) {
    const remedy = /^[=!]==/.test(slip[0])
      ? "compare with == and !="
      : "correct it, and put any description before the markers";
    refuseMarker(marker, `is not valid CEL at \`${oneLine(slip[0])}\`; ${remedy}`);
  }
  let brackets = code.replace(/[^()[\]{}]/g, "");
  for (let before = ""; before !== brackets;)
    [before, brackets] = [brackets, brackets.replace(/\(\)|\[\]|\{\}/g, "")];
  if (brackets) refuseMarker(marker, `has an unmatched ${brackets[0]}; balance the brackets`);

  if (typeOf(schema) === "unknown")
    refuseMarker(marker, `needs a type to check, which ${site.path} lacks; give it one`);
  if (!site.hasOldValue && /\boldSelf\b/.test(code)) {
    refuseMarker(
      marker,
      `needs the old value of ${site.path}, which the server cannot find in a list without keys; give the list @listType map and @listMapKey`,
    );
  }
  for (const [, chain] of code.matchAll(/(?<![\w.])(?:self|oldSelf)((?:\.\??\w+\b(?!\s*\())+)/g)) {
    checkFields(chain!.match(/\w+/g)!, schema, site.depth === 0, marker);
  }
}

const string: JsonSchema = { type: "string" };

/** All that a rule sees of a resource's frame, unless the schema declares more. */
const FRAME: Readonly<Record<string, JsonSchema>> = {
  apiVersion: string,
  kind: string,
  metadata: { type: "object", properties: { name: string, generateName: string } },
};

function checkFields(
  [name, ...rest]: string[],
  schema: JsonSchema,
  isRoot: boolean,
  marker: Marker,
): void {
  if (name === undefined || schema.additionalProperties || !schema.type) return;
  const isResource = isRoot || schema["x-kubernetes-embedded-resource"];
  const fields = isRoot
    ? { ...schema.properties, ...FRAME }
    : { ...(isResource && FRAME), ...schema.properties };
  const field =
    getField(fields, name) ?? Object.entries(fields).find(([key]) => escapeName(key) === name)?.[1];
  if (field && typeOf(field) !== "unknown") return checkFields(rest, field, false, marker);
  if (field)
    refuseMarker(marker, `reads ${name}, which CEL cannot see since it has no type; give it one`);
  const names = Object.keys(fields).map(escapeName);
  const isLength = closest(name, ["length", "size"]) && names.length === 0;
  refuseMarker(
    marker,
    `reads ${name}, which is no field there; ${isLength ? "use size()" : suggest(name, names)}`,
  );
}
