import fc from "fast-check";
import { readiness } from "kubeloom";
import { expect, test } from "vitest";

const of =
  (apiVersion, kind, base = {}) =>
  (status = {}, spec = {}, metadata = {}) => ({
    apiVersion,
    kind,
    metadata: { name: "a", generation: 2, ...metadata },
    spec: { replicas: 2, ...spec },
    status: { ...base, ...status },
  });
const is = (type, status = "True", rest = {}) => ({ type, status, ...rest });
const having = (...conditions) => ({ conditions });

const pods = { observedGeneration: 2, replicas: 2, readyReplicas: 2, availableReplicas: 2 };
const rolledOut = is("Progressing", "True", { reason: "NewReplicaSetAvailable" });
const late = is("Progressing", "False", { reason: "ProgressDeadlineExceeded" });
const quota = is("ReplicaFailure", "True", { message: "exceeded quota" });
const deployment = of("apps/v1", "Deployment", {
  ...pods,
  updatedReplicas: 2,
  ...having(is("Available"), rolledOut),
});
const statefulSet = of("apps/v1", "StatefulSet", { ...pods, currentReplicas: 2 });
const replicaSet = of("apps/v1", "ReplicaSet", { ...pods, fullyLabeledReplicas: 2 });
const daemonSet = of("apps/v1", "DaemonSet", {
  observedGeneration: 2,
  desiredNumberScheduled: 2,
  currentNumberScheduled: 2,
  updatedNumberScheduled: 2,
  numberReady: 2,
  numberAvailable: 2,
});
const job = of("batch/v1", "Job");
const pod = of("v1", "Pod");
const crd = of("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const custom = of("example.com/v1", "Deployment");
const strategy = (updateStrategy) => ({ updateStrategy });
const waits = (reason) => [{ name: "app", state: { waiting: { reason } } }];
const unplaced = {
  phase: "Pending",
  ...having(is("PodScheduled", "False", { reason: "Unschedulable" })),
};
const unsynced = is("DisruptionAllowed", "False", {
  reason: "SyncFailed",
  message: "no scale subresource",
});
const old = { observedGeneration: 1 };

const rows = {
  Ready: [
    [deployment()],
    [statefulSet()],
    [statefulSet({ updatedReplicas: 1 }, strategy({ rollingUpdate: { partition: 1 } }))],
    [statefulSet({ updateRevision: "b" }, strategy({ type: "OnDelete" }))],
    [replicaSet()],
    [daemonSet()],
    [job(having(is("Complete")))],
    [pod({ phase: "Running", ...having(is("Ready")) })],
    [pod({ phase: "Succeeded" })],
    [crd(having(is("Established")))],
    [of("v1", "PersistentVolumeClaim")({ phase: "Bound" })],
    [of("v1", "Service")({}, { type: "LoadBalancer", clusterIP: "10.0.0.1" })],
    [{ apiVersion: "v1", kind: "ConfigMap" }],
    [custom()],
    [custom(having(is("Ready", "True", { observedGeneration: 2 }), is("Other", "True", old)))],
  ],
  Progressing: [
    [deployment(old), "generation 2"],
    [deployment({ ...old, ...having(late) }), "generation 2"],
    [deployment({ updatedReplicas: 1 }), "updated: 1/2"],
    [deployment({ availableReplicas: undefined }), "available: 0/2"],
    [deployment({ replicas: 3 }), "old pods to end: 1 left"],
    [deployment({ replicas: 0, ...having(quota) }), "exceeded quota"],
    [deployment(having(is("Available")), { progressDeadlineSeconds: 600 }), "roll-out to finish"],
    [of("apps/v1", "StatefulSet")({}, { replicas: 0 }), "generation 2"],
    [statefulSet({ readyReplicas: 1 }, strategy({ type: "OnDelete" })), "ready: 1/2"],
    [statefulSet({ updatedReplicas: 1 }, strategy({ rollingUpdate: { partition: 0 } })), "1/2"],
    [statefulSet({ currentRevision: "a", updateRevision: "b" }), "updated to b"],
    [replicaSet({ readyReplicas: 1 }), "ready: 1/2"],
    [daemonSet({ updatedNumberScheduled: 1 }), "updated: 1/2"],
    [of("policy/v1", "PodDisruptionBudget")(), "generation 2"],
    [of("policy/v1", "PodDisruptionBudget")(having(unsynced)), "no scale subresource"],
    [job({ startTime: "2026-01-01T00:00:00Z", active: 1 }), "1 active"],
    [job(having(is("Suspended")), { suspend: true }), "resumed"],
    [pod({ phase: "Pending", containerStatuses: waits("ImagePullBackOff") }), "ImagePullBackOff"],
    [pod(unplaced, {}, { creationTimestamp: "2999-01-01T00:00:00Z" }), "PodScheduled"],
    [crd(having(is("Established", "False", { reason: "Installing" }))), "Established"],
    [of("v1", "PersistentVolumeClaim")({ phase: "Pending" }), "bound"],
    [of("apiregistration.k8s.io/v1", "APIService")(having(is("Available", "False"))), "Available"],
    [custom(having(is("Ready", "False", { reason: "Why", message: "so" }))), "Ready (Why): so"],
    [custom(having(is("Ready", "Unknown"))), "Ready"],
    [custom(having(is("Ready"), is("Reconciling"))), "Reconciling"],
    [custom({ ...old, ...having(is("Ready")) }), "generation 2"],
    [custom(having(is("Ready", "True", old))), "generation 2"],
    [custom(having(is("Programmed", "True", old))), "generation 2"],
    [custom(having(is("Stalled", "True", old))), "generation 2"],
  ],
  Failed: [
    [deployment(having(late)), "deadline"],
    [job(having(is("Failed", "True", { reason: "BackoffLimitExceeded" }))), "BackoffLimitExceeded"],
    [pod({ phase: "Failed", reason: "Evicted" }), "Evicted"],
    [pod({ phase: "Running", containerStatuses: waits("CrashLoopBackOff") }), "app keeps crashing"],
    [pod(unplaced, {}, { creationTimestamp: "2020-01-01T00:00:00Z" }), "No node fits"],
    [crd(having(is("NamesAccepted", "False", { message: "in use" }))), "in use"],
    [custom(having(is("Ready", "False"), is("Stalled", "True", { message: "bad" }))), "bad"],
  ],
  Terminating: [[deployment({}, {}, { deletionTimestamp: "x", finalizers: ["a/b"] }), "a/b"]],
};

test.for(
  Object.entries(rows).flatMap(([state, each]) =>
    each.map(([object, says = "ready"]) => ({ kind: object.kind, state, says, object })),
  ),
)("a $kind is $state: $says", ({ object, state, says }) => {
  expect(readiness(object)).toEqual({ state, message: expect.stringContaining(says) });
});

test("a custom resource may hold anything in its status", () => {
  const status = fc.oneof(fc.jsonValue(), fc.record({ conditions: fc.jsonValue() }));
  const property = fc.property(status, (each) => {
    expect(readiness({ ...custom(), status: each }).state).toBe("Ready");
  });
  fc.assert(property, { seed: 1 });
});

test("an object that is missing, or has no kind, is refused", () => {
  expect(() => readiness(undefined)).toThrow("apiVersion and kind");
  expect(() => readiness({ metadata: {} })).toThrow("apiVersion and kind");
});
