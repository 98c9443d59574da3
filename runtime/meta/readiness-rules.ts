import type { Condition, ObjectMeta } from "./object.js";

/** How far an object has come. */
export interface Readiness {
  /** `Failed` means that waiting is unlikely to help. */
  readonly state: "Ready" | "Progressing" | "Failed" | "Terminating";
  /** What is awaited or what went wrong, for people. */
  readonly message: string;
}

interface ContainerStatus {
  readonly name: string;
  readonly state?: { readonly waiting?: { readonly reason?: string } };
}

type Count =
  | `${"ready" | "available" | "updated" | "current" | "fullyLabeled"}Replicas`
  | `${"desired" | "current" | "updated"}NumberScheduled`
  | `number${"Ready" | "Available"}`
  | "replicas"
  | "active"
  | "succeeded";

/** The fields of the built-in kinds that tell whether they are ready. */
export interface Observed {
  readonly metadata: ObjectMeta;
  readonly conditions: readonly Partial<Condition>[];
  readonly spec: {
    readonly replicas?: number;
    readonly progressDeadlineSeconds?: number;
    readonly paused?: boolean;
    readonly suspend?: boolean;
    readonly type?: string;
    readonly clusterIP?: string;
    readonly updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  };
  readonly status: { readonly [Name in Count]?: number } & {
    readonly observedGeneration?: unknown;
    readonly currentRevision?: string;
    readonly updateRevision?: string;
    readonly phase?: string;
    readonly reason?: string;
    readonly initContainerStatuses?: readonly ContainerStatus[];
    readonly containerStatuses?: readonly ContainerStatus[];
  };
}

interface Rule {
  readonly judge: (object: Observed) => Readiness;
  /** Its controller always sets `status.observedGeneration`, so none means that it has not looked yet. */
  readonly reportsGeneration?: true;
}

/** The `progressDeadlineSeconds` that turns a Deployment's `Progressing` condition off. */
const NO_DEADLINE = 2 ** 31 - 1;
/** How long a pod may find no node before that counts as a failure. */
const SCHEDULING_MS = 15_000;

export const READY: Readiness = Object.freeze({ state: "Ready", message: "It is ready" });
export const progressing = (message: string): Readiness => ({ state: "Progressing", message });
export const failed = (message: string): Readiness => ({ state: "Failed", message });

export function conditionOf(
  { conditions }: Observed,
  type: string,
  status?: Condition["status"],
): Partial<Condition> | undefined {
  return conditions.find((each) => each.type === type && (!status || each.status === status));
}

/** A condition's type, with the reason and message that it has. */
export function explain({ type, reason, message }: Partial<Condition>): string {
  return `${type}${reason ? ` (${reason})` : ""}${message ? `: ${message}` : ""}`;
}

/** The first of the steps that fewer than `wanted` pods have reached. */
function shortOf(wanted: number, steps: Record<string, number | undefined>): Readiness | undefined {
  const [step, count = 0] = Object.entries(steps).find(([, pods = 0]) => pods < wanted) ?? [];
  if (!step) return undefined;
  return progressing(`Waiting for pods to be ${step}: ${count}/${wanted}`);
}

function surplus({ spec, status }: Observed): Readiness | undefined {
  const extra = (status.replicas ?? 0) - (spec.replicas ?? 1);
  return extra > 0 ? progressing(`Waiting for old pods to end: ${extra} left`) : undefined;
}

/** A quota or an admission rule refuses the pods, which the counts alone would not tell. */
function refusedPods(object: Observed): Readiness | undefined {
  const refusal = conditionOf(object, "ReplicaFailure", "True");
  return refusal && progressing(`Waiting for pods, after a ${explain(refusal)}`);
}

function deployment(object: Observed): Readiness {
  const { spec, status } = object;
  const progress = conditionOf(object, "Progressing");
  if (progress?.reason === "ProgressDeadlineExceeded")
    return failed(`The roll-out passed its deadline. ${explain(progress)}`);
  const wanted = spec.replicas ?? 1;
  const short =
    shortOf(wanted, { created: status.replicas, updated: status.updatedReplicas }) ??
    shortOf(wanted, { ready: status.readyReplicas, available: status.availableReplicas });
  if (short) return refusedPods(object) ?? short;
  const isRolledOut =
    (spec.progressDeadlineSeconds ?? NO_DEADLINE) === NO_DEADLINE ||
    (progress?.status === "True" && progress.reason === "NewReplicaSetAvailable");
  if (isRolledOut && conditionOf(object, "Available", "True")) return surplus(object) ?? READY;
  const awaited = spec.paused ? "be resumed" : "finish";
  return surplus(object) ?? progressing(`Waiting for the roll-out to ${awaited}`);
}

