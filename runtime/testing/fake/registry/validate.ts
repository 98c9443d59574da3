import { deepEqual } from "../../../meta/json.js";
import type { UnknownObject } from "../../../meta/object.js";
import type { JsonSchema } from "../../../meta/schema.js";
import { type FieldError, invalidValue } from "../errors/field.js";
import { invalid } from "../errors/status.js";
import { isNumber, stepsOf, stringify, valueAt } from "../json.js";
import type { Kind } from "../kinds/kind.js";
import type { Strategy } from "../kinds/strategy.js";
import { dnsSubdomain, pathSegment } from "../schema/names.js";
import { validateEmbedded, validateListTypes } from "../schema/validate-extensions.js";
import { validateMetadata, validateMetadataUpdate } from "../schema/validate-metadata.js";
import { validateValues } from "../schema/validate-values.js";
import type { Target } from "./target.js";

const STANDARD_FINALIZERS = ["kubernetes", "orphan", "foregroundDeletion"];
const MAX_INT32 = 2 ** 31 - 1;

/** Faults after which the server does not run CEL rules, and says so. */
const BLOCKS_RULES = /^FieldValue(NotSupported|Required|TooLong|TooMany|TypeInvalid)$/;

/** Throws a 422 unless an object may be stored, as a new one or in place of `old`. */
export function validate(target: Target, object: UnknownObject, old?: UnknownObject): void {
  const { kind, subresource } = target;
  const { metadata } = object;
  const { strategy } = kind;
  const errors = old
    ? [
        ...validateMetadata(metadata, pathSegment, "metadata"),
        ...validateMetadataUpdate(metadata, old.metadata),
        ...validateChange(strategy, object, old),
      ]
    : validateMetadata(metadata, strategy.nameRule ?? dnsSubdomain, "metadata");
  errors.push(...(strategy.validate?.(object) ?? []));

  const unqualified = (metadata.finalizers ?? []).filter(
    (name) => !name.includes("/") && !STANDARD_FINALIZERS.includes(name),
  );
  if (kind.type.custom) {
    errors.push(...validateCustom(kind, object, old, subresource === "status"));
    for (const name of unqualified.filter((each) => !old?.metadata.finalizers?.includes(each))) {
      target.warnings.push(
        `metadata.finalizers: "${name}": prefer a domain-qualified finalizer name to avoid accidental conflicts with other finalizer writers`,
      );
    }
  } else if (/^(|apps|batch)$/.test(kind.resource.group)) {
    const detail = "name is neither a standard finalizer name nor is it fully qualified";
    for (const name of unqualified) {
      errors.push(
        invalidValue(`metadata.finalizers[${metadata.finalizers?.indexOf(name)}]`, name, detail),
      );
    }
  }
  if (errors.length > 0) {
    throw invalid({ group: kind.resource.group, kind: object.kind }, metadata.name ?? "", errors);
  }
}

function validateChange(
  strategy: Strategy,
  object: UnknownObject,
  old: UnknownObject,
): FieldError[] {
  const errors = (strategy.immutable ?? []).flatMap((path) => {
    const value = valueAt(object, stepsOf(path));
    return deepEqual(value, valueAt(old, stepsOf(path)))
      ? []
      : [invalidValue(path, value, "field is immutable")];
  });
  return [...errors, ...(strategy.validateUpdate?.(object, old) ?? [])];
}

function validateCustom(
  kind: Kind,
  object: UnknownObject,
  old: UnknownObject | undefined,
  statusOnly: boolean,
): FieldError[] {
  const { schema } = kind.source;
  const errors = (["kind", "apiVersion"] as const)
    .filter((key) => object[key] !== kind.type[key])
    .map((key) => invalidValue(key, object[key] ?? "", `must be ${kind.type[key]}`));
  if (errors.length > 0) return errors;
  if (!statusOnly) {
    errors.push(...validateValues(object, schema, old), ...validateEmbedded(object, schema));
  } else if (object.status !== undefined && schema.properties?.status) {
    errors.push(...validateValues(object.status, schema.properties.status, old?.status, "status"));
  }
  errors.push(...validateReplicas(kind, object));
  const repeats = validateListTypes(object, schema);
  if (repeats.length > 0 && !(old && validateListTypes(old, schema).length > 0))
    errors.push(...repeats);
  if (errors.some(({ reason }) => BLOCKS_RULES.test(reason)) && hasRules(schema)) {
    const detail =
      "some validation rules were not checked because the object was invalid; correct the existing errors to complete validation";
    errors.push(invalidValue("", null, detail));
  }
  return errors;
}

function validateReplicas({ source: { scale } }: Kind, object: UnknownObject): FieldError[] {
  return (scale ? [scale.specReplicasPath, scale.statusReplicasPath] : []).flatMap((path) => {
    const given = valueAt(object, stepsOf(path)) ?? 0;
    const replicas = Number(given);
    if (!isNumber(given) || !Number.isInteger(replicas)) {
      const found = `${typeof given === "string" ? given : stringify(given)} is of the type ${typeof given}`;
      return [invalidValue(path, 0, `${path} accessor error: ${found}, expected int64`)];
    }
    if (replicas < 0) return [invalidValue(path, replicas, "should be a non-negative integer")];
    const limit = `should be less than or equal to ${MAX_INT32}`;
    return replicas > MAX_INT32 ? [invalidValue(path, replicas, limit)] : [];
  });
}

function hasRules(schema: JsonSchema | boolean | undefined): boolean {
  if (typeof schema !== "object") return false;
  const { properties = {}, items, additionalProperties } = schema;
  const below = [...Object.values(properties), items, additionalProperties];
  return Boolean(schema["x-kubernetes-validations"]?.length) || below.some(hasRules);
}
