import { managedFieldsOf } from "../../../cache/managed-fields.js";
import type { ResourceClient } from "../../../client/resource-client.js";
import { retryOnConflict } from "../../../client/retry-on-conflict.js";
import type { UnknownObject } from "../../../meta/object.js";
import type { Cached } from "../../../meta/views.js";
import { ApiError, isApiError } from "../../../transport/api-error.js";
import { type Fields, isObject } from "../../../util/json.js";
import { overlay } from "../../../util/options.js";
import { shorten } from "../../../util/text.js";
import { hasStatusSubresource } from "../reads/scopes.js";
import type { ObjectScope } from "../scope.js";
import { partOf } from "../writes/run-writer.js";
import { converge, isConverged } from "./converge.js";
import type { ApplyJob } from "./job.js";
import { appliedFields, type Applier, isEntryOf } from "./proof.js";
import { unlessEmpty } from "./stored-form.js";
import { kindAndKey } from "../kind-and-key.js";

/** Makes the status fields that the controller owns exactly these or, after a failure, adds these to them. */
export async function applyStatus(scope: ObjectScope, status: unknown): Promise<void> {
  const { object, controller, signal, logger, notes, afterFailure } = scope;
  const { resource, fieldManager, reads, updatedParts } = controller;
  const { name, namespace, uid } = object.metadata;
  const subresource = hasStatusSubresource(resource) ? "status" : undefined;
  const supersedesUpdates = !updatedParts.has(partOf(resource, subresource));
  const client = (): ResourceClient<UnknownObject> => scope.client(resource, namespace);
  // The server ignores a uid sent to the subresource, so only the version keeps this off a later namesake.
  const send = (status: unknown, resourceVersion: string | undefined): Promise<Cached> =>
    client()[subresource ? "applyStatus" : "apply"](
      { metadata: { name, uid, resourceVersion }, status },
      { fieldManager, force: true },
    );
  const jobFor = (status: unknown): ApplyJob => ({
    fields: { status },
    fieldManager,
    subresource,
    logger,
    supersedesUpdates,
    lastResult: notes.resultOf("status"),
    apply(current) {
      const version = current?.metadata.resourceVersion;
      return send(status, version).catch((error) =>
        send(withShorterMessages(status, error), version),
      );
    },
    patch: (operations, fieldManager) =>
      client()[subresource ? "patchStatus" : "patch"](name, operations as never, {
        type: "json",
        fieldManager,
      }),
  });

  let cached = await reads.peek(resource, { namespace, name }, signal);
  const settle = async (): Promise<void> => {
    const current = cached ?? (await reads.find(resource, { namespace, name }, signal));
    cached = undefined;
    if (current?.metadata.uid !== uid) {
      const gone = { code: 404, reason: "NotFound", message: "it has been deleted" };
      throw new ApiError(`Apply the status of ${kindAndKey(object)}`, gone);
    }
    const applier: Applier = { fieldManager, subresource };
    const earlier = afterFailure ? appliedFields(current, applier, supersedesUpdates) : {};
    const job = jobFor(laidOver(earlier.status, status));
    const owns = (): boolean =>
      managedFieldsOf(current.metadata, fieldManager).some((entry) => isEntryOf(entry, job));
    if (unlessEmpty(status) === undefined && !owns()) return;
    if (!isConverged(job, current)) await converge(job, current);
  };
  await retryOnConflict(settle, { signal });
}

/** A status with the fields of another set in it. Conditions are set by their type. */
function laidOver(earlier: unknown, status: unknown): unknown {
  if (!isObject(earlier) || !isObject(status)) return status ?? earlier;
  const lists = [earlier.conditions, status.conditions].filter((each) => Array.isArray(each));
  const byType = new Map(lists.flat().map((each: Fields) => [each.type, each]));
  return overlay(
    overlay(earlier, status),
    lists.length > 1 ? { conditions: [...byType.values()] } : {},
  );
}

/** A message that is too long must not keep its condition from changing. Any other error is thrown again. */
function withShorterMessages(status: unknown, error: unknown): unknown {
  const causes = isApiError(error, "Invalid") ? error.status.details?.causes : undefined;
  const cause = causes?.find(
    ({ reason, field = "" }) =>
      reason === "FieldValueTooLong" && /^status\.conditions\[\d+\]\.message$/.test(field),
  );
  const limit = Number(cause?.message?.match(/\d+/)?.[0]);
  if (!limit || !isObject(status) || !Array.isArray(status.conditions)) throw error;
  const conditions = status.conditions.map((each: unknown) =>
    isObject(each) && typeof each.message === "string"
      ? { ...each, message: shorten(each.message, limit) }
      : each,
  );
  return { ...status, conditions };
}