function statefulSet(object: Observed): Readiness {
  const { spec, status } = object;
  const wanted = spec.replicas ?? 1;
  const unsettled =
    shortOf(wanted, { created: status.replicas, ready: status.readyReplicas }) ?? surplus(object);
  if (unsettled) return unsettled;
  // Nothing updates these pods until someone deletes them.
  if (spec.updateStrategy?.type === "OnDelete") return READY;
  const partition = spec.updateStrategy?.rollingUpdate?.partition;
  if (partition !== undefined)
    return shortOf(wanted - partition, { updated: status.updatedReplicas }) ?? READY;
  if (status.currentRevision !== status.updateRevision)
    return progressing(`Waiting for pods to be updated to ${status.updateRevision}`);
  return shortOf(wanted, { updated: status.currentReplicas }) ?? READY;
}

function daemonSet({ spec, status }: Observed): Readiness {
  const wanted = status.desiredNumberScheduled;
  if (wanted === undefined) return progressing("Waiting for its controller to count the nodes");
  const steps = {
    scheduled: status.currentNumberScheduled,
    updated: spec.updateStrategy?.type === "OnDelete" ? wanted : status.updatedNumberScheduled,
    ready: status.numberReady,
    available: status.numberAvailable,
  };
  return shortOf(wanted, steps) ?? READY;
}

function replicaSet(object: Observed): Readiness {
  const { spec, status } = object;
  const steps = {
    created: status.fullyLabeledReplicas,
    ready: status.readyReplicas,
    available: status.availableReplicas,
  };
  return refusedPods(object) ?? shortOf(spec.replicas ?? 1, steps) ?? surplus(object) ?? READY;
}

function pod(object: Observed): Readiness {
  const { phase, reason, initContainerStatuses, containerStatuses } = object.status;
  if (phase === "Succeeded") return READY;
  if (phase === "Failed") return failed(`The pod failed${reason ? ` (${reason})` : ""}`);
  if (phase === "Running" && conditionOf(object, "Ready", "True")) return READY;

  const waiting = [...(initContainerStatuses ?? []), ...(containerStatuses ?? [])].flatMap(
    ({ name, state }) => (state?.waiting ? [{ name, reason: state.waiting.reason }] : []),
  );
  const crashing = waiting.find((each) => each.reason === "CrashLoopBackOff");
  if (crashing) return failed(`The container ${crashing.name} keeps crashing (CrashLoopBackOff)`);
  const unplaced = conditionOf(object, "PodScheduled", "False");
  if (unplaced?.reason === "Unschedulable") {
    const age = Date.now() - Date.parse(object.metadata.creationTimestamp ?? "");
    return age > SCHEDULING_MS
      ? failed(`No node fits the pod. ${explain(unplaced)}`)
      : progressing(`Waiting for the condition ${explain(unplaced)}`);
  }
  const [first] = waiting;
  if (first) return progressing(`Waiting for the container ${first.name} (${first.reason})`);
  return progressing(`Waiting for the pod to ${phase === "Running" ? "be ready" : "start"}`);
}

/** Whoever waits for a Job needs its work done, so one that runs or is suspended is not ready. */
function job(object: Observed): Readiness {
  if (conditionOf(object, "Complete", "True")) return READY;
  const failure = conditionOf(object, "Failed", "True");
  if (failure) return failed(explain(failure));
  if (object.spec.suspend) return progressing("Waiting for the Job to be resumed");
  const { active = 0, succeeded = 0 } = object.status;
  return progressing(`Waiting for the Job to complete: ${active} active, ${succeeded} succeeded`);
}

function definition(object: Observed): Readiness {
  const clash = conditionOf(object, "NamesAccepted", "False");
  if (clash) return failed(`Its names clash: ${clash.message}`);
  const established = conditionOf(object, "Established");
  if (established?.status === "True") return READY;
  if (established?.status === "False" && established.reason !== "Installing")
    return failed(`It is not ${explain(established)}`);
  return progressing("Waiting for the condition Established");
}

function claim({ status: { phase } }: Observed): Readiness {
  return phase === "Bound" ? READY : progressing("Waiting for the claim to be bound to a volume");
}

function service({ spec }: Observed): Readiness {
  const lacksAddress = spec.type === "LoadBalancer" && !spec.clusterIP;
  return lacksAddress ? progressing("Waiting for a cluster IP") : READY;
}

/** The kinds whose conditions alone do not tell, by `group/Kind`. */
export const RULES: Readonly<Record<string, Rule>> = {
  "/PersistentVolumeClaim": { judge: claim },
  "/Pod": { judge: pod },
  "/ReplicationController": { judge: replicaSet, reportsGeneration: true },
  "/Service": { judge: service },
  "apiextensions.k8s.io/CustomResourceDefinition": { judge: definition },
  "apps/DaemonSet": { judge: daemonSet, reportsGeneration: true },
  "apps/Deployment": { judge: deployment, reportsGeneration: true },
  "apps/ReplicaSet": { judge: replicaSet, reportsGeneration: true },
  "apps/StatefulSet": { judge: statefulSet, reportsGeneration: true },
  "batch/Job": { judge: job },
  "policy/PodDisruptionBudget": { judge: () => READY, reportsGeneration: true },
};
