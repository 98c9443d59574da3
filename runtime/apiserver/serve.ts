import { apiVersionOf, qualifiedName, type Verb } from "../meta/resource.js";
import { stringifyFinal } from "../schema/json.js";
import { pathSegment } from "../meta/names.js";
import type { HttpResponse } from "../transport/transport.js";
import type { UserInfo } from "../webhook/review.js";
import type { Api, Call, Handler } from "./api.js";
import { checkDepth } from "./depth.js";
import { rendererFor } from "./handlers/accept.js";
import { deleteCollection, deleteOne } from "./handlers/delete.js";
import { describeSubresource, discover } from "./handlers/discovery.js";
import { joinParts } from "./handlers/parts.js";
import { patch } from "./handlers/patch.js";
import { get, list } from "./handlers/read.js";
import { Watch } from "./handlers/watch.js";
import { create, update } from "./handlers/write.js";
import type { Kind } from "./kinds/kind.js";
import { retrying } from "./registry/stored.js";
import { type ApiRequest, MAX_BODY_BYTES, type Route } from "./request.js";
import { jsonHeaders, respond, respondWithFailure } from "./response.js";
import { badRequest, detailsOf, noSuchPath, notFound, StatusError, tooLarge } from "./status.js";

const HANDLERS: Readonly<Record<Exclude<Verb, "watch">, Handler>> = {
  get,
  list,
  create,
  update,
  patch,
  delete: deleteOne,
  deletecollection: deleteCollection,
};

/** Answers a user's request as an apiserver would. The answer to a watch comes with that watch. */
export async function serve(
  api: Api,
  request: ApiRequest,
  user: UserInfo,
): Promise<HttpResponse & { watch?: Watch }> {
  const { route, http, query, mediaType, body } = request;
  const warnings: string[] = [];
  try {
    if (!route) return await discover(api, http);
    const kind = resolve(api, route);
    if (kind.source.deprecationWarning) warnings.push(kind.source.deprecationWarning);
    const { maxBodyBytes = MAX_BODY_BYTES } = api;
    if ((http.body?.length ?? 0) > maxBodyBytes) throw tooLarge(maxBodyBytes);
    checkDepth(api, body);
    const { verb, namespace, subresource } = route;
    const name = verb === "create" && !subresource ? "" : route.name;
    const dryRun = query.has("dryRun");
    const call: Call = {
      api,
      user,
      kind,
      namespace,
      name,
      subresource,
      warnings,
      http,
      query,
      mediaType,
      body,
      dryRun,
    };
    if (verb === "watch") {
      const watch = new Watch(call, await rendererFor(call));
      await watch.start();
      return { status: 200, headers: jsonHeaders(warnings), body: watch.stream, watch };
    }
    const standard =
      !subresource || subresource === "scale" || kind.subresource(subresource)?.field;
    const handler = api.handlerOf(kind, route) ?? (standard && HANDLERS[verb]);
    if (!handler) throw api.notImplemented(`${kind.table}/${subresource}`);
    const renderer = rendererFor(call);
    const render = renderer instanceof Promise ? await renderer : renderer;
    const { code, body: answer, rest, isPlain } = await retrying(call, handler);
    const headers = jsonHeaders(warnings);
    if (rest) return { status: code, headers, body: joinParts(render(answer), rest, render) };
    return respond(code, stringifyFinal(isPlain ? answer : render(answer)), headers);
  } catch (error) {
    if (error instanceof StatusError) return respondWithFailure(error, warnings);
    throw error;
  }
}

/** The kind that a route names, if it has such an endpoint. */
function resolve(api: Api, route: Route): Kind {
  const { verb, namespace, name, subresource } = route;
  const kind = api.catalog.byPlural(apiVersionOf(route), route.resource);
  if (!kind)
    throw api.notServed(
      `${qualifiedName({ ...route, plural: route.resource })} at version ${route.version}`,
    );
  const spansNamespaces = kind.namespaced && !namespace;
  const reads = verb === "list" || verb === "watch";
  if (spansNamespaces ? name || (kind.source.custom && !reads) : namespace && !kind.namespaced)
    throw noSuchPath();

  const [first = ""] = subresource.split("/");
  if (subresource && !kind.subresource(first))
    throw kind.source.custom ? notFound(kind.resource, name) : noSuchPath();
  checkMethod(kind, route, first);
  const [fault] = pathSegment(name);
  if (fault) throw badRequest(`Name parameter invalid: ${JSON.stringify(name)}: ${fault}`);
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
    const message = `${verb} is not supported on resources of kind "${qualifiedName(kind.resource)}"`;
    throw new StatusError(405, "MethodNotAllowed", message, detailsOf(kind.resource, ""));
  }
  const misplaced =
    lacksName ||
    (name && verb === "create" && !subresource) ||
    (kind.namespaced && !namespace && verb !== "list" && verb !== "watch");
  if (verbs.includes(verb) && !misplaced) return;
  const message = "the server does not allow this method on the requested resource";
  throw new StatusError(405, "MethodNotAllowed", message, {});
}
