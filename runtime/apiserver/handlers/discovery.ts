import { compareText } from "../../util/text.js";
import type { Fields } from "../../util/json.js";
import type { Catalog } from "../kinds/catalog.js";
import type { Kind } from "../kinds/kind.js";
import { acceptedForms } from "./accept.js";
import type { ApiRequest } from "../request.js";

/** The media type of aggregated discovery. */
export const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/** The release whose behaviour the request path follows. */
const VERSION = { major: "1", minor: "34", gitVersion: "v1.34.0+fake" };

/** What a subresource takes, and the verbs that it allows. */
export function describeSubresource(
  kind: Kind,
  name: string,
): { kind: string; verbs: readonly string[] } {
  const { takes, verbs = ["get", "patch", "update"] } = kind.subresource(name) ?? {};
  return { kind: kind.resource.kind, ...takes, verbs };
}

/** Stable versions come first, then betas, then alphas, each with the newest first, and then the rest. */
function byPriority(a: string, b: string): number {
  const rank = (version: string): number => {
    const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
    const maturity = stage === undefined ? 3 : stage === "beta" ? 2 : 1;
    return major === undefined ? 0 : maturity * 1e12 + Number(major) * 1e6 + Number(minor);
  };
  return rank(b) - rank(a) || compareText(a, b);
}

/** The answer to a request for discovery or the version, if it is one. */
export function discover(catalog: Catalog, { segments, http }: ApiRequest): Fields | undefined {
  const { kinds } = catalog;
  const versionsOf = (group: string): string[] =>
    [
      ...new Set(
        kinds.filter((each) => each.resource.group === group).map((each) => each.resource.version),
      ),
    ].sort(byPriority);
  const kindsAt = (group: string, version: string): Kind[] =>
    kinds
      .filter(({ resource }) => resource.group === group && resource.version === version)
      .sort((a, b) => compareText(a.resource.plural, b.resource.plural));
  const describeGroup = (name: string): Fields => {
    const versions = versionsOf(name).map((version) => ({
      groupVersion: `${name}/${version}`,
      version,
    }));
    return { name, versions, preferredVersion: versions[0] };
  };

  const [prefix, ...rest] = segments;
  if (prefix === "version") return VERSION;
  if (prefix !== "api" && prefix !== "apis") return undefined;
  if (rest.length === 0) {
    const named = new Set(kinds.map(({ resource }) => resource.group).filter(Boolean));
    const groups = prefix === "api" ? [""] : [...named];
    if (acceptedForms(http)[0] === "APIGroupDiscoveryList") {
      const items = groups.map((name) => ({
        metadata: name ? { name } : {},
        versions: (name ? versionsOf(name) : ["v1"]).map((version) => ({
          version,
          resources: kindsAt(name, version).map(aggregatedResource),
          freshness: "Current",
        })),
      }));
      return {
        kind: "APIGroupDiscoveryList",
        apiVersion: "apidiscovery.k8s.io/v2",
        metadata: {},
        items,
      };
    }
    if (prefix === "api")
      return { kind: "APIVersions", versions: ["v1"], serverAddressByClientCIDRs: [] };
    return { kind: "APIGroupList", apiVersion: "v1", groups: groups.map(describeGroup) };
  }

  const [group = "", version] = prefix === "api" ? ["", ...rest] : rest;
  if (version === undefined) {
    return versionsOf(group).length > 0
      ? { kind: "APIGroup", apiVersion: "v1", ...describeGroup(group) }
      : undefined;
  }
  const groupVersion = rest.join("/");
  const resources = kindsAt(group, version).flatMap(plainResources);
  if (resources.length === 0 && groupVersion !== "v1") return undefined;
  return { kind: "APIResourceList", apiVersion: "v1", groupVersion, resources };
}

function namesOf({ source: { shortNames, categories }, verbs }: Kind): Fields {
  return {
    verbs,
    ...(shortNames?.length && { shortNames }),
    ...(categories?.length && { categories }),
  };
}

const singularOf = ({ source, resource }: Kind): string =>
  source.singular ?? resource.kind.toLowerCase();

function plainResources(kind: Kind): Fields[] {
  const { resource, namespaced } = kind;
  return [
    {
      name: resource.plural,
      singularName: singularOf(kind),
      namespaced,
      kind: resource.kind,
      ...namesOf(kind),
    },
    ...(resource.subresources ?? []).map((name) => ({
      name: `${resource.plural}/${name}`,
      singularName: "",
      namespaced,
      ...describeSubresource(kind, name),
    })),
  ];
}

function aggregatedResource(kind: Kind): Fields {
  const { resource } = kind;
  const home = kind.source.custom
    ? { group: resource.group, version: resource.version }
    : { group: "", version: "" };
  const subresources = resource.subresources?.map((subresource) => {
    const { verbs, ...type } = describeSubresource(kind, subresource);
    return { subresource, responseKind: { ...home, ...type }, verbs };
  });
  return {
    resource: resource.plural,
    responseKind: { ...home, kind: resource.kind },
    scope: resource.scope,
    singularResource: singularOf(kind),
    ...namesOf(kind),
    ...(subresources?.length && { subresources }),
  };
}
