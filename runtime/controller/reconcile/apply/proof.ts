import { createHash } from "node:crypto";
import { managedFieldsOf } from "../../../cache/managed-fields.js";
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
  const entry = managedFieldsOf(object.metadata, applier.fieldManager).find(
    (each) =>
      each.operation === operation &&
      isEntryOf(each, applier) &&
      each.apiVersion === object.apiVersion,
  );
  return entry?.fieldsV1 && partIn(entry.fieldsV1 as FieldNode, object, fields);
}

function partIn(owned: FieldNode, value: unknown, wanted: unknown): unknown {
  if (value === undefined) return DROPPED;
  const count = countSteps(owned);
  if (count === 0) return value;
  if (Array.isArray(value)) {
    const { stepOf } = listKeysOf(owned);
    const items: unknown[] = [];
    for (const item of value) {
      const below = getField(owned, stepOf(item));
      if (below) items.push(partIn(below, item, undefined));
    }
    if (items.length < count) items.push(DROPPED);
    return items;
  }
  if (!isObject(value)) return [DROPPED, value];
  const part: Fields = {};
  const given = isObject(wanted) ? wanted : {};
  for (const step in owned) {
    if (step === ".") continue;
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

/** Every reconcile asks this of every field that it owns, so no list is made. */
function countSteps(owned: FieldNode): number {
  let count = 0;
  for (const step in owned) if (step !== ".") count++;
  return count;
}

/** How the items of a list are told apart, as a node of `fieldsV1` shows. */
export interface ListKeys {
  /** A set has none. */
  readonly keys: readonly string[];
  /** The step that leads to an item, or an empty one if none does. */
  stepOf(item: unknown): string;
}

/** Reads the steps of a list's node. */
export function listKeysOf(owned: FieldNode): ListKeys {
  const steps: string[] = [];
  const identities: unknown[] = [];
  const keys: string[] = [];
  for (const step in owned) {
    if (step === "." || step.startsWith("f:")) continue;
    const identity = decodeJson(step.slice(2));
    steps.push(step);
    identities.push(identity);
    if (steps[0]?.startsWith("k:"))
      for (const key in identity as Fields) if (!keys.includes(key)) keys.push(key);
  }
  // An owner's reference and a condition are most of what is looked up, and each is usually alone.
  if (steps.length === 1 && keys.length === 1) {
    const [step, key] = [steps[0] as string, keys[0] as string];
    const value = (identities[0] as Fields)[key];
    if (typeof value === "string")
      return { keys, stepOf: (item) => (isObject(item) && item[key] === value ? step : "") };
  }
  const byIdentity = new Map(identities.map((each, at) => [identityOf(each, keys), steps[at]]));
  return { keys, stepOf: (item) => byIdentity.get(identityOf(item, keys)) ?? "" };
}

/** What tells an item from the others in its list. */
export function identityOf(item: unknown, keys: readonly string[]): string {
  return stringifyJson(keys.length > 0 && isObject(item) ? keys.map((key) => item[key]) : item);
}
