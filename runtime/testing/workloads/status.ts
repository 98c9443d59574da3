// What the controller manager and the kubelets would report of a workload, without making any pod.
import { createHash } from "node:crypto";
import { stringifyJson } from "../../meta/encode.js";
import type { UnknownObject } from "../../meta/object.js";
import { timestamp } from "../../meta/time.js";
import { sorted } from "../../schema/json.js";

/** How a workload's pods fare: they start, no more of them start, or none works. */
export type Outcome = "succeed" | "hold" | "fail";

interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
  lastTransitionTime?: string;
}

type Count =
  | `${"ready" | "updated"}Replicas`
  | "replicas"
  | "numberReady"
  | "observedGeneration"
  | "succeeded";

interface Workload {
  metadata: { name: string; generation: number };
  spec: {
    template: unknown;
    replicas?: number;
    paused?: boolean;
    suspend?: boolean;
    completions?: number;
    parallelism?: number;
    backoffLimit?: number;
    completionMode?: string;
    managedBy?: string;
    updateStrategy?: { rollingUpdate?: { partition?: number } };
  };
  status: { [Name in Count]?: number } & {
    conditions?: Condition[];
    currentRevision?: string;
    startTime?: string;
  };
}

type Said = readonly [type: string, status: string, reason: string, message: string];

/** Conditions, each of which keeps its times for as long as it says the same. */
function conditionsOf({ status }: Workload, otherTime: string, ...all: Said[]): Condition[] {
  return all.map(([type, value, reason, message]) => {
    const old = status.conditions?.find((each) => each.type === type && each.status === value);
    if (old?.reason === reason && old.message === message) return old;
    const now = timestamp();
    const lastTransitionTime = old?.lastTransitionTime ?? now;
    return { type, status: value, reason, message, lastTransitionTime, [otherTime]: now };
  });
}

/** The name of the ReplicaSet or ControllerRevision of the current template. */
function revisionOf({ metadata, spec }: Workload): string {
  const hash = createHash("sha256").update(stringifyJson(sorted(spec.template)));
  return `${metadata.name}-${hash.digest("hex").slice(0, 10)}`;
}

/** How many of the wanted pods are ready, given how many were. */
function readyOf(outcome: Outcome, wanted: number, before = 0): number {
  return { succeed: wanted, hold: Math.min(before, wanted), fail: 0 }[outcome];
}

function deployment(workload: Workload, given: Outcome): object {
  const { spec, status } = workload;
  const { replicas: wanted = 1, paused } = spec;
  const outcome = paused && given === "succeed" ? "hold" : given;
  const set = `ReplicaSet "${revisionOf(workload)}"`;
  const ready = readyOf(outcome, wanted, status.readyReplicas);
  const isCurrent =
    status.updatedReplicas === status.replicas &&
    status.conditions?.some(({ message }) => message.startsWith(set));
  const hasOldPods = outcome === "hold" && ready > 0 && !isCurrent;
  const updated = hasOldPods ? 1 : wanted;
  const replicas = hasOldPods ? ready + updated : wanted;
  const available: Said =
    ready === wanted
      ? ["Available", "True", "MinimumReplicasAvailable", "Deployment has minimum availability."]
      : [
          "Available",
          "False",
          "MinimumReplicasUnavailable",
          "Deployment does not have minimum availability.",
        ];
  let progress: Said = ["Progressing", "True", "ReplicaSetUpdated", `${set} is progressing.`];
  if (outcome === "fail")
    progress = [
      "Progressing",
      "False",
      "ProgressDeadlineExceeded",
      `${set} has timed out progressing.`,
    ];
  else if (paused) progress = ["Progressing", "Unknown", "DeploymentPaused", `${set} is paused.`];
  else if (ready === replicas)
    progress = [
      "Progressing",
      "True",
      "NewReplicaSetAvailable",
      `${set} has successfully progressed.`,
    ];
  return {
    replicas,
    updatedReplicas: updated,
    readyReplicas: ready,
    availableReplicas: ready,
    unavailableReplicas: replicas - ready,
    conditions: conditionsOf(workload, "lastUpdateTime", available, progress),
  };
}

