import type { Verb } from "../meta/resource.js";
import { header, textOf } from "../transport/body.js";
import { requestInfo, segmentsOf } from "../transport/request-info.js";
import type { HttpRequest } from "../transport/transport.js";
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

/** Takes a request apart. */
export function parseRequest(http: HttpRequest): ApiRequest {
  const [, ...search] = http.path.split("?");
  const segments = segmentsOf(http.path);
  const query = new URLSearchParams(search.join("?"));
  const mediaType =
    header(http.headers, "content-type")?.split(";")[0]?.trim() || "application/json";
  const route = routeOf(http);
  return { http, segments, query, route, mediaType, body: readBody(textOf(http), mediaType) };
}

/** Whether a boolean parameter is on, which it is unless it says `false` or `0`. */
export function isOn(query: URLSearchParams, name: string): boolean {
  return !/^(false|0)$/i.test(query.get(name) ?? "false");
}

function routeOf({ method, path }: HttpRequest): Route | undefined {
  const info = requestInfo(method, path);
  if (!info) return undefined;
  const { resource: plural, namespace = "", name = "", subresource = "", ...rest } = info;
  return { ...rest, plural, namespace, name, subresource };
}
