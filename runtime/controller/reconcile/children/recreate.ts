import type { Cached } from "../../../meta/views.js";
import { ApiError, isApiError } from "../../../transport/api-error.js";
import type { Fields } from "../../../util/json.js";
import type { ApplyJob } from "../apply/job.js";
import { appliedFields } from "../apply/proof.js";
import { type Child } from "./child.js";
import { kindAndKey } from "../kind-and-key.js";

/** How the server and CEL rules say that a field is fixed. No reason code means just that. */
const IMMUTABLE =
  /immutable|(may|can|must) ?not (be )?(change|update|modif)|updates? .*(is|are) forbidden|== oldSelf/i;

/** How long a reconcile waits for the old child to go. Its deletion triggers another one anyway. */
const DELETION_MS = 5000;

/** Whether the server refused a change because a field cannot change. */
export function refusesAsImmutable(error: unknown): error is ApiError {
  const causes = isApiError(error, "Invalid") ? error.status.details?.causes : undefined;
  return causes?.some(({ message = "" }) => IMMUTABLE.test(message)) ?? false;
}

/** The server keeps a Service headless without a word when `clusterIP: None` is no longer given. */
export function checkStaysHeadless(job: ApplyJob, current: Cached): void {
  if (current.apiVersion !== "v1" || current.kind !== "Service") return;
  const [was, wanted] = [appliedFields(current, job), job.fields].map(
    ({ spec }) => spec as Fields | undefined,
  );
  if (was?.clusterIP !== "None" || wanted?.clusterIP || wanted?.type === "ExternalName") return;
  const cause = { field: "spec.clusterIP", message: "may not change once it is None" };
  const message = `${cause.field}: ${cause.message}`;
  const status = { code: 422, reason: "Invalid", message, details: { causes: [cause] } };
  throw new ApiError(`Apply ${kindAndKey(current)}`, status);
}

/** Deletes a child, once the server has said that it would take the replacement. */
export async function deleteToRecreate(
  child: Child,
  current: Cached,
  refusal: ApiError,
): Promise<void> {
  const { client, fields, name, scope } = child;
  const { uid, resourceVersion, deletionTimestamp } = current.metadata;
  child.checkOwnerKeepsChildren();
  if (!deletionTimestamp) {
    // The server validates an object before it finds that its name is taken.
    const replacement = { ...fields, metadata: { ...fields.metadata, name } };
    await client.create(replacement, { dryRun: true }).catch((error: unknown) => {
      if (exceedsQuota(error)) throw keptForQuota(current, error);
      if (!isApiError(error, "AlreadyExists") && !isHeldByOldChild(error)) throw error;
    });
    const causes = refusal.status.details?.causes ?? [];
    const changed = [...new Set(causes.map(({ field }) => field))];
    const preconditions = { uid, resourceVersion };
    const lingering = await client.delete(name, { preconditions, propagationPolicy: "Background" });
    scope.logger.info(
      { object: kindAndKey(current), fields: changed },
      `Deleted ${kindAndKey(current)} to make it anew, as ${changed.join(", ")} cannot change`,
    );
    if (!lingering) return;
  }
  await client.waitForDeletion(name, { signal: scope.signal, timeoutMs: DELETION_MS });
}

function exceedsQuota(error: unknown): error is ApiError {
  return isApiError(error, "Forbidden") && /exceeded quota: /.test(error.status.message ?? "");
}

/**
 * The deletion might make room, but nothing reserves it: a quota is recounted later, whoever asks
 * first then gets the room, and the server names only the first of the quotas that are full.
 */
function keptForQuota(current: Cached, refusal: ApiError): ApiError {
  const advice =
    "The old one stays, as the quota must have room for both. Raise it, or delete the old one";
  const status = { ...refusal.status, message: `${refusal.status.message}. ${advice}` };
  return new ApiError(`Replace ${kindAndKey(current)}`, status, { cause: refusal });
}

/** A Service's fixed address or node port, which only the deletion frees. */
function isHeldByOldChild(error: unknown): boolean {
  const causes = isApiError(error, "Invalid") ? error.status.details?.causes : undefined;
  return causes?.every(({ message = "" }) => message.includes("already allocated")) ?? false;
}
