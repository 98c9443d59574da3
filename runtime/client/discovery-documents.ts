import type { UnknownObject } from "../meta/object.js";
import type { Resource, Scope, Subresource, Verb } from "../meta/resource.js";
import { isApiError } from "../transport/api-error.js";
import type { RestClient } from "./rest-client.js";

/** The traits of a resource that is unknown at build time: everything compiles, and the server decides. */
export interface AnyTraits {
  /** It may have a status subresource. */
  status: true;
  /** It may have a scale subresource. */
  scale: true;
  /** It may take strategic merge patches. */
  strategicMerge: true;
  /** Any path may be tried in a field selector. */
  fields: string;
  /** Any subresource may be tried. */
  subresources: { [name: string]: Subresource<UnknownObject> };
}

/** A resource that the server serves. Clients, informers and controllers take it like a generated one. */
export interface DiscoveredResource extends Resource<UnknownObject, Scope, AnyTraits> {
  readonly verbs: readonly Verb[];
  readonly subresources: readonly string[];
  /** Its name in the singular, such as `deployment`. */
  readonly singular: string;
  /** What kubectl also accepts, such as `deploy`. */
  readonly shortNames: readonly string[];
  /** The sets that it is in, such as `all`. */
  readonly categories: readonly string[];
}

/** Everything that the server serves. */
export interface DiscoveryResult {
  /** In the server's order of preference, for groups and within a group for versions. */
  readonly resources: readonly DiscoveredResource[];
  /** The `apiVersion`s that are registered but do not answer, so that their resources may be missing. */
  readonly unavailable: readonly string[];
}

interface Names {
  verbs?: Verb[] | null;
  shortNames?: string[];
  categories?: string[];
}

interface AggregatedResource extends Names {
  resource: string;
  singularResource?: string;
  responseKind?: { kind?: string } | null;
  scope: "Namespaced" | "Cluster";
  subresources?: { subresource: string }[];
}

interface AggregatedGroup {
  metadata?: { name?: string };
  versions?: { version: string; freshness?: string; resources?: AggregatedResource[] }[];
}

interface PlainResource extends Names {
  name: string;
  singularName?: string;
  kind: string;
  namespaced: boolean;
}

/** What `/api` or `/apis` answers: the aggregated form's `items`, or the older `versions` or `groups`. */
export interface DiscoveryDocument {
  items?: AggregatedGroup[] | null;
  versions?: string[];
  groups?: { name: string; versions: { version: string }[] }[];
}

/** The resources in a discovery document. The older form takes one more request for each group version. */
export async function readDocument(
  document: DiscoveryDocument,
  connection: RestClient,
): Promise<DiscoveryResult> {
  const resources: DiscoveredResource[] = [];
  const unavailable: string[] = [];
  for (const { metadata, versions = [] } of document.items ??
    (await aggregate(document, connection))) {
    const group = metadata?.name ?? "";
    for (const { version, freshness, resources: served = [] } of versions) {
      if (freshness === "Stale") unavailable.push(group ? `${group}/${version}` : version);
      for (const each of served) {
        const kind = each.responseKind?.kind;
        if (!kind) continue;
        resources.push({
          group,
          version,
          kind,
          plural: each.resource,
          scope: each.scope,
          verbs: each.verbs ?? [],
          subresources: each.subresources?.map(({ subresource }) => subresource) ?? [],
          singular: each.singularResource || kind.toLowerCase(),
          shortNames: each.shortNames ?? [],
          categories: each.categories ?? [],
        });
      }
    }
  }
  return { resources, unavailable };
}

function aggregate(
  { versions, groups = [] }: DiscoveryDocument,
  connection: RestClient,
): Promise<AggregatedGroup[]> {
  const all = versions
    ? [{ name: "", versions: versions.map((version) => ({ version })) }]
    : groups;
  return Promise.all(
    all.map(async ({ name, versions: listed }) => ({
      metadata: { name },
      versions: await Promise.all(
        listed.map(async ({ version }) => {
          const path = name ? `/apis/${name}/${version}` : `/api/${version}`;
          try {
            const { resources } = await connection.requestJson<{ resources?: PlainResource[] }>({
              path,
            });
            return { version, resources: nest(resources ?? []) };
          } catch (error) {
            if (!isApiError(error)) throw error;
            return { version, freshness: "Stale" };
          }
        }),
      ),
    })),
  );
}

/** The older form lists a subresource beside its parent, as `pods/log`. */
function nest(flat: PlainResource[]): AggregatedResource[] {
  return flat
    .filter(({ name }) => !name.includes("/"))
    .map((each) => ({
      ...each,
      resource: each.name,
      singularResource: each.singularName ?? "",
      responseKind: each,
      scope: each.namespaced ? "Namespaced" : "Cluster",
      subresources: flat
        .filter(({ name }) => name.startsWith(`${each.name}/`))
        .map(({ name }) => ({ subresource: name.slice(each.name.length + 1) })),
    }));
}
