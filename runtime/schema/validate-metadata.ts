import type { ManagedFieldsEntry, ObjectMeta, OwnerReference } from "../meta/object.js";
import {
  type FieldError,
  forbiddenValue,
  invalidValue,
  requiredValue,
  tooLong,
} from "./field-errors.js";
import { dnsLabel, type NameRule, qualifiedName } from "../meta/names.js";
import { annotations, fields, labels } from "./rules/checks.js";
import { Field } from "./rules/field.js";

const MAX_MANAGER_BYTES = 128;
const UNPRINTABLE = /[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu;

function check(rule: NameRule, field: string, value: string, prefix = false): FieldError[] {
  return rule(value, prefix).map((fault) => invalidValue(field, value, fault));
}

/** The faults in an object's metadata. */
export function validateMetadata(meta: ObjectMeta, nameRule: NameRule, path: string): FieldError[] {
  const { name, generateName, namespace, generation = 0 } = meta;
  const finalizers = meta.finalizers ?? [];
  const errors = generateName ? check(nameRule, `${path}.generateName`, generateName, true) : [];
  if (name) errors.push(...check(nameRule, `${path}.name`, name));
  else errors.push(requiredValue(`${path}.name`, "name or generateName is required"));
  if (namespace) errors.push(...check(dnsLabel, `${path}.namespace`, namespace));
  if (generation < 0) {
    errors.push(
      invalidValue(`${path}.generation`, generation, "must be greater than or equal to 0"),
    );
  }
  errors.push(...validateEditable(meta, path));
  for (const each of finalizers) errors.push(...check(qualifiedName, `${path}.finalizers`, each));
  if (finalizers.includes("orphan") && finalizers.includes("foregroundDeletion")) {
    const detail = "finalizer orphan and foregroundDeletion cannot be both set";
    errors.push(invalidValue(`${path}.finalizers`, finalizers, detail));
  }
  return errors;
}

/** The faults in a change of metadata. */
export function validateMetadataUpdate(meta: ObjectMeta, old: ObjectMeta): FieldError[] {
  const errors: FieldError[] = [];
  const added = [...new Set(meta.finalizers)].filter((each) => !old.finalizers?.includes(each));
  if (old.deletionTimestamp && added.length > 0) {
    const list = added.toSorted().map((each) => JSON.stringify(each));
    const detail = `no new finalizers can be added if the object is being deleted, found new finalizers []string{${list.join(", ")}}`;
    errors.push(forbiddenValue("metadata.finalizers", detail));
  }
  for (const key of ["uid", "deletionTimestamp", "deletionGracePeriodSeconds"] as const) {
    if (meta[key] === old[key]) continue;
    errors.push(invalidValue(`metadata.${key}`, meta[key], "field is immutable"));
  }
  return [...errors, ...validateEditable(meta, "metadata")];
}

function validateEditable(meta: ObjectMeta, path: string): FieldError[] {
  const errors: FieldError[] = [];
  fields({ labels, annotations })(Field.of({ object: meta }, errors).named(path));
  errors.push(...validateOwners(meta.ownerReferences ?? [], `${path}.ownerReferences`));
  meta.managedFields?.forEach(({ manager = "" }: ManagedFieldsEntry, i) => {
    errors.push(...validateManagerName(manager, `${path}.managedFields[${i}].manager`));
  });
  return errors;
}

function validateOwners(owners: readonly OwnerReference[], path: string): FieldError[] {
  const errors: FieldError[] = [];
  let controller: string | undefined;
  for (const owner of owners) {
    // An apply can leave these out of a custom resource.
    const { apiVersion = "", kind, name } = owner as Partial<OwnerReference>;
    if (!/^([^/]*\/)?[^/]+$/.test(apiVersion)) {
      errors.push(invalidValue(`${path}.apiVersion`, apiVersion, "version must not be empty"));
    }
    for (const key of ["kind", "name", "uid"] as const) {
      if (!owner[key]) errors.push(invalidValue(`${path}.${key}`, "", "must not be empty"));
    }
    if (apiVersion === "v1" && kind === "Event") {
      errors.push(invalidValue(path, owner, "/v1, Kind=Event is disallowed from being an owner"));
    }
    if (!owner.controller) continue;
    if (controller !== undefined) {
      const detail = `Only one reference can have Controller set to true. Found "true" in references for ${controller} and ${kind}/${name}`;
      errors.push(invalidValue(path, owners, detail));
    }
    controller ??= `${kind}/${name}`;
  }
  return errors;
}

/** The faults in a field manager's name. */
export function validateManagerName(name: string, field: string): FieldError[] {
  const errors =
    Buffer.byteLength(name) > MAX_MANAGER_BYTES ? [tooLong(field, MAX_MANAGER_BYTES)] : [];
  if (name.search(UNPRINTABLE) < 0) return errors;
  for (const { 0: char, index } of name.matchAll(UNPRINTABLE)) {
    const code = char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    errors.push(invalidValue(field, name, `invalid character U+${code} (at position ${index})`));
  }
  return errors;
}
