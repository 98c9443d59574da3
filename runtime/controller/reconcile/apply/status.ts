import { retryOnConflict } from "../../../client/retry-on-conflict.js";
import type { Cached } from "../../../meta/views.js";
import { isApiError } from "../../../transport/api-error.js";
import { type Fields, isObject } from "../../../util/json.js";
import { overlay } from "../../../util/options.js";
import { shorten } from "../../../util/text.js";
import { hasStatusSubresource } from "../reads/scopes.js";
import type { ObjectScope } from "../scope.js";
import { partOf } from "../writes/run-writer.js";
import { converge, isConverged } from "./converge.js";
import type { ApplyJob } from "./job.js";
import { appliedFields } from "./proof.js";

/** Makes the status fields that the controller owns exactly these or, after a failure, adds these to them. */
export async function applyStatus(scope: ObjectScope, status: unknown): Promise<void> {
  const { object, controller, signal, logger, notes, afterFailure } = scope;
  const { resource, fieldManager, reads, updatedParts } = controller;
  const { name, namespace, uid } = object.metadata;
  const subresource = hasStatusSubresource(resource) ? "status" : undefined;
  // The uid keeps this off a later object of the same name.
  const send = (status: unknown): Promise<Cached> =>
    scope
      .client(resource, namespace)
      [subresource ? "applyStatus" : "apply"](
        { metadata: { name, uid }, status },
        { fieldManager, force: true },
      );
  const jobFor = (status: unknown): ApplyJob => ({
    fields: { status },
    fieldManager,
    subresource,
    logger,
    supersedesUpdates: !afterFailure && !updatedParts.has(partOf(resource, subresource)),
    lastResult: notes.resultOf("status"),
    apply: () => send(status).catch((error: unknown) => send(withShorterMessages(status, error))),
    patch: (operations, fieldManager) =>
      scope
        .client(resource, namespace)
        [subresource ? "patchStatus" : "patch"](name, operations as never, {
          type: "json",
          fieldManager,
        }),
  });

  let cached = await reads.peek(resource, { namespace, name }, signal);
  const settle = async (): Promise<boolean> => {
    const current = cached ?? (await reads.find(resource, { namespace, name }, signal));
    cached = undefined;
    if (current?.metadata.uid !== uid) return false;
    const earlier = afterFailure
      ? appliedFields(current, { fieldManager, subresource }).status
      : undefined;
    const job = jobFor(laidOver(earlier, status));
    if (!isConverged(job, current)) await converge(job, current);
    return true;
  };
  // The server words the error for an object that is gone or replaced.
  if (!(await retryOnConflict(settle, { signal }))) await send(status);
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
