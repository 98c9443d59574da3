import { getField } from "../../../util/json.js";
import type { Resource, Verb } from "../../../meta/resource.js";
import { valueAt } from "../../../schema/json.js";
import { ALL_VERBS } from "../../../apiserver/kinds/kind.js";
import type { HttpRequest } from "../../../transport/transport.js";
import { parseRequest, PATCH_TYPES, type Route } from "../../../apiserver/request.js";

/** One request for a resource, as the server received it. What does not apply is absent. */
export interface Action {
  /** As RBAC spells it, so a server-side apply is a `patch`. */
  readonly verb: Verb;
  /** Empty for the core group. */
  readonly group: string;
  /** The API version, without its group. */
  readonly version: string;
  /** The plural, such as `deployments`. */
  readonly resource: string;
  /** Such as `status`. */
  readonly subresource?: string;
  /** From the path. */
  readonly namespace?: string;
  /** From the path or, for a create, from the object. */
  readonly name?: string;
  /** How a patch is merged. */
  readonly patchType?: "merge" | "json" | "strategic" | "apply";
  /** The object, the patch or the options of a delete. */
  readonly body?: unknown;
  /** The parameters, such as `labelSelector` and `fieldManager`. */
  readonly query: Readonly<Record<string, string>>;
  /** The answer's HTTP status, once there is one. */
  readonly code?: number;
}

/** Chooses requests: a function, or the values that they must have. `subresource: ""` means none. */
export type ActionMatch =
  | ((action: Action) => boolean)
  | {
      readonly verb?: Verb;
      /** A descriptor, which matches all of its versions, or a plural. */
      readonly resource?: Resource | string;
      readonly subresource?: string;
      readonly namespace?: string;
      readonly name?: string;
      readonly patchType?: Action["patchType"];
    };

const PLAIN_KEYS = ["verb", "subresource", "namespace", "name", "patchType"] as const;

/** What is kept of a request: little, since most are never looked at. */
export interface Exchange extends Pick<HttpRequest, "method" | "path" | "headers" | "body"> {
  code?: number;
}

/** The action of a request for a resource. It shares nothing with the server's objects. */
export function actionOf(exchange: Exchange): Action {
  const { body, query, route, mediaType } = parseRequest(exchange);
  const { subresource, namespace, name: inPath, ...always } = route as Route;
  const name = inPath || valueAt(body, ["metadata", "name"]);
  const patchType = getField(PATCH_TYPES, mediaType);
  return {
    ...always,
    ...(subresource && { subresource }),
    ...(namespace && { namespace }),
    ...(typeof name === "string" && { name }),
    ...(patchType && { patchType }),
    ...(body !== undefined && { body }),
    query: Object.fromEntries(query),
    ...(exchange.code !== undefined && { code: exchange.code }),
  };
}

/** The test that a match stands for. Throws on one that could never match. */
export function matcher(match: ActionMatch): (action: Action) => boolean {
  if (typeof match === "function") return match;
  const { resource, ...plain } = match;
  const stray = Object.keys(plain).find((key) => !PLAIN_KEYS.some((each) => each === key));
  if (stray)
    throw new TypeError(`A match has no "${stray}": use resource, ${PLAIN_KEYS.join(", ")}`);
  if (plain.verb && !ALL_VERBS.includes(plain.verb)) {
    throw new TypeError(
      `A match's verb must be one of ${ALL_VERBS.join(", ")}, not "${plain.verb}"`,
    );
  }
  if (typeof resource === "string" && !/^[a-z\d-]+$/.test(resource)) {
    throw new TypeError(
      `A match's resource must be a descriptor or a plural such as "deployments", not "${resource}"`,
    );
  }
  return (action) =>
    PLAIN_KEYS.every((key) => plain[key] === undefined || plain[key] === (action[key] ?? "")) &&
    (typeof resource === "object"
      ? resource.plural === action.resource && resource.group === action.group
      : resource === undefined || resource === action.resource);
}
