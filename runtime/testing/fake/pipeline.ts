import { LinkedAbort, onAbort } from "../../util/signals.js";
import type { HttpRequest, HttpResponse } from "../../transport/transport.js";
import { GarbageCollector } from "./controllers/garbage-collector.js";
import { NamespaceCleaner } from "./controllers/namespace-cleaner.js";
import { type Action, actionOf, type Exchange } from "./controls/action.js";
import { Activity, realTurn } from "./controls/activity.js";
import { Reactors } from "./controls/reactors.js";
import { dispatch } from "../../apiserver/handlers/dispatch.js";
import { type ApiRequest, parseRequest } from "../../apiserver/handlers/request.js";
import type { Watch } from "../../apiserver/handlers/watch.js";
import { type Seed, seedObjects } from "./seed.js";
import type { Cluster } from "../../apiserver/registry/target.js";

/** Answers take no time, so a client in a loop would otherwise starve every timer, a test's deadline too. */
const REQUESTS_PER_TURN = 1000;

/** Takes each request through recording, reactors, its handler and the cluster's own controllers. */
export class Pipeline {
  exchanges: Exchange[] = [];
  readonly activity = new Activity();
  readonly reactors = new Reactors(this.activity);
  /** The open watches, with the requests that opened them. */
  readonly watches = new Map<Watch, Exchange>();
  readonly #cluster: Cluster;
  readonly #controllers: (GarbageCollector | NamespaceCleaner)[];
  #requests = 0;

  constructor(cluster: Cluster, garbageCollection: boolean) {
    this.#cluster = cluster;
    this.#controllers = garbageCollection
      ? [new GarbageCollector(cluster), new NamespaceCleaner(cluster)]
      : [];
  }

  seed(objects: readonly Seed[]): void {
    try {
      seedObjects(this.#cluster, objects);
    } finally {
      for (const controller of this.#controllers) controller.forgetPending();
    }
  }

  /** Answers a request that came over a connection, which `closed` aborts with. */
  async send(http: HttpRequest, closed: AbortSignal): Promise<HttpResponse> {
    checkOpen(http, closed);
    const request = parseRequest(http);
    const { method, path, body } = http;
    const exchange: Exchange = {
      method,
      path,
      mediaType: request.mediaType,
      body,
      code: undefined,
    };
    if (request.route) this.exchanges.push(exchange);
    const end = this.activity.begin(`${method} ${path}`);
    try {
      // As over a network, the caller's own code runs on before the request arrives.
      await (++this.#requests % REQUESTS_PER_TURN === 0 ? realTurn() : undefined);
      const reacts = request.route && !this.reactors.isEmpty;
      let response = reacts ? await this.#react(actionOf(exchange), http, closed) : undefined;
      checkOpen(http, closed);
      response ??= this.#serve(request, exchange, closed);
      exchange.code = response.status;
      return response;
    } finally {
      end();
    }
  }

  async #react(
    action: Action,
    http: HttpRequest,
    closed: AbortSignal,
  ): Promise<HttpResponse | undefined> {
    const { signal, timeoutMs, method, path } = http;
    const abort = new LinkedAbort(signal, closed);
    if (timeoutMs)
      abort.abortAfter(timeoutMs, `${method} ${path}: no answer within ${timeoutMs} ms`);
    try {
      return await this.reactors.run(action, abort.signal);
    } finally {
      abort.unlink();
    }
  }

  #serve(request: ApiRequest, exchange: Exchange, closed: AbortSignal): HttpResponse {
    const response = dispatch(this.#cluster, request, (watch) => {
      const { stream } = watch;
      this.watches.set(watch, exchange);
      stream.onEnd(() => this.watches.delete(watch));
      for (const signal of [request.http.signal, closed]) {
        stream.onEnd(onAbort(signal, () => stream.fail(signal?.reason)));
      }
    });
    while (this.#controllers.some((controller) => controller.run()));
    return response;
  }
}

function checkOpen({ signal }: HttpRequest, closed: AbortSignal): void {
  signal?.throwIfAborted();
  closed.throwIfAborted();
}
