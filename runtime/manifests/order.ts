import { groupOf } from "../meta/resource.js";

const RBAC = "rbac.authorization.k8s.io";
const ADMISSION = "admissionregistration.k8s.io";

export const CRD = "CustomResourceDefinition.apiextensions.k8s.io";

/** Stands for each kind that is not listed. */
const OTHERS = "*";

/** Each row needs only the rows above it, so its objects can be applied together. */
const STAGES: readonly (readonly string[])[] = [
  ["Namespace", CRD],
  // The server reads these when it admits a pod, a claim, a binding or a token.
  [
    "ServiceAccount",
    "ResourceQuota",
    "LimitRange",
    "PersistentVolume",
    `Role.${RBAC}`,
    `ClusterRole.${RBAC}`,
    "PriorityClass.scheduling.k8s.io",
    "RuntimeClass.node.k8s.io",
    "StorageClass.storage.k8s.io",
    "IngressClass.networking.k8s.io",
    "NetworkPolicy.networking.k8s.io",
  ],
  // A pod needs these when it starts.
  [
    "Secret",
    "ConfigMap",
    "Service",
    "PersistentVolumeClaim",
    `RoleBinding.${RBAC}`,
    `ClusterRoleBinding.${RBAC}`,
  ],
  [
    "Pod",
    "ReplicationController",
    "ReplicaSet.apps",
    "Deployment.apps",
    "StatefulSet.apps",
    "DaemonSet.apps",
    "Job.batch",
    "CronJob.batch",
  ],
  [OTHERS],
  // These send requests to pods that may not run yet, and would make the objects after them fail.
  [
    "APIService.apiregistration.k8s.io",
    `MutatingWebhookConfiguration.${ADMISSION}`,
    `ValidatingWebhookConfiguration.${ADMISSION}`,
  ],
];

const STAGE_OF = new Map(STAGES.flatMap((kinds, stage) => kinds.map((kind) => [kind, stage])));

/** A kind at any version, as an ApplySet records it: `Service` or `Deployment.apps`. */
export function groupKindOf({ apiVersion, kind }: { apiVersion: string; kind: string }): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** Batches to apply one after another. Kinds that are not listed may need each other, so they keep the order given. */
export function inStages<T extends { readonly groupKind: string }>(items: readonly T[]): T[][] {
  const stages = STAGES.map(() => new Map<string, T[]>());
  for (const item of items) {
    const stage = STAGE_OF.get(item.groupKind);
    const batches = stages[stage ?? STAGE_OF.get(OTHERS)!]!;
    const key = stage === undefined ? item.groupKind : "";
    if (!batches.get(key)?.push(item)) batches.set(key, [item]);
  }
  return stages.flatMap((batches) => [...batches.values()]);
}
