import type { CrdVersion } from "../../../manifests/crd.js";
import { dns1035Label, dnsSubdomain } from "../../../meta/names.js";
import {
  type FieldError,
  invalidValue,
  requiredValue,
  unsupportedValue,
} from "../../../schema/field-errors.js";
import { valueAt } from "../../../schema/json.js";
import { deepEqual } from "../../../util/json.js";
import { APPROVAL, isEstablished, isProtected, type StoredCrd } from "./definition.js";
import { validateSchema } from "./validate-schema.js";

const SCOPES = ["Cluster", "Namespaced"];
const COLUMN_TYPES = ["boolean", "date", "integer", "number", "string"];
const APPROVAL_GUIDE = "see https://github.com/kubernetes/enhancements/pull/1111";

/** The faults for which the server refuses a CRD. */
export function validateCrd(crd: StoredCrd): FieldError[] {
  return [...ofNames(crd), ...ofVersions(crd), ...ofStoredVersions(crd), ...ofApproval(crd)];
}

/** The changes that the server refuses, since objects may already be stored under these names. */
export function validateCrdUpdate(crd: StoredCrd, old: StoredCrd): FieldError[] {
  const fixed = ["group", "names.plural", ...(isEstablished(old) ? ["scope", "names.kind"] : [])];
  return fixed.flatMap((path) => {
    const [value, before] = [crd, old].map(({ spec }) => valueAt(spec, path.split(".")));
    return value === before ? [] : invalidValue(`spec.${path}`, value, "field is immutable");
  });
}

function ofLabel(path: string, name: string, mixedCase = false): FieldError[] {
  const faults = dns1035Label(mixedCase ? name.toLowerCase() : name).join();
  const lead = mixedCase ? "may have mixed case, but should otherwise match: " : "";
  return faults ? [invalidValue(path, name, lead + faults)] : [];
}

function* ofNames({ metadata: { name }, spec }: StoredCrd): Iterable<FieldError> {
  const { group, scope, names } = spec;
  if (name && name !== `${names.plural}.${group}`)
    yield invalidValue("metadata.name", name, 'must be spec.names.plural+"."+spec.group');
  const fault =
    dnsSubdomain(group).join() ||
    (!group.includes(".") && "should be a domain with at least one dot");
  if (!group) yield requiredValue("spec.group");
  else if (fault) yield invalidValue("spec.group", group, fault);
  if (!scope) yield requiredValue("spec.scope");
  else if (!SCOPES.includes(scope)) yield unsupportedValue("spec.scope", scope, SCOPES);

  for (const key of ["plural", "singular", "kind", "listKind"] as const) {
    const [path, value] = [`spec.names.${key}`, names[key]];
    yield* value ? ofLabel(path, value, /kind/i.test(key)) : [requiredValue(path)];
  }
  for (const key of ["shortNames", "categories"] as const)
    yield* (names[key] ?? []).flatMap((each, i) => ofLabel(`spec.names.${key}[${i}]`, each));
  if (names.kind && names.kind === names.listKind)
    yield invalidValue("spec.names.listKind", names.kind, "kind and listKind may not be the same");
  if (spec.preserveUnknownFields) {
    const detail =
      "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead";
    yield invalidValue("spec.preserveUnknownFields", true, detail);
  }
}

