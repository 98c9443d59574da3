import type { UnknownObject } from "../../../meta/object.js";
import { Quantity } from "../../../meta/quantity.js";
import { timestamp } from "../../../meta/time.js";
import { valueAt, withValueAt } from "../../../schema/json.js";
import { containersOf, type Resources } from "../../../schema/pod-resources.js";
import { clone, deepEqual, type Fields, getField } from "../../../util/json.js";
import { withoutPath } from "./dropping.js";
import { APP_ARMOR } from "./rules/pods/index.js";

/** The fields of a pod spec whose features Kubernetes 1.34 has turned off. `*` is each item of a list. */
const GATED = [
  "hostnameOverride",
  "containers.*.restartPolicy",
  "volumes.*.projected.sources.*.clusterTrustBundle",
  "volumes.*.projected.sources.*.podCertificate",
  ...["containers", "initContainers", "ephemeralContainers"].flatMap((list) => [
    `${list}.*.env.*.valueFrom.fileKeyRef`,
    `${list}.*.lifecycle.stopSignal`,
    `${list}.*.restartPolicyRules`,
  ]),
].map((path) => path.split("."));

/** Image volumes are gated too, and go along with their mounts. */
function withoutImageVolumes(spec: Fields): Fields {
  const volumes = (spec.volumes ?? []) as Fields[];
  const names = new Set(volumes.filter(({ image }) => image).map(({ name }) => name));
  if (names.size === 0) return spec;
  const rest = clone(spec);
  const dropNamed = (holder: Fields, list: string): void => {
    const kept = ((holder[list] ?? []) as Fields[]).filter(({ name }) => !names.has(name));
    if (kept.length > 0) holder[list] = kept;
    else delete holder[list];
  };
  dropNamed(rest, "volumes");
  for (const container of containersOf(rest)) dropNamed(container, "volumeMounts");
  return rest;
}

/** So is any restart policy of an init container but that of a sidecar. */
function withoutInitPolicies(spec: Fields): Fields {
  if (!spec.initContainers) return spec;
  const initContainers = containersOf(spec, ["initContainers"]).map((each) =>
    each.restartPolicy === "Always" ? each : withValueAt(each, ["restartPolicy"], undefined),
  );
  return { ...spec, initContainers };
}

/** An object without the gated fields of the pod spec at a path. */
export function withoutGated(object: UnknownObject, podSpec: readonly string[]): UnknownObject {
  const spec = valueAt(object, podSpec) as Fields | undefined;
  if (!spec) return object;
  return withValueAt(
    object,
    podSpec,
    GATED.reduce<unknown>(withoutPath, withoutInitPolicies(withoutImageVolumes(spec))),
  );
}

function qosClassOf(spec: Fields): string {
  const own = spec.resources as Resources | undefined;
  const all = own ? [own] : containersOf(spec).map(({ resources }) => resources as Resources);
  const amounts = all.flatMap(({ requests, limits }) =>
    ["cpu", "memory"].map((name) =>
      [requests, limits].map((list) => Quantity.parse(list?.[name] ?? 0).nanos),
    ),
  );
  if (amounts.flat().every((amount) => amount === 0n)) return "BestEffort";
  return amounts.every(([request, limit]) => limit && request === limit)
    ? "Guaranteed"
    : "Burstable";
}

/** Turns the keys that affinities and spreads name into requirements on the pod's own values. */
function selectByOwnLabels(spec: Fields, labels: Record<string, string> | undefined): void {
  const listAt = (...path: string[]): Fields[] => (valueAt(spec, path) ?? []) as Fields[];
  const terms = ["podAffinity", "podAntiAffinity"].flatMap((kind) => [
    ...listAt("affinity", kind, "requiredDuringSchedulingIgnoredDuringExecution"),
    ...listAt("affinity", kind, "preferredDuringSchedulingIgnoredDuringExecution").map(
      ({ podAffinityTerm }) => podAffinityTerm as Fields,
    ),
  ]);
  for (const term of [...terms, ...listAt("topologySpreadConstraints")]) {
    const selector = term.labelSelector as { matchExpressions?: Fields[] } | undefined;
    for (const [keys, operator] of [
      [term.matchLabelKeys, "In"],
      [term.mismatchLabelKeys, "NotIn"],
    ]) {
      for (const key of (keys ?? []) as string[]) {
        const value = getField(labels, key);
        if (selector && value !== undefined)
          (selector.matchExpressions ??= []).push({ key, operator, values: [value] });
      }
    }
  }
}

function profileOf(annotation = ""): Fields | undefined {
  if (annotation === "runtime/default") return { type: "RuntimeDefault" };
  if (annotation === "unconfined") return { type: "Unconfined" };
  const [, localhostProfile] = /^localhost\/(.+)$/.exec(annotation) ?? [];
  return localhostProfile ? { type: "Localhost", localhostProfile } : undefined;
}

function copyAppArmorProfiles(spec: Fields, annotations: Record<string, string> | undefined): void {
  if (valueAt(spec, ["os", "name"]) === "windows") return;
  for (const container of containersOf(spec)) {
    const appArmorProfile = profileOf(annotations?.[`${APP_ARMOR}${container.name}`]);
    if (
      appArmorProfile &&
      !deepEqual(appArmorProfile, valueAt(spec, ["securityContext", "appArmorProfile"]))
    )
      container.securityContext = { appArmorProfile, ...(container.securityContext as Fields) };
  }
}

/** A pod as the server stores it. A new one is classed, and waits to be scheduled. */
export function preparePod(given: UnknownObject, old: UnknownObject | undefined): UnknownObject {
  const pod = withoutGated(given, ["spec"]);
  if (old) return pod;
  const spec = clone(pod.spec as Fields);
  selectByOwnLabels(spec, pod.metadata.labels);
  copyAppArmorProfiles(spec, pod.metadata.annotations);
  const status: Fields = { phase: "Pending", qosClass: qosClassOf(spec) };
  if (spec.schedulingGates) {
    const message = "Scheduling is blocked due to non-empty scheduling gates";
    const times = { lastProbeTime: null, lastTransitionTime: timestamp() };
    status.conditions = [
      { type: "PodScheduled", status: "False", reason: "SchedulingGated", message, ...times },
    ];
  }
  return { ...pod, spec, status };
}

/** A write to a pod's status that names no class leaves it the one that it has. */
export function keepQosClass(pod: UnknownObject, old: UnknownObject): UnknownObject {
  const path = ["status", "qosClass"];
  return withValueAt(pod, path, valueAt(pod, path) ?? valueAt(old, path));
}
