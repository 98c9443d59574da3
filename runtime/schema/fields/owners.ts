import { compareText } from "../../util/text.js";
import type { ManagedFieldsEntry, ObjectMeta } from "../../meta/object.js";
import { isEmpty } from "../json.js";
import { type FieldSet, isFieldNode, union } from "./field-set.js";

/** One entry of `managedFields`. */
export interface Owner {
  readonly manager: string;
  readonly operation: "Apply" | "Update";
  readonly apiVersion: string;
  readonly subresource: string;
  readonly time: string | undefined;
  readonly fields: FieldSet;
}

/** The server keeps this many entries of updates, and folds the oldest of the rest into one. */
const MAX_UPDATERS = 10;

/** Whether two entries are one owner's. An applier stays the same across versions. */
export function isSameOwner(a: Owner, b: Owner): boolean {
  return (
    a.manager === b.manager &&
    a.operation === b.operation &&
    a.subresource === b.subresource &&
    (a.operation === "Apply" || a.apiVersion === b.apiVersion)
  );
}

/** An object's owners. Like the server, it reads malformed entries as no entries at all. */
export function readOwners({ managedFields = [] }: ObjectMeta): Owner[] {
  const owners: Owner[] = [];
  for (const entry of managedFields) {
    const { manager = "", operation, apiVersion, subresource = "", time, fieldsV1 = {} } = entry;
    if (operation !== "Apply" && operation !== "Update") return [];
    if (!apiVersion || entry.fieldsType !== "FieldsV1" || !isFieldNode(fieldsV1)) return [];
    const fields = isEmpty(fieldsV1) ? undefined : fieldsV1;
    const owner: Owner = { manager, operation, apiVersion, subresource, time, fields };
    const twin = owners.findIndex((each) => isSameOwner(each, owner));
    owners[twin < 0 ? owners.length : twin] = owner;
  }
  return owners;
}

function byAge(a: Owner, b: Owner): number {
  return (
    compareText(a.time ?? "", b.time ?? "") ||
    compareText(a.manager, b.manager) ||
    compareText(a.apiVersion, b.apiVersion) ||
    compareText(a.subresource, b.subresource)
  );
}

function entryOf(owner: Owner): ManagedFieldsEntry {
  const { manager, operation, apiVersion, time, fields = {}, subresource } = owner;
  const entry: ManagedFieldsEntry = { apiVersion, fieldsType: "FieldsV1", fieldsV1: fields };
  if (manager) entry.manager = manager;
  entry.operation = operation;
  if (subresource) entry.subresource = subresource;
  if (time) entry.time = time;
  return entry;
}

/** An object with these owners as its `managedFields`, but for those that own nothing. */
export function withOwners<T extends { metadata: ObjectMeta }>(object: T, owners: Owner[]): T {
  const entries = owners
    .filter((owner) => owner.fields)
    .sort((a, b) => compareText(a.operation, b.operation) || byAge(a, b))
    .map(entryOf);
  const { managedFields: _, ...metadata } = object.metadata;
  return {
    ...object,
    metadata: entries.length > 0 ? { ...metadata, managedFields: entries } : metadata,
  };
}

/** Folds the oldest updaters of each version into one, until few enough are left. */
export function capUpdaters(all: Owner[]): Owner[] {
  const owners = new Set(all.filter((owner) => owner.fields));
  const updaters = [...owners].filter((owner) => owner.operation === "Update").sort(byAge);
  const oldest = new Map<string, Owner>();
  let count = updaters.length;
  for (const owner of updaters) {
    if (count <= MAX_UPDATERS) break;
    const earlier = oldest.get(owner.apiVersion);
    oldest.set(owner.apiVersion, owner);
    if (!earlier) continue;
    const fields = union(earlier.fields, owner.fields);
    const folded = { ...owner, manager: "ancient-changes", subresource: "", fields };
    oldest.set(owner.apiVersion, folded);
    owners.delete(earlier);
    owners.delete(owner);
    owners.add(folded);
    count--;
  }
  return [...owners];
}
