import type { Rate } from "../util/backoff.js";
import { createLogger, type Logger } from "../util/logger.js";
import { overlay } from "../util/options.js";
import { LinkedAbort } from "../util/signals.js";
import { readJson, releasing } from "../transport/body.js";
import { requestInfo } from "../transport/request-info.js";
import {
  headerValue,
  type Impersonation,
  impersonationHeaders,
} from "../transport/impersonation.js";
import { chain, rateLimit, warningLogger } from "../transport/middleware.js";
import { sendWithRetries } from "../transport/retry.js";
import type {
  HttpHeaders,
  HttpRequest,
  HttpResponse,
  Middleware,
  Send,
  Transport,
  Upgrade,
} from "../transport/transport.js";
import { errorOf } from "../transport/api-error.js";
import { encodeJson } from "../meta/encode.js";
import type { ConnectionObserver, ObservedWrite } from "./observer.js";
import type { RequestOptions } from "./options.js";
import { type Query, withQuery } from "./paths.js";

/** What a connection derived by `with` can change. */
export interface DerivedOptions {
  /** Wraps every attempt at a request, the first outermost. */
  middleware?: readonly Middleware[] | undefined;
  /** Acts as another user. */
  impersonate?: Impersonation | undefined;
  /** Who owns the fields that writes set. By default the server takes it from `userAgent`. */
  fieldManager?: string | undefined;
  /** How long a request may take, retries included. 60,000 by default. */
  timeoutMs?: number | undefined;
  /** Cancels every request, those in flight and later ones. */
  signal?: AbortSignal | undefined;
}

/** How a connection behaves, whatever its transport. */
export interface ConnectionOptions extends DerivedOptions {
  /** By default, warnings and errors go to standard error as JSON lines. */
  logger?: Logger | undefined;
  /** What `connection.namespace` gives, in place of the context's or the pod's. */
  namespace?: string | undefined;
  /** Limits requests on this side. Off by default, because the server does so more fairly. */
  rateLimit?: Rate | undefined;
  /** `kubeloom` by default. */
  userAgent?: string | undefined;
}

/** A request to any path of the apiserver. */
export interface ApiRequest extends RequestOptions {
  /** `GET` by default. */
  method?: HttpRequest["method"] | undefined;
  /** Already encoded. Put anything that comes from users in `query`, or encode it. */
  path: string;
  query?: Query | undefined;
  headers?: HttpHeaders | undefined;
  /** Bytes and strings are sent as they are, anything else as JSON. */
  body?: unknown;
}

/** What a connection shares with those derived from it. */
interface Shared {
  readonly transport: Transport;
  readonly observers: Set<ConnectionObserver>;
  readonly closed: AbortController;
  readonly send: Send;
}

const DEFAULT_TIMEOUT_MS = 60_000;

/** The part of a `Connection` that sends requests, and knows no kind. */
export class RestClient implements AsyncDisposable {
  readonly logger: Logger;
  /** The namespace of the kubeconfig's context or of the pod, else `default`. */
  readonly namespace: string;
  /** The default of writes. */
  readonly fieldManager: string | undefined;
  readonly #shared: Shared;
  readonly #send: Send;
  readonly #headers: HttpHeaders;
  readonly #options: ConnectionOptions;
  /** Its own, and those of the connections that it was derived from. */
  readonly #signals: readonly AbortSignal[];

  /** `source` is a transport, or a connection whose sockets and settings the new one starts from. */
  constructor(source: Transport | RestClient, own: ConnectionOptions = {}) {
    const parent = source instanceof RestClient ? source : undefined;
    const options = (this.#options = overlay(parent ? parent.#options : {}, own));
    this.logger = options.logger ??= createLogger();
    this.namespace = options.namespace || "default";
    this.fieldManager = options.fieldManager;
    this.#shared = parent ? parent.#shared : share(source as Transport, options, this.logger);
    this.#send = chain(own.middleware ?? [], parent ? parent.#send : this.#shared.send);
    this.#signals = [...(parent ? parent.#signals : []), own.signal].filter((each) => !!each);
    this.#headers = {
      accept: "application/json",
      "user-agent": headerValue(options.userAgent ?? "kubeloom"),
      ...impersonationHeaders(options.impersonate),
    };
  }

