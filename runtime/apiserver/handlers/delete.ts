import { type Fields, isObject } from "../../util/json.js";
import type { Status } from "../../meta/status.js";
import { invalidValue, unsupportedValue } from "../../schema/field-errors.js";
import { badRequest, refuseBadOptions, detailsOf, StatusError, unexplained } from "../status.js";
import { type Deletion, deleteObject } from "../registry/delete.js";
import { validateDryRun } from "./decode.js";
import { integerOption } from "./list-options.js";
import { type Parts, replyWithList } from "./parts.js";
import { readPage } from "./read.js";
import type { Call, Reply } from "../api.js";
import { retrying } from "../registry/stored.js";
import { isOn } from "../request.js";

const POLICIES = ["Foreground", "Background", "Orphan"];

/** `DeleteOptions`, as the wire has them. */
export interface DeleteOptions extends Deletion {
  readonly dryRun?: string[] | undefined;
  readonly orphanDependents?: boolean | undefined;
}

/** Checks `DeleteOptions`, and says what they ask for. */
export function readDeletion(options: DeleteOptions): Deletion & { dryRun: boolean } {
  const { propagationPolicy: policy, orphanDependents: orphan } = options;
  const dryRun = options.dryRun ?? [];
  if (!Array.isArray(dryRun)) throw badRequest("DeleteOptions.dryRun must be a list of strings");
  if (!Number.isInteger(options.gracePeriodSeconds ?? 0)) {
    throw unexplained("json: cannot unmarshal DeleteOptions.gracePeriodSeconds of type int64");
  }
  if (Object.values(options.preconditions ?? {}).some((each) => typeof (each ?? "") !== "string")) {
    throw unexplained("json: cannot unmarshal DeleteOptions.preconditions, which holds strings");
  }
  const errors = validateDryRun(dryRun);
  if (policy != null && orphan != null) {
    const detail = "orphanDependents and deletionPropagation cannot be both set";
    errors.push(invalidValue("propagationPolicy", policy, detail));
  }
  if (policy != null && !POLICIES.includes(policy)) {
    errors.push(unsupportedValue("propagationPolicy", policy, [...POLICIES, "nil"]));
  }
  refuseBadOptions("DeleteOptions", errors);
  const propagationPolicy = orphan == null ? policy : orphan ? "Orphan" : "Background";
  return { ...options, propagationPolicy, dryRun: dryRun.length > 0 };
}

/** With a body, the server does not look at the parameters at all. */
function optionsOf(call: Call): DeleteOptions {
  const { http, body, query } = call;
  if (body === null) return {};
  if (isObject(body) && (body.kind || "DeleteOptions") === "DeleteOptions") return body as Fields;
  if (http.body?.length)
    throw unexplained("the body of a delete must be a JSON object of DeleteOptions");
  return {
    dryRun: query.getAll("dryRun"),
    propagationPolicy: query.get("propagationPolicy") ?? undefined,
    orphanDependents: query.has("orphanDependents") ? isOn(query, "orphanDependents") : undefined,
    gracePeriodSeconds: query.has("gracePeriodSeconds")
      ? integerOption(call, "gracePeriodSeconds")
      : undefined,
  };
}

function warnOfOrphans({ kind, warnings }: Call, { propagationPolicy }: Deletion): void {
  const { orphanWarning } = kind.strategy;
  if (orphanWarning && !propagationPolicy) warnings.push(orphanWarning);
}

/** Handles a DELETE of one object. */
export async function deleteOne(call: Call): Promise<Reply> {
  const { kind, name } = call;
  const options = optionsOf(call);
  const deletion = readDeletion(options);
  warnOfOrphans(call, deletion);
  const { object, gone, wasHeld } = await deleteObject(
    { ...call, dryRun: deletion.dryRun },
    deletion,
  );
  if (!gone) return { code: options.orphanDependents === false ? 202 : 200, body: object };
  // The server answers with a blank object when a dry run's policy takes away the last finalizer.
  if (wasHeld && deletion.dryRun && !kind.strategy.gracePeriod) {
    const { apiVersion, kind: name, custom, zero } = kind.type;
    return { code: 200, body: custom ? { apiVersion, kind: name } : zero };
  }
  if (kind.strategy.returnsDeleted) return { code: 200, body: object };
  const details = { ...detailsOf(kind.resource, name), uid: object.metadata.uid ?? "" };
  return { code: 200, body: success({ details }) };
}

/** Handles a DELETE of a collection. */
export async function deleteCollection(call: Call): Promise<Reply> {
  const deletion = readDeletion(optionsOf(call));
  warnOfOrphans(call, deletion);
  return replyWithList(call, deleteEach(call, deletion));
}

async function* deleteEach(call: Call, deletion: Deletion & { dryRun: boolean }): Parts {
  for await (const part of readPage(call)) {
    for (const { metadata } of part.items) {
      if (call.api.answersInParts) call.http.signal?.throwIfAborted();
      const target = { ...call, name: metadata.name ?? "", dryRun: deletion.dryRun };
      await retrying(target, (each) => deleteObject(each, deletion)).catch((error: unknown) => {
        // Someone else may have deleted it since it was listed.
        if (!(error instanceof StatusError && error.status.reason === "NotFound")) throw error;
      });
    }
    yield part;
  }
}

/** The `Status` of a request that succeeded and has no object to show. */
export function success(more: Status): Status {
  return { kind: "Status", apiVersion: "v1", metadata: {}, status: "Success", ...more };
}
