import { header, textOf } from "../transport/body.js";
import { type RequestInfo, requestInfo } from "../transport/request-info.js";
import type { HttpRequest } from "../transport/transport.js";
import { readBody } from "./body.js";

/** The kinds of patch, by media type. */
export const PATCH_TYPES = {
  "application/json-patch+json": "json",
  "application/merge-patch+json": "merge",
  "application/apply-patch+yaml": "apply",
  "application/strategic-merge-patch+json": "strategic",
} as const;

/** The media types of the patches that a built-in or a custom kind takes. */
export function patchTypesOf(isCustom: boolean): string[] {
  return Object.keys(PATCH_TYPES).filter((type) => !(isCustom && type.includes("strategic")));
}

/** The longest body that a request may have. */
export const MAX_BODY_BYTES: number = 3 * 2 ** 20;

/** What a path says about a resource. Strings are empty where they do not apply. */
export type Route = { readonly [Key in keyof RequestInfo]: NonNullable<RequestInfo[Key]> };

/** An HTTP request, taken apart. */
export interface ApiRequest {
  readonly http: HttpRequest;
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
  const query = new URLSearchParams(search.join("?"));
  const mediaType =
    header(http.headers, "content-type")?.split(";")[0]?.trim() || "application/json";
  const info = requestInfo(http.method, http.path);
  const { namespace = "", name = "", subresource = "" } = info ?? {};
  const route = info && { ...info, namespace, name, subresource };
  return { http, query, route, mediaType, body: readBody(textOf(http), mediaType) };
}

/** Whether a boolean parameter is on, which it is unless it says `false` or `0`. */
export function isOn(query: URLSearchParams, name: string): boolean {
  return !/^(false|0)$/i.test(query.get(name) ?? "false");
}

/** The one name to which a request's field selector narrows it, or the empty string. */
export function selectedName(query: URLSearchParams): string {
  return /(?:^|,)metadata\.name==?([^,]+)/.exec(query.get("fieldSelector") ?? "")?.[1] ?? "";
}
