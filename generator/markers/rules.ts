import type { JsonSchema, ValidationRule } from "../../runtime/meta/schema.js";
import { UnknownField } from "../../runtime/schema/cel/check.js";
import { compile, REASONS } from "../../runtime/schema/cel/compile.js";
import { escapeName } from "../../runtime/schema/cel/names.js";
import { CompileError, NotCel } from "../../runtime/schema/cel/parse.js";
import { asResource } from "../../runtime/schema/cel/types.js";
import { type Marker, refuseMarker } from "./comment.js";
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
    checkRule(rule, marker, schema, site);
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
    if (!escapeName(name) || typeOf(schema.properties![name]!) === "unknown") {
      refuseMarker(marker, `names ${name}, which CEL cannot see; give it a plain name and a type`);
    }
  }
  const [test, words] = COUNTS[marker.name]!;
  const sum = names.map((name) => `(has(self.${escapeName(name)}) ? 1 : 0)`).join(" + ");
  return { rule: `${sum} ${test}`, message: `${words} of ${names.join(", ")} must be set` };
}

/** The rule on an object without which an immutable field could be removed, and then set anew. */
export function keptRule(name: string): ValidationRule[] {
  const field = escapeName(name);
  if (!field) return [];
  return [
    { rule: `!has(oldSelf.${field}) || has(self.${field})`, message: `${name} cannot be removed` },
  ];
}

/** Compiles a rule as the server will. Only the server estimates its cost. */
function checkRule(rule: ValidationRule, marker: Marker, schema: JsonSchema, site: Site): void {
  if (typeOf(schema) === "unknown")
    refuseMarker(marker, `needs a type to check, which ${site.path} lacks; give it one`);
  const usesOldSelf = (part: "rule" | "messageExpression"): boolean => {
    try {
      return compile(rule, part, site.depth === 0 ? asResource(schema) : schema).usesOldSelf;
    } catch (error) {
      if (!(error instanceof CompileError)) throw error;
      refuseMarker(marker, `${part === "rule" ? "" : `has a ${part} that `}${explain(error)}`);
    }
  };
  const isTransition = usesOldSelf("rule");
  if (rule.optionalOldSelf && !isTransition)
    refuseMarker(marker, "has optionalOldSelf but does not use oldSelf; remove the argument");
  const isMessageOfOld = rule.messageExpression && usesOldSelf("messageExpression");
  if ((isTransition || isMessageOfOld) && !site.hasOldValue) {
    refuseMarker(
      marker,
      `needs the old value of ${site.path}, which the server cannot find in a list without keys; give the list @listType map and @listMapKey`,
    );
  }
}

/** What is wrong with an expression, and then what to do. */
function explain(error: CompileError): string {
  if (error instanceof NotCel) {
    const remedy = /^[=!]=?=?(?!>)/.test(error.rest)
      ? "compare with == and !="
      : "correct it, and put any description before the markers";
    return `is not valid CEL: ${error.message}; ${remedy}`;
  }
  if (!(error instanceof UnknownField)) return `is not valid CEL: ${error.message}; correct it`;
  const { field, known } = error;
  if (known.includes(field))
    return `reads ${field}, which CEL cannot see since it has no type; give it one`;
  const isLength = closest(field, ["length", "size"]) && known.length === 0;
  return `reads ${field}, which is no field there; ${isLength ? "use size()" : suggest(field, known)}`;
}