  /** Tells `observer` what this connection and its relatives do. Returns the function that stops it. */
  observe(observer: ConnectionObserver): () => void {
    this.#shared.observers.add(observer);
    return () => void this.#shared.observers.delete(observer);
  }

  /** Sends a request and parses its JSON answer. A failure is an `ApiError`. */
  request<T = unknown>(request: ApiRequest): Promise<T> {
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
      return await sendWithRetries(
        sent,
        this.#send,
        this.#shared.closed.signal,
        async (response) => {
          if (!succeeded(response)) throw await errorOf(sent, response);
          return read(response, sent);
        },
      );
    } finally {
      link?.unlink();
    }
  }

  /** Sends a request once, for an answer that may never end. Read the bytes to their end, or leave the loop. */
  async stream(request: ApiRequest): Promise<AsyncIterable<Uint8Array>> {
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

  /** @internal See `Transport.silenceLimitMs`. */
  get silenceLimitMs(): number | undefined {
    return this.#shared.transport.silenceLimitMs;
  }

  /** @internal Aborts with `signal`, with the connection's own signals, and when it closes. */
  lifetime(signal: AbortSignal | undefined): LinkedAbort {
    return new LinkedAbort(signal, this.#shared.closed.signal, ...this.#signals);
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
  track(work: string): () => void {
    const ends = [...this.#shared.observers].map((observer) => observer.onWorkBegun?.(work));
    return () => ends.forEach((end) => end?.());
  }

  /** @internal */
  reportWriteBegun(done: Promise<unknown>): void {
    for (const observer of this.#shared.observers) observer.onWriteBegun?.(done);
  }

  /** @internal */
  reportWrite(write: ObservedWrite): void {
    for (const observer of this.#shared.observers) observer.onWrite?.(write);
  }

  /** Ends informers and watches, fails requests in flight, and refuses later ones. */
  close(): Promise<void> {
    this.#shared.closed.abort(new Error("The connection is closed"));
    return this.#shared.transport.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #signalsOf({ method = "GET", signal }: ApiRequest): AbortSignal[] {
    const signals = signal ? [signal, ...this.#signals] : [...this.#signals];
    // Not for reads: an informer that a reconcile happened to start must outlive it.
    if (method === "GET") return signals;
    for (const observer of this.#shared.observers) {
      const callers = observer.signalOfCaller?.();
      if (callers && callers !== signal) signals.push(callers);
    }
    return signals;
  }

  #prepare(request: ApiRequest, signal: AbortSignal | undefined, stream: boolean): HttpRequest {
    const { method = "GET", headers, body } = request;
    signal?.throwIfAborted();
    const path = withQuery(request.path, request.query);
    return {
      method,
      path,
      ...requestInfo(method, path),
      headers:
        body === undefined
          ? { ...this.#headers, ...headers }
          : { ...this.#headers, "content-type": "application/json", ...headers },
      body:
        body === undefined || body instanceof Uint8Array
          ? body
          : Buffer.from(typeof body === "string" ? body : encodeJson(body)),
      signal,
      timeoutMs: request.timeoutMs ?? this.#options.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      stream,
    };
  }
}

function succeeded({ status }: HttpResponse): boolean {
  return status < 300 || status === 304;
}

function share(transport: Transport, options: ConnectionOptions, logger: Logger): Shared {
  const observers = new Set<ConnectionObserver>();
  const closed = new AbortController();
  const logWarnings = warningLogger(logger);
  const observed: Send = async (request) => {
    const start = performance.now();
    let response: HttpResponse | undefined;
    try {
      logWarnings((response = await transport.send(request)));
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
  const limit = options.rateLimit ? [rateLimit(options.rateLimit, closed.signal)] : [];
  return { transport, observers, closed, send: chain(limit, observed) };
}
