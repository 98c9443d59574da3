import { Connection } from "../../client/connection.js";
import type { Cached } from "../../meta/views.js";
import type { UserInfo } from "../../serving/user.js";
import { type ApiError, isApiError } from "../../transport/api-error.js";
import type { HttpRequest, HttpResponse } from "../../transport/transport.js";
import { getField, isObject } from "../../util/json.js";
import { withFields } from "../../util/logger.js";
import { sent } from "../../webhook/local/wire.js";
import type { Admission, Call, Handler, Reply } from "../api.js";
import { validateDryRun } from "../handlers/decode.js";
import { success } from "../handlers/delete.js";
import { HookAdmission, type HookCaller } from "../hooks/admission.js";
import type { Kind } from "../kinds/kind.js";
import { load } from "../registry/stored.js";
import { type ApiRequest, parseRequest, type Route } from "../request.js";
import { badRequest, internalError, refuseBadOptions, StatusError } from "../status.js";
import type { Apis, Served } from "./apis.js";
import { computeList, computeOne } from "./computed.js";
import type { ServedRequest, SubresourceHandlers } from "./options.js";

/** The server in which users' handlers run. */
export interface HandlerHost extends Pick<HookCaller, "logger" | "waitFor"> {
  /** Answers a handler's own request, without authorizing it. */
  send(request: ApiRequest, user: UserInfo): Promise<HttpResponse>;
}

type Work = (call: Call, request: ServedRequest) => Promise<Reply>;

/** What the request path needs of an `Apis`, whether in an `ApiServer` or in a fake. */
export class ServedHandlers {
  readonly kinds: readonly Kind[];
  readonly admission: readonly Admission[];
  readonly #served: ReadonlyMap<string, Served>;
  readonly #host: HandlerHost;

  constructor({ served, hooks }: Apis, host: HandlerHost) {
    this.kinds = [...served.values()].flatMap(({ kinds }) => kinds);
    const admits = [...hooks.hooks.values()].some(({ type }) => type === "admission");
    this.admission = admits ? [discreet(new HookAdmission(hooks, host))] : [];
    this.#served = served;
    this.#host = host;
  }

  /** What answers in place of the standard verbs, if anything. */
  handlerOf({ table }: Kind, { verb, subresource }: Route): Handler | undefined {
    const served = this.#served.get(table);
    if (!served) return undefined;
    const { hub, options } = served;
    if (subresource) {
      const own = getField(options.subresources, subresource);
      return own && this.#running(subresourceWork(served, own, verb));
    }
    if (options.storage) return undefined;
    return this.#running(async (call, request) =>
      verb === "list"
        ? computeList(call, hub, options, request)
        : { code: 200, body: call.kind.convert(await computeOne(hub, options, request)) },
    );
  }

  #running(work: Work): Handler {
    return async (call) => {
      const request = this.#requestOf(call);
      try {
        const reply = work(call, request);
        return await (this.#host.waitFor?.(reply) ?? reply);
      } catch (err) {
        if (err instanceof StatusError || request.signal.aborted) throw err;
        if (isAboutOwnObject(err, call))
          throw new StatusError(err.code, err.reason, err.status.message ?? "", err.status.details);
        request.logger.error({ err }, "A handler failed");
        throw internalError();
      }
    };
  }

  #requestOf(call: Call): ServedRequest {
    const { kind, namespace, name, subresource, query, dryRun, warnings } = call;
    const { signal = new AbortController().signal } = call.http;
    const about = { resource: kind.table, subresource, namespace, name };
    const logger = withFields(this.#host.logger, about);
    // A copy, to which the fake's rules for the caller are not attached.
    const user = { ...call.user };
    const send = (http: HttpRequest): Promise<HttpResponse> => {
      const request = parseRequest(http);
      return this.#host.send(dryRun && http.method !== "GET" ? asDryRun(request) : request, user);
    };
    let served: Connection | undefined;
    return {
      user,
      namespace,
      name,
      query,
      dryRun,
      signal,
      logger,
      warn: (message) => void warnings.push(String(message)),
      get served() {
        const transport = { host: "served", send, close: async () => {} };
        return (served ??= new Connection(transport, { logger, namespace, signal }));
      },
    };
  }
}

/** A webhook tells its caller what a handler threw. Here that could be a database's error, and it is logged. */
function discreet(hooks: HookAdmission): Admission {
  const hide = (error: unknown): never => {
    const hasFailed = error instanceof StatusError && error.status.reason === "InternalError";
    throw hasFailed ? internalError() : error;
  };
  return {
    mutate: (target, write) => hooks.mutate(target, write).catch(hide),
    validate: (target, write) => hooks.validate(target, write).catch(hide),
  };
}

/** Other refusals of a handler's requests would mislead the caller, or tell of objects that are not theirs. */
function isAboutOwnObject(error: unknown, { kind, name }: Call): error is ApiError {
  if (!isApiError(error, "Conflict", "Invalid")) return false;
  const { group, kind: own, plural } = kind.resource;
  const { details = {} } = error.status;
  return (
    details.name === name && details.group === group && [own, plural].includes(details.kind ?? "")
  );
}

/** A delete that has a body takes its options from there alone. */
function asDryRun(request: ApiRequest): ApiRequest {
  request.query.set("dryRun", "All");
  if (request.http.method !== "DELETE") return request;
  return { ...request, body: { ...(isObject(request.body) && request.body), dryRun: ["All"] } };
}

function subresourceWork(
  { hub, options }: Served,
  handlers: SubresourceHandlers<Cached>,
  verb: string,
): Work {
  return async (call, request) => {
    refuseBadOptions("CreateOptions", validateDryRun(call.query.getAll("dryRun")));
    if (call.http.body?.length && call.body === undefined)
      throw badRequest("the body is not well-formed JSON or YAML");
    // A copy, since a handler without types could edit what storage holds.
    const object = (options.storage
      ? sent((await load({ ...call, kind: hub })).object)
      : await computeOne(hub, options, request)) as unknown as Cached;
    const code = verb === "create" ? 201 : 200;
    const answer = await Promise.resolve(
      verb === "get"
        ? handlers.get?.(object, request)
        : handlers[verb as "create" | "update"]?.(object, call.body, request),
    );
    const body = answer ? sent(answer) : success({ code });
    if (typeof body !== "object") throw new TypeError("A handler must return an object");
    // The object itself is shown at the version, and in the form, that was asked for.
    const whole = body as Parameters<Kind["convert"]>[0];
    if (whole.apiVersion !== hub.apiVersion || whole.kind !== hub.resource.kind)
      return { code, body, isPlain: true };
    return { code, body: call.kind.convert(whole) };
  };
}
