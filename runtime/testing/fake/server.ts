import type { Apis } from "../../apiserver/served/apis.js";
import { Connection, type ConnectionOptions } from "../../client/connection.js";
import { apiVersionOf, type ObjectOf, qualifiedName, type Resource } from "../../meta/resource.js";
import type { Schemas } from "../../meta/schema.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import { LinkedAbort } from "../../util/signals.js";
import type { Stored } from "../../meta/views.js";
import type { HttpRequest, HttpResponse, Send, Transport } from "../../transport/transport.js";
import type { Webhooks } from "../../webhook/webhooks.js";
import { noWorkloads, type Workloads } from "../workloads/workloads.js";
import { type Action, type ActionMatch, actionOf, matcher } from "./controls/action.js";
import type { QuietOptions } from "./controls/activity.js";
import type { Reaction } from "./controls/reactors.js";
import { decodeJson } from "../../meta/decode.js";
import { stringifyJson } from "../../meta/encode.js";
import { Cluster } from "./cluster.js";
import type { ClusterController } from "./controllers/controller.js";
import { GarbageCollector } from "./controllers/garbage-collector.js";
import { NamespaceCleaner } from "./controllers/namespace-cleaner.js";
import { StorageProtector } from "./controllers/storage-protector.js";
import { WorkloadController } from "./controllers/workloads.js";
import { CrdController } from "./crds/controller.js";
import type { FakeListener, FakeListenOptions } from "./listen/options.js";
import { Pipeline } from "./pipeline.js";
import type { Rules } from "./rbac/rules.js";
import { type Seed, seedNamespaces, seedObjects } from "./seed.js";

/** How a fake server behaves. */
export interface FakeOptions {
  /**
   * Deletes dependents with their owners, a namespace's content with it and claims that nothing uses, as a cluster's
   * controller manager does. On by default; turn it off to match a bare apiserver.
   */
  garbageCollection?: boolean | undefined;
  /** Refuses to create anything in a namespace that has no Namespace object. Off by default. */
  requireNamespaces?: boolean | undefined;
  /** Admission and conversion handlers, which it calls as a cluster would under their configuration. */
  webhooks?: Webhooks | undefined;
  /** The kinds of an extension API, with their handlers. It keeps their objects itself, not in their storages. */
  apis?: Apis | undefined;
  /** Deployments, StatefulSets and DaemonSets become ready, and Jobs complete. Off by default. */
  workloads?: boolean | undefined;
}

/** What a `FakeServer` serves and starts with. */
export interface FakeServerOptions extends FakeOptions {
  /** The `schemas` of generated `fake.ts` files. */
  schemas: readonly Schemas[];
  /** As for `seed`. */
  objects?: readonly Seed[] | undefined;
}

/** Options of a connection to a fake. */
export interface FakeConnectionOptions extends ConnectionOptions {
  /** The RBAC rules that its requests must keep to. Without them, it may do anything. */
  rules?: Rules | undefined;
  /** The user's name, which webhooks see and a refusal gives. */
  user?: string | undefined;
}

/** @internal */
export const FAKE_OPTIONS: OptionNames<FakeServerOptions> = {
  schemas: true,
  objects: true,
  garbageCollection: true,
  requireNamespaces: true,
  webhooks: true,
  apis: true,
  workloads: true,
};

/** An apiserver in memory. Clients, informers and controllers run on it unchanged. */
export class FakeServer implements Transport {
  readonly host = "fake";
  /** Holds, fails and releases workloads, on a server with `workloads: true`. */
  readonly workloads: Workloads;
  readonly #cluster: Cluster;
  readonly #pipeline: Pipeline;
  readonly #closed = new AbortController();
  readonly #listeners: FakeListener[] = [];

