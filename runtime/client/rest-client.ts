import { encodeJson } from "../meta/encode.js";
import { errorOf } from "../transport/api-error.js";
import { readJson, readJsonOrText, releasing } from "../transport/body.js";
import { ConnectionError } from "../transport/connection-error.js";
import { chain, rateLimit, warningLogger, withLowerCaseHeaders } from "../transport/middleware.js";
import { requestInfo } from "../transport/request-info.js";
import { sendWithRetries } from "../transport/retry.js";
import type {
  HttpHeaders,
  HttpRequest,
  HttpResponse,
  Send,
  Transport,
  Upgrade,
} from "../transport/transport.js";
import { restack } from "../util/errors.js";
import { createLogger, type Logger } from "../util/logger.js";
import { checkOptions, type OptionNames, overlay } from "../util/options.js";
import { LinkedAbort } from "../util/signals.js";
import { isTracing } from "../util/tracing.js";
import {
  type ConnectionOptions,
  headersOf,
  type Settings,
  settingsOf,
} from "./connection-options.js";
import type { ConnectionObserver } from "./observer.js";
import type { RequestOptions } from "./options.js";
import { type Query, withQuery } from "./paths.js";
import { sendInSpan } from "./request-span.js";
import type { Writer } from "./write.js";

/** A request to any path of the apiserver. */
export interface ApiRequest extends RequestOptions {
  /** `GET` by default. */
  method?: HttpRequest["method"] | undefined;
  /** Already encoded. Put anything that comes from users in `query`, or encode it. */
  path: string;
  /** The query's parameters, not yet encoded. */
  query?: Query | undefined;
  /** More headers for this request. */
  headers?: HttpHeaders | undefined;
  /** Bytes and strings are sent as they are, anything else as JSON. */
  body?: unknown;
}

/** A `token` or `impersonate` that was passed over would leave a request acting as the connection's user. */
const REQUEST: OptionNames<ApiRequest> = {
  method: true,
  path: true,
  query: true,
  headers: true,
  body: true,
  signal: true,
  timeoutMs: true,
};

/** What a connection shares with those derived from it. */
interface Shared {
  readonly transport: Transport;
  readonly observers: Set<ConnectionObserver>;
  /** Aborts when the connection that owns the transport closes. */
  readonly closed: AbortSignal;
  readonly send: Send;
}

const DEFAULT_TIMEOUT_MS = 60_000;

/** The part of a `Connection` that sends requests, and knows no kind. */
export class RestClient implements AsyncDisposable {
  /** Where the connection, and what is built on it, reports. */
  readonly logger: Logger;
  /** The namespace of the kubeconfig's context or of the pod, else `default`. */
  readonly namespace: string;
  /** The default of writes. */
  readonly fieldManager: string | undefined;
  readonly #shared: Shared;
  readonly #send: Send;
  readonly #headers: HttpHeaders;
  readonly #settings: Settings;
  readonly #writer: Writer | undefined;
  readonly #closed: AbortController | undefined;
  /** What ends its requests, besides the closing of the transport: its own signals and its ancestors'. */
  readonly #signals: readonly AbortSignal[];

