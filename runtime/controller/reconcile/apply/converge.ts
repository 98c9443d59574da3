import { managedFieldsOf } from "../../../cache/managed-fields.js";
import type { Cached } from "../../../meta/views.js";
import { isApiError } from "../../../transport/api-error.js";
import { type Fields, getField } from "../../../util/json.js";
import { type ApplyJob, repairManager } from "./job.js";
import { fingerprint, isApplied, isEntryOf } from "./proof.js";

/** The annotation that holds a child's fingerprint, so that it outlasts a restart. */
export const FINGERPRINT = "kubeloom.dev/applied";

/** Whether it is proven that an apply would change nothing. */
export function isConverged(job: ApplyJob, current: Cached): boolean {
  if (isApplied(current, job.fields, job)) return true;
  const known = [job.lastResult.get(), current.metadata.annotations?.[FINGERPRINT]];
  return known.some(Boolean) && known.includes(fingerprint(current, job.fields, job));
}

/** Makes an object have the job's fields, and lose those that the job's manager no longer gives. */
export async function converge(job: ApplyJob, current: Cached | undefined): Promise<Cached> {
  let result = current ? await update(job, current) : await job.apply(undefined);
  if (isApplied(result, job.fields, job)) {
    job.lastResult.set(undefined);
    return result;
  }
  // Where an apply empties a map or list, the server leaves null or nothing. A second one fills that in.
  if (lostEmptied(job.fields, current, result)) result = await job.apply(result);
  job.lastResult.set(fingerprint(result, job.fields, job));
  return result;
}

async function update(job: ApplyJob, current: Cached): Promise<Cached> {
  if (mayLeaveFieldsBehind(job, current)) {
    const { removeLeftovers } = await import("./repair.js");
    current = await removeLeftovers(job, current);
  }
  try {
    return await job.apply(current);
  } catch (error) {
    if (!isApiError(error, "Invalid")) throw error;
    const { clearTheWay } = await import("./repair.js");
    const cleared = await clearTheWay(job, current);
    if (!cleared) throw error;
    return job.apply(cleared);
  }
}

/** An apply removes only what no other entry of `managedFields` has, and nothing for `stringData`. */
function mayLeaveFieldsBehind(job: ApplyJob, { metadata }: Cached): boolean {
  const repairer = { fieldManager: repairManager(job), subresource: job.subresource };
  const ours = (manager?: string): boolean =>
    manager === job.fieldManager || manager === repairer.fieldManager;
  return managedFieldsOf(metadata, ours).some((entry) =>
    isEntryOf(entry, job)
      ? entry.operation === "Update" || "f:stringData" in (entry.fieldsV1 ?? {})
      : isEntryOf(entry, repairer),
  );
}

function lostEmptied(wanted: unknown, before: unknown, after: unknown): boolean {
  if (typeof wanted !== "object" || wanted === null || before == null) return false;
  if (after == null) return true;
  return Object.entries(wanted).some(([step, part]) =>
    lostEmptied(part, getField(before as Fields, step), getField(after as Fields, step)),
  );
}
