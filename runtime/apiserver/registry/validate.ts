import { deepEqual, getField, isObject } from "../../util/json.js";
import type { ObjectMeta, UnknownObject } from "../../meta/object.js";
import { hasRules, validateRules } from "../../schema/cel/validate.js";
import { type FieldError, invalidValue } from "../../schema/field-errors.js";
import { invalid } from "../status.js";
import { stringifyJson } from "../../meta/encode.js";
import { isNumber, stepsOf, valueAt } from "../../schema/json.js";
import { dnsSubdomain, pathSegment } from "../../meta/names.js";
import { validateEmbedded, validateListTypes } from "../../schema/validate-extensions.js";
import { validateMetadata, validateMetadataUpdate } from "../../schema/validate-metadata.js";
import { validateValues } from "../../schema/validate-values.js";
import { checkRules } from "../../schema/rules/rules.js";
import type { Target } from "../api.js";

const STANDARD_FINALIZERS = ["kubernetes", "orphan", "foregroundDeletion"];
const MAX_INT32 = 2 ** 31 - 1;

/** Faults after which the server does not run CEL rules, and says so. */
const BLOCKS_RULES = /^FieldValue(NotSupported|Required|TooLong|TooMany|TypeInvalid)$/;

/**
 * Throws a 422 unless an object may be stored, as a new one or in place of `old`. A `partial` one
 * may leave out content that the rules of a built-in kind ask for.
 */
export function validate(
  target: Target,
  object: UnknownObject,
  old?: UnknownObject,
  partial = false,
): void {
  const { kind, subresource } = target;
  const { metadata } = object;
  const { strategy } = kind;
  const nameRule = old && kind.type.custom ? pathSegment : (strategy.nameRule ?? dnsSubdomain);
  const errors = validateMetadata(metadata, nameRule, "metadata");
  if (old) {
    errors.push(...validateMetadataUpdate(metadata, old.metadata));
    for (const path of strategy.immutable ?? []) {
      const [value, before] = [object, old].map((each) => valueAt(each, stepsOf(path)));
      if (!deepEqual(value, before)) errors.push(invalidValue(path, value, "field is immutable"));
    }
    errors.push(...(strategy.validateUpdate?.(object, old) ?? []));
  }
  errors.push(...(strategy.validate?.(object) ?? []));
  if (strategy.rules)
    errors.push(
      ...checkRules({ object, old, subresource, partial }, kind.type.node, strategy.rules),
    );

  if (kind.type.custom) errors.push(...validateCustom(target, object, old));
  else if (strategy.qualifiesFinalizers) errors.push(...validateFinalizers(metadata));
  if (errors.length > 0) {
    throw invalid({ group: kind.resource.group, kind: object.kind }, metadata.name ?? "", errors);
  }

  if (!subresource) target.warnings.push(...(strategy.warn?.(object) ?? []));
  for (const name of kind.type.custom ? (metadata.finalizers ?? []) : []) {
    if (isQualified(name) || old?.metadata.finalizers?.includes(name)) continue;
    target.warnings.push(
      `metadata.finalizers: "${name}": prefer a domain-qualified finalizer name to avoid accidental conflicts with other finalizer writers`,
    );
  }
}

function isQualified(finalizer: string): boolean {
  return finalizer.includes("/") || STANDARD_FINALIZERS.includes(finalizer);
}

function validateFinalizers({ finalizers = [] }: ObjectMeta): FieldError[] {
  const detail = "name is neither a standard finalizer name nor is it fully qualified";
  return finalizers.flatMap((name, i) =>
    isQualified(name) ? [] : [invalidValue(`metadata.finalizers[${i}]`, name, detail)],
  );
}

function validateCustom(
  { kind, subresource, warnings }: Target,
  object: UnknownObject,
  old: UnknownObject | undefined,
): FieldError[] {
  const statusOnly = subresource === "status";
  const { schema, scale } = kind.source;
  const errors = (["kind", "apiVersion"] as const)
    .filter((key) => object[key] !== kind.type[key])
    .map((key) => invalidValue(key, object[key] ?? "", `must be ${kind.type[key]}`));
  if (errors.length > 0) return errors;
  if (!statusOnly) {
    errors.push(...validateValues(object, schema, old), ...validateEmbedded(object, schema));
  } else if (object.status !== undefined && schema.properties?.status) {
    const before = old?.status ?? null;
    errors.push(...validateValues(object.status, schema.properties.status, before, "status"));
  }
  if (scale && !statusOnly) errors.push(...validateReplicas(object, scale.specReplicasPath));
  if (scale) errors.push(...validateReplicas(object, scale.statusReplicasPath));
  const repeats = validateListTypes(object, schema);
  if (repeats.length > 0 && !(old && validateListTypes(old, schema).length > 0))
    errors.push(...repeats);
  if (errors.some(({ reason }) => BLOCKS_RULES.test(reason)) && hasRules(schema)) {
    const detail =
      "some validation rules were not checked because the object was invalid; correct the existing errors to complete validation";
    errors.push(invalidValue("", null, detail));
  } else errors.push(...validateRules(object, schema, old, warnings));
  return errors;
}

function validateReplicas(object: UnknownObject, path: string): FieldError[] {
  const unreadable = (value: unknown, expected: string): FieldError[] => {
    const found = `${typeof value === "string" ? value : stringifyJson(value)} is of the type ${typeof value}`;
    return [invalidValue(path, 0, `${path} accessor error: ${found}, expected ${expected}`)];
  };
  let value: unknown = object;
  for (const step of stepsOf(path)) {
    if (value == null) return [];
    if (!isObject(value)) return unreadable(value, "map[string]interface{}");
    value = getField(value, step);
  }
  if (value === undefined) return [];
  if (!isNumber(value) || !Number.isInteger(Number(value))) return unreadable(value, "int64");
  if (value < 0) return [invalidValue(path, value, "should be a non-negative integer")];
  return value > MAX_INT32
    ? [invalidValue(path, value, `should be less than or equal to ${MAX_INT32}`)]
    : [];
}