function statefulSet(workload: Workload, outcome: Outcome): object {
  const { spec, status } = workload;
  const { replicas = 1 } = spec;
  const updateRevision = revisionOf(workload);
  const kept = Math.min(spec.updateStrategy?.rollingUpdate?.partition ?? 0, replicas);
  const isComplete = outcome === "succeed" && kept === 0;
  const currentRevision = (!isComplete && status.currentRevision) || updateRevision;
  const isRolling = currentRevision !== updateRevision;
  // A rolling update replaces the pods above the partition, and waits for each.
  const due = isRolling ? replicas - kept : 0;
  const awaited = outcome === "succeed" ? 0 : Math.min(1, due);
  const replaced = awaited || due;
  const ready = readyOf(outcome, replicas - awaited, status.readyReplicas);
  return {
    replicas,
    readyReplicas: ready,
    availableReplicas: ready,
    currentReplicas: replicas - replaced,
    updatedReplicas: isRolling ? replaced : replicas,
    currentRevision,
    updateRevision,
    collisionCount: 0,
  };
}

/** It runs on one node. */
function daemonSet(_: Workload, outcome: Outcome): object {
  const ready = Number(outcome === "succeed");
  return {
    desiredNumberScheduled: 1,
    currentNumberScheduled: 1,
    updatedNumberScheduled: 1,
    numberMisscheduled: 0,
    numberReady: ready,
    numberAvailable: ready,
    numberUnavailable: 1 - ready,
  };
}

function job(workload: Workload, outcome: Outcome): object | undefined {
  const { spec, status } = workload;
  const { parallelism = 1, completions = parallelism, backoffLimit = 6 } = spec;
  const has = (type: string): boolean =>
    status.conditions?.some((each) => each.type === type && each.status === "True") === true;
  const isForeign = spec.managedBy && spec.managedBy !== "kubernetes.io/job-controller";
  if (isForeign || has("Complete") || has("Failed")) return undefined;

  const say = (...all: Said[]): Condition[] => conditionsOf(workload, "lastProbeTime", ...all);
  const idle = { ready: 0, terminating: 0, uncountedTerminatedPods: {} };
  const { startTime = timestamp() } = status;
  if (spec.suspend) {
    const conditions = say(["Suspended", "True", "JobSuspended", "Job suspended"]);
    return { ...idle, startTime: status.startTime, conditions };
  }
  if (outcome === "hold" || parallelism === 0)
    return { ...idle, startTime, active: Math.min(parallelism, completions) };
  if (outcome === "fail") {
    const why = [
      "True",
      "BackoffLimitExceeded",
      "Job has reached the specified backoff limit",
    ] as const;
    const conditions = say(["FailureTarget", ...why], ["Failed", ...why]);
    return { ...idle, startTime, failed: Math.min(backoffLimit + 1, 2 ** 31 - 1), conditions };
  }
  const why = ["True", "CompletionsReached", "Reached expected number of succeeded pods"] as const;
  const indexes = completions > 1 ? `0-${completions - 1}` : "0";
  return {
    ...idle,
    startTime,
    completionTime: timestamp(),
    succeeded: completions,
    ...(spec.completionMode === "Indexed" && completions > 0 && { completedIndexes: indexes }),
    conditions: say(["SuccessCriteriaMet", ...why], ["Complete", ...why]),
  };
}

const REPORTS = { Deployment: deployment, StatefulSet: statefulSet, DaemonSet: daemonSet };

/** The status that a workload comes to, or nothing if it stays as it is. */
export function nextStatus(object: UnknownObject, outcome: Outcome): object | undefined {
  if (object.metadata.deletionTimestamp) return undefined;
  const workload = { status: {}, ...object } as unknown as Workload;
  if (object.kind === "Job") return job(workload, outcome);
  const { generation } = workload.metadata;
  if (outcome === "hold" && workload.status.observedGeneration === generation) return undefined;
  const report = REPORTS[object.kind as keyof typeof REPORTS];
  return { observedGeneration: generation, ...report(workload, outcome) };
}

/** Whether a change calls for a new status. One that a test wrote or seeded stands until the spec changes. */
export function needsStatus(before: UnknownObject | undefined, after: UnknownObject): boolean {
  if (before && before.metadata.uid === after.metadata.uid)
    return before.metadata.generation !== after.metadata.generation;
  return !Object.values(after.status ?? {}).some(Boolean);
}
