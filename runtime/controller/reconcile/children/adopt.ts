import { managedFieldsOf } from "../../../cache/managed-fields.js";
import type { Cached } from "../../../meta/views.js";
import {
  difference,
  type FieldNode,
  type FieldSet,
  union,
} from "../../../schema/fields/field-set.js";
import { getField, isObject } from "../../../util/json.js";
import { type ApplyJob, repairManager } from "../apply/job.js";
import { type Ownership, stepsIn } from "../apply/proof.js";
import { takeable } from "../apply/repair.js";
import { type Child } from "./child.js";
import { createManager } from "./create-owned.js";
import { kindAndKey } from "../kind-and-key.js";

/** The managers under which tools install whole objects, unlike `kubectl-edit` and its kin. */
const INSTALLER = /^(helm|kubectl(-create|-client-side-apply|-last-applied)?|before-first-apply)$/;

/**
 * Makes ours the fields of whoever made an object, so that the apply which follows removes those
 * that it does not give. What others added to the object stays theirs. No value changes yet.
 */
export async function takeOverFields(child: Child, job: ApplyJob, object: Cached): Promise<Cached> {
  const { apiVersion, metadata } = object;
  const entries = managedFieldsOf(metadata);
  const makers = entries.filter((entry) => isMaker(entry, job));
  job.logger.info(
    { object: kindAndKey(object), managers: makers.map(({ manager }) => manager) },
    `Adopting ${kindAndKey(object)}`,
  );
  const manager = repairManager(job);
  let taken: FieldSet;
  const kept = entries.flatMap((entry) => {
    if (entry.manager !== manager && !makers.includes(entry)) return [entry];
    const ours = takeable(entry.fieldsV1 as FieldSet, job, object);
    taken = union(taken, ours);
    const fieldsV1 = difference(entry.fieldsV1 as FieldSet, ours);
    return fieldsV1 && entry.manager !== manager ? [{ ...entry, fieldsV1 }] : [];
  });
  if (!taken) return object;
  const ours = {
    manager,
    operation: "Update",
    apiVersion,
    fieldsType: "FieldsV1",
    fieldsV1: taken,
  };
  const patch = { resourceVersion: metadata.resourceVersion, managedFields: [...kept, ours] };
  return child.client.patch(child.name, { metadata: patch } as never, { fieldManager: manager });
}

/** An installer, or a client that created a map or struct together with a value in it that we set too. */
function isMaker(entry: Ownership, job: ApplyJob): boolean {
  if (entry.subresource || entry.manager === createManager(job.fieldManager)) return false;
  if (INSTALLER.test(entry.manager ?? "")) return true;
  const { "f:metadata": _metadata, ...content } = (entry.fieldsV1 ?? {}) as FieldNode;
  return entry.operation === "Update" && createdWhatWeSet(content, job.fields);
}

/** It leaves lists out, because whoever adds to an item also has a share in the item's keys. */
function createdWhatWeSet(owned: FieldNode, wanted: unknown): boolean {
  if (!isObject(wanted)) return false;
  return stepsIn(owned).some((step) => {
    const [below, value] = [owned[step] as FieldNode, getField(wanted, step.slice(2))];
    if (stepsIn(below).length > 0) return createdWhatWeSet(below, value);
    return "." in owned && value !== undefined;
  });
}
