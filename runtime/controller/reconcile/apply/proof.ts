import { createHash } from "node:crypto";
import { decodeJson } from "../../../meta/decode.js";
import { stringifyJson } from "../../../meta/encode.js";
import type { Cached } from "../../../meta/views.js";
import type { FieldNode, FieldSet } from "../../../schema/fields/field-set.js";
import { deepEqual, type Fields, getField, isObject, setField } from "../../../util/json.js";

/** Who applies, and to which part of an object. */
export interface Applier {
  readonly fieldManager: string;
  readonly subresource?: "status" | undefined;
}

/** One entry of `managedFields`. */
export type Ownership = NonNullable<Cached["metadata"]["managedFields"]>[number];

/** Stands for a field that is owned and not there, because the server drops such a value. */
const DROPPED = { "~dropped": true };

/** Whether an entry records what a manager wrote to the part of the object that `applier` writes. */
export function isEntryOf(entry: Ownership, { fieldManager, subresource }: Applier): boolean {
  return entry.manager === fieldManager && (entry.subresource || undefined) === subresource;
}

/**
 * Whether applying `fields` is sure to change nothing: the applier owns exactly these fields, and
 * they have these values. Where the server normalises a value, the answer is false.
 */
export function isApplied(object: Cached, fields: Fields, applier: Applier): boolean {
  return deepEqual(fields, appliedPart(object, fields, applier));
}

/**
 * Stands for "applying these fields left the applier with what it has in this object". Whoever
 * changes one of those fields changes the fingerprint, so an equal one proves that nobody has.
 */
export function fingerprint(object: Cached, fields: Fields, applier: Applier): string {
  const text = stringifyJson([fields, appliedPart(object, fields, applier)]);
  return createHash("sha256").update(text).digest("base64url").slice(0, 22);
}

/** What the applier has applied to an object or, with `orUpdated` and before any apply, written otherwise. */
export function appliedFields(object: Cached, applier: Applier, orUpdated = false): Fields {
  const present = (value: unknown): unknown => {
    if (Object.isFrozen(value) || typeof value !== "object") return value;
    if (Array.isArray(value)) return value.filter((item) => item !== DROPPED).map(present);
    const entries = Object.entries(value as Fields).filter(([, field]) => field !== DROPPED);
    return Object.fromEntries(entries.map(([name, field]) => [name, present(field)]));
  };
  const updated = orUpdated ? appliedPart(object, {}, applier, "Update") : undefined;
  return present(appliedPart(object, {}, applier) ?? updated ?? {}) as Fields;
}

/** The part of an object that the server says the applier owns. */
function appliedPart(
  object: Cached,
  fields: Fields,
  applier: Applier,
  operation = "Apply",
): unknown {
  const entry = object.metadata.managedFields?.find(
    (each) =>
      each.operation === operation &&
      isEntryOf(each, applier) &&
      each.apiVersion === object.apiVersion,
  );
  return entry?.fieldsV1 && partIn(entry.fieldsV1 as FieldNode, object, fields);
}

function partIn(owned: FieldNode, value: unknown, wanted: unknown): unknown {
  if (value === undefined) return DROPPED;
  const steps = stepsIn(owned);
  if (steps.length === 0) return value;
  if (Array.isArray(value)) {
    const { stepOf } = listKeysOf(owned);
    const items = value.flatMap((item) => {
      const below = getField(owned, stepOf(item));
      return below ? [partIn(below, item, undefined)] : [];
    });
    return items.length < steps.length ? [...items, DROPPED] : items;
  }
  if (!isObject(value)) return [DROPPED, value];
  const part: Fields = {};
  const given = isObject(wanted) ? wanted : {};
  for (const step of steps) {
    const name = step.slice(2);
    setField(
      part,
      name,
      partIn(owned[step] as FieldNode, getField(value, name), getField(given, name)),
    );
  }
  // Nobody can own an empty list whose items would each have their own owner.
  for (const name in given)
    if (isEmptyList(given[name]) && isEmptyList(getField(value, name)) && !owned[`f:${name}`])
      setField<unknown>(part, name, []);
  return part;
}

function isEmptyList(value: unknown): boolean {
  return Array.isArray(value) && value.length === 0;
}

/** The steps from a node of `fieldsV1` to its fields or items. A value that is owned whole has none. */
export function stepsIn(set: FieldSet): string[] {
  return Object.keys(set ?? {}).filter((step) => step !== ".");
}

/** How the items of a list are told apart, as a node of `fieldsV1` shows. */
export interface ListKeys {
  /** A set has none. */
  readonly keys: readonly string[];
  /** The step that leads to an item, or an empty one if none does. */
  stepOf(item: unknown): string;
}

/** Cached objects share their equal nodes, so most lists' steps are parsed once. */
const parsed = new WeakMap<FieldNode, ListKeys>();

/** Reads the steps of a list's node. */
export function listKeysOf(owned: FieldNode): ListKeys {
  let result = parsed.get(owned);
  if (result) return result;
  const steps = stepsIn(owned).filter((step) => !step.startsWith("f:"));
  const identities = steps.map((step) => decodeJson(step.slice(2)));
  const keyed = steps[0]?.startsWith("k:") ? (identities as Fields[]) : [];
  const keys = [...new Set(keyed.flatMap((identity) => Object.keys(identity)))];
  const byIdentity = new Map(identities.map((each, at) => [identityOf(each, keys), steps[at]]));
  result = { keys, stepOf: (item) => byIdentity.get(identityOf(item, keys)) ?? "" };
  parsed.set(owned, result);
  return result;
}

/** What tells an item from the others in its list. */
export function identityOf(item: unknown, keys: readonly string[]): string {
  return stringifyJson(keys.length > 0 && isObject(item) ? keys.map((key) => item[key]) : item);
}
