import { dnsLabel, dnsSubdomain } from "../../../../../meta/names.js";
import {
  alwaysNamed,
  annotations,
  atLeast,
  between,
  each,
  fields,
  labels,
  maxBytes,
  named,
  repeats,
  required,
  requiredBecause,
  when,
} from "../../../../../schema/rules/checks.js";
import type { Field } from "../../../../../schema/rules/field.js";
import {
  type Check,
  check,
  rulesOf,
  seenAs,
  type TypeRules,
} from "../../../../../schema/rules/rules.js";
import { descendingPath, filePath, noBacksteps } from "./common.js";
import { resourceFieldRef, volumeFieldRef } from "./environment.js";

/** A volume's sources in the order in which the server looks for one. */
const SOURCES = `emptyDir hostPath gitRepo gcePersistentDisk awsElasticBlockStore secret nfs iscsi
  glusterfs flocker persistentVolumeClaim rbd cinder cephfs quobyte downwardAPI fc flexVolume
  configMap azureFile vsphereVolume photonPersistentDisk portworxVolume azureDisk storageos
  projected scaleIO csi ephemeral image`.split(/\s+/);

/** What the server calls a source when it is one too many. */
const MISSPELT: Readonly<Record<string, string>> = { cephfs: "cephFS", downwardAPI: "downwarAPI" };

const sourcesOf = ({ keys }: Field): string[] => SOURCES.filter((name) => keys.includes(name));

const volume: TypeRules = {
  ...Object.fromEntries(
    SOURCES.map((name) => [
      name,
      seenAs((source) =>
        sourcesOf(source.parent)[0] === name
          ? source.named(name === "gcePersistentDisk" ? "persistentDisk" : name)
          : undefined,
      ),
    ]),
  ),
  name: [required, named(dnsLabel)],
  $(volume) {
    const [first, ...more] = sourcesOf(volume);
    if (!first) volume.required("must specify a volume type");
    for (const name of more)
      volume
        .at(name)
        .named(MISSPELT[name] ?? name)
        .forbidden("may not specify more than 1 volume type");
    const initiator = volume.at("iscsi", "initiatorName");
    const name = volume.at("name");
    if (
      first === "iscsi" &&
      initiator.isSet &&
      `${name.text}:${volume.at("iscsi", "targetPortal").text}`.length > 64
    )
      name.invalid(
        "Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is specified.",
      );
  },
};

const mode = between(0, 0o777, "must be a number between 0 and 0777 (octal), both inclusive");

/** The files of the downward API, whose faults the server reports with no `items[i]` in the path. */
const downwardFiles: Check = each((item) => {
  const file = item.parent.parent.holding(item.value);
  const [field, resource] = [file.at("fieldRef"), file.at("resourceFieldRef")];
  filePath(file.at("path"));
  mode(file.at("mode"));
  if (field.isSet) volumeFieldRef(field);
  if (field.isSet && resource.isSet)
    file.invalid("fieldRef and resourceFieldRef can not be specified simultaneously", "resource");
  else if (!field.isSet && !resource.isSet)
    file.required("one of fieldRef and resourceFieldRef is required");
  else if (resource.isSet)
    check(
      resource,
      resource.at("containerName").isSet ? resourceFieldRef : fields({ containerName: required }),
    );
});

const projections: Check = (sources) => {
  const paths = sources.items.flatMap((source) =>
    ["secret", "configMap", "downwardAPI"].flatMap((name) =>
      source.at(name, "items").items.map((item) => item.at("path")),
    ),
  );
  for (const path of repeats(paths)) {
    const projection = path.parent.parent.parent;
    sources.parent.invalid(
      "conflicting duplicate paths",
      projection.at("name").value ?? path.value,
    );
  }
  for (const source of sources.items) {
    if (source.keys.length > 1)
      source.forbidden("may not specify more than 1 volume type per source");
    const token = source.at("serviceAccountToken");
    if (token.isSet && !token.at("path").isSet) sources.parent.at("path").required();
  }
};

/** The names of iSCSI targets and initiators. */
export const iscsiName: Check = (name) => {
  const { text } = name;
  const valid =
    /^(iqn\.\d{4}-\d{2}\.[-.A-Za-z\d]+:[^,;*&$|\s]+|eui.[A-Za-z\d]{16}|naa.[A-Za-z\d]{32})$/;
  if (!text || valid.test(text)) return;
  name.invalid(
    /^(iqn|eui|naa)/.test(text)
      ? "must be valid format"
      : "must be valid format starting with iqn, eui, or naa",
  );
};

const needs = (...names: string[]): TypeRules =>
  Object.fromEntries(names.map((name) => [name, required]));
const partition = between(0, 255, "must be between 1 and 255, inclusive");
const namedSecret = fields({ name: required });

/** The metadata of a template for claims. */
export const templateMetadata: readonly Check[] = [
  fields({ labels, annotations }),
  (metadata) =>
    metadata.keys
      .filter((name) => !/^(labels|annotations)$/.test(name))
      .forEach((name) => metadata.at(name).forbidden("cannot be set")),
];

