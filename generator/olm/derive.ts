import { stringifyJson } from "../../runtime/meta/encode.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { groupOf, qualifiedName } from "../../runtime/meta/resource.js";
import { ownedApis } from "./apis.js";
import { installOf } from "./install.js";
import { type Bundle, bundleKey, type Csv, INSTALL_MODES, withoutNamespace } from "./model.js";
import { merged, ownedCrds } from "./owned.js";
import type { Sources } from "./sources.js";
import { convertedCrds, webhookDefinitions, webhookFindings } from "./webhooks.js";

/** What sets one release's bundle apart. */
export interface Release {
  readonly version: string;
  readonly image: string;
  /** The name of the ClusterServiceVersion that it upgrades. */
  readonly replaces?: string | undefined;
  readonly skipRange?: string | undefined;
  /** With commas between them. */
  readonly channels?: string | undefined;
  readonly defaultChannel?: string | undefined;
}

/** The name of an operator's ClusterServiceVersion at some version. */
export const csvName = (operator: string, version: string): string => `${operator}.v${version}`;

/**
 * Two installations for different namespaces cannot share a conversion webhook or an APIService,
 * and would both reconcile the objects that are outside those namespaces.
 */
function installModes({ controllers, webhooks, apis, base }: Sources): Csv["spec"]["installModes"] {
  const canNarrow =
    !apis &&
    controllers.every(({ followsTargets }) => followsTargets) &&
    [...webhooks.hooks.values()].every(({ type }) => type !== "conversion");
  const derived = INSTALL_MODES.map((type) => ({
    type,
    supported: canNarrow || type === "AllNamespaces",
  }));
  return merged(derived, base.spec.installModes, ({ type }) => type);
}

function annotationsOf({ name, annotations }: Sources, release: Release): Record<string, string> {
  const channels = (release.channels ?? annotations[bundleKey("channels")] ?? "alpha")
    .split(",")
    .flatMap((channel) => channel.trim() || []);
  const usual = release.defaultChannel ?? annotations[bundleKey("channel.default")];
  return {
    [bundleKey("package")]: name,
    ...annotations,
    [bundleKey("mediatype")]: "registry+v1",
    [bundleKey("manifests")]: "manifests/",
    [bundleKey("metadata")]: "metadata/",
    [bundleKey("channels")]: channels.join(),
    ...(usual && { [bundleKey("channel.default")]: usual }),
  };
}

/** A list in JSON, with a line for each item. A sample may hold a `bigint`. */
const listOf = (items: readonly object[]): string =>
  `[${items.map((item) => `\n  ${stringifyJson(item)}`).join()}\n]`;

/** A project's bundle for one release. It may be invalid: `validateBundle` tells. */
export function deriveBundle(sources: Sources, release: Release): Bundle {
  const { name, base, crds, samples } = sources;
  const { version, image, replaces, skipRange } = release;
  const install = installOf(sources, image);
  const webhookdefinitions = webhookDefinitions(sources, install.deployment);
  const apis = ownedApis(sources, install.deployment);
  // A console creates an example in the namespace that its user has chosen.
  const examplesOf = (kinds: readonly { group: string; kind: string }[]): UnknownObject[] =>
    samples
      .filter(({ apiVersion, kind }) =>
        kinds.some((each) => each.group === groupOf(apiVersion) && each.kind === kind),
      )
      .map(withoutNamespace);
  const examples = examplesOf(
    crds.map(({ spec }) => ({ group: spec.group, kind: spec.names.kind })),
  );
  const required = base.spec.customresourcedefinitions?.required;
  const provided = new Set([
    ...crds.map(({ metadata }) => metadata.name),
    ...(required ?? []).map((each) => each.name),
    ...(sources.apis?.served.keys() ?? []),
  ]);
  // OLM then waits for these to be served. A `required` CRD would have to come from a catalog.
  const needed = sources.watched
    .filter((resource) => !provided.has(qualifiedName(resource)))
    .map((resource) => ({ group: resource.group, version: resource.version, kind: resource.kind }));

  const csv: Csv = {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "ClusterServiceVersion",
    metadata: {
      name: csvName(name, version),
      ...(base.metadata.labels && { labels: base.metadata.labels }),
      annotations: {
        ...base.metadata.annotations,
        "alm-examples": listOf([...examples, ...examplesOf(apis)]),
        containerImage: image,
        ...(skipRange && { "olm.skipRange": skipRange }),
      },
    },
    spec: {
      ...base.spec,
      version,
      ...(replaces && { replaces }),
      installModes: installModes(sources),
      customresourcedefinitions: { owned: ownedCrds(sources), ...(required && { required }) },
      ...(apis.length > 0 && {
        apiservicedefinitions: { ...base.spec.apiservicedefinitions, owned: apis },
      }),
      nativeAPIs: merged(needed, base.spec.nativeAPIs, (each) => Object.values(each).sort().join()),
      relatedImages: merged(install.images, base.spec.relatedImages, (each) => each.image),
      install: install.strategy,
      ...(webhookdefinitions.length > 0 && { webhookdefinitions }),
    },
  };
  return {
    csv,
    crds: convertedCrds(sources, install.deployment),
    objects: install.objects,
    annotations: annotationsOf(sources, release),
    metadata: sources.metadata,
    examples,
    findings: [...sources.findings, ...install.findings, ...webhookFindings(sources)],
  };
}
