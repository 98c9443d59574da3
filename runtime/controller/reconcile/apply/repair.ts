import { managedFieldsOf } from "../../../cache/managed-fields.js";
import type { JsonPatchOperation } from "../../../client/options.js";
import type { StatusCause } from "../../../meta/status.js";
import type { Cached } from "../../../meta/views.js";
import {
  type FieldSet,
  intersection,
  setOf,
  union,
  withoutSubtrees,
} from "../../../schema/fields/field-set.js";
import { valueAt } from "../../../schema/json.js";
import { isApiError } from "../../../transport/api-error.js";
import { deepEqual, type Fields } from "../../../util/json.js";
import { changedPaths } from "../changed-paths.js";
import { type ApplyJob, repairManager } from "./job.js";
import { obstaclesOf } from "./obstacles.js";
import { podSpecPath } from "./stored-form.js";
import { isEntryOf } from "./proof.js";
import { type Shares, Transition } from "./transition.js";
import { kindAndKey } from "../kind-and-key.js";

// Each repair is one patch, guarded by the version that was read. One that is refused changes nothing.

const MAX_ATTEMPTS = 50;

/** Removes fields that are ours and no longer wanted, where the server would keep them. */
export async function removeLeftovers(job: ApplyJob, current: Cached): Promise<Cached> {
  const { rightful, recorded } = sharesIn(job, current);
  const { target } = new Transition(current, job.fields, rightful);
  const fields = changedPaths(new Transition(current, job.fields, recorded).target, target);
  if (fields.length === 0) return current;
  const outcome = await attempt(job, current, target);
  if (Array.isArray(outcome)) return current;
  report(job, current, fields, "which this controller has taken over and does not apply");
  return outcome;
}

/**
 * Makes the change that an apply could not, removing what the server's refusals point at, and
 * only where that helps. It gives nothing, and changes nothing, if the fault is in the wanted fields.
 */
export async function clearTheWay(job: ApplyJob, current: Cached): Promise<Cached | undefined> {
  const transition = new Transition(current, job.fields, sharesIn(job, current).rightful);
  const removed: string[] = [];
  let attempts = 0;

  const removeOne = async (causes: StatusCause[]): Promise<Cached | StatusCause[] | undefined> => {
    for (const obstacle of causes.flatMap((cause) => obstaclesOf(transition, cause))) {
      if (++attempts > MAX_ATTEMPTS) break;
      const putBack = obstacle.remove();
      const outcome = await attempt(job, current, transition.target);
      if (!Array.isArray(outcome) || outcome.length < causes.length) {
        removed.push(obstacle.path);
        return outcome;
      }
      putBack();
    }
    return undefined;
  };

  let outcome: Cached | StatusCause[] | undefined = await attempt(job, current, transition.target);
  while (Array.isArray(outcome)) outcome = await removeOne(outcome);
  if (outcome && removed.length > 0)
    report(job, current, removed, "which stood in the way of what this controller applies");
  return outcome;
}

/** The object after the patch, or why the server finds it invalid. */
async function attempt(
  job: ApplyJob,
  current: Cached,
  target: Fields,
): Promise<Cached | StatusCause[]> {
  const { resourceVersion: value } = current.metadata;
  const operations = Object.keys({ ...current, ...target })
    .filter((name) => !deepEqual((current as Fields)[name], target[name]))
    .map((name): JsonPatchOperation => {
      const path = `/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`;
      return name in target ? { op: "add", path, value: target[name] } : { op: "remove", path };
    });
  const guard = { op: "add", path: "/metadata/resourceVersion", value } as const;
  try {
    return await job.patch([...operations, guard], repairManager(job));
  } catch (error) {
    if (!isApiError(error, "Invalid")) throw error;
    return error.status.details?.causes ?? [];
  }
}

/** What is ours by right, and what the server has on record as ours when it removes fields for an apply. */
function sharesIn(job: ApplyJob, current: Cached): Record<"rightful" | "recorded", Shares> {
  const repairer = { fieldManager: repairManager(job), subresource: job.subresource };
  let applied: FieldSet, updated: FieldSet, repaired: FieldSet, theirs: FieldSet;
  for (const entry of managedFieldsOf(current.metadata)) {
    const set = entry.fieldsV1 as FieldSet;
    if (isEntryOf(entry, repairer)) repaired = union(repaired, set);
    else if (!isEntryOf(entry, job)) theirs = union(theirs, set);
    else if (entry.operation === "Apply") applied = set;
    else updated = union(updated, set);
  }
  let ours = union(applied, repaired);
  // The server stores a Secret's `stringData` in `data`, and records no owner there.
  const stringData = applied?.["f:stringData"];
  if (stringData) ours = union(ours, { "f:data": stringData });
  if (!applied && job.supersedesUpdates) ours = union(ours, takeable(updated, job, current));
  const pod = podSpecPath(current);
  if (pod && intersection(ours, setOf([[...pod, "serviceAccountName"]])))
    ours = union(ours, setOf([[...pod, "serviceAccount"]]));
  return {
    rightful: { ours, theirs },
    recorded: { ours: applied, theirs: [updated, repaired].reduce(union, theirs) },
  };
}

/**
 * The part of another entry's fields that becomes ours when we succeed its manager. A status says
 * nothing of the spec. Metadata and a scale may matter to others, and a Secret's value cannot be
 * made again, so of those only what we give is taken.
 */
export function takeable(set: FieldSet, { fields }: ApplyJob, object: Cached): FieldSet {
  if (!("metadata" in fields)) return set?.["f:status"] && { "f:status": set["f:status"] };
  const secret = object.apiVersion === "v1" && object.kind === "Secret";
  const maps = [["metadata", "labels"], ["metadata", "annotations"], ...(secret ? [["data"]] : [])];
  const given = maps.flatMap((map) =>
    Object.keys(valueAt(fields, map) ?? {}).map((key) => [...map, key]),
  );
  const scale = valueAt(fields, ["spec", "replicas"]) === undefined ? [["spec", "replicas"]] : [];
  const left = setOf([["metadata"], ["status"], ["stringData"], ...maps, ...scale]);
  return union(withoutSubtrees(set, left), intersection(set, setOf(given)));
}

function report({ logger }: ApplyJob, object: Cached, fields: string[], why: string): void {
  const place = kindAndKey(object);
  logger.info({ object: place, fields }, `Removed ${fields.join(", ")} from ${place}, ${why}`);
}