/** The rules of a pod's volumes. Persistent volumes have some of the same sources. */
export const volumeRules = rulesOf("core.v1", {
  Volume: volume,
  EmptyDirVolumeSource: {
    sizeLimit: (size) =>
      size.text.startsWith("-") &&
      size.forbidden("SizeLimit field must be a valid resource quantity"),
  },
  HostPathVolumeSource: { path: [required, noBacksteps] },
  PersistentVolumeClaimVolumeSource: needs("claimName"),
  EphemeralVolumeSource: needs("volumeClaimTemplate"),
  PersistentVolumeClaimTemplate: {
    metadata: templateMetadata,
  },

  KeyToPath: { key: required, path: filePath, mode },
  ConfigMapVolumeSource: { name: required, defaultMode: mode },
  SecretVolumeSource: { secretName: required, defaultMode: mode },
  DownwardAPIVolumeSource: { items: downwardFiles, defaultMode: mode },
  ProjectedVolumeSource: { sources: projections, defaultMode: mode },
  ConfigMapProjection: needs("name"),
  SecretProjection: needs("name"),
  DownwardAPIProjection: { items: downwardFiles },
  ServiceAccountTokenProjection: {
    expirationSeconds: [
      atLeast(600, "may not specify a duration less than 10 minutes"),
      (seconds) =>
        seconds.number > 2 ** 32 &&
        seconds.invalid("may not specify a duration larger than 2^32 seconds"),
    ],
    path: when(
      (path) => path.isSet,
      (path) => filePath(path.parent.parent.parent.parent.at("path").holding(path.value)),
    ),
  },

  CSIVolumeSource: {
    driver: [required, maxBytes(63), alwaysNamed((name) => dnsSubdomain(name.toLowerCase()))],
    nodePublishSecretRef: fields({ name: [required, named(dnsSubdomain)] }),
  },
  NFSVolumeSource: {
    server: required,
    path: [
      required,
      (path) => !path.text.startsWith("/") && path.invalid("must be an absolute path"),
    ],
  },
  GitRepoVolumeSource: { repository: required, directory: descendingPath },
  ISCSIVolumeSource: {
    targetPortal: required,
    iqn: [required, iscsiName],
    initiatorName: (name) => iscsiName(name.named("initiatorname")),
    lun: between(0, 255),
    secretRef: when(
      ({ parent }) => parent.at("chapAuthDiscovery").value || parent.at("chapAuthSession").value,
      required,
    ),
  },
  AzureFileVolumeSource: needs("secretName", "shareName"),
  CephFSVolumeSource: needs("monitors"),
  CinderVolumeSource: { volumeID: required, secretRef: namedSecret },
  FlexVolumeSource: needs("driver"),
  GlusterfsVolumeSource: needs("endpoints", "path"),
  RBDVolumeSource: needs("monitors", "image"),
  ScaleIOVolumeSource: needs("gateway", "system", "volumeName"),
  StorageOSVolumeSource: {
    volumeName: [required, named(dnsLabel)],
    volumeNamespace: named(dnsLabel),
    secretRef: namedSecret,
  },
  FCVolumeSource: {
    targetWWNs(names) {
      const hasIds = names.parent.at("wwids").isSet;
      if (!names.isSet && !hasIds)
        names.required("must specify either targetWWNs or wwids, but not both");
      if (names.isSet && hasIds)
        names.invalid("targetWWNs and wwids can not be specified simultaneously");
    },
    lun: when(
      ({ parent }) => parent.at("targetWWNs").isSet,
      requiredBecause("lun is required if targetWWNs is specified"),
      between(0, 255),
    ),
  },
  AWSElasticBlockStoreVolumeSource: { volumeID: required, partition },
  GCEPersistentDiskVolumeSource: { pdName: required, partition },
  AzureDiskVolumeSource: {
    diskName: required,
    diskURI(uri) {
      const start = uri.parent.at("kind").text === "Managed" ? "/subscriptions/" : "https://";
      required(uri);
      if (!uri.text.startsWith(start)) uri.unsupported([`${start}...`]);
    },
  },
  FlockerVolumeSource: {
    datasetName: (name) => name.text.includes("/") && name.invalid("must not contain '/'"),
    $(source) {
      if (source.keys.length === 0)
        source.required("one of datasetName and datasetUUID is required");
      if (source.keys.length > 1)
        source.invalid(
          "datasetName and datasetUUID can not be specified simultaneously",
          "resource",
        );
    },
  },
  QuobyteVolumeSource: {
    registry(registry) {
      const detail = "must be a host:port pair or multiple pairs separated by commas";
      if (!registry.isSet) registry.required(detail);
      else if (!registry.text.split(",").every((pair) => pair.includes(":")))
        registry.invalid(detail);
    },
    volume: required,
  },
  PhotonPersistentDiskVolumeSource: needs("pdID"),
  PortworxVolumeSource: needs("volumeID"),
  VsphereVirtualDiskVolumeSource: needs("volumePath"),
});
