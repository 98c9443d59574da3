import type { IncomingMessage, ServerResponse } from "node:http";
import { apiVersionOf } from "../../meta/resource.js";
import { Body, MIB } from "../../serving/body.js";
import { Budget } from "../../serving/budget.js";
import type { Service } from "../../serving/https-server.js";
import { Refusal } from "../../serving/refusal.js";
import type { HttpRequest, HttpResponse } from "../../transport/transport.js";
import { jitter } from "../../util/backoff.js";
import type { Logger } from "../../util/logger.js";
import { abortable, DirectAbort, onAbort, startTimer } from "../../util/signals.js";
import type { Api } from "../api.js";
import type { Watch } from "../handlers/watch.js";
import { type ApiRequest, parseRequest } from "../request.js";
import { respond, respondWithFailure } from "../response.js";
import { serve } from "../serve.js";
import { internalError, StatusError, tooLarge } from "../status.js";
import type { Doorkeeper } from "./access.js";
import type { Limits } from "./limits.js";
import type { Meter, RequestLabels } from "./metrics.js";
import { send } from "./send.js";

/** What a `Responder` works with. */
export interface ResponderParts {
  readonly api: Api;
  readonly doorkeeper: Doorkeeper;
  readonly limits: Limits;
  readonly logger: Logger;
  readonly meter: Meter | undefined;
  readonly attach: NonNullable<Service["attach"]>;
}

type Answer = HttpResponse & { watch?: Watch };

const METHOD = /^(GET|POST|PUT|PATCH|DELETE)$/;
const PROBE = /^\/(healthz|livez|readyz)(\?|$)/;

/** How much of the bodies that are not short is worked on at once. */
const BUDGET_BYTES = 64 * MIB;
const SHORT_BYTES = 64 * 2 ** 10;

/** A watch is authorized only when it opens, so it ends after one to two times this. */
const WATCH_MS = 30 * 60_000;

const REASONS: Readonly<Record<number, string>> = {
  400: "BadRequest",
  429: "TooManyRequests",
  503: "ServiceUnavailable",
};

/** The reason with which a request's work is aborted once nobody waits for it. */
const GONE = new Error("The request has ended");

/** Answers HTTP requests for an API: who asks, whether there is room, and then the request path. */
export class Responder implements Service {
  draining = false;
  /** A user's groups come as headers, and there can be thousands. */
  readonly listenerOptions = { asksForCertificate: true, maxHeaderSize: 256 * 2 ** 10 };
  readonly attach: ResponderParts["attach"];
  readonly #parts: ResponderParts;
  /** The API as clients get it. Handlers' own requests are not authorized. */
  readonly #api: Api;
  readonly #budget = new Budget(BUDGET_BYTES);
  readonly #open = { maxRequests: 0, maxWatches: 0 };
  readonly #closing = new AbortController();

  constructor(parts: ResponderParts) {
    const { api, doorkeeper } = parts;
    this.#parts = parts;
    this.#api = { ...api, admission: [doorkeeper, ...api.admission] };
    this.attach = parts.attach;
  }

  endStreams(): void {
    this.#closing.abort();
  }