  constructor(options: FakeServerOptions) {
    checkOptions("FakeServer", options, FAKE_OPTIONS);
    const { objects = [], garbageCollection = true } = options;
    this.#cluster = new Cluster(options);
    const collectors = garbageCollection
      ? [GarbageCollector, NamespaceCleaner, StorageProtector]
      : [];
    const controllers: ClusterController[] = [CrdController, ...collectors].map(
      (Controller) => new Controller(this.#cluster),
    );
    this.workloads = noWorkloads("the FakeServer");
    if (options.workloads) {
      const controller: WorkloadController = new WorkloadController(this.#cluster, (ids) => {
        this.#pipeline.controllers.enqueue(controller, ids);
        return this.#pipeline.settle();
      });
      controllers.push(controller);
      this.workloads = controller.simulation;
    }
    this.#pipeline = new Pipeline(this.#cluster, controllers);
    seedNamespaces(this.#cluster, objects);
    this.seed(objects);
  }

  /** A connection of its own: closing it leaves the server and its other connections running. */
  connect({ rules, user: name, ...options }: FakeConnectionOptions = {}): Connection {
    const user = this.#cluster.authorizer.logIn(name, rules);
    const closed = new LinkedAbort(this.#closed.signal);
    const transport: Transport = {
      host: this.host,
      send: (request) => this.#pipeline.send(request, closed.signal, user),
      async close() {
        closed.abort(new Error("The connection is closed"));
        closed.unlink();
      },
    };
    const connection = new Connection(transport, options);
    connection.observe({ onWorkBegun: (work) => this.track(work) });
    return connection;
  }

  /** Serves it on loopback, for kubectl, helm or another process. That keeps this process alive until `close`. */
  async listen(options: FakeListenOptions = {}): Promise<FakeListener> {
    checkOptions("listen", options, { port: true, rules: true, user: true });
    const user = this.#cluster.authorizer.logIn(options.user, options.rules);
    const { signal } = this.#closed;
    const { listen } = await import("./listen/listen.js");
    this.#pipeline.exchanges.isBounded = true;
    const send: Send = (request) => this.#pipeline.send(request, signal, user);
    const listener = await listen(send, options.port ?? 0, signal);
    this.#listeners.push(listener);
    return listener;
  }

  /**
   * Creates objects without a request. Unlike a create, it keeps their `status`, `uid`, `generation`
   * and timestamps. It throws on one that is invalid or has an unknown field.
   */
  seed(objects: readonly Seed[]): void {
    this.#pipeline.controllers.seeding(() => seedObjects(this.#cluster, objects));
    void this.#pipeline.settle();
  }

  /** Copies of a resource's objects in all namespaces, read without a request. */
  objects<R extends Resource>(resource: R): Stored<ObjectOf<R>, R["scope"]>[] {
    const { catalog, store } = this.#cluster;
    const kind = catalog.byPlural(apiVersionOf(resource), resource.plural);
    if (!kind) throw new TypeError(`${qualifiedName(resource)} is not among the server's schemas`);
    const objects = store.snapshot(kind.table).map(([, each]) => kind.convert(catalog.read(each)));
    return decodeJson(stringifyJson(objects)) as Stored<ObjectOf<R>, R["scope"]>[];
  }

  /** Every request for a resource so far, oldest first. After `listen`, only the latest are kept. */
  get actions(): Action[] {
    return this.#pipeline.exchanges.all.map(actionOf);
  }

  /** The `actions` other than gets, lists and watches. */
  get writes(): Action[] {
    return this.#pipeline.exchanges.all.filter(({ method }) => method !== "GET").map(actionOf);
  }

  /** Forgets the actions so far. */
  clearActions(): void {
    this.#pipeline.exchanges.clear();
  }

  /** Fails, delays or answers the next request that matches. */
  once(match: ActionMatch): Reaction {
    return this.#pipeline.reactors.on(match, true);
  }

  /** Fails, delays or answers every request that matches, until the reactor is removed. */
  always(match: ActionMatch): Reaction {
    return this.#pipeline.reactors.on(match, false);
  }

  /** Ends the open watches that match, or all of them. Informers then resume theirs. */
  dropWatches(match: ActionMatch = {}): void {
    const matches = matcher(match);
    for (const [watch, opening] of this.#pipeline.watches)
      if (matches(actionOf(opening))) watch.drop();
  }

  /** Sends a bookmark on every open watch that asked for them. */
  sendBookmarks(): void {
    for (const watch of this.#pipeline.watches.keys()) watch.bookmark();
  }

  /** Forgets all history: resuming a watch or a paged list from before now fails with 410. */
  compact(): void {
    this.#cluster.store.compact();
  }

  /**
   * Resolves once no request, event handler or reconcile is under way. It does not wait for work
   * that is due later, such as a retry. Rejects, naming what is busy, after `timeoutMs` (4,000).
   * It warns of running work that it stops waiting for, as it must under fake timers.
   */
  quiet(options: QuietOptions = {}): Promise<void> {
    return this.#pipeline.activity.quiet(options);
  }

  /** @internal Like `quiet`, but it rejects where that would warn. */
  quietStrictly(options: QuietOptions): Promise<void> {
    return this.#pipeline.activity.quiet(options, true);
  }

  /** Makes `quiet` wait for some work of your own, until the result is called. */
  track(work: string): () => void {
    return this.#pipeline.activity.begin(work);
  }

  /** Answers one HTTP request. */
  send(request: HttpRequest): Promise<HttpResponse> {
    return this.#pipeline.send(request, this.#closed.signal, this.#cluster.authorizer.logIn());
  }

  /** Fails the requests and watches of every connection, refuses later ones, and stops listening. */
  async close(): Promise<void> {
    this.#closed.abort(new Error("The fake server is closed"));
    await Promise.all(this.#listeners.map(({ close }) => close()));
  }
}
