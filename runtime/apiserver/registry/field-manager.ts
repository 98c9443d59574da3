import { compareText } from "../../util/text.js";
import { deepEqual, type Fields } from "../../util/json.js";
import type { UnknownObject } from "../../meta/object.js";
import { timestamp } from "../../meta/time.js";
import type { Target } from "../api.js";
import type { Kind } from "../kinds/kind.js";
import { badRequest, StatusError, unexplained } from "../status.js";
import { isEmpty, valueAt } from "../../schema/json.js";
import type { ObjectType } from "../../schema/object-type.js";
import { type Changes, compare } from "../../schema/fields/compare.js";
import {
  describePaths,
  difference,
  type FieldSet,
  intersection,
  setOf,
  union,
  withoutSubtrees,
} from "../../schema/fields/field-set.js";
import { merge, removeDropped } from "../../schema/fields/merge.js";
import {
  capUpdaters,
  isSameOwner,
  type Owner,
  readOwners,
  withOwners,
} from "../../schema/fields/owners.js";
import { fieldsOf, misfits } from "../../schema/fields/parts.js";

/** Who writes, and through what. */
export interface Writer {
  readonly type: ObjectType;
  readonly manager: string;
  readonly subresource: string;
  /** What this endpoint cannot change, and so gives to nobody. */
  readonly ignored: FieldSet;
  /** The resource at another version. */
  readonly kindAt?: (apiVersion: string) => Kind | undefined;
  /** The owners at other versions cannot be read at this one, and are forgotten. */
  readonly forgetsOtherVersions?: boolean;
}

const STATUS = setOf([["status"]]);

/** A field manager that writes through the target's endpoint. */
export function writerFor({ api, kind, subresource }: Target, manager: string): Writer {
  const { type, strategy, resource } = kind;
  let ignored = kind.subresource("status") && STATUS;
  if (kind.subresource(subresource)?.field?.[0] === "status") {
    const fixed = (strategy.metadataFixedInStatus ?? []).map((name) => ["metadata", name]);
    ignored = setOf([["spec"], ...fixed]);
  }
  const kindAt = (apiVersion: string): Kind | undefined =>
    type.custom ? api.catalog.byPlural(apiVersion, resource.plural) : undefined;
  return { type, manager, subresource, ignored, kindAt, forgetsOtherVersions: "table" in strategy };
}

const SERVER_METADATA =
  "name namespace creationTimestamp selfLink uid generation managedFields resourceVersion";
const NEVER_OWNED = setOf([
  ["apiVersion"],
  ["kind"],
  ["metadata"],
  ...SERVER_METADATA.split(" ").map((name) => ["metadata", name]),
]);

function changesBy({ type, ignored }: Writer, live: UnknownObject, next: UnknownObject): Changes {
  const { written, removed } = compare(live, next, type.node);
  return { written: withoutSubtrees(written, ignored), removed: withoutSubtrees(removed, ignored) };
}

/** The writer as it would be at a version. Only a converter can give a field another path there. */
function writerAt(writer: Writer, apiVersion: string): Writer {
  const kind = apiVersion === writer.type.apiVersion ? undefined : writer.kindAt?.(apiVersion);
  return kind?.strategy.convert ? { ...writer, type: kind.type } : writer;
}

/** An object as a writer sees it, which is without pruning. */
function seenBy({ type, kindAt }: Writer, object: UnknownObject): UnknownObject {
  if (object.apiVersion === type.apiVersion) return object;
  return kindAt?.(type.apiVersion)?.strategy.convert?.(object, type) ?? object;
}

/** What a write changes, in the paths of each owner's version. */
function changesFor(
  writer: Writer,
  live: UnknownObject,
  next: UnknownObject,
): (apiVersion: string) => Changes {
  const own = changesBy(writer, live, next);
  return (apiVersion) => {
    const other = writerAt(writer, apiVersion);
    return other === writer ? own : changesBy(other, seenBy(other, live), seenBy(other, next));
  };
}

