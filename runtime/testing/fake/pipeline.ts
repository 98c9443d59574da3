import type { Watch } from "../../apiserver/handlers/watch.js";
import { type ApiRequest, parseRequest } from "../../apiserver/request.js";
import { respondWithFailure } from "../../apiserver/response.js";
import { serve } from "../../apiserver/serve.js";
import type { HttpRequest, HttpResponse } from "../../transport/transport.js";
import { onAbort } from "../../util/signals.js";
import type { UserInfo } from "../../webhook/review.js";
import type { Cluster } from "./cluster.js";
import type { ClusterController } from "./controllers/controller.js";
import { ControllerManager } from "./controllers/manager.js";
import type { Exchange } from "./controls/action.js";
import { Activity, realTurn } from "./controls/activity.js";
import { ExchangeLog } from "./controls/log.js";
import { Reactors } from "./controls/reactors.js";

/** Answers take no time, so a client in a loop would otherwise starve every timer, a test's deadline too. */
const REQUESTS_PER_TURN = 1000;

/** Takes each request through recording, RBAC, reactors, its handler and the cluster's own controllers. */
export class Pipeline {
  readonly exchanges = new ExchangeLog();
  readonly activity = new Activity();
  readonly reactors = new Reactors(this.activity);
  /** The open watches, with the requests that opened them. */
  readonly watches = new Map<Watch, Exchange>();
  readonly #cluster: Cluster;
  readonly controllers: ControllerManager;
  #requests = 0;

  constructor(cluster: Cluster, controllers: readonly ClusterController[]) {
    this.#cluster = cluster;
    this.controllers = new ControllerManager(cluster.store, controllers);
  }

  /** Runs the controllers outside any request. Later requests wait for them. */
  async settle(): Promise<void> {
    if (this.controllers.isIdle) return;
    const end = this.activity.begin("the cluster's own controllers");
    await this.#cluster.turn.run(() => this.controllers.settle()).finally(end);
  }

  /** Answers a request that came over a connection, which `closed` aborts with. */
  async send(http: HttpRequest, closed: AbortSignal, user: UserInfo): Promise<HttpResponse> {
    checkOpen(http, closed);
    const request = parseRequest(http);
    const { method, path, headers, body } = http;
    const exchange: Exchange = { method, path, headers, body };
    if (request.route) this.exchanges.add(exchange);
    const end = this.activity.begin(`${method} ${path}`);
    try {
      // As over a network, the caller's own code runs on before the request arrives.
      await (++this.#requests % REQUESTS_PER_TURN === 0 ? realTurn() : undefined);
      const denial = this.#cluster.authorizer.denialOf(user, request);
      let response = denial && respondWithFailure(denial);
      if (!denial && request.route && !this.reactors.isEmpty)
        response = await this.reactors.run(http, closed);
      checkOpen(http, closed);
      response ??= await this.#cluster.turn.run(() => this.#serve(request, exchange, closed, user));
      exchange.code = response.status;
      return response;
    } finally {
      end();
    }
  }

  async #serve(
    request: ApiRequest,
    exchange: Exchange,
    closed: AbortSignal,
    user: UserInfo,
  ): Promise<HttpResponse> {
    checkOpen(request.http, closed);
    const response = await serve(this.#cluster, request, user);
    const { watch } = response;
    if (watch) {
      this.watches.set(watch, exchange);
      onAbort(watch.stream.ended, () => this.watches.delete(watch));
      watch.stream.failOn(closed);
    }
    if (request.http.method !== "GET") this.controllers.retryRefused();
    if (!this.controllers.isIdle) await this.controllers.settle();
    return response;
  }
}

function checkOpen({ signal }: HttpRequest, closed: AbortSignal): void {
  signal?.throwIfAborted();
  closed.throwIfAborted();
}
