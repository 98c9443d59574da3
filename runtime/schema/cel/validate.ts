import type { CelError } from "@bufbuild/cel";
import type { JsonSchema, ValidationRule } from "../../meta/schema.js";
import { type Fields, getField, isObject } from "../../util/json.js";
import {
  childPath,
  duplicateValue,
  type FieldError,
  forbiddenValue,
  invalidValue,
  requiredValue,
} from "../field-errors.js";
import { correlate } from "../validate-values.js";
import { type Binding, type Bindings, compile, type Program, resolveFieldPath } from "./compile.js";
import { describeFailure } from "./failures.js";
import { cel } from "./library.js";
import { Meter } from "./meter.js";
import { CompileError } from "./parse.js";
import { asResource, typeOfSchema } from "./types.js";
import { isUnchanged } from "./unchanged.js";
import { fromJson, fromJsonInOptional, Optional, type Value } from "./values.js";

const MAX_MESSAGE_BYTES = 5 * 1024;

/** A place in a schema that has rules, or has them below it. */
interface RuleNode {
  readonly schema: JsonSchema;
  /** Its schema as its own rules see it. */
  readonly seen: JsonSchema;
  readonly fields: readonly (readonly [name: string, node: RuleNode])[];
  /** The node of a list's items, or of a map's values. */
  readonly entries: RuleNode | undefined;
  /** Compiled when a value first gets here. */
  compiled?: readonly CompiledRule[];
}

interface CompiledRule {
  readonly rule: ValidationRule;
  readonly test: Program | CompileError;
  readonly message: Program | undefined;
}

/** A value, with its earlier self if it can be told. */
interface Place {
  readonly path: string;
  readonly value: unknown;
  readonly old: unknown;
  /** Whether it is as it was, or else the nearest value around it that has an earlier self is. */
  isAsBefore(): boolean;
}

const trees = new WeakMap<JsonSchema, RuleNode | undefined>();

function treeOf(root: JsonSchema): RuleNode | undefined {
  if (!trees.has(root)) trees.set(root, nodeOf(root, asResource(root)));
  return trees.get(root);
}

function nodeOf(schema: JsonSchema, seen = schema): RuleNode | undefined {
  const { properties = {}, items, additionalProperties } = schema;
  const fields = Object.entries(typeOfSchema(schema) ? properties : {}).flatMap(([name, field]) => {
    const node = nodeOf(field);
    return node ? [[name, node] as const] : [];
  });
  const below = items ?? additionalProperties;
  const entries = isObject(below) ? nodeOf(below) : undefined;
  const isRuled = schema["x-kubernetes-validations"]?.length || fields.length > 0 || entries;
  return isRuled ? { schema, seen, fields, entries } : undefined;
}

/** Whether a custom resource's schema has a CEL rule anywhere. */
export function hasRules(schema: JsonSchema): boolean {
  return treeOf(schema) !== undefined;
}

/**
 * The faults that a schema's CEL rules find in an object. One in a value that has not changed from
 * `old` only goes into `warnings`, so that a new rule does not lock stored objects (ratcheting).
 */
