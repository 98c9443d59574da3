import { unescape } from "node:querystring";
import type { Verb } from "../../meta/resource.js";
import { header } from "../../transport/body.js";
import type { HttpRequest } from "../../transport/transport.js";
import type { Target } from "../registry/target.js";
import { readBody } from "./body.js";

/** The kinds of patch, by media type. */
export const PATCH_TYPES = {
  "application/json-patch+json": "json",
  "application/merge-patch+json": "merge",
  "application/apply-patch+yaml": "apply",
  "application/strategic-merge-patch+json": "strategic",
} as const;

/** What a path says about a resource. Strings are empty where they do not apply. */
export interface Route {
  readonly verb: Verb;
  readonly group: string;
  readonly version: string;
  readonly plural: string;
  readonly namespace: string;
  readonly name: string;
  readonly subresource: string;
}

/** An HTTP request, taken apart. */
export interface ApiRequest {
  readonly http: HttpRequest;
  readonly segments: readonly string[];
  readonly query: URLSearchParams;
  /** Absent for discovery, and for other paths that name no resource. */
  readonly route: Route | undefined;
  readonly mediaType: string;
  /** Absent if there is none, or it cannot be read. */
  readonly body: unknown;
}

/** A request for a resource that the server has. */
export interface Call extends Target, Omit<ApiRequest, "route" | "segments"> {}

/** What a handler answers with. */
export interface Reply {
  readonly code: number;
  readonly body: object;
}

/** Takes a request apart. */
export function parseRequest(http: HttpRequest): ApiRequest {
  const [path = "", ...search] = http.path.split("?");
  const segments = path
    .split("/")
    .filter(Boolean)
    .map((segment) => (segment.includes("%") ? unescape(segment) : segment));
  const query = new URLSearchParams(search.join("?"));
  const mediaType =
    header(http.headers, "content-type")?.split(";")[0]?.trim() || "application/json";
  const route = routeOf(http.method, segments, query);
  return { http, segments, query, route, mediaType, body: readBody(http.body, mediaType) };
}

/** Whether a boolean parameter is on, which it is unless it says `false` or `0`. */
export function isOn(query: URLSearchParams, name: string): boolean {
  return !/^(false|0)$/i.test(query.get(name) ?? "false");
}

function routeOf(
  method: HttpRequest["method"],
  segments: string[],
  query: URLSearchParams,
): Route | undefined {
  const [prefix, ...rest] = segments;
  const group = prefix === "api" ? "" : prefix === "apis" ? rest.shift() : undefined;
  const version = rest.shift();
  const inNamespace =
    rest[0] === "namespaces" &&
    rest.length > 2 &&
    !(group === "" && /^(status|finalize)$/.test(rest[2] ?? ""));
  const namespace = inNamespace ? (rest.splice(0, 2)[1] ?? "") : "";
  const [plural, name = "", ...below] = rest;
  if (group === undefined || version === undefined || plural === undefined) return undefined;
  const verbs: Record<typeof method, Verb> = {
    GET: name ? "get" : isOn(query, "watch") ? "watch" : "list",
    POST: "create",
    PUT: "update",
    PATCH: "patch",
    DELETE: name ? "delete" : "deletecollection",
  };
  return {
    verb: verbs[method],
    group,
    version,
    plural,
    namespace,
    name,
    subresource: below.join("/"),
  };
}
