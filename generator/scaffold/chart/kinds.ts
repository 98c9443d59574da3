import { parseManifests, readCrd } from "../../../runtime/manifests/index.js";
import { apiVersionOf, groupOf, type Resource } from "../../../runtime/meta/resource.js";
import type { UnknownObject } from "../../../runtime/meta/object.js";
import { pluralOf } from "../../markers/crd.js";
import { ownManifest } from "../../own-package.js";

/** A kind that this package has a descriptor for. */
export interface BuiltIn extends Resource {
  readonly module: string;
  readonly exported: string;
}

/** The kinds that a chart can render. */
export interface ChartKinds {
  readonly builtIn: BuiltIn[];
  readonly custom: Resource[];
  /** The names of those that are cluster-scoped. */
  readonly clusterScoped: string[];
  /** Templates with an object whose kind cannot be told without values. */
  readonly unclear: string[];
}

interface Mention {
  readonly kind: string;
  /** Absent if the template computes it. */
  readonly apiVersion?: string | undefined;
}

/** Cluster-scoped kinds that charts still offer, and that this package has no descriptor for. */
const OTHER_CLUSTER_KINDS =
  /^(Cluster[A-Z]\w*|PodSecurityPolicy|SecurityContextConstraints|GatewayClass)$/;
const API_VERSION = /(?<![\w./-])([a-z][a-z\d.-]*\/)?v\d+((alpha|beta)\d+)?(?![\w./-])/g;

/** Finds kinds in a chart's templates, whatever values switch them on, and in what it `rendered`. */
export async function kindsOf(
  files: Iterable<[string, Buffer]>,
  rendered: readonly UnknownObject[],
): Promise<ChartKinds> {
  const builtIns = await loadBuiltIns();
  const mentions: Mention[] = [...rendered];
  const defined: Resource[] = [];
  const unclear = new Set<string>();
  const isKnown = (kind: string): boolean =>
    [...builtIns, ...rendered].some((each) => each.kind === kind);

  for (const [path, bytes] of files) {
    // A test may get its hook annotation from the values.
    if (/(^|\/)templates\/(?!tests?\/).*(?<!NOTES\.txt)$/.test(path)) {
      for (const { kinds, apiVersion } of headersIn(bytes.toString(), isKnown)) {
        const usable = kinds.filter(
          (kind) => apiVersion !== undefined || isKnown(kind) || OTHER_CLUSTER_KINDS.test(kind),
        );
        if (usable.length === 0) unclear.add(path);
        mentions.push(...usable.map((kind) => ({ kind, apiVersion })));
      }
    } else if (/(^|\/)crds\/.*\.(ya?ml|json)$/.test(path)) {
      for (const { spec } of parseManifests(bytes, path).flatMap((each) => readCrd(each) ?? []))
        defined.push({
          group: spec.group,
          version: "",
          kind: spec.names.kind,
          plural: spec.names.plural,
          scope: spec.scope,
        });
    }
  }

  const found = new Map<string, Resource | BuiltIn>();
  for (const mention of mentions) {
    const resource = resolve(mention, builtIns, defined);
    const id = resource && `${resource.kind}.${resource.group}`;
    if (id && !found.has(id)) found.set(id, resource);
  }
  const all = [...found.keys()].sort().map((id) => found.get(id)!);
  const namespaced = all.filter(({ scope }) => scope === "Namespaced");
  return {
    builtIn: namespaced.filter((each) => "module" in each),
    custom: namespaced.filter((each) => !("module" in each)),
    clusterScoped: [
      ...new Set(all.filter(({ scope }) => scope === "Cluster").map(({ kind }) => kind)),
    ],
    unclear: [...unclear],
  };
}

function resolve(
  { kind, apiVersion }: Mention,
  builtIns: readonly BuiltIn[],
  defined: readonly Resource[],
): Resource | undefined {
  const group = apiVersion === undefined ? undefined : groupOf(apiVersion);
  // What was in `extensions` has moved to other groups.
  const isAny = group === undefined || group === "extensions";
  const candidates = builtIns.filter(
    (each) => each.kind === kind && (isAny || each.group === group),
  );
  const builtIn = candidates.find((each) => apiVersionOf(each) === apiVersion) ?? candidates.at(-1);
  if (builtIn) return builtIn;
  const crd = defined.find((each) => each.kind === kind && each.group === group);
  const scope = crd?.scope ?? (OTHER_CLUSTER_KINDS.test(kind) ? "Cluster" : "Namespaced");
  if (scope === "Namespaced" && !group?.includes(".")) return undefined;
  const plural = crd?.plural ?? pluralOf(kind.toLowerCase());
  return { group: group ?? "", version: apiVersion?.split("/").at(-1) ?? "", kind, plural, scope };
}

/** Each `kind:` line that begins an object, with the kinds that it may give. Hooks are left out. */
function* headersIn(
  template: string,
  isKnown: (kind: string) => boolean,
): Iterable<{ kinds: string[]; apiVersion: string | undefined }> {
  const text = template.replace(/\{\{-?\s*\/\*[^]*?\*\/\s*-?\}\}/g, "");
  for (const document of text.split(/^---/m)) {
    if (isHook(document)) continue;
    const isList = /^kind: *["']?\w*List\b/m.test(document);
    const indent = isList ? (/^( *- +)(apiVersion|kind):/m.exec(document)?.[1]?.length ?? 0) : 0;
    const lines = (key: string): RegExpExecArray[] => [
      ...document.matchAll(new RegExp(`^[ -]{${indent}}${key}: *(.*)`, "gm")),
    ];
    const versions = lines("apiVersion");
    for (const { 1: value = "", index } of lines("kind")) {
      const [, plain, fallback] =
        /^["']?([A-Z]\w*)["']?\s*(?:#.*)?$|\bdefault "([A-Z]\w*)"/.exec(value) ?? [];
      const literal = plain ?? fallback;
      if (literal?.endsWith("List") && isList) continue;
      const kinds = literal
        ? [literal]
        : (value.match(/(?<![.$\w])[A-Z]\w*/g) ?? []).filter(isKnown);
      const nearest = versions.toSorted(
        (a, b) => Math.abs(a.index - index) - Math.abs(b.index - index),
      )[0];
      // With none of its own, it is a part of some other text, such as a file in a ConfigMap.
      if (nearest) yield { kinds, apiVersion: literal && nearest[1]!.match(API_VERSION)?.[0] };
    }
  }
}

/** One whose annotation depends on a value may be an ordinary object too. */
function isHook(document: string): boolean {
  const at = document.search(/^\s*["']?helm\.sh\/hook["']?:/m);
  if (at < 0) return false;
  const before = document.slice(Math.max(document.search(/^kind:/m), 0), at);
  const count = (pattern: RegExp): number => before.match(pattern)?.length ?? 0;
  return count(/\{\{-?\s*(if|with|range)\b/g) <= count(/\{\{-?\s*end\b/g);
}

/** Loaded by the package's name, as the generator itself must run where they are missing. */
async function loadBuiltIns(): Promise<BuiltIn[]> {
  const modules = Object.keys(ownManifest.exports)
    .filter((entry) => /^\.\/kubernetes\/.+\/v\d/.test(entry))
    .map((entry) => `kubeloom${entry.slice(1)}`);
  const found = modules.map(async (module) =>
    Object.entries((await import(module)) as Record<string, Resource>)
      .filter(
        ([, each]) => typeof each.plural === "string" && (each.verbs?.includes("watch") ?? true),
      )
      .map(([exported, each]) => ({ ...each, module, exported })),
  );
  return (await Promise.all(found)).flat();
}
