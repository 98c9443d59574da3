import { byVersionPriority } from "../../meta/versions.js";
import { segmentsOf } from "../../transport/request-info.js";
import type { HttpRequest, HttpResponse } from "../../transport/transport.js";
import type { Fields } from "../../util/json.js";
import { compareText } from "../../util/text.js";
import type { Api } from "../api.js";
import type { Kind } from "../kinds/kind.js";
import { respond } from "../response.js";
import { acceptedForms } from "./accept.js";

const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/** The release whose behaviour the request path follows. */
const VERSION = { major: "1", minor: "34", gitVersion: "v1.34.0" };

const versionOf = ({ build }: Api): typeof VERSION => ({
  ...VERSION,
  gitVersion: `${VERSION.gitVersion}+${build}`,
});

/** What a subresource takes, and the verbs that it allows. */
export function describeSubresource(
  kind: Kind,
  name: string,
): { kind: string; verbs: readonly string[] } {
  const { takes, verbs = ["get", "patch", "update"] } = kind.subresource(name) ?? {};
  return { kind: kind.resource.kind, ...takes, verbs };
}

/** Answers a request that names no resource: for discovery, OpenAPI, the version or health. */
export async function discover(api: Api, http: HttpRequest): Promise<HttpResponse> {
  const path = `/${segmentsOf(http.path).join("/")}`;
  if (/^\/(healthz|livez|readyz)$/.test(path)) return respond(200, "ok");
  if (http.method === "GET" && /^\/openapi\/v3(\/|$)/.test(path)) {
    const { openApiAt } = await import("../openapi/document.js");
    const below = path.slice("/openapi/v3/".length);
    const document = openApiAt(below, api.catalog.kinds, versionOf(api).gitVersion);
    if (document) return respond(200, document);
    throw api.notServed(path);
  }
  const body = http.method === "GET" ? documentFor(http, api) : undefined;
  if (body?.kind === "APIGroupDiscoveryList")
    return respond(200, body, { "content-type": AGGREGATED });
  if (body) return respond(200, body);
  if (/^\/apis?\//.test(path)) throw api.notServed(path);
  throw api.notImplemented(`${http.method} ${path}`, 404);
}

function documentFor(http: HttpRequest, api: Api): Fields | undefined {
  const { kinds } = api.catalog;
  const kindsOf = (group: string): Kind[] => kinds.filter((each) => each.resource.group === group);
  const versionsOf = (group: string): string[] =>
    [...new Set(kindsOf(group).map(({ resource }) => resource.version))].sort(byVersionPriority);
  const kindsAt = (group: string, version: string): Kind[] =>
    kindsOf(group)
      .filter(({ resource }) => resource.version === version)
      .sort((a, b) => compareText(a.resource.plural, b.resource.plural));
  const describeGroup = (name: string): Fields => {
    const versions = versionsOf(name).map((version) => ({
      groupVersion: `${name}/${version}`,
      version,
    }));
    return { name, versions, preferredVersion: versions[0] };
  };

  const [prefix, ...rest] = segmentsOf(http.path);
  if (prefix === "version") return versionOf(api);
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
      const apiVersion = "apidiscovery.k8s.io/v2";
      return { kind: "APIGroupDiscoveryList", apiVersion, metadata: {}, items };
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

/** What both kinds of discovery say of a resource. */
function namesOf({ source: { shortNames, categories }, verbs }: Kind): Fields {
  const listed = Object.entries({ shortNames, categories }).filter(([, names]) => names?.length);
  return { verbs, ...Object.fromEntries(listed) };
}

const singularOf = ({ source, resource }: Kind): string =>
  source.singular ?? resource.kind.toLowerCase();

function plainResources(kind: Kind): Fields[] {
  const { plural, subresources = [] } = kind.resource;
  return [
    { name: plural, singularName: singularOf(kind), kind: kind.resource.kind, ...namesOf(kind) },
    ...subresources.map((name) => ({
      name: `${plural}/${name}`,
      singularName: "",
      ...describeSubresource(kind, name),
    })),
  ].map((each) => ({ ...each, namespaced: kind.namespaced }));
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
