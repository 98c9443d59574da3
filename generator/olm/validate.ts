import { gzipSync } from "node:zlib";
import semver from "semver";
import type { PolicyRule } from "../../runtime/controller/rbac/permissions.js";
import { dnsSubdomain, labelValue } from "../../runtime/meta/names.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { groupOf } from "../../runtime/meta/resource.js";
import type { Fields } from "../../runtime/util/json.js";
import { layout } from "../scaffold/layout.js";
import { bundleFiles } from "./files.js";
import {
  type Bundle,
  bundleKey,
  type Finding,
  modesOf,
  olmLayout,
  type OwnedCrd,
} from "./model.js";

/** What `registry+v1` takes beside the ClusterServiceVersion and the CRDs that it owns. */
const KINDS = new Set(
  `ClusterRole ClusterRoleBinding ConfigMap ConsoleCLIDownload ConsoleLink ConsolePlugin
  ConsoleQuickStart ConsoleYAMLSample NetworkPolicy PodDisruptionBudget PodMonitor PriorityClass
  PrometheusRule Role RoleBinding Secret Service ServiceAccount ServiceMonitor
  VerticalPodAutoscaler`.split(/\s+/),
);
/** OLM unpacks a bundle into one ConfigMap. */
const MOST_COMPRESSED_BYTES = 2 ** 20;
const MOST_ANNOTATION_BYTES = 2 ** 18;
/** OLM finds these only when they are spelt so. */
const ANNOTATIONS = [
  "olm.skipRange",
  "olm.properties",
  "olm.operatorGroup",
  "olm.operatorNamespace",
  "olm.targetNamespaces",
];
/** OLM's ranges have no `^`, `~` or short versions. */
const COMPARISON = /^(?:[<>]=?|==?|!=?)?\d+\.(?:x|\d+\.(?:x|\d+(?:-[\w.-]+)?))$/;
const IMAGE =
  /^(?:[\w.-]+(?::\d+)?\/)?[a-z\d]+(?:(?:[./_]|__|-+)[a-z\d]+)*(?::\w[\w.-]{0,127})?(?:@[a-z\d]+:[a-f\d]{32,})?$/;

/** What would make OLM, or Operator SDK's default validators, refuse a bundle or warn of it. */
export function validateBundle(bundle: Bundle): Finding[] {
  const checks = [names, upgrades, modes, kinds, objects, sizes];
  return [...bundle.findings, ...checks.flatMap((check) => [...check(bundle)])];
}

/** The entry of the ClusterServiceVersion that an object belongs to. */
export function entryFor(
  { csv }: Bundle,
  { apiVersion, kind }: UnknownObject,
): OwnedCrd | undefined {
  return csv.spec.customresourcedefinitions.owned.find(
    (entry) =>
      entry.kind === kind &&
      `${entry.name.replace(/^[^.]*\./, "")}/${entry.version}` === apiVersion,
  );
}

function* names({ csv, annotations }: Bundle): Iterable<Finding> {
  for (const name of [csv.metadata.name, csv.spec.replaces ?? []].flat()) {
    if (dnsSubdomain(name).length + labelValue(name).length === 0) continue;
    yield {
      problem: `${name} cannot name a ClusterServiceVersion`,
      remedy: "keep it to 63 characters, and the version free of capitals and of +",
    };
  }
  for (const { image } of csv.spec.relatedImages as { image: string }[]) {
    if (IMAGE.test(image)) continue;
    yield {
      problem: `${JSON.stringify(image)} is not the name of an image`,
      remedy: "write it like registry.example.com/shop:0.1.0",
    };
  }
  for (const key of Object.keys(csv.metadata.annotations)) {
    const meant = ANNOTATIONS.find((each) => each.toLowerCase() === key.toLowerCase());
    if (meant && meant !== key)
      yield { problem: `OLM would not see the annotation ${key}`, remedy: `spell it ${meant}` };
  }
  const channels = annotations[bundleKey("channels")];
  const all = `${channels},${annotations[bundleKey("channel.default")] ?? channels}`;
  if (!all.split(",").every((channel) => /^\w[\w.-]*$/.test(channel)))
    yield {
      problem: "a channel has no name, or one with other than letters, digits, dots and dashes",
      remedy: `correct the flags or ${olmLayout.annotations}`,
    };
}

function* upgrades({ csv }: Bundle): Iterable<Finding> {
  const { version, minKubeVersion } = csv.spec;
  const range = csv.metadata.annotations["olm.skipRange"];
  const remedy = `write it like ">=0.1.0 <${version}"`;
  if (range !== undefined) {
    const parts = range.replace(/(?<=[<>=]) +/g, "").split("||");
    if (
      !parts.every((part) =>
        part
          .trim()
          .split(/ +/)
          .every((each) => COMPARISON.test(each)),
      )
    )
      yield { problem: `OLM cannot read the skipRange ${JSON.stringify(range)}`, remedy };
    else if (semver.satisfies(version, range, { includePrerelease: true }))
      yield { problem: `the skipRange ${range} takes in this release itself`, remedy };
  }
  if (!minKubeVersion)
    yield {
      problem: "the bundle can be installed on any version of Kubernetes",
      remedy: `set spec.minKubeVersion in ${olmLayout.base}`,
      isWarning: true,
    };
}