function* ofVersions({ spec }: StoredCrd): Iterable<FieldError> {
  const versions = spec.versions ?? [];
  const names = versions.map(({ name }) => name);
  if (new Set(names).size < names.length)
    yield invalidValue("spec.versions", names, "must contain unique version names");
  if (versions.filter(({ storage }) => storage).length !== 1) {
    const detail = "must have exactly one version marked as storage version";
    yield invalidValue("spec.versions", names, detail);
  }
  for (const [i, version] of versions.entries()) {
    const own = `spec.versions[${i}]`;
    /** The server reports what all versions share once, under an older API's name for it. */
    const pathOf = (key: keyof CrdVersion, shared: string = key): string | undefined => {
      if (!versions.every((other) => deepEqual(other[key], version[key]))) return `${own}.${key}`;
      return i === 0 ? `spec.${shared}` : undefined;
    };
    yield* ofLabel(`${own}.name`, version.name);
    if (i === 0 && version.name) yield* ofLabel("spec.version", version.name);

    const [schema, schemaPath] = [version.schema?.openAPIV3Schema, pathOf("schema", "validation")];
    if (!schema) yield requiredValue(`${own}.schema.openAPIV3Schema`);
    else if (schemaPath) yield* validateSchema(schema, `${schemaPath}.openAPIV3Schema`);
    const [subresources, columns] = [pathOf("subresources"), pathOf("additionalPrinterColumns")];
    if (subresources) yield* ofScale(version, `${subresources}.scale`);
    if (columns) yield* ofColumns(version, columns);
  }
}

function* ofScale({ subresources }: CrdVersion, path: string): Iterable<FieldError> {
  if (!subresources?.scale) return;
  for (const [key, ...homes] of [
    ["specReplicasPath", ".spec"],
    ["statusReplicasPath", ".status"],
    ["labelSelectorPath", ".spec", ".status"],
  ] as const) {
    const value = subresources.scale[key];
    const under = homes.length > 1 ? `either ${homes.join(" or ")}` : homes.join();
    if (!value && homes.length === 1) yield requiredValue(`${path}.${key}`);
    else if (value && !homes.some((home) => value.startsWith(`${home}.`)))
      yield invalidValue(`${path}.${key}`, value, `should be a json path under ${under}`);
  }
}

function* ofColumns(version: CrdVersion, path: string): Iterable<FieldError> {
  const types = `must be one of ${COLUMN_TYPES.join()}`;
  for (const [i, { name, type, jsonPath }] of (version.additionalPrinterColumns ?? []).entries()) {
    const at = `${path}[${i}]`;
    if (!name) yield requiredValue(`${at}.name`);
    if (!type) yield requiredValue(`${at}.type`, types);
    else if (!COLUMN_TYPES.includes(type)) yield invalidValue(`${at}.type`, type, types);
    if (!jsonPath) yield requiredValue(`${at}.JSONPath`);
    else if (!jsonPath.startsWith("."))
      yield invalidValue(`${at}.JSONPath`, jsonPath, "must be a simple json path starting with .");
  }
}

function* ofStoredVersions({ spec, status }: StoredCrd): Iterable<FieldError> {
  const [path, stored] = ["status.storedVersions", status.storedVersions ?? []];
  if (stored.length === 0) yield invalidValue(path, null, "must have at least one stored version");
  for (const { name, storage } of stored.length > 0 ? (spec.versions ?? []) : []) {
    if (storage && !stored.includes(name))
      yield invalidValue(path, stored, `must have the storage version ${name}`);
  }
  for (const [i, name] of stored.entries()) {
    if (spec.versions?.some((version) => version.name === name)) continue;
    const detail = `missing from spec.versions; ${name} was previously a storage version, and must remain in spec.versions until a storage migration ensures no data remains persisted in ${name} and removes ${name} from status.storedVersions`;
    yield invalidValue(`${path}[${i}]`, name, detail);
  }
}

function* ofApproval(crd: StoredCrd): Iterable<FieldError> {
  const approval = crd.metadata.annotations?.[APPROVAL];
  if (!isProtected(crd) || /^(unapproved|\w+:\/\/[^/])/.test(approval ?? "")) return;
  const path = `metadata.annotations[${APPROVAL}]`;
  const needs = `protected groups must have approval annotation "${APPROVAL}"`;
  const form = 'with either a URL or a reason starting with "unapproved"';
  yield approval
    ? invalidValue(path, approval, `${needs} ${form}, ${APPROVAL_GUIDE}`)
    : requiredValue(path, `${needs}, ${APPROVAL_GUIDE}`);
}
