import { labelValue, type NameRule, portName, qualifiedName } from "../../meta/names.js";
import { tooLong, tooMany } from "../field-errors.js";
import type { Field } from "./field.js";
import { type Check, check, type Checks } from "./rules.js";

// Unless its name says otherwise, a check passes a field that is absent or `""`.

/** It must be there, and not be `""` or an empty list. */
export const required: Check = requiredBecause("");

/** `required`, with the server's explanation. */
export function requiredBecause(detail: string): Check {
  return (field) => {
    if (!field.isSet || (field.value as unknown[]).length === 0) field.required(detail);
  };
}

/** It may not be there. */
export function forbidden(detail: string): Check {
  return (field) => field.isSet && field.forbidden(detail);
}

/** An update may not change it. */
export const immutable: Check = (field) => field.isChanged && field.invalid("field is immutable");

/** Checks that run only where a condition holds. */
export function when(holds: (field: Field) => unknown, ...checks: Check[]): Check {
  return (field) => holds(field) && check(field, checks);
}

/** Checks for each item of a list. */
export function each(...checks: Check[]): Check {
  return (list) => list.items.forEach((item) => check(item, checks));
}

/** Checks by field, for a value whose rules depend on where it is. */
export function fields(rules: Readonly<Record<string, Checks>>): Check {
  return (field) => {
    if (field.isSet) for (const name in rules) check(field.at(name), rules[name]);
  };
}

/** Text that follows a rule for names, even if it is absent or empty. */
export function alwaysNamed(rule: NameRule): Check {
  return (field) => rule(field.text).forEach((fault) => field.invalid(fault, field.text));
}

/** Text that follows a rule for names. */
export function named(rule: NameRule): Check {
  return when((field) => field.isSet, alwaysNamed(rule));
}

/** One of some values, where the schema has no `enum` or a wider one. */
export function oneOf(...allowed: unknown[]): Check {
  return (field) => field.isSet && !allowed.includes(field.value) && field.unsupported(allowed);
}

/** A number that is `min` or more. */
export function atLeast(min: number, detail = `must be greater than or equal to ${min}`): Check {
  return (field) => field.isSet && field.number < min && field.invalid(detail);
}

/** A number that is 0 or more. */
export const nonNegative: Check = atLeast(0);

/** A number in a range, which includes its ends. */
export function between(
  min: number,
  max: number,
  detail = `must be between ${min} and ${max}, inclusive`,
): Check {
  return (field) =>
    field.isSet && (field.number < min || field.number > max) && field.invalid(detail);
}

/** Text of at most so many bytes. */
export function maxBytes(limit: number): Check {
  return (field) =>
    Buffer.byteLength(field.text) > limit && field.report(tooLong(field.path, limit));
}

/** A list of at most so many items. */
export function maxItems(limit: number): Check {
  return (list) => {
    const { length } = list.items;
    if (length > limit) list.report(tooMany(list.path, length, limit));
  };
}

/** No two items of a list have the same value at these steps, or are the same if there are none. */
export function unique(...steps: string[]): Check {
  return (list) =>
    repeats(list.items.map((item) => item.at(...steps))).forEach((field) => field.duplicate());
}

/** Those of some fields that are set, and whose value an earlier one has. */
export function repeats(all: readonly Field[]): Field[] {
  const seen = new Set<unknown>();
  return all.filter(({ isSet, value }) => isSet && seen.size === seen.add(value).size);
}

/** A port's number. */
export const portNumber: Check = between(1, 65535);

/** A port's number or name, which must be there. */
export const portNumberOrName: Check = (port) =>
  typeof port.value === "string"
    ? alwaysNamed(portName)(port)
    : portNumber(port.holding(port.value ?? 0));

/** A quantity that is 0 or more. Decoding has made it canonical. */
export const nonNegativeQuantity: Check = (field) =>
  field.text.startsWith("-") && field.invalid("must be greater than or equal to 0");

/** A quantity above 0. */
export const positiveQuantity: Check = (field) =>
  /^(-|0$)/.test(field.text) && field.invalid("must be greater than zero");

/** The number in a text such as `25%`. */
export function percentOf({ text }: Field): number | undefined {
  return /^\d+%$/.test(text) ? Number.parseInt(text) : undefined;
}

/** A number that is 0 or more, or a percentage. */
export const countOrPercent: Check = (field) => {
  if (typeof field.value !== "string") nonNegative(field);
  else if (percentOf(field) === undefined) {
    field.invalid(
      "a valid percent string must be a numeric string followed by an ending '%' (e.g. '1%',  or '93%', regex used for validation is '[0-9]+%')",
    );
  }
};

/** If it is a percentage, it is no more than 100. */
export const atMost100Percent: Check = (field) =>
  (percentOf(field) ?? 0) > 100 && field.invalid("must not be greater than 100%");

/** A map of labels. */
export const labels: Check = (map) => {
  for (const key of map.keys) {
    alwaysNamed(qualifiedName)(map.holding(key));
    named(labelValue)(map.holding(map.key(key).value));
  }
};

const MAX_ANNOTATION_BYTES = 256 * 1024;

/** A map of annotations. */
export const annotations: Check = (map) => {
  let bytes = 0;
  for (const key of map.keys) {
    for (const fault of qualifiedName(key.toLowerCase())) map.invalid(fault, key);
    bytes += Buffer.byteLength(key) + Buffer.byteLength(map.key(key).text);
  }
  if (bytes > MAX_ANNOTATION_BYTES) map.report(tooLong(map.path, MAX_ANNOTATION_BYTES));
};

/** A requirement has values if its operator takes any. Returns whether it knows the operator. */
export function checkSetOperator(requirement: Field): boolean {
  const [operator, values] = [requirement.at("operator").text, requirement.at("values")];
  if (operator === "In" || operator === "NotIn")
    requiredBecause("must be specified when `operator` is 'In' or 'NotIn'")(values);
  else if (operator === "Exists" || operator === "DoesNotExist")
    forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'")(values);
  else return false;
  return true;
}

/** A `LabelSelector`. It is no rule of that type, as the server does not check every one. */
export const labelSelector: Check = fields({
  matchLabels: labels,
  matchExpressions: each(
    (requirement) =>
      checkSetOperator(requirement) ||
      requirement.at("operator").invalid("not a valid selector operator"),
    fields({ key: alwaysNamed(qualifiedName), values: each(named(labelValue)) }),
  ),
});
