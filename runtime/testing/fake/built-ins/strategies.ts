import {
  contentOf,
  customStrategy,
  type Strategy,
  type SubresourceRules,
} from "../../../apiserver/kinds/strategy.js";
import { deepEqual, type Fields, getField, setField } from "../../../util/json.js";
import type { UnknownObject } from "../../../meta/object.js";
import { qualifiedName } from "../../../meta/resource.js";
import type { ResourceSchema } from "../../../meta/schema.js";
import {
  duplicateValue,
  type FieldError,
  forbiddenValue,
  invalidValue,
  tooLong,
} from "../../../schema/field-errors.js";
import { isEmpty, valueAt, withValueAt } from "../../../schema/json.js";
import { configKey, dns1035Label, dnsLabel, pathSegment } from "../../../meta/names.js";
import { fillDefaults } from "../../../schema/built-in-defaults/defaults.js";
import { builtInDefaults } from "../../../schema/built-in-defaults/index.js";
import { customResourceDefinitions } from "../crds/strategy.js";
import { notSimulated } from "../not-simulated.js";
import { namespaces } from "./namespaces.js";
import { keepQosClass, preparePod } from "./pod-preparation.js";
import { hasEnded } from "./pods.js";
import { builtInRules } from "./rules/index.js";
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
const binding: Strategy = { ...rbac, immutable: ["roleRef"] };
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

const startsPending: Strategy = {
  prepare: (object, old) => (old ? object : withValueAt(object, ["status", "phase"], "Pending")),
};

function checkImmutable(object: UnknownObject, old: UnknownObject): FieldError[] {
  if (old.immutable !== true) return [];
  return ["immutable", "data", "binaryData"]
    .filter((field) => !deepEqual(object[field], old[field]))
    .map((field) => forbiddenValue(field, "field is immutable when `immutable` is set"));
}

function checkKeys({ data, binaryData }: UnknownObject): FieldError[] {
  return Object.entries({ data, binaryData }).flatMap(([field, entries]) =>
    Object.keys(entries ?? {}).flatMap((key) =>
      configKey(key).map((fault) => invalidValue(`${field}[${key}]`, key, fault)),
    ),
  );
}

const MAX_DATA_BYTES = 2 ** 20;

function checkSize({ kind, data, binaryData }: UnknownObject): FieldError[] {
  const size = (entries: unknown, encoding: BufferEncoding): number =>
    Object.values((entries ?? {}) as Record<string, string>).reduce(
      (sum, text) => sum + Buffer.byteLength(text, encoding),
      0,
    );
  const isSecret = kind === "Secret";
  const bytes = size(data, isSecret ? "base64" : "utf8") + size(binaryData, "base64");
  return bytes > MAX_DATA_BYTES ? [tooLong(isSecret ? "data" : "[]", MAX_DATA_BYTES)] : [];
}

const configuration: Strategy = {
  validate: (object) => [...checkKeys(object), ...checkSize(object)],
  validateUpdate: checkImmutable,
};

const secrets: Strategy = {
  ...configuration,
  setDefaults(secret) {
    const data = { ...(secret.data as Fields) };
    for (const [key, text] of Object.entries((secret.stringData ?? {}) as Record<string, string>)) {
      setField(data, key, Buffer.from(text).toString("base64"));
    }
    if (!isEmpty(data)) secret.data = data;
    delete secret.stringData;
    secret.type ||= "Opaque";
  },
  immutable: ["type"],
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

function checkPorts(service: UnknownObject): FieldError[] {
  const ports = (valueAt(service, ["spec", "ports"]) ?? []) as Fields[];
  const seen = new Set<string>();
  const repeats = (key: string): boolean => seen.size === seen.add(key).size;
  return ports.flatMap(({ name, port, protocol }, i) => [
    ...(name && repeats(`name ${name}`) ? [duplicateValue(`spec.ports[${i}].name`, name)] : []),
    ...(repeats(`${protocol} ${port}`)
      ? [duplicateValue(`spec.ports[${i}]`, { port, protocol })]
      : []),
  ]);
}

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
  configmaps: configuration,
  endpoints: upserted,
  events: { ...events, nameRule: pathSegment, fieldAliases: { source: "source.component" } },
  limitranges: upserted,
  namespaces,
  nodes: { createsStatus: true, subresources: { proxy: proxy("Node") } },
  persistentvolumeclaims: { ...returned, ...startsPending },
  persistentvolumes: { ...returned, ...startsPending },
  pods,
  podtemplates: { ...ofContent, ...returned, prepare: prepareTemplateAt("template") },
  replicationcontrollers: { ...replicated, orphansByDefault: true },
  resourcequotas: returned,
  secrets,
  serviceaccounts: {
    ...returned,
    subresources: { token: created("authentication.k8s.io", "TokenRequest") },
  },
  services: {
    ...upserted,
    ...returned,
    nameRule: dns1035Label,
    validate: checkPorts,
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

  "clusterrolebindings.rbac.authorization.k8s.io": binding,
  "clusterroles.rbac.authorization.k8s.io": rbac,
  "rolebindings.rbac.authorization.k8s.io": binding,
  "roles.rbac.authorization.k8s.io": rbac,

  "ingressclasses.networking.k8s.io": ofSpec,
  "ingresses.networking.k8s.io": ofSpec,
  "ipaddresses.networking.k8s.io": { nameRule: pathSegment },
  "networkpolicies.networking.k8s.io": ofSpec,
  "servicecidrs.networking.k8s.io": statusOnly,
  "endpointslices.discovery.k8s.io": {
    desiredState: (slice) => [contentOf(slice), slice.metadata.labels],
  },

  "csidrivers.storage.k8s.io": {
    ...ofSpec,
    ...versioned,
    ...returned,
    prepare: (driver, old) =>
      old ? driver : withValueAt(driver, ["metadata", "generation"], undefined),
  },
  "csinodes.storage.k8s.io": { ...versioned, ...returned },
  "csistoragecapacities.storage.k8s.io": versioned,
  "storageclasses.storage.k8s.io": returned,
  "volumeattachments.storage.k8s.io": { ...versioned, ...returned, ...statusOnly },
  "volumeattributesclasses.storage.k8s.io": returned,

  "deviceclasses.resource.k8s.io": { ...ofSpec, ...returned },
  "resourceclaims.resource.k8s.io": { ...returned, ...statusOnly },
  "resourceclaimtemplates.resource.k8s.io": returned,
  "resourceslices.resource.k8s.io": { ...ofSpec, ...returned },

  "mutatingwebhookconfigurations.admissionregistration.k8s.io": { ...ofContent, ...versioned },
  "validatingwebhookconfigurations.admissionregistration.k8s.io": { ...ofContent, ...versioned },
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
  "leases.coordination.k8s.io": { ...versioned, ...upserted },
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