function ownerFor(writer: Writer, operation: Owner["operation"], written: FieldSet): Owner {
  const { manager, subresource, type } = writer;
  const fields = difference(written, NEVER_OWNED);
  return {
    manager,
    operation,
    apiVersion: type.apiVersion,
    subresource,
    time: timestamp(),
    fields,
  };
}

/**
 * The server reads an object at each owner's version, without pruning it. A field that one of them
 * lacks, or a repeated key, makes an apply fail, and any other write forget all owners.
 */
function misfitsElsewhere(
  writer: Writer,
  owners: Owner[],
  ...objects: (UnknownObject | undefined)[]
): string[] {
  const others = owners
    .map(({ apiVersion }) => apiVersion)
    .filter((each) => each !== writer.type.apiVersion);
  if (others.length === 0) return others;
  const types = [...new Set(others)].flatMap((each) => writer.kindAt?.(each)?.type ?? []);
  const faults = types.flatMap((type) =>
    objects.flatMap((each) =>
      misfits(each ? seenBy({ ...writer, type }, each) : null, type.node, false),
    ),
  );
  return [...new Set(faults)];
}

function readable({ type, forgetsOtherVersions }: Writer, owners: Owner[]): Owner[] {
  return owners.filter(({ apiVersion }) => !forgetsOtherVersions || apiVersion === type.apiVersion);
}

function disown(owners: Owner[], changesAt: (apiVersion: string) => Changes): Owner[] {
  return owners.map((owner) => {
    const { written, removed } = changesAt(owner.apiVersion);
    return { ...owner, fields: difference(owner.fields, union(written, removed)) };
  });
}

/** An object without what `last` applied, other than what one of `owners` has now. */
function withoutDropped(
  writer: Writer,
  merged: UnknownObject,
  last: Owner,
  owners: Owner[],
): UnknownObject {
  const then = writerAt(writer, last.apiVersion);
  const whole = seenBy(then, merged);
  const fieldsThen = ({ apiVersion, fields }: Owner): FieldSet => {
    const theirs = writerAt(writer, apiVersion);
    if (theirs.type === then.type) return fields;
    // At another version, an owner has whatever would change there if its fields went.
    const [object, { node }] = [seenBy(theirs, merged), theirs.type];
    const theirOwn = difference(fields, NEVER_OWNED);
    const rest = removeDropped(
      object,
      node,
      theirOwn,
      difference(fieldsOf(object, node), theirOwn),
    );
    const { written, removed } = changesBy(then, whole, seenBy(then, rest as UnknownObject));
    return union(written, removed);
  };
  const owned = owners.reduce<FieldSet>((all, each) => union(all, fieldsThen(each)), undefined);
  return seenBy(writer, removeDropped(whole, then.type.node, last.fields, owned) as UnknownObject);
}

/** An object that is created, replaced or patched, with what changed given to the writer. */
export function recordUpdate(
  writer: Writer,
  live: UnknownObject | undefined,
  next: UnknownObject,
): UnknownObject {
  const sent = writer.subresource ? [] : (next.metadata.managedFields ?? []);
  const clears = sent.length === 1 && isEmpty(sent[0]);
  let owners = readOwners({ managedFields: sent });
  if (owners.length === 0 && live && !clears) owners = readOwners(live.metadata);
  if (
    // An object without owners stays so until someone applies to it.
    (live && owners.length === 0) ||
    (writer.type.custom &&
      misfits({ ...next, metadata: null }, writer.type.node, true).length > 0) ||
    misfitsElsewhere(writer, owners, live, next).length > 0
  )
    return withOwners(next, []);

  const changesAt = changesFor(writer, live ?? writer.type.zero, next);
  const self = ownerFor(writer, "Update", changesAt(writer.type.apiVersion).written);
  owners = disown(readable(writer, owners), changesAt);
  const earlier = self.fields && owners.find((owner) => isSameOwner(owner, self));
  const merged = { ...self, fields: union(self.fields, earlier?.fields) };
  return withOwners(next, capUpdaters([...owners.filter((owner) => owner !== earlier), merged]));
}

