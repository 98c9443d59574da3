import { byVersionPriority } from "../runtime/meta/versions.js";
import { compareText } from "../runtime/util/text.js";
import type { Scope, Verb } from "../runtime/meta/resource.js";
import type { JsonSchema, ResourceSchema } from "../runtime/meta/schema.js";

/** An API group at one version. The core group is empty. */
export interface GroupVersion {
  readonly group: string;
  readonly version: string;
}

/** One subresource, such as `status` or `eviction`. */
export interface ApiSubresource {
  readonly name: string;
  readonly verbs: readonly Verb[];
  /** The definition of what it takes and returns. Streams have none. */
  readonly body?: string;
}

/** One resource at one version, whichever source it came from. */
export interface ApiResource extends GroupVersion, Omit<ResourceSchema, "resource"> {
  readonly kind: string;
  readonly plural: string;
  readonly scope: Scope;
  readonly verbs: readonly Verb[];
  readonly subresources: readonly ApiSubresource[];
  /** The versions of its CRD that are not served. A conversion webhook still meets them. */
  readonly unservedVersions?: readonly Omit<ApiResource, "origin">[];
  /** Part of Kubernetes itself. */
  readonly builtIn?: boolean;
  readonly strategicMerge?: boolean;
  /** Where it was read, for errors. */
  readonly origin: () => string;
}

/** A schema with a name. Kinds say which they are. */
export interface Definition extends JsonSchema {
  "x-kubernetes-group-version-kind"?: (GroupVersion & { kind: string })[];
}

/** What sources yield and emitters take. */
export interface Api {
  readonly resources: ApiResource[];
  /** The targets of `$ref`. Only built-in and aggregated kinds have any. */
  readonly definitions: Map<string, Definition>;
  /** What a cluster lists but could not describe, and why. */
  readonly unavailable: (GroupVersion & { readonly reason: string })[];
  /** What the user should know of how the sources were read. */
  readonly notes: string[];
}

/** The resources of one group-version, which become one folder. */
export interface Module extends GroupVersion {
  readonly resources: readonly ApiResource[];
  /** Kinds that have this version and do not serve it. They get only types, for their converters. */
  readonly unserved?: readonly ApiResource[];
}

/** Every verb, in the order in which descriptors list them. */
export const allVerbs: readonly Verb[] = [
  "get",
  "list",
  "watch",
  "create",
  "update",
  "patch",
  "delete",
  "deletecollection",
];

/** A group as filters, aliases and messages name it. */
export function groupName(group: string): string {
  return group === "" ? "core" : group;
}

/** Where a group-version's files go, below the output folder. */
export function folderOf({ group, version }: GroupVersion): string {
  // A group may be named like a file beside its folder, or one that Node looks for there.
  const suffix = /^((index|fake)(\.d)?\.[jt]sx?|package\.json)$/.test(group) ? "_" : "";
  return `${groupName(group)}${suffix}/${version}`;
}

/** Orders by group, then as Kubernetes prefers versions: `v2`, `v1`, `v1beta1`, `v1alpha1`, others. */
export function compareGroupVersions(a: GroupVersion, b: GroupVersion): number {
  return (
    compareText(groupName(a.group), groupName(b.group)) || byVersionPriority(a.version, b.version)
  );
}

/** Items by a key, in the order in which each key first occurs. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Resources by group-version, in an order that does not depend on the input's. */
export function modulesOf(resources: readonly ApiResource[]): Module[] {
  const sorted = resources.toSorted(
    (a, b) =>
      compareGroupVersions(a, b) || compareText(a.kind, b.kind) || compareText(a.plural, b.plural),
  );
  return [...groupBy(sorted, folderOf).values()].map((resources) => {
    const { group, version } = resources[0]!;
    return { group, version, resources };
  });
}

/** The same modules with their unserved kinds, and more for the versions that serve nothing. */
export function withUnserved(modules: readonly Module[]): Module[] {
  const served = modules.flatMap(({ resources }) => resources);
  const keyOf = (resource: ApiResource): string => `${folderOf(resource)}/${resource.kind}`;
  const unserved = new Map(
    served
      .flatMap(({ unservedVersions = [], origin }) =>
        unservedVersions.map((each) => ({ ...each, origin })),
      )
      .map((resource) => [keyOf(resource), resource]),
  );
  for (const resource of served) unserved.delete(keyOf(resource));
  const isServed = (resource: ApiResource): boolean => !unserved.has(keyOf(resource));
  return modulesOf([...served, ...unserved.values()]).map(({ resources, ...module }) => ({
    ...module,
    resources: resources.filter(isServed),
    unserved: resources.filter((resource) => !isServed(resource)),
  }));
}