export function validateRules(
  object: Fields,
  schema: JsonSchema,
  old: Fields | undefined,
  warnings: string[],
): FieldError[] {
  const errors: FieldError[] = [];
  const meter = new Meter();

  function visit(
    node: RuleNode,
    path: string,
    value: unknown,
    before: unknown,
    around: () => boolean,
  ): void {
    if (value == null || meter.exceeded) return;
    let known: boolean | undefined;
    const isAsBefore =
      before === undefined
        ? around
        : (): boolean =>
            (known ??=
              !/^(apiVersion|kind)$/.test(path) && isUnchanged(value, before, node.schema));
    if (node.schema["x-kubernetes-validations"])
      runRules(node, { path, value, old: before, isAsBefore });

    const { fields, entries } = node;
    if (Array.isArray(value) && entries) {
      const earlier = correlate(before, node.schema);
      value.forEach((item, i) => visit(entries, `${path}[${i}]`, item, earlier(item), isAsBefore));
    } else if (isObject(value)) {
      const descend = (below: RuleNode, name: string, at: string): void =>
        visit(
          below,
          at,
          getField(value, name),
          isObject(before) ? getField(before, name) : undefined,
          isAsBefore,
        );
      for (const [name, field] of fields) descend(field, name, childPath(path, name));
      if (entries) for (const key in value) descend(entries, key, `${path}[${key}]`);
    }
  }

  function runRules(node: RuleNode, { path, value, old: before, isAsBefore }: Place): void {
    const rules = (node.compiled ??= compileAll(node));
    const type = node.schema.type ?? "";
    const needsOld = before != null && rules.some(({ test }) => "run" in test && test.usesOldSelf);
    const self = binding(() => fromJson(value, node.seen));
    const bindings = {
      self,
      oldSelf: binding(() => (needsOld ? fromJson(before, node.seen) : undefined)),
    };
    const optional = {
      self,
      oldSelf: binding(
        () => new Optional(needsOld ? fromJsonInOptional(before, node.seen) : undefined),
      ),
    };

    for (const { rule, test, message } of rules) {
      const name = (rule.message || rule.rule).trim();
      if (test instanceof CompileError) {
        errors.push(
          invalidValue(path, type, `rule compile error: ${test.message} in ${rule.rule}`),
        );
        continue;
      }
      if (test.usesOldSelf && !needsOld && !rule.optionalOldSelf) continue;
      const result = meter.measure(() => test.run(rule.optionalOldSelf ? optional : bindings));
      if (result === true && !meter.exceeded) continue;
      if (meter.exceeded || cel().isCelError(result)) {
        errors.push(invalidValue(path, type, describeFailure(meter, result as CelError, name)));
        if (meter.exceeded) return;
        continue;
      }

      const detail =
        computedMessage(message, bindings) ?? (rule.message ? name : `failed rule: ${name}`);
      const below = rule.fieldPath && resolveFieldPath(rule.fieldPath, node.schema);
      const fault = faultOf(rule, below ? childPath(path, below) : path, type, detail);
      if (test.usesOldSelf || !isAsBefore()) errors.push(fault);
      else warnings.push(`${fault.field}: ${fault.message}`);
    }
  }

  const tree = treeOf(schema);
  if (tree) visit(tree, "", object, old, () => false);
  return errors;
}

function compileAll({ schema, seen }: RuleNode): CompiledRule[] {
  return (schema["x-kubernetes-validations"] ?? []).map((rule) => {
    try {
      const message = rule.messageExpression ? compile(rule, "messageExpression", seen) : undefined;
      return { rule, test: compile(rule, "rule", seen), message };
    } catch (error) {
      if (error instanceof CompileError) return { rule, test: error, message: undefined };
      throw error;
    }
  });
}

/** Converts a value once, when a rule first reads it. The library makes times only while it evaluates. */
function binding(convert: () => Value | undefined): Binding {
  let value: Value | CelError | undefined;
  return () => {
    try {
      return (value ??= convert());
    } catch (error) {
      return (value = cel().celError(error));
    }
  };
}

/** What a `messageExpression` gives, unless it fails or gives no single line. */
function computedMessage(program: Program | undefined, bindings: Bindings): string | undefined {
  const meter = new Meter();
  const result = meter.measure(() => program?.run(bindings));
  const text = typeof result === "string" && !meter.exceeded ? result.trim() : "";
  return text && !text.includes("\n") && Buffer.byteLength(text) <= MAX_MESSAGE_BYTES
    ? text
    : undefined;
}

function faultOf(
  { reason }: ValidationRule,
  path: string,
  value: unknown,
  detail: string,
): FieldError {
  if (reason === "FieldValueForbidden") return forbiddenValue(path, detail);
  if (reason === "FieldValueRequired") return requiredValue(path, detail);
  return reason === "FieldValueDuplicate"
    ? duplicateValue(path, value)
    : invalidValue(path, value, detail);
}