function* modes({ csv }: Bundle): Iterable<Finding> {
  const supported = modesOf(csv);
  const remedy = `remove spec.installModes from ${olmLayout.base}`;
  const converts = csv.spec.webhookdefinitions?.some(({ type }) => type === "ConversionWebhook");
  if (supported.length === 0) yield { problem: "no install mode is supported", remedy };
  else if (converts && supported.join() !== "AllNamespaces")
    yield { problem: "with a conversion webhook, OLM allows only AllNamespaces", remedy };
}

function* kinds(bundle: Bundle): Iterable<Finding> {
  const { csv, crds, examples } = bundle;
  const { owned } = csv.spec.customresourcedefinitions;
  const exemplified = new Set(examples.map((example) => entryFor(bundle, example)?.name));
  for (const { name, version, kind } of owned) {
    const { spec } = crds.find(({ metadata }) => metadata.name === name) ?? {};
    if (
      spec?.names.kind === kind &&
      spec?.versions.some((each) => each.name === version && each.served)
    )
      continue;
    yield {
      problem: `${olmLayout.base} describes ${name} at ${version}, which no CRD serves under that name and kind`,
      remedy: "correct the entry, or remove it",
    };
  }
  for (const { metadata, spec } of crds) {
    const { name } = metadata;
    if (!owned.some((entry) => entry.name === name))
      yield { problem: `${name} serves no version`, remedy: `remove it from ${layout.crds}` };
    else if (!exemplified.has(name))
      yield {
        problem: `there is no example of ${spec.names.kind}`,
        remedy: `put one in ${layout.samples}`,
        isWarning: true,
      };
  }
  for (const example of examples) {
    if (entryFor(bundle, example)) continue;
    yield {
      problem: `the sample ${example.kind} ${example.metadata.name} is of ${example.apiVersion}, which is not served`,
      remedy: `give it a served version of ${groupOf(example.apiVersion)}`,
    };
  }
}

function* objects(bundle: Bundle): Iterable<Finding> {
  const seen = new Set<string>();
  for (const object of [...bundle.crds, ...bundle.objects]) {
    const id = `the ${object.kind} ${object.metadata.name}`;
    if (seen.has(id)) yield { problem: `${id} is there twice`, remedy: "remove one" };
    seen.add(id);
  }
  for (const object of bundle.objects) {
    const id = `the ${object.kind} ${object.metadata.name}`;
    const { maxUnavailable, minAvailable } = (object.spec ?? {}) as Fields;
    if (!object.metadata.name)
      yield { problem: `a ${object.kind} has only a generateName`, remedy: "give it a name" };
    if (!KINDS.has(object.kind))
      yield {
        problem: `a bundle cannot hold ${id}`,
        remedy:
          object.kind === "CustomResourceDefinition"
            ? `move it to ${layout.crds}`
            : "have the operator create it, or move it to config/default, which only Kustomize reads",
      };
    if (
      object.kind === "PodDisruptionBudget" &&
      (maxUnavailable === 0 || maxUnavailable === "0%" || minAvailable === "100%")
    )
      yield { problem: `${id} would keep nodes from being drained`, remedy: "let one pod go" };
    if (object.kind === "PriorityClass" && object.globalDefault)
      yield { problem: `${id} would apply to every pod`, remedy: "remove its globalDefault" };
    if (
      object.kind.endsWith("Role") &&
      (object.rules as PolicyRule[] | undefined)?.some(changesConstraints)
    )
      yield {
        problem: `${id} could change OpenShift's own security context constraints`,
        remedy: "name the operator's own in resourceNames",
      };
  }
}

function changesConstraints({ resources = [], verbs, resourceNames }: PolicyRule): boolean {
  return (
    resources.includes("securitycontextconstraints") &&
    verbs.some((verb) => ["*", "delete", "patch", "update"].includes(verb)) &&
    !resourceNames?.length
  );
}

function* sizes(bundle: Bundle): Iterable<Finding> {
  const kib = (bytes: number): string => `${Math.ceil(bytes / 1024)} KiB`;
  const annotated = Buffer.byteLength(
    Object.entries(bundle.csv.metadata.annotations).flat().join(""),
  );
  if (annotated > MOST_ANNOTATION_BYTES)
    yield {
      problem: `the examples and other annotations take ${kib(annotated)}, over the limit of ${kib(MOST_ANNOTATION_BYTES)}`,
      remedy: `move large samples into a folder below ${layout.samples}`,
    };
  const files = [...bundleFiles(bundle).values()];
  const compressed = files.reduce((sum, text) => sum + gzipSync(text).length, 0);
  if (compressed > MOST_COMPRESSED_BYTES)
    yield {
      problem: `the bundle takes ${kib(compressed)} compressed, over OLM's limit of ${kib(MOST_COMPRESSED_BYTES)}`,
      remedy: "use a smaller icon, or shorten the descriptions in the CRDs",
    };
}
