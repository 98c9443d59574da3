import { unescape } from "node:querystring";
import type { Verb } from "../meta/resource.js";

/** What a request asks of which resource. What does not apply is `undefined`. */
export interface RequestInfo {
  /** As RBAC spells it, so a server-side apply is a `patch`. */
  readonly verb: Verb;
  /** Empty for the core group. */
  readonly group: string;
  /** The API version, without its group. */
  readonly version: string;
  /** The plural, such as `deployments`. */
  readonly resource: string;
  /** Absent for a cluster-scoped kind, and across all namespaces. */
  readonly namespace: string | undefined;
  /** A create has none, unless it is of a subresource. */
  readonly name: string | undefined;
  /** Such as `status`. */
  readonly subresource: string | undefined;
}

const WRITES = { POST: "create", PUT: "update", PATCH: "patch" } as const;

/** The decoded steps of a path, without its query. */
export function segmentsOf(path: string): string[] {
  const query = path.indexOf("?");
  const steps: string[] = [];
  for (const step of (query < 0 ? path : path.slice(0, query)).split("/"))
    if (step !== "") steps.push(step.includes("%") ? unescape(step) : step);
  return steps;
}

/** Reads a method and a path with its query as an apiserver does. Gives nothing if they name no resource. */
export function requestInfo(
  method: "GET" | "DELETE" | keyof typeof WRITES,
  path: string,
): RequestInfo | undefined {
  const rest = segmentsOf(path);
  const prefix = rest.shift();
  const group = prefix === "api" ? "" : prefix === "apis" ? rest.shift() : undefined;
  const version = rest.shift();
  const inNamespace =
    rest[0] === "namespaces" &&
    rest.length > 2 &&
    !(group === "" && /^(status|finalize)$/.test(rest[2] ?? ""));
  const namespace = inNamespace ? rest.splice(0, 2)[1] : undefined;
  const resource = rest.shift();
  const name = rest.shift();
  if (group === undefined || version === undefined || resource === undefined) return undefined;
  let verb: Verb;
  if (method === "DELETE") verb = name ? "delete" : "deletecollection";
  else if (method !== "GET") verb = WRITES[method];
  else verb = name ? "get" : /[?&]watch(=(?!(false|0)(&|$))|&|$)/i.test(path) ? "watch" : "list";
  return {
    verb,
    group,
    version,
    resource,
    namespace,
    name,
    subresource: rest.join("/") || undefined,
  };
}
