import { dnsLabel, dnsSubdomain, qualifiedName } from "../../../../meta/names.js";
import {
  alwaysNamed,
  atLeast,
  fields,
  forbidden,
  immutable,
  labelSelector,
  named,
  nonNegative,
  nonNegativeQuantity,
  oneOf,
  positiveQuantity,
  repeats,
  required,
  requiredBecause,
  unique,
  when,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import {
  type Check,
  check,
  rulesOf,
  seenAs,
  type TypeRules,
  unchecked,
} from "../../../../schema/rules/rules.js";
import { accessModes, immutableAtRoot } from "./claims.js";
import { alwaysOneOf, noBacksteps, present } from "./pods/common.js";
import { volumeRules } from "./pods/volumes.js";
import { driverName, firstOf, namedIfGiven, namedInAnyCase } from "./common.js";

/** A volume's sources in the order in which the server looks for one. */
const SOURCES = `hostPath gcePersistentDisk awsElasticBlockStore glusterfs flocker nfs rbd quobyte
  cephfs iscsi cinder fc flexVolume azureFile vsphereVolume photonPersistentDisk portworxVolume
  azureDisk scaleIO local storageos csi`.split(/\s+/);

function checkVolume(spec: Field): void {
  const [first, ...more] = present(spec, SOURCES);
  if (!first) spec.required("must specify a volume type");
  for (const source of more.filter(({ path }) => !path.endsWith("flexVolume")))
    source
      .named(source.path.replace(/.*\./, "").replace("cephfs", "cephFS"))
      .forbidden("may not specify more than 1 volume type");
  if (!isStored(spec))
    return requiredBecause("has to be specified in the context of inline volumes")(spec.at("csi"));
  if (first?.path === "spec.local")
    requiredBecause("Local volume requires node affinity")(spec.at("nodeAffinity"));
  const reclaim = spec.at("persistentVolumeReclaimPolicy");
  if (/^\/[/.]*$/.test(spec.at("hostPath", "path").text) && reclaim.text === "Recycle")
    reclaim.forbidden("may not be 'recycle' for a hostPath mount of '/'");
  if (spec.at("volumeAttributesClassName").value !== undefined && !spec.at("csi").isSet)
    spec.at("csi").required("has to be specified when using volumeAttributesClassName");
}

function checkVolumeUpdate(spec: Field): void {
  // The secret for expanding a volume can be added later.
  const expansion = spec.at("csi", "controllerExpandSecretRef");
  const isChanged = (source: Field): boolean =>
    source.path === "spec.csi" && source.isSet && source.old && !expansion.old
      ? Object.keys({ ...(source.value as object), ...source.old }).some(
          (name) => name !== "controllerExpandSecretRef" && source.at(name).isChanged,
        )
      : source.isChanged;
  if (SOURCES.some((name) => isChanged(spec.at(name))))
    spec
      .at("persistentvolumesource")
      .forbidden("spec.persistentvolumesource is immutable after creation");
  immutableAtRoot(spec.at("volumeMode"), "volumeMode");
  if (spec.at("nodeAffinity").old) immutableAtRoot(spec.at("nodeAffinity"), "nodeAffinity");
  const attributes = spec.at("volumeAttributesClassName");
  if (attributes.old && attributes.value === undefined)
    attributes.forbidden("update from non-nil value to nil is forbidden");
}

/** An attachment's inline volume has no size of its own. */
const isStored = (field: Field): boolean => field.root.at("kind").text === "PersistentVolume";

const notInline = when(
  (field) => !isStored(field),
  forbidden("may not be specified in the context of inline volumes"),
);

function checkCapacity(capacity: Field): void {
  required(capacity);
  if (String(capacity.keys) !== "storage") capacity.unsupported(["storage"]);
  for (const name of capacity.keys)
    check(capacity.key(name), [nonNegativeQuantity, positiveQuantity]);
}

const secret = fields({
  name: [required, named(dnsSubdomain)],
  namespace: [required, named(dnsLabel)],
});

/** The sources that have a type of their own in a persistent volume, and the rules of a pod's. */
const likePods = volumeRules.flatMap(([type, rules]): [string, TypeRules][] =>
  /\.(AzureFile|CephFS|Cinder|Flex|Glusterfs|ISCSI|RBD|ScaleIO|StorageOS)VolumeSource$/.test(type)
    ? [[type.replace("VolumeSource", "PersistentVolumeSource"), rules]]
    : [],
);

const frozen =
  (name: string): Check =>
  (field) =>
    field.isChanged && field.forbidden(`updates to ${name} are forbidden.`);

const parameters: Check = (map) =>
  map.keys.includes("") && map.invalid("field can not be empty.", "");

function checkTopologies(terms: Field): void {
  const setOf = (term: Field): string =>
    term
      .at("matchLabelExpressions")
      .items.map((each) =>
        [
          each.at("key").text,
          ...each
            .at("values")
            .items.map(({ text }) => text)
            .sort(),
        ].join(),
      )
      .sort()
      .join(";");
  const all = terms.items.map((term) => term.at("matchLabelExpressions").holding(setOf(term)));
  // The server also takes an empty term for a repeat.
  for (const term of [...repeats(all), ...all.filter(({ isSet }) => !isSet)]) term.duplicate("");
}

/** The rules of persistent volumes and `storage.k8s.io`. */
export const storageRules = [
  likePods,
  rulesOf("core.v1", {
    PersistentVolume: { spec: when((spec) => spec.isUpdate, checkVolumeUpdate) },
    PersistentVolumeSpec: {
      ...firstOf(SOURCES, { gcePersistentDisk: "persistentDisk" }),
      flexVolume: [],
      $: checkVolume,
      accessModes: [unchecked, required, accessModes],
      capacity: [when(isStored, checkCapacity), notInline],
      claimRef: notInline,
      persistentVolumeReclaimPolicy: (policy) =>
        !isStored(policy) &&
        policy.isSet &&
        policy.text !== "Retain" &&
        policy.forbidden("may only be Retain in the context of inline volumes"),
      storageClassName: [named(dnsSubdomain), notInline],
      volumeAttributesClassName: [
        (name) => name.value === "" && name.required("an empty string is disallowed"),
        named(dnsSubdomain),
      ],
    },
    VolumeNodeAffinity: { required: requiredBecause("must specify required node constraints") },
    LocalVolumeSource: { path: [required, noBacksteps] },
    CSIPersistentVolumeSource: {
      controllerExpandSecretRef: secret,
      controllerPublishSecretRef: secret,
      driver: driverName,
      nodeExpandSecretRef: secret,
      nodePublishSecretRef: secret,
      volumeHandle: required,
    },
    TopologySelectorTerm: { matchLabelExpressions: unique("key") },
    TopologySelectorLabelRequirement: {
      key: alwaysNamed(qualifiedName),
      values: [required, unique()],
    },
  }),
  rulesOf("storage.v1", {
    StorageClass: {
      allowedTopologies: checkTopologies,
      parameters: [parameters, frozen("parameters")],
      provisioner: [required, namedInAnyCase(qualifiedName), frozen("provisioner")],
      reclaimPolicy: [unchecked, oneOf("Delete", "Retain"), frozen("reclaimPolicy")],
      volumeBindingMode: immutable,
    },
    VolumeAttributesClass: {
      driverName: [required, namedInAnyCase(qualifiedName), frozen("driverName")],
      parameters: [
        requiredBecause("must contain at least one key/value pair"),
        parameters,
        frozen("parameters"),
      ],
    },
    CSIDriverSpec: {
      attachRequired: (field) => immutable(field.named("attachedRequired")),
      fsGroupPolicy: alwaysOneOf("File", "None", "ReadWriteOnceWithFSType"),
      tokenRequests: unique("audience"),
      volumeLifecycleModes: [
        immutable,
        (modes) =>
          modes.items.forEach(({ text }) =>
            alwaysOneOf("Persistent", "Ephemeral")(modes.holding(text)),
          ),
      ],
    },
    TokenRequest: {
      expirationSeconds: atLeast(600, "may not specify a duration less than 10 minutes"),
    },
    CSINodeSpec: { drivers: unique("name") },
    CSINodeDriver: {
      $: (driver) =>
        driver.old &&
        !driver.at("name").isChanged &&
        driver.isChanged &&
        driver.parent.invalid("field is immutable", driver.value),
      allocatable: fields({ count: nonNegative }),
      name: driverName,
      nodeID: [
        required,
        (id) => id.text.length > 256 && id.invalid("must be 256 characters or less"),
      ],
      topologyKeys: (keys) => {
        const all = keys.items.map(({ text }) => keys.parent.holding(text));
        for (const key of all) check(key, [required, alwaysNamed(qualifiedName)]);
        for (const key of repeats(all)) key.duplicate();
      },
    },
    CSIStorageCapacity: {
      capacity: nonNegativeQuantity,
      nodeTopology: [labelSelector, immutable],
      storageClassName: [alwaysNamed(dnsSubdomain), immutable],
    },
    VolumeAttachment: { spec: immutable },
    VolumeAttachmentSpec: {
      attacher: [required, when(({ isUpdate }) => !isUpdate, ...driverName)],
      nodeName: alwaysNamed(dnsSubdomain),
    },
    VolumeAttachmentSource: {
      $(source) {
        if (source.keys.length === 0)
          source.required("must specify exactly one of inlineVolumeSpec and persistentVolumeName");
        if (source.keys.length === 2)
          source.forbidden("must specify exactly one of inlineVolumeSpec and persistentVolumeName");
      },
      inlineVolumeSpec: seenAs((spec) => (spec.parent.keys.length === 1 ? spec : undefined)),
      persistentVolumeName: when(
        ({ parent }) => parent.keys.length === 1,
        namedIfGiven(dnsSubdomain),
      ),
    },
  }),
].flat();
