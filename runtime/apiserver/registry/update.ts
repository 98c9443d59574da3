import { deepEqual } from "../../util/json.js";
import type { ObjectMeta, UnknownObject } from "../../meta/object.js";
import { invalidValue } from "../../schema/field-errors.js";
import { asStored, hadEmptyCollection } from "../../schema/go-struct.js";
import { valueAt, withValueAt } from "../../schema/json.js";
import type { Target } from "../api.js";
import { contentOf } from "../kinds/strategy.js";
import { invalid, modified, unexplained } from "../status.js";
import { approve, mutate } from "./admission.js";
import { isHeld } from "./delete.js";
import type { Projection } from "./projection.js";
import { erase, type Found, save } from "./stored.js";
import { validate } from "./validate.js";

/**
 * Admits and checks an edit of what a projection shows of `current`. Stores the result, or removes
 * it if that ends its deletion.
 */
export async function updateObject(
  target: Target,
  projection: Projection,
  current: Found,
  edit: (live: UnknownObject) => UnknownObject,
): Promise<UnknownObject> {
  const old = current.object;
  const live = projection.open(old);
  const write = { operation: "UPDATE", object: edit(live), old: live } as const;
  const given = projection.close(await mutate(target, write, projection.type), old);
  const object = prepareUpdate(target, given, old);
  validate(target, object, old);
  await approve(target, { ...write, object: projection.open(object) });

  const { deletionTimestamp, deletionGracePeriodSeconds } = old.metadata;
  if (!deletionTimestamp || deletionGracePeriodSeconds || isHeld(target.kind, object))
    return projection.show((await save(target, object, current)).object);
  await erase(target, current);
  return projection.show(object);
}

function prepareUpdate(target: Target, given: UnknownObject, old: UnknownObject): UnknownObject {
  checkVersion(target, given.metadata, old.metadata);
  const object = confine(target, asStored(given, target.kind.type.node), old);

  const { uid, resourceVersion, creationTimestamp, deletionTimestamp, generation } = old.metadata;
  const { desiredState, countsEmptyLists } = target.kind.strategy;
  const raised =
    desiredState &&
    (!deepEqual(desiredState(object), desiredState(old)) ||
      (countsEmptyLists && hadEmptyCollection(desiredState(given))));
  const metadata = {
    uid,
    deletionGracePeriodSeconds: old.metadata.deletionGracePeriodSeconds,
    ...object.metadata,
    ...(deletionTimestamp && { deletionTimestamp }),
    resourceVersion,
    creationTimestamp,
    generation: raised && target.subresource !== "status" ? (generation ?? 0) + 1 : generation,
  } as ObjectMeta;
  delete metadata.selfLink;
  return keepTimesIfUnchanged({ ...object, metadata }, old);
}

function checkVersion({ kind, name }: Target, given: ObjectMeta, old: ObjectMeta): void {
  const { resource } = kind;
  const version = given.resourceVersion ?? "0";
  if (!/^\d+$/.test(version)) {
    throw unexplained(`strconv.ParseUint: parsing ${JSON.stringify(version)}: invalid syntax`);
  }
  if (Number(version) === Number(old.resourceVersion)) return;
  if (Number(version) !== 0) throw modified(resource, name);
  if (!kind.strategy.needsVersion) return;
  throw invalid({ group: resource.group, kind: resource.plural }, name, [
    invalidValue("metadata.resourceVersion", 0, "must be specified for an update"),
  ]);
}

/** A write that would only move the times in `managedFields` is no write. */
function keepTimesIfUnchanged(object: UnknownObject, old: UnknownObject): UnknownObject {
  if (!deepEqual(contentOf(object), contentOf(old))) return object;
  const timeless = (each: UnknownObject): unknown =>
    withValueAt(
      each,
      ["metadata", "managedFields"],
      each.metadata.managedFields?.map((entry) => ({ ...entry, time: undefined })),
    );
  return deepEqual(timeless(object), timeless(old)) ? old : object;
}

/** Undoes the changes that the endpoint may not make: `status` has its own, and changes little else. */
function confine(target: Target, object: UnknownObject, old: UnknownObject): UnknownObject {
  const { api, kind, subresource } = target;
  const { strategy } = kind;
  const take = (from: UnknownObject, into: UnknownObject, path: readonly string[]): UnknownObject =>
    withValueAt(into, path, valueAt(from, path));

  const { field, keepsMetadata = kind.type.custom } = kind.subresource(subresource) ?? {};
  if (!field) {
    const own = kind.subresource("status") ? take(old, object, ["status"]) : object;
    const next = api.allocate?.(target, own, old) ?? own;
    return strategy.prepare?.(next, old) ?? next;
  }
  const taken = take(object, old, field);
  const next = (subresource === "status" && strategy.prepareStatus?.(taken, old)) || taken;
  if (keepsMetadata) return take(object, next, ["metadata", "managedFields"]);
  return (strategy.metadataFixedInStatus ?? []).reduce(
    (into, name) => take(old, into, ["metadata", name]),
    take(object, next, ["metadata"]),
  );
}
