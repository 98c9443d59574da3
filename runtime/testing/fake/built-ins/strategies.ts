import { deepEqual, type Fields, setField } from "../../../util/json.js";
import type { UnknownObject } from "../../../meta/object.js";
import {
  duplicateValue,
  type FieldError,
  forbiddenValue,
  invalidValue,
  tooLong,
} from "../../../schema/field-errors.js";
import { isEmpty, valueAt, withValueAt } from "../../../schema/json.js";
import { configKey, dns1035Label, dnsLabel, pathSegment } from "../../../schema/names.js";
import { contentOf, type Strategy } from "../../../apiserver/kinds/strategy.js";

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
  scale: {
    specReplicasPath: ".spec.replicas",
    statusReplicasPath: ".status.replicas",
    labelSelectorPath: ".spec.selector",
  },
  setDefaults(object) {
    object.spec = { replicas: 1, ...(object.spec as Fields) };
  },
  validate({ spec }) {
    const { replicas } = spec as { replicas: number };
    return replicas < 0
      ? [invalidValue("spec.replicas", replicas, "must be greater than or equal to 0")]
      : [];
  },
};

const selecting: Strategy = { immutable: ["spec.selector"] };

function inPhase(object: UnknownObject, phase: string): UnknownObject {
  return withValueAt(object, ["status", "phase"], phase);
}

const startsPending: Strategy = {
  prepare: (object, old) => (old ? object : inPhase(object, "Pending")),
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

/** Where a Namespace lists what must be cleaned up before it goes. */
export const NAMESPACE_FINALIZERS: readonly string[] = ["spec", "finalizers"];

/** The finalizers in a Namespace's spec. */
export function namespaceFinalizers(namespace: UnknownObject): string[] {
  return (valueAt(namespace, NAMESPACE_FINALIZERS) ?? []) as string[];
}

function labelWithName({ metadata }: UnknownObject): void {
  if (!metadata.name) return;
  metadata.labels = { ...metadata.labels, "kubernetes.io/metadata.name": metadata.name };
}

const namespaces: Strategy = {
  ...returned,
  nameRule: dnsLabel,
  fieldSubresources: { finalize: NAMESPACE_FINALIZERS },
  setDefaults(namespace) {
    labelWithName(namespace);
    namespace.status = { phase: "Active", ...(namespace.status as Fields) };
  },
  prepare(namespace, old) {
    if (old)
      return withValueAt(namespace, NAMESPACE_FINALIZERS, valueAt(old, NAMESPACE_FINALIZERS));
    labelWithName(namespace);
    const finalizers = [...new Set([...namespaceFinalizers(namespace), "kubernetes"])];
    return inPhase(withValueAt(namespace, NAMESPACE_FINALIZERS, finalizers), "Active");
  },
};

/** Whether a pod has run to its end. */
export function hasEnded(pod: UnknownObject): boolean {
  const phase = valueAt(pod, ["status", "phase"]);
  return phase === "Succeeded" || phase === "Failed";
}

const pods: Strategy = {
  ...ofSpec,
  ...returned,
  ...startsPending,
  metadataFixedInStatus: ["ownerReferences"],
  fieldSubresources: { ephemeralcontainers: ["spec", "ephemeralContainers"] },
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

/** How built-in kinds differ from a plain one, by qualified name. */
export const builtInStrategies: Readonly<Record<string, Strategy>> = {
  configmaps: configuration,
  endpoints: upserted,
  events: { ...upserted, nameRule: pathSegment },
  limitranges: upserted,
  namespaces,
  nodes: { createsStatus: true },
  persistentvolumeclaims: { ...returned, ...startsPending },
  persistentvolumes: { ...returned, ...startsPending },
  pods,
  podtemplates: { ...ofContent, ...returned },
  replicationcontrollers: { ...replicated, orphansByDefault: true },
  resourcequotas: returned,
  secrets,
  serviceaccounts: returned,
  services: { ...upserted, ...returned, nameRule: dns1035Label, validate: checkPorts },

  "daemonsets.apps": { ...ofSpec, ...selecting },
  "deployments.apps": {
    ...replicated,
    ...selecting,
    desiredState: ({ spec, metadata }) => [spec, metadata.annotations],
    metadataFixedInStatus: ["labels"],
  },
  "replicasets.apps": { ...replicated, ...selecting },
  "statefulsets.apps": { ...replicated, nameRule: dnsLabel },
  "cronjobs.batch": ofSpec,
  "jobs.batch": { ...ofSpec, orphansByDefault: true },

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
    fieldSubresources: { approval: ["status", "conditions"] },
  },
  "customresourcedefinitions.apiextensions.k8s.io": { ...ofSpec, ...versioned, ...statusOnly },
  "events.events.k8s.io": upserted,
  "flowschemas.flowcontrol.apiserver.k8s.io": { ...ofSpec, ...statusOnly },
  "prioritylevelconfigurations.flowcontrol.apiserver.k8s.io": { ...ofSpec, ...statusOnly },
  "leases.coordination.k8s.io": { ...versioned, ...upserted },
  "poddisruptionbudgets.policy": { ...ofSpec, ...versioned, nameRule: pathSegment },
  "priorityclasses.scheduling.k8s.io": { desiredState: () => null },
  "runtimeclasses.node.k8s.io": { ...versioned, ...upserted },
};

/** The fields of a core Event that `events.k8s.io` calls by other names. */
export const EVENT_RENAMES: readonly (readonly [core: string, events: string])[] = [
  ["involvedObject", "regarding"],
  ["message", "note"],
  ["reportingComponent", "reportingController"],
  ["source", "deprecatedSource"],
  ["count", "deprecatedCount"],
  ["firstTimestamp", "deprecatedFirstTimestamp"],
  ["lastTimestamp", "deprecatedLastTimestamp"],
];