  constructor(transport: Transport, options?: ConnectionOptions);
  /** @internal */
  constructor(parent: RestClient, changes: Settings, writer?: Writer);
  constructor(source: Transport | RestClient, own: Settings = {}, writer?: Writer) {
    const parent = source instanceof RestClient ? source : undefined;
    if (parent && writer) {
      // One is made for each reconcile that writes, and a signal of its own would cost each request a link.
      this.logger = parent.logger;
      this.namespace = parent.namespace;
      this.fieldManager = writer.fieldManager;
      this.#settings = { ...parent.#settings, fieldManager: writer.fieldManager };
      this.#shared = parent.#shared;
      this.#send = parent.#send;
      this.#signals = parent.#signals;
      this.#headers = parent.#headers;
      this.#writer = writer;
      return;
    }
    const settings = (this.#settings = settingsOf(own, parent && parent.#settings));
    this.#closed = new AbortController();
    this.logger = settings.logger ??= createLogger();
    this.namespace = settings.namespace || "default";
    this.fieldManager = settings.fieldManager;
    this.#shared = parent
      ? parent.#shared
      : share(source as Transport, settings, this.logger, this.#closed.signal);
    this.#send = chain(own.middleware ?? [], parent ? parent.#send : this.#shared.send);
    const inherited = parent ? [...parent.#signals, this.#closed.signal] : [];
    this.#signals = own.signal ? [...inherited, own.signal] : inherited;
    this.#headers = headersOf(settings);
    this.#writer = parent && parent.#writer;
  }

  /** Tells `observer` what this connection and its relatives do. Returns the function that stops it. */
  observe(observer: ConnectionObserver): () => void {
    this.#shared.observers.add(observer);
    return () => void this.#shared.observers.delete(observer);
  }

  /** Sends a request, and gives a JSON answer parsed and any other as text. A failure is an `ApiError`. */
  async request<T = unknown>(request: ApiRequest): Promise<T> {
    checkOptions("request()", request, REQUEST);
    return (await this.exchange(request, readJsonOrText)) as T;
  }

  /** @internal Like `request`, where text, such as a proxy's login page, must not pass for an object. */
  requestJson<T>(request: ApiRequest): Promise<T> {
    return this.exchange(request, readJson) as Promise<T>;
  }

  /** Sends a request and gives a successful answer to `read`, again from the start if a read breaks off. */
  async exchange<T>(
    request: ApiRequest,
    read: (response: HttpResponse, sent: HttpRequest) => Promise<T>,
  ): Promise<T> {
    const signals = this.#signalsOf(request);
    // Most requests have one signal at most, and are spared the cost of a controller.
    const link = signals.length > 1 ? new LinkedAbort(...signals) : undefined;
    try {
      const sent = this.#prepare(request, link?.signal ?? signals[0], false);
      return await sendWithRetries(sent, this.#send, this.#shared.closed, (response) =>
        succeeded(response) ? read(response, sent) : refuse(sent, response),
      );
    } catch (error) {
      throw error instanceof ConnectionError ? restack(error) : error;
    } finally {
      link?.unlink();
    }
  }

  /** Sends a request once, for an answer that may never end. Read the bytes to their end, or leave the loop. */
  async stream(request: ApiRequest): Promise<AsyncIterable<Uint8Array>> {
    checkOptions("stream()", request, REQUEST);
    const lifetime = this.lifetime(request.signal);
    try {
      const sent = this.#prepare(request, lifetime.signal, true);
      const response = await this.#send(sent);
      if (!succeeded(response)) throw await errorOf(sent, response);
      return releasing(response.body, lifetime);
    } catch (error) {
      lifetime.unlink();
      throw error;
    }
  }

  /** @internal The server's host and port. */
  get host(): string {
    return this.#shared.transport.host;
  }

  /** @internal See `Transport.silenceLimitMs`. */
  get silenceLimitMs(): number | undefined {
    return this.#shared.transport.silenceLimitMs;
  }

  /** @internal Aborts with `signal`, with the connection's own signals, and when it closes. */
  lifetime(signal: AbortSignal | undefined): LinkedAbort {
    return new LinkedAbort(signal, this.#shared.closed, ...this.#signals);
  }

  /** @internal Opens a WebSocket, through the same middleware as any request. */
  async upgrade(request: ApiRequest, upgrade: Upgrade): Promise<void> {
    if (!this.#shared.transport.upgrades)
      throw new Error("exec, attach and port-forward need a real server");
    const sent = { ...this.#prepare(request, request.signal, true), upgrade };
    const response = await this.#send(sent);
    if (response.status !== 101) throw await errorOf(sent, response);
  }

  /** @internal Tells observers of work under way, until the result is called. A fake's `quiet()` waits for it. */
  track(work: string): (failure?: { error: unknown }) => void {
    const ends = [...this.#shared.observers].map((observer) => observer.onWorkBegun?.(work));
    return (failure) => ends.forEach((end) => end?.(failure));
  }

  /** @internal On whose behalf a write that begins now is made. */
  get writer(): Writer | undefined {
    let writer = this.#writer;
    for (const observer of this.#shared.observers) writer ??= observer.writerOfCaller?.();
    return writer;
  }

  /**
   * Ends its informers and watches, fails its requests in flight, and refuses later ones. That
   * also closes the connections derived from it, but never the one that it was derived from.
   */
  async close(): Promise<void> {
    this.#closed?.abort(new Error("The connection is closed"));
    if (this.#closed?.signal === this.#shared.closed) await this.#shared.transport.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #signalsOf({ method = "GET", signal }: ApiRequest): AbortSignal[] {
    const signals = this.#signals.slice();
    if (signal) signals.unshift(signal);
    // Not for reads: an informer that a reconcile happened to start must outlive it.
    const writer = method === "GET" ? undefined : this.writer;
    if (writer) signals.push(writer.signal);
    return signals;
  }

  #prepare(request: ApiRequest, signal: AbortSignal | undefined, stream: boolean): HttpRequest {
    const { method = "GET", headers, body } = request;
    signal?.throwIfAborted();
    const defaults: Record<string, HttpHeaders[string]> = Object.assign({}, this.#headers);
    if (body !== undefined) defaults["content-type"] = "application/json";
    const path = withQuery(request.path, request.query);
    const prepared = {
      method,
      path,
      headers: headers ? overlay(defaults, headers) : defaults,
      body:
        body === undefined || body instanceof Uint8Array
          ? body
          : Buffer.from(typeof body === "string" ? body : encodeJson(body)),
      signal,
      timeoutMs: request.timeoutMs ?? this.#settings.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      stream,
    };
    return withLowerCaseHeaders(Object.assign(prepared, requestInfo(method, path)));
  }
}

function succeeded({ status }: HttpResponse): boolean {
  return status < 300 || status === 304;
}

async function refuse(sent: HttpRequest, response: HttpResponse): Promise<never> {
  throw await errorOf(sent, response);
}

function share(
  transport: Transport,
  options: ConnectionOptions,
  logger: Logger,
  closed: AbortSignal,
): Shared {
  const observers = new Set<ConnectionObserver>();
  const logWarnings = warningLogger(logger);
  const observed: Send = async (request) => {
    // A write may have waited through a pause of the process. Asking for the signal checks the Lease.
    if (request.method !== "GET")
      for (const observer of observers) observer.writerOfCaller?.()?.signal.throwIfAborted();
    const start = performance.now();
    let response: HttpResponse | undefined;
    try {
      response = await (isTracing() ? sendInSpan(transport, request) : transport.send(request));
      logWarnings(response);
      return response;
    } finally {
      // One object for all observers, by which those that share a counter count it once.
      const observed = {
        method: request.method,
        host: transport.host,
        status: response?.status,
        durationMs: performance.now() - start,
      };
      for (const observer of observers) observer.onRequest?.(observed);
    }
  };
  const limit = options.rateLimit ? [rateLimit(options.rateLimit, closed)] : [];
  return { transport, observers, closed, send: chain(limit, observed) };
}
