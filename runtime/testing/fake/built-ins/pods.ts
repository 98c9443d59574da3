import type { Call, Reply } from "../../../apiserver/api.js";
import { type DeleteOptions, readDeletion, success } from "../../../apiserver/handlers/delete.js";
import { select } from "../../../apiserver/handlers/read.js";
import { checkPreconditions, deleteObject } from "../../../apiserver/registry/delete.js";
import { load, save } from "../../../apiserver/registry/stored.js";
import { badRequest, conflict } from "../../../apiserver/status.js";
import { isObject } from "../../../util/json.js";
import type { LabelSelector, UnknownObject } from "../../../meta/object.js";
import { matchesSelector } from "../../../meta/selectors.js";
import { timestamp } from "../../../meta/time.js";
import { valueAt, withValueAt } from "../../../schema/json.js";
import { notSimulated } from "../not-simulated.js";

const CREATED: Reply = { code: 201, body: success({ code: 201 }) };

/** Whether a pod has run to its end. */
export function hasEnded(pod: UnknownObject): boolean {
  const phase = valueAt(pod, ["status", "phase"]);
  return phase === "Succeeded" || phase === "Failed";
}

function checkName({ body, name }: Call, kind: string): void {
  if (valueAt(body, ["metadata", "name"]) === name) return;
  throw badRequest(`name in URL does not match name in ${kind} object`);
}

function withCondition(
  pod: UnknownObject,
  condition: { type: string; reason?: string; message?: string },
): UnknownObject {
  const path = ["status", "conditions"];
  const others = ((valueAt(pod, path) ?? []) as { type: string }[]).filter(
    ({ type }) => type !== condition.type,
  );
  return withValueAt(pod, path, [
    ...others,
    { ...condition, status: "True", lastProbeTime: null, lastTransitionTime: timestamp() },
  ]);
}

/** Handles a POST to a pod's `eviction`. */
export async function evict(call: Call): Promise<Reply> {
  checkName(call, "Eviction");
  const deletion = readDeletion((valueAt(call.body, ["deleteOptions"]) ?? {}) as DeleteOptions);
  const target = { ...call, dryRun: call.dryRun || deletion.dryRun };
  const current = await load(call);
  const pod = current.object;
  const running = !hasEnded(pod) && valueAt(pod, ["status", "phase"]) !== "Pending";
  if (running && !pod.metadata.deletionTimestamp && (await hasBudget(call, pod))) {
    throw notSimulated("evicting a running pod that a PodDisruptionBudget covers");
  }
  checkPreconditions(target, pod.metadata, deletion);
  const why = { reason: "EvictionByEvictionAPI", message: "Eviction API: evicting" };
  await save(target, withCondition(pod, { type: "DisruptionTarget", ...why }), current);
  await deleteObject(target, { ...deletion, preconditions: undefined });
  return CREATED;
}

async function hasBudget(call: Call, { metadata }: UnknownObject): Promise<boolean> {
  const kind = call.api.catalog.byPlural("policy/v1", "poddisruptionbudgets");
  if (!kind) return false;
  const covers = (budget: UnknownObject): boolean => {
    const selector = valueAt(budget, ["spec", "selector"]);
    return isObject(selector) && matchesSelector(selector as LabelSelector, metadata.labels);
  };
  const revision = await call.api.storageOf(kind).revision();
  for await (const { items } of select({ ...call, kind }, covers, revision))
    if (items.length > 0) return true;
  return false;
}

/** Handles a POST to a pod's `binding`. */
export async function bind(call: Call): Promise<Reply> {
  checkName(call, "Binding");
  const node = valueAt(call.body, ["target", "name"]);
  if (!node) throw badRequest("target.name: Required value");
  const current = await load(call);
  const pod = current.object;
  const assigned = valueAt(pod, ["spec", "nodeName"]) as string | undefined;
  if (assigned || pod.metadata.deletionTimestamp) {
    const why = pod.metadata.deletionTimestamp
      ? "is being deleted, cannot be assigned to a host"
      : `is already assigned to node "${assigned}"`;
    throw conflict({ group: "", plural: "pods/binding" }, call.name, `pod ${call.name} ${why}`);
  }
  const bound = withValueAt(pod, ["spec", "nodeName"], node);
  await save(call, withCondition(bound, { type: "PodScheduled" }), current);
  return CREATED;
}
