import { apiVersionOf, qualifiedName, type Verb } from "../../meta/resource.js";
import type { HttpHeaders, HttpResponse } from "../../transport/transport.js";
import {
  badRequest,
  detailsOf,
  noSuchPath,
  notFound,
  notSimulated,
  StatusError,
} from "../status.js";
import { stringify, stringifyFinal } from "../../schema/json.js";
import type { Kind } from "../kinds/kind.js";
import type { Cluster } from "../registry/target.js";
import { pathSegment } from "../../schema/names.js";
import { rendererFor } from "./accept.js";
import { deleteCollection, deleteOne } from "./delete.js";
import { AGGREGATED, describeSubresource, discover } from "./discovery.js";
import { patch } from "./patch.js";
// oxlint-disable-next-line no-restricted-imports -- until the built-in rules are passed in
import { bind, evict } from "../../testing/fake/built-ins/pods.js";
import { get, list } from "./read.js";
import type { ApiRequest, Call, Reply, Route } from "./request.js";
import { Watch } from "./watch.js";
import { create, update } from "./write.js";

const MAX_BODY_BYTES = 3 * 2 ** 20;

const JSON_TYPE = { "content-type": "application/json" };

type Handler = (call: Call) => Reply;

const HANDLERS: Readonly<Record<Exclude<Verb, "watch">, Handler>> = {
  get,
  list,
  create,
  update,
  patch,
  delete: deleteOne,
  deletecollection: deleteCollection,
};

/** An answer with a whole body: JSON, unless it is text already. */
export function respond(
  code: number,
  body: object | string,
  headers: HttpHeaders = {},
): HttpResponse {
  const isText = typeof body === "string";
  const bytes = Buffer.from(isText ? body : stringify(body));
  return {
    status: code,
    headers: { "content-type": isText ? "text/plain" : "application/json", ...headers },
    body: inOneChunk(bytes),
  };
}

async function* inOneChunk(bytes: Uint8Array): AsyncIterable<Uint8Array> {
  yield bytes;
}

/** The answer for a failure. */
export function respondWithFailure(
  { status }: StatusError,
  headers: HttpHeaders = {},
): HttpResponse {
  const seconds = status.details?.retryAfterSeconds;
  return respond(
    status.code,
    status,
    seconds === undefined ? headers : { ...headers, "retry-after": `${seconds}` },
  );
}

/** Answers a request as an apiserver would. `onWatch` gets the watch that it opens, if it does. */
export function dispatch(
  cluster: Cluster,
  request: ApiRequest,
  onWatch: (watch: Watch) => void,
): HttpResponse {
  const { route, http, query, mediaType, body } = request;
  const warnings: string[] = [];
  try {
    if (!route) return respondToDiscovery(cluster, request);
    const kind = resolve(cluster, route);
    if (kind.source.deprecationWarning) warnings.push(kind.source.deprecationWarning);
    if (Buffer.byteLength(http.body ?? "") > MAX_BODY_BYTES) {
      throw new StatusError(
        413,
        "RequestEntityTooLarge",
        `Request entity too large: limit is ${MAX_BODY_BYTES}`,
      );
    }
    const { namespace, subresource } = route;
    const name = route.verb === "create" && !subresource ? "" : route.name;
    const dryRun = query.has("dryRun");
    const call: Call = {
      http,
      query,
      mediaType,
      body,
      cluster,
      kind,
      namespace,
      name,
      subresource,
      dryRun,
      warnings,
    };
    if (route.verb === "watch") {
      const watch = new Watch(call, rendererFor(http));
      onWatch(watch);
      const headers = { ...JSON_TYPE, ...warningHeaders(warnings) };
      return { status: 200, headers, body: watch.stream };
    }
    const handler = subresourceHandler(call) ?? HANDLERS[route.verb];
    const render = rendererFor(http);
    const reply = handler(call);
    return respond(reply.code, stringifyFinal(render(reply.body)), {
      ...JSON_TYPE,
      ...warningHeaders(warnings),
    });
  } catch (error) {
    if (error instanceof StatusError) return respondWithFailure(error, warningHeaders(warnings));
    throw error;
  }
}

