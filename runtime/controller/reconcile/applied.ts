import { deepEqual, type Fields, getField, isObject } from "../../util/json.js";
import type { Cached } from "../../meta/views.js";

/** A `fieldsV1` tree: `f:NAME` for a field, `k:KEYS` and `v:VALUE` for items, and empty at a leaf. */
type Owned = { readonly [step: string]: Owned };

/** Who applies, and to which part of an object. */
export interface Applier {
  readonly fieldManager: string;
  readonly subresource?: "status" | undefined;
}

/**
 * Whether applying `fields` is sure to change nothing: the applier owns exactly these fields, and
 * they have these values. Where the server normalises a value, the answer is false.
 */
export function isApplied(object: Cached, fields: Fields, applier: Applier): boolean {
  const entry = object.metadata.managedFields?.find(
    ({ manager, operation, subresource, apiVersion }) =>
      manager === applier.fieldManager &&
      operation === "Apply" &&
      (subresource || undefined) === applier.subresource &&
      apiVersion === object.apiVersion,
  );
  return entry?.fieldsV1 !== undefined && matches(entry.fieldsV1 as Owned, fields, object);
}

function matches(owned: Owned | undefined, wanted: unknown, actual: unknown): boolean {
  if (owned === undefined) return false;
  const steps = Object.keys(owned).filter((step) => step !== ".");
  const [first] = steps;
  if (first === undefined) return deepEqual(wanted, actual);

  if (isObject(wanted) && isObject(actual)) {
    const names = Object.keys(wanted).filter((name) => wanted[name] !== undefined);
    return (
      names.length === steps.length &&
      names.every((name) => matches(owned[`f:${name}`], wanted[name], getField(actual, name)))
    );
  }
  if (!Array.isArray(wanted) || !Array.isArray(actual)) return false;
  const keys = first.startsWith("k:") ? Object.keys(JSON.parse(first.slice(2))) : undefined;
  const stepOf = (item: unknown): string => `${keys ? "k" : "v"}:${JSON.stringify(item, keys)}`;
  const ours = actual.filter((item) => stepOf(item) in owned);
  return (
    ours.length === steps.length &&
    ours.length === wanted.length &&
    ours.every((item, index) => matches(owned[stepOf(item)], wanted[index], item))
  );
}

/** Bodies that the server was seen to take without a change. An entry goes with its cached object. */
const idle = new WeakMap<Cached, string>();

/** Calls `apply`, unless that is known to leave `current` as it is. */
export async function applyIfChanged(
  current: Cached,
  fields: Fields,
  applier: Applier,
  apply: () => Promise<Cached>,
): Promise<Cached> {
  if (isApplied(current, fields, applier)) return current;
  const request = JSON.stringify([applier, fields]);
  if (idle.get(current) === request) return current;
  const result = await apply();
  if (result.metadata.resourceVersion === current.metadata.resourceVersion)
    idle.set(current, request);
  return result;
}
