import { retryOnConflict } from "../../../client/retry-on-conflict.js";
import type { Cached } from "../../../meta/views.js";
import { isApiError } from "../../../transport/api-error.js";
import { checkOptions } from "../../../util/options.js";
import type { ApplyOwnedOptions } from "../../context.js";
import { isControlledBy } from "../../owners.js";
import { converge, FINGERPRINT, isConverged } from "../apply/converge.js";
import { type ApplyJob, repairManager } from "../apply/job.js";
import { fingerprint } from "../apply/proof.js";
import { NO_OBJECTS_VERSION } from "../writes/precondition.js";
import { partOf } from "../writes/run-writer.js";
import type { Child } from "./child.js";
import { checkStaysHeadless, deleteToRecreate, refusesAsImmutable } from "./recreate.js";

/** Makes a child match what was asked for, with the check that the owner controls it and the write as one step. */
export async function applyOwned(child: Child, options: ApplyOwnedOptions): Promise<Cached> {
  checkOptions("applyOwned()", options, { adopt: true, recreate: true });
  const { object: owner, collected, signal } = child.scope;
  const job = jobFor(child);

  const settle = async (current: Cached | undefined): Promise<Cached> => {
    if (!current) child.checkOwnerKeepsChildren();
    else if (!isControlledBy(current, owner)) {
      if (!options.adopt) throw child.notOwned(current);
      await child.checkAdoptable(current);
      const { takeOverFields } = await import("./adopt.js");
      current = await takeOverFields(child, job, current);
    } else if (isConverged(job, current)) return current;
    try {
      if (current) checkStaysHeadless(job, current);
      return await tidy(child, job, await converge(job, current));
    } catch (error) {
      if (!current || !options.recreate || !refusesAsImmutable(error)) throw error;
      await deleteToRecreate(child, current, error);
      return settle(undefined);
    }
  };

  const cached = await child.peek();
  // A refusal is never based on the cache.
  if (cached ? isControlledBy(cached, owner) : cached === undefined && !collected) {
    try {
      return await settle(cached ?? undefined);
    } catch (error) {
      if (!isApiError(error, "Conflict")) throw error;
    }
  }
  return retryOnConflict(async () => settle(await child.find()), { signal });
}

function jobFor(child: Child): ApplyJob {
  const { scope, resource, id, name, fields } = child;
  const { fieldManager, updatedParts } = scope.controller;
  return {
    fields,
    fieldManager,
    logger: scope.logger,
    supersedesUpdates: !updatedParts.has(partOf(resource, undefined)),
    lastResult: scope.notes.resultOf(id),
    apply(current) {
      const { uid, resourceVersion = NO_OBJECTS_VERSION } = current?.metadata ?? {};
      const metadata = { name, uid, resourceVersion, ...fields.metadata };
      return child.client.apply({ ...fields, metadata }, { fieldManager, force: true });
    },
    patch: (operations, fieldManager) =>
      child.client.patch(name, operations as never, { type: "json", fieldManager }),
  };
}

/** Ends a repair's share in the fields, and keeps on the child a fingerprint that it needs. */
async function tidy(child: Child, job: ApplyJob, applied: Cached): Promise<Cached> {
  const { uid, resourceVersion, annotations, managedFields: all = [] } = applied.metadata;
  const managedFields = all.filter(({ manager }) => manager !== repairManager(job));
  // A hash of a Secret's values would let those who see its metadata test their guesses.
  const print = child.isSecret ? undefined : job.lastResult.get();
  const changes = {
    ...(managedFields.length < all.length && { managedFields }),
    ...(print && print !== annotations?.[FINGERPRINT] && { annotations: { [FINGERPRINT]: print } }),
  };
  if (print && !changes.annotations) job.lastResult.set(undefined);
  if (Object.keys(changes).length === 0) return applied;
  const patch = (metadata: object): Promise<Cached> =>
    child.client.patch(child.name, { metadata }, { fieldManager: `${job.fieldManager}/applied` });
  let conflicted = false;
  try {
    const tidied = await patch({ ...changes, resourceVersion }).catch((error: unknown) => {
      // A fingerprint holds whatever has changed meanwhile.
      if (!isApiError(error, "Conflict") || !changes.annotations) throw error;
      conflicted = true;
      return patch({ annotations: changes.annotations, uid });
    });
    if (!print) return tidied;
    // A webhook may change one of the fields at every write, this one included. Someone else's
    // change, which made the first patch conflict, must not pass for the result of the apply.
    const now = conflicted ? print : fingerprint(tidied, job.fields, job);
    const stored = tidied.metadata.annotations?.[FINGERPRINT];
    // Memory must not vouch for a later namesake, which would then never get the annotation.
    job.lastResult.set(now === stored ? undefined : now);
    return tidied;
  } catch (error) {
    // The child is right either way, so only what a retry could mend fails the reconcile.
    if (isApiError(error) && error.code < 500) return applied;
    job.lastResult.set(undefined);
    throw error;
  }
}
