import type { JsonSchema, ValidationRule } from "../../../runtime/meta/schema.js";
import { deepEqual } from "../../../runtime/util/json.js";
import { remedies, type Report } from "./finding.js";
import { formulaOf, implies, type IsAbsent, usesOldSelf } from "./formula.js";
import { show } from "./values.js";

/** Reports each CEL rule that does not follow from the old rules of the same value. */
export function compareRules(
  old: JsonSchema,
  next: JsonSchema,
  isAbsent: IsAbsent,
  report: Report,
): void {
  const before = old["x-kubernetes-validations"] ?? [];
  for (const rule of next["x-kubernetes-validations"] ?? []) {
    const meaning = meaningOf(rule);
    if (before.some((each) => deepEqual(meaningOf(each), meaning))) continue;
    // A transition rule does not always run, so it proves nothing about one that runs at other times.
    const premises = before.filter(
      (each) =>
        !isTransition(each) ||
        (usesOldSelf(rule.rule) && !each.optionalOldSelf === !rule.optionalOldSelf),
    );
    const { rule: text, optionalOldSelf: _, ...unknown } = meaning;
    const known = { all: premises.map((each) => formulaOf(each.rule, old, isAbsent)) };
    if (Object.keys(unknown).length > 0)
      report("refused", `a rule has the unknown setting ${show(unknown)}`, remedies.unknown);
    else if (implies(known, formulaOf(text, old, isAbsent))) continue;
    else if (isTransition(rule))
      report("refused", `the new rule ${show(text)} may refuse updates`, remedies.newVersion);
    else report("refused", `the new rule ${show(text)} may refuse objects`, remedies.tightened);
  }
}

function meaningOf(rule: ValidationRule): ValidationRule {
  const { message: _1, messageExpression: _2, reason: _3, fieldPath: _4, ...rest } = rule;
  return { ...rest, optionalOldSelf: rule.optionalOldSelf === true };
}

/** Errs towards yes, where `usesOldSelf` errs towards no. */
const isTransition = ({ rule }: ValidationRule): boolean => /\boldSelf\b/.test(rule);