  async respond(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { limits, logger, meter } = this.#parts;
    const { method = "", url: path = "" } = incoming;
    const { authorization: _token, ...headers } = incoming.headers;
    const ending = new DirectAbort();
    const { signal } = ending;
    const request = parseRequest({
      method: method as HttpRequest["method"],
      path,
      headers,
      signal,
    });
    const count = PROBE.test(path) ? undefined : meter?.(this.#labelsOf(request));
    response.on("close", () => ending.abort(GONE));
    const stopTimer = startTimer(limits.requestTimeoutMs, () => {
      const message = `Timeout: request did not complete within ${limits.requestTimeoutMs} ms`;
      ending.abort(new StatusError(504, "Timeout", message));
      if (response.headersSent) response.destroy();
    });

    // Its place is held until the work has ended or been given up, so that a stuck storage gets no more of it.
    let leave: (() => void) | undefined;
    const work = this.#answer(incoming, request, (release) => (leave = release));
    const answer: Answer = await abortable(work, signal).catch((err: unknown) =>
      respondWithFailure(this.#failureOf(err, request)),
    );
    if (answer.watch) {
      stopTimer();
      this.#supervise(answer.watch, signal);
    }
    // A new connection may bring a certificate that is now trusted.
    if (this.draining || answer.status === 401) response.setHeader("connection", "close");
    try {
      await send(response, answer, limits.slowReaderTimeoutMs);
    } catch (err) {
      if (err !== GONE) logger.warn({ err, ...request.route }, "An answer was cut short");
      response.destroy();
    }
    stopTimer();
    ending.abort(GONE);
    count?.(answer.status);
    const late = await work.catch(() => undefined);
    await late?.watch?.stream.return();
    leave?.();
  }

  async #answer(
    incoming: IncomingMessage,
    request: ApiRequest,
    onEntered: (leave: () => void) => void,
  ): Promise<Answer> {
    const { http, route } = request;
    const [, probe] = PROBE.exec(http.path) ?? [];
    if (probe === "readyz" && this.draining) return respond(503, "Shutting down");
    if (probe) return respond(200, "ok");
    if (!METHOD.test(http.method))
      throw new StatusError(405, "MethodNotAllowed", `the server does not allow ${http.method}`);

    const user = await this.#parts.doorkeeper.admit(incoming, request);
    // The main apiserver takes a refused discovery for an outage of the whole API.
    if (!route) return serve(this.#api, request, user);
    onEntered(this.#enter(route.verb === "watch" ? "maxWatches" : "maxRequests"));
    const { "content-length": length = "0", "transfer-encoding": coding } = incoming.headers;
    if (http.method === "GET" || (length === "0" && !coding))
      return serve(this.#api, request, user);

    const body = new Body(incoming, this.#parts.limits.maxBodyBytes);
    const work = async (): Promise<Answer> => {
      const whole = parseRequest({ ...http, body: await body.bytes() });
      http.signal?.throwIfAborted();
      return serve(this.#api, whole, user);
    };
    return body.mostBytes > SHORT_BYTES ? this.#budget.spend(body.mostBytes, work) : work();
  }

  #enter(limit: "maxRequests" | "maxWatches"): () => void {
    const most = this.#parts.limits[limit];
    if (this.#open[limit] >= most)
      throw new Refusal(429, `The server is at its ${limit} of ${most}; try again later`);
    this.#open[limit]++;
    return () => void this.#open[limit]--;
  }

  /** Ends a watch when its time is up or the server closes, so that its client resumes elsewhere. */
  #supervise(watch: Watch, ended: AbortSignal): void {
    onAbort(
      ended,
      startTimer(jitter(WATCH_MS, 1), () => watch.drop()),
    );
    onAbort(
      ended,
      onAbort(this.#closing.signal, () => watch.drop()),
    );
  }

  #failureOf(err: unknown, { route }: ApiRequest): StatusError {
    const { logger, limits } = this.#parts;
    if (err instanceof StatusError) return err;
    // Nobody reads it, but it is counted.
    if (err === GONE) return new StatusError(499, "", GONE.message);
    if (!(err instanceof Refusal)) {
      logger.error({ err, ...route }, "Could not answer a request");
      return internalError();
    }
    if (err.code === 413) return tooLarge(limits.maxBodyBytes);
    if (err.code === 503) logger.error({ err: err.cause, ...route }, err.message);
    const details = err.code === 429 ? { retryAfterSeconds: 1 } : undefined;
    return new StatusError(err.code, REASONS[err.code] ?? "", err.message, details);
  }

  /** Only what is served becomes a label, so that clients cannot make up series. */
  #labelsOf({ route }: ApiRequest): RequestLabels {
    const verb = route?.verb?.toUpperCase() ?? "";
    const kind = route && this.#api.catalog.byPlural(apiVersionOf(route), route.resource);
    const { group = "", version = "", plural: resource = "" } = kind?.resource ?? {};
    const subresource = route && kind?.subresource(route.subresource) ? route.subresource : "";
    return { verb, group, version, resource, subresource };
  }
}
