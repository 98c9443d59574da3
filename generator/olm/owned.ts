import type { Crd, CrdVersion } from "../../runtime/manifests/index.js";
import { qualifiedName } from "../../runtime/meta/resource.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import type { Descriptor, KindReference, OwnedCrd } from "./model.js";
import type { Sources } from "./sources.js";

const WIDGETS = "urn:alm:descriptor:com.tectonic.ui";

/** A name as words: `Max Replicas` for `maxReplicas`. */
function titleOf(name: string): string {
  const words = name.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[_-]+/g, " ");
  return words.replace(/(?<=^| )[a-z]/g, (letter) => letter.toUpperCase());
}

function widgetOf(path: string, { type }: JsonSchema, version: CrdVersion): string | undefined {
  if (path === ".status.conditions") return "urn:alm:descriptor:io.kubernetes.conditions";
  if (path === version.subresources?.scale?.specReplicasPath) return `${WIDGETS}:podCount`;
  if (!path.startsWith(".spec.")) return undefined;
  if (type === "boolean") return `${WIDGETS}:booleanSwitch`;
  return type === "integer" || type === "number" ? `${WIDGETS}:number` : undefined;
}

function descriptorsOf(version: CrdVersion, part: "spec" | "status"): Descriptor[] {
  const fields = version.schema.openAPIV3Schema.properties?.[part]?.properties ?? {};
  return Object.entries(fields).map(([path, schema]) => {
    const widget = widgetOf(`.${part}.${path}`, schema, version);
    return {
      path,
      displayName: titleOf(path),
      ...(schema.description && { description: schema.description }),
      ...(widget && { "x-descriptors": [widget] }),
    };
  });
}

/** Derived entries with the author's laid over them, field by field, and then the author's others. */
export function merged<T extends object>(
  derived: readonly T[],
  own: readonly T[] = [],
  keyOf: (entry: T) => string,
): T[] {
  const entries = new Map<string, T>();
  for (const entry of [...derived, ...own])
    entries.set(keyOf(entry), { ...entries.get(keyOf(entry)), ...entry });
  return [...entries.values()];
}

/** The kinds of a CRD's children. Operator SDK's scorecard refuses an empty list, so a kind with none lists itself. */
function resourcesOf({ metadata }: Crd, { controllers }: Sources): KindReference[] {
  const own = controllers.filter(({ resource }) => qualifiedName(resource) === metadata.name);
  const children = own.flatMap((controller) => controller.children);
  return (children.length > 0 ? children : own.map(({ resource }) => resource)).map((each) => ({
    name: qualifiedName(each),
    version: each.version,
    kind: each.kind,
  }));
}

/** How a console shows one version of a kind, with what its author has written of it. */
export function describe(
  crd: Crd,
  version: CrdVersion,
  sources: Sources,
  own?: OwnedCrd,
): OwnedCrd {
  const { kind } = crd.spec.names;
  const descriptors = (part: "spec" | "status"): Descriptor[] =>
    merged(descriptorsOf(version, part), own?.[`${part}Descriptors`], ({ path }) => path);
  return {
    name: crd.metadata.name,
    version: version.name,
    kind,
    displayName: titleOf(kind),
    description: version.schema.openAPIV3Schema.description ?? titleOf(kind),
    ...own,
    resources: merged(resourcesOf(crd, sources), own?.resources, (each) => each.kind),
    specDescriptors: descriptors("spec"),
    statusDescriptors: descriptors("status"),
  };
}

/** An entry for each version that the project's CRDs serve, the stored one first, as consoles show that. */
export function ownedCrds(sources: Sources): OwnedCrd[] {
  const entries = (sources.base.spec.customresourcedefinitions?.owned ?? []) as OwnedCrd[];
  const written = new Map(entries.map((entry) => [`${entry.name}/${entry.version}`, entry]));
  const derived = sources.crds.flatMap((crd) =>
    crd.spec.versions
      .filter(({ served }) => served)
      .sort((a, b) => Number(b.storage) - Number(a.storage))
      .map((version) =>
        describe(crd, version, sources, written.get(`${crd.metadata.name}/${version.name}`)),
      ),
  );
  // An entry that matches nothing stays, for validation to name.
  for (const { name, version } of derived) written.delete(`${name}/${version}`);
  return [...derived, ...written.values()];
}
