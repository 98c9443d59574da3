import { randomUUID } from "node:crypto";
import {
  contentOf,
  customStrategy,
  type Strategy,
  type SubresourceRules,
} from "../../../apiserver/kinds/strategy.js";
import { getField } from "../../../util/json.js";
import { qualifiedName } from "../../../meta/resource.js";
import type { ResourceSchema } from "../../../meta/schema.js";
import { valueAt, withValueAt } from "../../../schema/json.js";
import { dns1035Label, dnsLabel, pathSegment } from "../../../meta/names.js";
import { fillDefaults } from "../../../schema/built-in-defaults/defaults.js";
import { builtInDefaults } from "../../../schema/built-in-defaults/index.js";
import { customResourceDefinitions } from "../crds/strategy.js";
import { notSimulated } from "../not-simulated.js";
import { dropping } from "./dropping.js";
import { namespaces } from "./namespaces.js";
import { keepQosClass, preparePod } from "./pod-preparation.js";
import { hasEnded } from "./pods.js";
import { ipName } from "./rules/addresses.js";
import { builtInRules } from "./rules/index.js";
import { ignoredFields, withoutLeftovers } from "./service-spec.js";
import { claims, volumes } from "./storage.js";
import {
  prepareDaemonSet,
  prepareJob,
  prepareStatefulSet,
  prepareTemplateAt,
  prepareWorkload,
} from "./workloads.js";

const ofSpec: Strategy = { desiredState: ({ spec }) => spec };
const ofContent: Strategy = { desiredState: contentOf };
const versioned: Strategy = { needsVersion: true };
const upserted: Strategy = { createsOnUpdate: true };
const returned: Strategy = { returnsDeleted: true };
const rbac: Strategy = { ...upserted, nameRule: pathSegment };
const webhooks: Strategy = { ...ofContent, ...versioned, countsEmptyLists: true };
const statusOnly: Strategy = {
  metadataFixedInStatus: ["labels", "annotations", "finalizers", "ownerReferences"],
};

const replicated: Strategy = {
  ...ofSpec,
  prepare: prepareWorkload,
  scale: {
    specReplicasPath: ".spec.replicas",
    statusReplicasPath: ".status.replicas",
    labelSelectorPath: ".spec.selector",
  },
};

const streaming = (kind: string): SubresourceRules => ({
  takes: { kind },
  verbs: ["create", "get"],
});

const proxy = (kind: string): SubresourceRules => ({
  takes: { kind: `${kind}ProxyOptions` },
  verbs: ["create", "delete", "get", "patch", "update"],
});

const created = (group: string, kind: string): SubresourceRules => ({
  takes: { ...(group && { group, version: "v1" }), kind },
  verbs: ["create"],
});

const pods: Strategy = {
  ...ofSpec,
  ...returned,
  prepare: preparePod,
  prepareStatus: keepQosClass,
  metadataFixedInStatus: ["ownerReferences"],
  subresources: {
    attach: streaming("PodAttachOptions"),
    binding: created("", "Binding"),
    ephemeralcontainers: { field: ["spec", "ephemeralContainers"], keepsMetadata: true },
    eviction: created("policy", "Eviction"),
    exec: streaming("PodExecOptions"),
    log: { verbs: ["get"] },
    portforward: streaming("PodPortForwardOptions"),
    proxy: proxy("Pod"),
  },
  gracePeriod(pod, asked) {
    if (!valueAt(pod, ["spec", "nodeName"]) || hasEnded(pod)) return 0;
    const own = valueAt(pod, ["spec", "terminationGracePeriodSeconds"]) as number | undefined;
    return asked ?? own ?? 30;
  },
};

const namedIfNameless: NonNullable<Strategy["prepare"]> = (object) =>
  object.metadata.name ? object : withValueAt(object, ["metadata", "name"], randomUUID());