function warningHeaders(warnings: string[]): HttpHeaders {
  if (warnings.length === 0) return {};
  return {
    warning: [...new Set(warnings)].map((text) => `299 - "${text.replace(/["\\]/g, "\\$&")}"`),
  };
}

/** A 404 whose reason is not `NotFound`, so that no controller takes it for a missing object. */
function notServed(what: string): StatusError {
  const message = `FakeServer does not serve ${what}. Add the schemas of its generated fake.ts, or those of "kubeloom/kubernetes/fake", to the server's \`schemas\`.`;
  return new StatusError(404, "NotServed", message);
}

function respondToDiscovery({ catalog }: Cluster, request: ApiRequest): HttpResponse {
  const path = `/${request.segments.join("/")}`;
  if (/^\/(healthz|livez|readyz)$/.test(path)) return respond(200, "ok");
  const body = request.http.method === "GET" ? discover(catalog, request) : undefined;
  if (!body)
    throw /^\/apis?\//.test(path)
      ? notServed(path)
      : notSimulated(`${request.http.method} ${path}`);
  return respond(
    200,
    body,
    body.kind === "APIGroupDiscoveryList" ? { "content-type": AGGREGATED } : {},
  );
}

/** The kind that a route names, if it has such an endpoint. */
function resolve({ catalog }: Cluster, route: Route): Kind {
  const { verb, namespace, name, subresource } = route;
  const kind = catalog.byPlural(apiVersionOf(route), route.plural);
  if (!kind) throw notServed(`${qualifiedName(route)} at version ${route.version}`);
  const spansNamespaces = kind.namespaced && !namespace;
  const reads = verb === "list" || verb === "watch";
  if (spansNamespaces ? name || (kind.source.custom && !reads) : namespace && !kind.namespaced)
    throw noSuchPath();

  const [first = ""] = subresource.split("/");
  if (subresource && !kind.has(first))
    throw kind.source.custom ? notFound(route, name) : noSuchPath();
  checkMethod(kind, route, first);
  const [fault] = pathSegment(name);
  if (fault) throw badRequest(`Name parameter invalid: ${JSON.stringify(name)}: ${fault}`);
  // Reviews and the like are computed, never stored.
  if (verb === "create" && !kind.verbs.includes("get")) throw notSimulated(kind.table);
  return kind;
}

/** Built-in kinds have a route for each method, while one handler takes all for custom resources. */
function checkMethod(kind: Kind, route: Route, subresource: string): void {
  const { verb, namespace, name } = route;
  const verbs = subresource ? describeSubresource(kind, subresource).verbs : kind.verbs;
  const lacksName = !name && (verb === "update" || verb === "patch");
  if (kind.source.custom) {
    if (lacksName) throw badRequest("name must be provided");
    if (verbs.includes(verb)) return;
    const message = `${verb} is not supported on resources of kind "${qualifiedName(route)}"`;
    throw new StatusError(405, "MethodNotAllowed", message, detailsOf(route, ""));
  }
  const misplaced =
    lacksName ||
    (name && verb === "create" && !subresource) ||
    (kind.namespaced && !namespace && verb !== "list" && verb !== "watch");
  if (verbs.includes(verb) && !misplaced) return;
  const message = "the server does not allow this method on the requested resource";
  throw new StatusError(405, "MethodNotAllowed", message, {});
}

function subresourceHandler({ kind, subresource }: Call): Handler | undefined {
  if (/^(|status|scale)$/.test(subresource) || kind.strategy.fieldSubresources?.[subresource])
    return undefined;
  if (kind.table === "pods" && subresource === "eviction") return evict;
  if (kind.table === "pods" && subresource === "binding") return bind;
  throw notSimulated(`${kind.table}/${subresource}`);
}
