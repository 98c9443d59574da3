import { dnsSubdomain, type NameRule } from "../../../../meta/names.js";
import { alwaysNamed, maxBytes, named, required, when } from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, seenAs, type TypeRules } from "../../../../schema/rules/rules.js";

/** The items of a list of text. */
export const textsOf = (list: Field): string[] => list.items.map(({ text }) => text);

/** Checks for a field that Go holds by a pointer, which run even if it is `""`. */
export function ifGiven(...checks: Check[]): Check {
  return when(({ value }) => value !== undefined, ...checks);
}

/** Text that follows a rule for names, even if it is empty. It may be absent. */
export function namedIfGiven(rule: NameRule): Check {
  return ifGiven(alwaysNamed(rule));
}

/** Text that follows a rule for names once it is in lower case. */
export function namedInAnyCase(rule: NameRule): Check {
  return named((name) => rule(name.toLowerCase()));
}

/** The name of a driver for volumes or devices. */
export const driverName: readonly Check[] = [
  required,
  maxBytes(63),
  alwaysNamed((name) => dnsSubdomain(name.toLowerCase())),
];

/** A list that has `*` has nothing else. */
export function wildcardAlone(what: string): Check {
  return (list) =>
    list.items.length > 1 &&
    textsOf(list).includes("*") &&
    list.invalid(`if '*' is present, must not specify other ${what}`);
}

/** Rules for some alternatives, of which the server only looks into the first that is there. */
export function firstOf(
  names: readonly string[],
  shown: Readonly<Record<string, string>> = {},
): TypeRules {
  const view = (name: string): Check =>
    seenAs((field) =>
      names.find((each) => field.parent.at(each).isSet) === name
        ? field.named(shown[name] ?? name)
        : undefined,
    );
  return Object.fromEntries(names.map((name) => [name, view(name)]));
}
