import type { JsonSchema, ValidationRule } from "../../../meta/schema.js";
import { compile, REASONS, resolveFieldPath } from "../../../schema/cel/compile.js";
import { CompileError } from "../../../schema/cel/parse.js";
import {
  type FieldError,
  invalidValue,
  requiredValue,
  unsupportedValue,
} from "../../../schema/field-errors.js";

/**
 * The faults for which the server refuses the CEL rules of one schema, which lies at `path`.
 * `unkeyed` is the path of the list around it, if any, whose items have no earlier selves.
 */
export function validateRulesOf(
  schema: JsonSchema,
  path: string,
  unkeyed: string | undefined,
): FieldError[] {
  const rules = schema["x-kubernetes-validations"] ?? [];
  const pathOf = (i: number): string => `${path}.x-kubernetes-validations[${i}]`;
  const errors = rules.flatMap((rule, i) => [...ofForm(rule, schema, pathOf(i))]);
  if (errors.length > 0) return errors;
  return rules.flatMap((rule, i) => [...ofExpressions(rule, schema, pathOf(i), unkeyed)]);
}

function* ofForm(given: ValidationRule, schema: JsonSchema, path: string): Iterable<FieldError> {
  const { rule, message, reason, fieldPath } = given;
  if (!rule?.trim()) yield requiredValue(`${path}.rule`, "rule is not specified");
  else if (message && !message.trim())
    yield invalidValue(`${path}.message`, message, "must be non-empty if specified");
  else if (message?.trim().includes("\n"))
    yield invalidValue(`${path}.message`, message, "must not contain line breaks");
  else if (!message && rule.trim().includes("\n"))
    yield requiredValue(
      `${path}.message`,
      "message must be specified if rule contains line breaks",
    );
  if (reason !== undefined && !REASONS.includes(reason))
    yield unsupportedValue(`${path}.reason`, reason, REASONS);
  if (fieldPath && resolveFieldPath(fieldPath, schema) === undefined)
    yield invalidValue(`${path}.fieldPath`, fieldPath, "must be a valid path");
}

function* ofExpressions(
  rule: ValidationRule,
  schema: JsonSchema,
  path: string,
  unkeyed: string | undefined,
): Iterable<FieldError> {
  let usesOldSelf = false;
  for (const part of rule.messageExpression
    ? (["rule", "messageExpression"] as const)
    : (["rule"] as const)) {
    try {
      const program = compile(rule, part, schema);
      if (program.tooNew[0])
        throw new CompileError(`undeclared reference to '${program.tooNew[0]}'`);
      usesOldSelf ||= part === "rule" && program.usesOldSelf;
    } catch (error) {
      if (!(error instanceof CompileError)) throw error;
      yield invalidValue(`${path}.${part}`, rule[part], `compilation failed: ${error.message}`);
      break;
    }
  }
  if (usesOldSelf && unkeyed !== undefined) {
    const detail = `oldSelf cannot be used on the uncorrelatable portion of the schema within ${unkeyed}`;
    yield invalidValue(`${path}.rule`, rule.rule, detail);
  }
  if (!usesOldSelf && rule.optionalOldSelf !== undefined) {
    const detail = "may not be set if oldSelf is not used in rule";
    yield invalidValue(`${path}.optionalOldSelf`, rule.optionalOldSelf, detail);
  }
}