const deviceClaim = (spec: string): Strategy =>
  dropping(
    ...["exactly", "firstAvailable.*"].map((how) => `${spec}.devices.requests.*.${how}.capacity`),
  );

/** The fields of a core Event that `events.k8s.io` calls by other names. */
const EVENT_RENAMES: readonly (readonly [core: string, events: string])[] = [
  ["involvedObject", "regarding"],
  ["message", "note"],
  ["reportingComponent", "reportingController"],
  ["source", "deprecatedSource"],
  ["count", "deprecatedCount"],
  ["firstTimestamp", "deprecatedFirstTimestamp"],
  ["lastTimestamp", "deprecatedLastTimestamp"],
];

const events: Strategy = {
  ...upserted,
  table: "events",
  uncollected: true,
  convert(event, to) {
    const names = new Map(EVENT_RENAMES.flatMap(([a, b]) => [[a, b] as const, [b, a] as const]));
    const fields = Object.entries(event)
      .filter(([, value]) => value !== "")
      .map(([name, value]) => [names.get(name) ?? name, value]);
    return to.decode({ ...Object.fromEntries(fields), apiVersion: to.apiVersion });
  },
};

/** How built-in kinds differ from a plain one, by qualified name. */
const builtInStrategies: Readonly<Record<string, Strategy>> = {
  endpoints: upserted,
  events: { ...events, nameRule: pathSegment, fieldAliases: { source: "source.component" } },
  limitranges: { ...upserted, prepare: namedIfNameless },
  namespaces,
  nodes: {
    ...dropping("spec.configSource"),
    createsStatus: true,
    subresources: { proxy: proxy("Node") },
  },
  persistentvolumeclaims: claims,
  persistentvolumes: volumes,
  pods,
  podtemplates: { ...ofContent, ...returned, prepare: prepareTemplateAt("template") },
  replicationcontrollers: { ...replicated, orphansByDefault: true },
  resourcequotas: returned,
  serviceaccounts: {
    ...dropping(
      ...["apiVersion", "fieldPath", "kind", "namespace", "resourceVersion", "uid"].map(
        (name) => `secrets.*.${name}`,
      ),
    ),
    ...returned,
    subresources: { token: created("authentication.k8s.io", "TokenRequest") },
  },
  services: {
    ...upserted,
    ...returned,
    nameRule: dns1035Label,
    prepare: withoutLeftovers,
    warn: ignoredFields,
    subresources: { proxy: proxy("Service") },
  },

  "daemonsets.apps": { ...ofSpec, prepare: prepareDaemonSet },
  "deployments.apps": {
    ...replicated,
    desiredState: ({ spec, metadata }) => [spec, metadata.annotations],
    metadataFixedInStatus: ["labels"],
  },
  "replicasets.apps": replicated,
  "statefulsets.apps": { ...replicated, nameRule: dnsLabel, prepare: prepareStatefulSet },
  "cronjobs.batch": {
    ...ofSpec,
    prepare: prepareTemplateAt("spec", "jobTemplate", "spec", "template"),
  },
  "jobs.batch": {
    ...ofSpec,
    prepare: prepareJob,
    orphanWarning:
      "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this warning",
    orphansByDefault: true,
    fieldAliases: { "status.successful": "status.succeeded" },
  },

  "clusterrolebindings.rbac.authorization.k8s.io": rbac,
  "clusterroles.rbac.authorization.k8s.io": rbac,
  "rolebindings.rbac.authorization.k8s.io": rbac,
  "roles.rbac.authorization.k8s.io": rbac,

  "ingressclasses.networking.k8s.io": ofSpec,
  "ingresses.networking.k8s.io": ofSpec,
  "ipaddresses.networking.k8s.io": { nameRule: ipName },
  "networkpolicies.networking.k8s.io": { ...ofSpec, countsEmptyLists: true },
  "servicecidrs.networking.k8s.io": statusOnly,
  "endpointslices.discovery.k8s.io": {
    ...dropping("endpoints.*.deprecatedTopology"),
    desiredState: (slice) => [contentOf(slice), slice.metadata.labels],
  },

  "csidrivers.storage.k8s.io": {
    ...ofSpec,
    ...versioned,
    ...returned,
    prepare(given, old) {
      const driver = withValueAt(given, ["spec", "nodeAllocatableUpdatePeriodSeconds"], undefined);
      return old ? driver : withValueAt(driver, ["metadata", "generation"], undefined);
    },
  },
  "csinodes.storage.k8s.io": { ...versioned, ...returned },
  "csistoragecapacities.storage.k8s.io": versioned,
  "storageclasses.storage.k8s.io": returned,
  "volumeattachments.storage.k8s.io": { ...versioned, ...returned, ...statusOnly },
  "volumeattributesclasses.storage.k8s.io": returned,

  "deviceclasses.resource.k8s.io": {
    ...ofSpec,
    ...returned,
    ...dropping("spec.extendedResourceName"),
  },
  "resourceclaims.resource.k8s.io": { ...returned, ...statusOnly, ...deviceClaim("spec") },
  "resourceclaimtemplates.resource.k8s.io": { ...returned, ...deviceClaim("spec.spec") },
  "resourceslices.resource.k8s.io": { ...ofSpec, ...returned },

  "mutatingwebhookconfigurations.admissionregistration.k8s.io": webhooks,
  "validatingwebhookconfigurations.admissionregistration.k8s.io": webhooks,
  "validatingadmissionpolicies.admissionregistration.k8s.io": {
    ...ofSpec,
    ...versioned,
    ...statusOnly,
  },
  "validatingadmissionpolicybindings.admissionregistration.k8s.io": { ...ofSpec, ...versioned },

  "apiservices.apiregistration.k8s.io": { ...versioned, ...statusOnly, nameRule: pathSegment },
  "certificatesigningrequests.certificates.k8s.io": {
    nameRule: pathSegment,
    subresources: { approval: { field: ["status", "conditions"] } },
  },
  "customresourcedefinitions.apiextensions.k8s.io": customResourceDefinitions,
  "events.events.k8s.io": events,
  "flowschemas.flowcontrol.apiserver.k8s.io": { ...ofSpec, ...statusOnly },
  "prioritylevelconfigurations.flowcontrol.apiserver.k8s.io": { ...ofSpec, ...statusOnly },
  "horizontalpodautoscalers.autoscaling": dropping(
    "spec.behavior.scaleDown.tolerance",
    "spec.behavior.scaleUp.tolerance",
  ),
  "leases.coordination.k8s.io": {
    ...versioned,
    ...upserted,
    ...dropping("spec.preferredHolder", "spec.strategy"),
  },
  "poddisruptionbudgets.policy": { ...ofSpec, ...versioned, nameRule: pathSegment },
  "priorityclasses.scheduling.k8s.io": { desiredState: () => null },
  "runtimeclasses.node.k8s.io": { ...versioned, ...upserted },
};

/** The built-in groups that refuse a finalizer without a domain. */
const QUALIFIES_FINALIZERS =
  /^(|apps|autoscaling|batch|(discovery|flowcontrol\.apiserver|networking|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

/** The rules of a kind. */
export function strategyOf({ custom, resource }: ResourceSchema): Strategy {
  if (custom) return customStrategy;
  const own = getField(builtInStrategies, qualifiedName(resource));
  return {
    rules: builtInRules,
    qualifiesFinalizers: QUALIFIES_FINALIZERS.test(resource.group),
    convert({ kind, apiVersion }, to) {
      throw notSimulated(`converting a ${kind} from ${apiVersion} to ${to.apiVersion}`);
    },
    ...own,
    setDefaults(object, node) {
      fillDefaults(object, node, builtInDefaults);
      own?.setDefaults?.(object, node);
    },
  };
}
