import { deepEqual } from "../../util/json.js";
import type { ObjectMeta, UnknownObject } from "../../meta/object.js";
import { invalidValue } from "../../schema/field-errors.js";
import { conflict, invalid, unexplained } from "../status.js";
import { recordUpdate } from "./field-manager.js";
import { valueAt, withValueAt } from "../../schema/json.js";
import { contentOf } from "../kinds/strategy.js";
import { isHeld } from "./delete.js";
import { erase, save, type Target, writerFor } from "./target.js";
import { validate } from "./validate.js";

/** Checks an object and stores it in place of `old`, or removes it if that ends its deletion. */
export function updateObject(
  target: Target,
  given: UnknownObject,
  old: UnknownObject,
): UnknownObject {
  const { kind } = target;
  checkVersion(target, given.metadata, old.metadata);
  let object = confine(target, keepTimesIfUnchanged(given, old), old);

  const { uid, resourceVersion, creationTimestamp, deletionTimestamp, generation } = old.metadata;
  const { desiredState } = kind.strategy;
  const raised = desiredState && !deepEqual(desiredState(object), desiredState(old));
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
  object = { ...object, metadata };
  validate(target, object, old);

  if (!deletionTimestamp || old.metadata.deletionGracePeriodSeconds || isHeld(kind, object)) {
    return save(target, object);
  }
  erase(target);
  return object;
}

/** Changes an object on behalf of one of the cluster's own controllers. */
export function editObject(
  target: Target,
  old: UnknownObject,
  path: readonly string[],
  value: unknown,
): void {
  const writer = writerFor(target, "kube-controller-manager");
  const edited = target.kind.type.decode(withValueAt(old, path, value));
  updateObject(target, recordUpdate(writer, old, edited), old);
}

function checkVersion({ kind, name }: Target, given: ObjectMeta, old: ObjectMeta): void {
  const { resource } = kind;
  const version = given.resourceVersion ?? "0";
  if (!/^\d+$/.test(version)) {
    throw unexplained(`strconv.ParseUint: parsing ${JSON.stringify(version)}: invalid syntax`);
  }
  if (Number(version) === Number(old.resourceVersion)) return;
  if (Number(version) !== 0) {
    const why =
      "the object has been modified; please apply your changes to the latest version and try again";
    throw conflict(resource, name, why);
  }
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
function confine(
  { kind, subresource }: Target,
  object: UnknownObject,
  old: UnknownObject,
): UnknownObject {
  const { strategy } = kind;
  const take = (from: UnknownObject, into: UnknownObject, path: readonly string[]): UnknownObject =>
    withValueAt(into, path, valueAt(from, path));

  const field = subresource === "status" ? ["status"] : strategy.fieldSubresources?.[subresource];
  if (!field) {
    const next = kind.has("status") ? take(old, object, ["status"]) : object;
    return strategy.prepare?.(next, old) ?? next;
  }
  const next = take(object, old, field);
  if (kind.type.custom || subresource === "ephemeralcontainers")
    return take(object, next, ["metadata", "managedFields"]);
  return (strategy.metadataFixedInStatus ?? []).reduce(
    (into, name) => take(old, into, ["metadata", name]),
    take(object, next, ["metadata"]),
  );
}
