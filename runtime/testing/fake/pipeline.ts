import type { Watch } from "../../apiserver/handlers/watch.js";
import { type ApiRequest, parseRequest } from "../../apiserver/request.js";
import { serve } from "../../apiserver/serve.js";
import type { HttpRequest, HttpResponse } from "../../transport/transport.js";
import { onAbort } from "../../util/signals.js";
import { ADMIN, type Cluster } from "./cluster.js";
import type { ClusterController } from "./controllers/controller.js";
import { GarbageCollector } from "./controllers/garbage-collector.js";
import { NamespaceCleaner } from "./controllers/namespace-cleaner.js";
import type { Exchange } from "./controls/action.js";
import { Activity, realTurn } from "./controls/activity.js";
import { Reactors } from "./controls/reactors.js";
import { CrdController } from "./crds/controller.js";
import { type Seed, seedObjects } from "./seed.js";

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
  /** The cluster's own controllers, each with the ids that it has yet to look at. */
  readonly #controllers = new Map<ClusterController, Set<string>>();
  /** Requests are served one at a time and in order, so that a test has one outcome. */
  #turn: Promise<unknown> = Promise.resolve();
  #requests = 0;
  #seeding = false;

  constructor(cluster: Cluster, garbageCollection: boolean) {
    this.#cluster = cluster;
    const collectors = garbageCollection ? [GarbageCollector, NamespaceCleaner] : [];
    for (const Controller of [CrdController, ...collectors]) {
      const [controller, pending] = [new Controller(cluster), new Set<string>()];
      const enqueue = (id: string): unknown => this.#seeding || pending.add(id);
      cluster.store.listeners.add((change) => change && controller.observe(change, enqueue));
      this.#controllers.set(controller, pending);
    }
  }

  /** The controllers take seeds as they are, however dangling their references. */
  seed(objects: readonly Seed[]): void {
    this.#seeding = true;
    try {
      seedObjects(this.#cluster, objects);
    } finally {
      this.#seeding = false;
    }
  }

  /** Answers a request that came over a connection, which `closed` aborts with. */
  async send(http: HttpRequest, closed: AbortSignal): Promise<HttpResponse> {
    checkOpen(http, closed);
    const request = parseRequest(http);
    const { method, path, headers, body } = http;
    const exchange: Exchange = { method, path, headers, body };
    if (request.route) this.exchanges.push(exchange);
    const end = this.activity.begin(`${method} ${path}`);
    try {
      // As over a network, the caller's own code runs on before the request arrives.
      await (++this.#requests % REQUESTS_PER_TURN === 0 ? realTurn() : undefined);
      const reacts = request.route && !this.reactors.isEmpty;
      let response = reacts ? await this.reactors.run(http, closed) : undefined;
      checkOpen(http, closed);
      if (!response) {
        const served = this.#turn.then(() => this.#serve(request, exchange, closed));
        this.#turn = served.catch(() => {});
        response = await served;
      }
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
  ): Promise<HttpResponse> {
    checkOpen(request.http, closed);
    const { watch, ...response } = await serve(this.#cluster, request, ADMIN);
    if (watch) {
      this.watches.set(watch, exchange);
      onAbort(watch.stream.ended, () => this.watches.delete(watch));
      watch.stream.failOn(closed);
    }
    await this.#settle();
    return response;
  }

  /** Runs the controllers until none has anything left to look at. */
  async #settle(): Promise<void> {
    for (const [controller, pending] of this.#controllers) {
      if (pending.size === 0) continue;
      for (const id of pending) {
        pending.delete(id);
        await controller.sync(id);
      }
      return this.#settle();
    }
  }
}

function checkOpen({ signal }: HttpRequest, closed: AbortSignal): void {
  signal?.throwIfAborted();
  closed.throwIfAborted();
}