/** The object that results from applying a configuration. Throws on conflicts, unless forced. */
export function applyConfiguration(
  writer: Writer,
  stored: UnknownObject | undefined,
  configuration: Fields,
  force: boolean,
): UnknownObject {
  const { type } = writer;
  checkConfiguration(type, configuration);
  const live = stored ?? type.zero;
  let owners = readOwners(live.metadata);
  if (stored && owners.length === 0) {
    const first = { ...writer, manager: "before-first-apply" };
    owners = readOwners(recordUpdate(first, undefined, stored).metadata);
  }

  const applied = withoutSubtrees(fieldsOf(configuration, type.node), writer.ignored);
  const self = ownerFor(writer, "Apply", applied);
  const last = owners.find((owner) => isSameOwner(owner, self));
  const others = readable(writer, owners).filter((owner) => owner !== last);
  const merged = merge(live, configuration, type.node) as UnknownObject;
  const faults = misfitsElsewhere(writer, owners, live, merged);
  if (faults.length > 0) throw unexplained(listFaults(faults));
  const result = last
    ? withoutDropped(writer, merged, last, [{ ...self, fields: applied }, ...others])
    : merged;
  const next = { ...result, metadata: result.metadata ?? {} };

  const changesAt = changesFor(writer, live, next);
  if (!force) refuseConflicts(others, changesAt);
  const time = deepEqual(live, next) ? last?.time : self.time;
  return withOwners(next, [...disown(others, changesAt), { ...self, time }]);
}

function checkConfiguration(type: ObjectType, configuration: Fields): void {
  const text = (...path: string[]): string => {
    const value = valueAt(configuration, path);
    return typeof value === "string" ? value : "";
  };
  const [apiVersion, kind] = [text("apiVersion"), text("kind")];
  const described = `${apiVersion.includes("/") ? "" : "/"}${apiVersion}, Kind=${kind}`;
  if (apiVersion !== type.apiVersion || kind !== type.kind) {
    throw badRequest(`invalid object type: ${described}`);
  }
  if (valueAt(configuration, ["metadata", "managedFields"]) != null) {
    throw badRequest("metadata.managedFields must be nil");
  }
  const faults = misfits(configuration, type.node, false);
  if (faults.length === 0) return;
  const subject = `${text("metadata", "namespace")}/${text("metadata", "name")}; ${described}`;
  throw unexplained(`failed to create typed patch object (${subject}): ${listFaults(faults)}`);
}

function listFaults(faults: string[]): string {
  return faults.length > 1 ? ["errors:", ...faults].join("\n  ") : faults.join();
}

function refuseConflicts(owners: Owner[], changesAt: (apiVersion: string) => Changes): void {
  const clashes = owners
    .map((owner) => ({
      who: describeOwner(owner),
      paths: describePaths(intersection(owner.fields, changesAt(owner.apiVersion).written)),
    }))
    .filter(({ paths }) => paths.length > 0)
    .sort((a, b) => compareText(a.who, b.who));
  const causes = clashes.flatMap(({ who, paths }) =>
    paths.map((field) => ({
      reason: "FieldManagerConflict",
      message: `conflict with ${who}`,
      field,
    })),
  );
  const [first] = causes;
  if (!first) return;
  const lines = clashes.map(({ who, paths }) => [`conflicts with ${who}:`, ...paths].join("\n- "));
  const message =
    causes.length === 1
      ? `Apply failed with 1 conflict: ${first.message}: ${first.field}`
      : `Apply failed with ${causes.length} conflicts: ${lines.join("\n")}`;
  throw new StatusError(409, "Conflict", message, { causes });
}

function describeOwner({ manager, subresource, operation, apiVersion }: Owner): string {
  const through = subresource && ` with subresource "${subresource}"`;
  return `${JSON.stringify(manager)}${through}${operation === "Update" ? ` using ${apiVersion}` : ""}`;
}
