import type { LabelSelector, UnknownObject } from "../../../meta/object.js";
import { isObject } from "../../../util/json.js";
import { matchesSelector } from "../../../meta/selectors.js";
import { now } from "../../../schema/clock.js";
import { badRequest, conflict, notSimulated } from "../../../apiserver/status.js";
import { valueAt, withValueAt } from "../../../schema/json.js";
import { hasEnded } from "./strategies.js";
import { deleteObject } from "../../../apiserver/registry/delete.js";
import { load, save } from "../../../apiserver/registry/target.js";
import { type DeleteOptions, readDeletion, success } from "../../../apiserver/handlers/delete.js";
import type { Call, Reply } from "../../../apiserver/handlers/request.js";

const CREATED: Reply = { code: 201, body: success({ code: 201 }) };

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
    { ...condition, status: "True", lastProbeTime: null, lastTransitionTime: now() },
  ]);
}

/** Handles a POST to a pod's `eviction`. */
export function evict(call: Call): Reply {
  checkName(call, "Eviction");
  const deletion = readDeletion((valueAt(call.body, ["deleteOptions"]) ?? {}) as DeleteOptions);
  const target = { ...call, dryRun: call.dryRun || deletion.dryRun };
  const pod = load(call);
  const running = !hasEnded(pod) && valueAt(pod, ["status", "phase"]) !== "Pending";
  if (running && !pod.metadata.deletionTimestamp && hasBudget(call, pod)) {
    throw notSimulated("evicting a running pod that a PodDisruptionBudget covers");
  }
  // Nothing may be written unless the preconditions hold.
  deleteObject({ ...target, dryRun: true }, deletion);
  const reason = "EvictionByEvictionAPI";
  save(
    target,
    withCondition(pod, { type: "DisruptionTarget", reason, message: "Eviction API: evicting" }),
  );
  deleteObject(target, { ...deletion, preconditions: undefined });
  return CREATED;
}

function hasBudget({ cluster, namespace }: Call, pod: UnknownObject): boolean {
  return cluster.store.snapshot("poddisruptionbudgets.policy").some(([, budget]) => {
    const selector = valueAt(budget, ["spec", "selector"]);
    return (
      budget.metadata.namespace === namespace &&
      isObject(selector) &&
      matchesSelector(selector as LabelSelector, pod.metadata.labels)
    );
  });
}

/** Handles a POST to a pod's `binding`. */
export function bind(call: Call): Reply {
  checkName(call, "Binding");
  const node = valueAt(call.body, ["target", "name"]);
  if (!node) throw badRequest("target.name: Required value");
  const pod = load(call);
  const assigned = valueAt(pod, ["spec", "nodeName"]) as string | undefined;
  if (assigned || pod.metadata.deletionTimestamp) {
    const why = pod.metadata.deletionTimestamp
      ? "is being deleted, cannot be assigned to a host"
      : `is already assigned to node "${assigned}"`;
    throw conflict({ group: "", plural: "pods/binding" }, call.name, `pod ${call.name} ${why}`);
  }
  save(call, withCondition(withValueAt(pod, ["spec", "nodeName"], node), { type: "PodScheduled" }));
  return CREATED;
}
