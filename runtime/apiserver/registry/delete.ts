import type { ObjectMeta, UnknownObject } from "../../meta/object.js";
import { timestamp } from "../../meta/time.js";
import { conflict, forbidden } from "../status.js";
import { withValueAt } from "../../schema/json.js";
// oxlint-disable-next-line no-restricted-imports -- until the built-in rules are passed in
import { namespaceFinalizers } from "../../testing/fake/built-ins/strategies.js";
import type { Kind } from "../kinds/kind.js";
import { atRevision } from "../storage/memory.js";
import { erase, load, save, type Target } from "./target.js";

/** What a delete asks for. */
export interface Deletion {
  readonly preconditions?: { uid?: string; resourceVersion?: string } | undefined;
  readonly propagationPolicy?: string | undefined;
  readonly gracePeriodSeconds?: number | undefined;
}

/** The finalizer that asks the garbage collector to release an object's dependents. */
export const ORPHAN = "orphan";

/** The finalizer that asks the garbage collector to delete an object's dependents first. */
export const FOREGROUND = "foregroundDeletion";

const PERMANENT_NAMESPACES = ["default", "kube-system", "kube-public"];

/** Whether finalizers keep an object from disappearing. */
export function isHeld(kind: Kind, object: UnknownObject): boolean {
  if (kind.table === "namespaces" && namespaceFinalizers(object).length > 0) return true;
  return Boolean(object.metadata.finalizers?.length);
}

/** Removes an object, or marks it as being deleted. Returns its last state. */
export function deleteObject(
  target: Target,
  deletion: Deletion,
): { object: UnknownObject; gone: boolean; wasHeld?: boolean } {
  const { kind, name, cluster } = target;
  const isNamespace = kind.table === "namespaces";
  if (isNamespace && PERMANENT_NAMESPACES.includes(name)) {
    throw forbidden(kind.resource, name, "this namespace may not be deleted");
  }
  const old = load(target);
  checkPreconditions(target, old.metadata, deletion);

  const finalizers = finalizersFor(kind, old.metadata, deletion);
  let object = withValueAt(
    old,
    ["metadata", "finalizers"],
    finalizers.length > 0 ? finalizers : undefined,
  );
  const grace = gracePeriod(kind, old, deletion);
  if (isNamespace) {
    object = { ...object, metadata: { deletionTimestamp: timestamp(), ...object.metadata } };
    object = withValueAt(object, ["status", "phase"], "Terminating");
  } else if (kind.strategy.gracePeriod || isHeld(kind, object)) {
    object = { ...object, metadata: markDeleted(object.metadata, grace) };
  }
  if (grace > 0 || isHeld(kind, object)) return { object: save(target, object), gone: false };

  // A pod is always marked first, so watchers see it change before it goes.
  if (kind.strategy.gracePeriod) object = save(target, object);
  erase(target);
  return {
    object: target.dryRun ? object : atRevision(object, cluster.store.revision),
    gone: true,
    wasHeld: isHeld(kind, old),
  };
}

function checkPreconditions(
  { kind, name }: Target,
  metadata: ObjectMeta,
  { preconditions }: Deletion,
): void {
  for (const [key, label, guess] of [
    ["uid", "UID", "deleted and then recreated"],
    ["resourceVersion", "ResourceVersion", "modified"],
  ] as const) {
    const expected = preconditions?.[key];
    if (expected == null || expected === metadata[key]) continue;
    throw conflict(
      { group: kind.resource.group, plural: kind.resource.kind },
      name,
      `the ${label} in the precondition (${expected}) does not match the ${label} in record (${metadata[key]}). The object might have been ${guess}`,
    );
  }
}

function finalizersFor(
  kind: Kind,
  { finalizers = [] }: ObjectMeta,
  { propagationPolicy }: Deletion,
): string[] {
  if (kind.table === "events") return finalizers;
  const isCollectors = (name: string): boolean => name === ORPHAN || name === FOREGROUND;
  const present = finalizers.find(isCollectors);
  const wanted = propagationPolicy
    ? { Orphan: ORPHAN, Foreground: FOREGROUND }[propagationPolicy]
    : (present ?? (kind.strategy.orphansByDefault ? ORPHAN : undefined));
  if (wanted === present) return finalizers;
  return [...finalizers.filter((name) => !isCollectors(name)), ...(wanted ? [wanted] : [])];
}

/** A grace period that has begun can only be shortened. */
function gracePeriod({ strategy }: Kind, object: UnknownObject, deletion: Deletion): number {
  const given = deletion.gracePeriodSeconds ?? undefined;
  const asked = given !== undefined && given < 0 ? 1 : given;
  const running = object.metadata.deletionGracePeriodSeconds;
  if (running !== undefined) return Math.min(running, asked ?? running);
  return strategy.gracePeriod?.(object, asked) ?? 0;
}

function markDeleted(metadata: ObjectMeta, grace: number): ObjectMeta {
  const { deletionTimestamp, deletionGracePeriodSeconds = 0, generation } = metadata;
  const asked = deletionTimestamp
    ? Date.parse(deletionTimestamp) - deletionGracePeriodSeconds * 1000
    : Date.now();
  return {
    ...metadata,
    ...(generation && !deletionTimestamp && { generation: generation + 1 }),
    deletionTimestamp: timestamp(new Date(asked + grace * 1000)),
    deletionGracePeriodSeconds: grace,
  };
}
