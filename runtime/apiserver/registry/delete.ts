import type { ObjectMeta, UnknownObject } from "../../meta/object.js";
import { timestamp } from "../../meta/time.js";
import { withValueAt } from "../../schema/json.js";
import type { Target } from "../api.js";
import type { Kind } from "../kinds/kind.js";
import { conflict } from "../status.js";
import { atRevision } from "../storage/storage.js";
import { approve, mutate } from "./admission.js";
import { erase, load, save } from "./stored.js";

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

/** Whether finalizers keep an object from disappearing. */
export function isHeld(kind: Kind, object: UnknownObject): boolean {
  return Boolean(object.metadata.finalizers?.length || kind.strategy.isHeld?.(object));
}

/** Removes an object, or marks it as being deleted. Returns its last state. */
export async function deleteObject(
  target: Target,
  deletion: Deletion,
): Promise<{ object: UnknownObject; gone: boolean; wasHeld?: boolean }> {
  const { kind } = target;
  const { strategy } = kind;
  let current = await load(target);
  const old = current.object;
  checkPreconditions(target, old.metadata, deletion);
  await mutate(target, { operation: "DELETE", old }, kind.type);
  await approve(target, { operation: "DELETE", old });

  const finalizers = finalizersFor(kind, old.metadata, deletion);
  let object = withValueAt(
    old,
    ["metadata", "finalizers"],
    finalizers.length > 0 ? finalizers : undefined,
  );
  const grace = gracePeriod(kind, old, deletion);
  if (strategy.markDeleted) object = strategy.markDeleted(object);
  else if (strategy.gracePeriod || isHeld(kind, object))
    object = { ...object, metadata: markDeleted(object.metadata, grace) };

  const stays = grace > 0 || isHeld(kind, object);
  // What can end gracefully is marked first, so watchers see it change before it goes. If its time
  // was up already, it goes as it is.
  if (!stays && strategy.gracePeriod && old.metadata.deletionGracePeriodSeconds === 0) object = old;
  else if (stays || strategy.gracePeriod)
    ({ object } = current = await save(target, object, current));
  if (stays) return { object, gone: false };
  // What goes at once is answered with as it was stored, with any finalizer that the policy dropped.
  if (!strategy.gracePeriod && !strategy.markDeleted) object = old;
  const removal = await erase(target, current);
  if (removal) object = atRevision(object, removal);
  return { object, gone: true, wasHeld: isHeld(kind, old) };
}

/** Throws a 409 unless an object is the one that a delete means. */
export function checkPreconditions(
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
  if (kind.strategy.uncollected) return finalizers;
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
