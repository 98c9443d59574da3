import type { Member, Struct } from "./type.js";

// A CRD that embeds a Go type of Kubernetes keeps its fields, but loses its name and its enums.

/** A type of Kubernetes, as a CRD embeds it. */
export interface Embedded {
  /** The entry point that exports it. */
  readonly from: string;
  readonly name: string;
  /** Its fields that hold one of a few words. */
  readonly enums: readonly string[];
  /** The types of those of its fields that cannot be told by their own fields. */
  readonly within: Readonly<Record<string, Embedded>>;
}

const typeIn =
  (from: string) =>
  (name: string, enums = "", within: Embedded["within"] = {}): Embedded => ({
    from,
    name,
    enums: enums.split(" "),
    within,
  });
const meta = typeIn("kubeloom");
const core = typeIn("kubeloom/kubernetes/core/v1");
const apps = typeIn("kubeloom/kubernetes/apps/v1");
const batch = typeIn("kubeloom/kubernetes/batch/v1");

const nodeRequirement = core("NodeSelectorRequirement", "operator");
const profiles = {
  appArmorProfile: core("AppArmorProfile", "type"),
  seccompProfile: core("SeccompProfile", "type"),
};

/** Each type, by fields that it has had in every release and that no other type has together. */
const bySignature: Readonly<Record<string, Embedded>> = {
  "matchExpressions matchLabels": meta("LabelSelector", "", {
    matchExpressions: meta("LabelSelectorRequirement", "operator"),
  }),
  "lastTransitionTime message reason status type": meta("Condition", "status"),

  "containers dnsPolicy hostPID restartPolicy": core(
    "PodSpec",
    "dnsPolicy preemptionPolicy restartPolicy",
  ),
  "image imagePullPolicy terminationMessagePolicy": core(
    "Container",
    "imagePullPolicy terminationMessagePolicy",
  ),
  "containerPort hostIP hostPort protocol": core("ContainerPort", "protocol"),
  "host httpHeaders path port scheme": core("HTTPGetAction", "scheme"),
  "postStart preStop": core("Lifecycle", "stopSignal"),
  "mountPath mountPropagation subPath": core("VolumeMount", "mountPropagation"),
  "allowPrivilegeEscalation capabilities privileged": core(
    "SecurityContext",
    "procMount",
    profiles,
  ),
  "fsGroup supplementalGroups sysctls": core(
    "PodSecurityContext",
    "fsGroupChangePolicy supplementalGroupsPolicy",
    profiles,
  ),
  "effect key operator tolerationSeconds": core("Toleration", "effect operator"),
  "matchExpressions matchFields": core("NodeSelectorTerm", "", {
    matchExpressions: nodeRequirement,
    matchFields: nodeRequirement,
  }),
  "maxSkew topologyKey whenUnsatisfiable": core(
    "TopologySpreadConstraint",
    "nodeAffinityPolicy nodeTaintsPolicy whenUnsatisfiable",
  ),
  "emptyDir hostPath persistentVolumeClaim": core("Volume", "", {
    azureDisk: core("AzureDiskVolumeSource", "cachingMode kind"),
    hostPath: core("HostPathVolumeSource", "type"),
    image: core("ImageVolumeSource", "pullPolicy"),
  }),
  "accessModes storageClassName volumeMode volumeName": core(
    "PersistentVolumeClaimSpec",
    "accessModes volumeMode",
  ),
  "accessModes capacity conditions phase": core(
    "PersistentVolumeClaimStatus",
    "accessModes allocatedResourceStatuses phase",
    {
      modifyVolumeStatus: core("ModifyVolumeStatus", "status"),
    },
  ),
  "clusterIP externalName publishNotReadyAddresses sessionAffinity": core(
    "ServiceSpec",
    "externalTrafficPolicy internalTrafficPolicy ipFamilies ipFamilyPolicy sessionAffinity type",
  ),
  "nodePort port protocol targetPort": core("ServicePort", "protocol"),

  "paused progressDeadlineSeconds selector strategy template": apps("DeploymentSpec", "", {
    strategy: apps("DeploymentStrategy", "type"),
  }),
  "podManagementPolicy serviceName template volumeClaimTemplates": apps(
    "StatefulSetSpec",
    "podManagementPolicy",
    {
      updateStrategy: apps("StatefulSetUpdateStrategy", "type"),
    },
  ),
  "backoffLimit manualSelector parallelism template": batch(
    "JobSpec",
    "completionMode podReplacementPolicy",
  ),
  "action onExitCodes onPodConditions": batch("PodFailurePolicyRule", "action", {
    onExitCodes: batch("PodFailurePolicyOnExitCodesRequirement", "operator"),
  }),
  "concurrencyPolicy jobTemplate schedule startingDeadlineSeconds": batch(
    "CronJobSpec",
    "concurrencyPolicy",
  ),
};

const signatures = Object.entries(bySignature).map(([fields, type]) => ({
  fields: fields.split(" "),
  type,
}));

/** The type of Kubernetes that an object with some fields is a copy of, if any. */
export function embeddedAs({ members }: Pick<Struct, "members">): Embedded | undefined {
  const names = new Set(members.map(({ name }) => name));
  return signatures.find(({ fields }) => fields.every((name) => names.has(name)))?.type;
}

/** Whether a field is an enum in Kubernetes' type, and any text in its copy. */
export function lostEnum({ name, type }: Member, original: Embedded): boolean {
  const text = type.items ?? type.additionalProperties ?? type;
  return (
    (text.type === "string" || text.shipped === "UncheckedString") && original.enums.includes(name)
  );
}
