import { Connection, type ConnectionOptions } from "../../client/connection.js";
import { apiVersionOf, type ObjectOf, qualifiedName, type Resource } from "../../meta/resource.js";
import type { Schemas } from "../../meta/schema.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import { LinkedAbort } from "../../util/signals.js";
import type { Stored } from "../../meta/views.js";
import type { HttpRequest, HttpResponse, Transport } from "../../transport/transport.js";
import type { Webhooks } from "../../webhook/webhooks.js";
import { type Action, type ActionMatch, actionOf, matcher } from "./controls/action.js";
import type { Reaction } from "./controls/reactors.js";
import { decodeJson } from "../../meta/decode.js";
import { stringifyJson } from "../../meta/encode.js";
import { Cluster } from "./cluster.js";
import { GarbageCollector } from "./controllers/garbage-collector.js";
import { NamespaceCleaner } from "./controllers/namespace-cleaner.js";
import { CrdController } from "./crds/controller.js";
import { Pipeline } from "./pipeline.js";
import { type Seed, seedNamespaces, seedObjects } from "./seed.js";

/** How a fake server behaves. */
export interface FakeOptions {
  /**
   * Deletes dependents with their owners, and a namespace's content with it, as a cluster's
   * controller manager does. On by default; turn it off to match a bare apiserver.
   */
  garbageCollection?: boolean | undefined;
  /** Refuses to create anything in a namespace that has no Namespace object. Off by default. */
  requireNamespaces?: boolean | undefined;
  /** Admission and conversion handlers, which it calls as a cluster would under their configuration. */
  webhooks?: Webhooks | undefined;
}

/** What a `FakeServer` serves and starts with. */
export interface FakeServerOptions extends FakeOptions {
  /** The `schemas` of generated `fake.ts` files. */
  schemas: readonly Schemas[];
  /** As for `seed`. */
  objects?: readonly Seed[] | undefined;
}

const OPTIONS: OptionNames<FakeServerOptions> = {
  schemas: true,
  objects: true,
  garbageCollection: true,
  requireNamespaces: true,
  webhooks: true,
};

const QUIET_TIMEOUT_MS = 4000;

/** An apiserver in memory. Clients, informers and controllers run on it unchanged. */
export class FakeServer implements Transport {
  readonly host = "fake";
  readonly #cluster: Cluster;
  readonly #pipeline: Pipeline;
  readonly #closed = new AbortController();

  constructor(options: FakeServerOptions) {
    checkOptions("FakeServer", options, OPTIONS);
    const { schemas, objects = [], garbageCollection = true, requireNamespaces = false } = options;
    this.#cluster = new Cluster(schemas, requireNamespaces, options.webhooks);
    const kinds = [
      CrdController,
      ...(garbageCollection ? [GarbageCollector, NamespaceCleaner] : []),
    ];
    const controllers = kinds.map((Controller) => new Controller(this.#cluster));
    this.#pipeline = new Pipeline(this.#cluster, controllers);
    seedNamespaces(this.#cluster, objects);
    this.seed(objects);
  }

  /** A connection of its own: closing it leaves the server and its other connections running. */
  connect(options?: ConnectionOptions): Connection {
    const closed = new LinkedAbort(this.#closed.signal);
    const transport: Transport = {
      host: this.host,
      send: (request) => this.#pipeline.send(request, closed.signal),
      async close() {
        closed.abort(new Error("The connection is closed"));
        closed.unlink();
      },
    };
    const connection = new Connection(transport, options);
    connection.observe({ onWorkBegun: (work) => this.track(work) });
    return connection;
  }

  /**
   * Creates objects without a request. Unlike a create, it keeps their `status`, `uid`, `generation`
   * and timestamps. It throws on one that is invalid or has an unknown field.
   */
  seed(objects: readonly Seed[]): void {
    this.#pipeline.controllers.ignoring(() => seedObjects(this.#cluster, objects));
  }

  /** Copies of a resource's objects in all namespaces, read without a request. */
  objects<R extends Resource>(resource: R): Stored<ObjectOf<R>, R["scope"]>[] {
    const { catalog, store } = this.#cluster;
    const kind = catalog.byPlural(apiVersionOf(resource), resource.plural);
    if (!kind) throw new TypeError(`${qualifiedName(resource)} is not among the server's schemas`);
    const objects = store.snapshot(kind.table).map(([, each]) => kind.convert(catalog.read(each)));
    return decodeJson(stringifyJson(objects)) as Stored<ObjectOf<R>, R["scope"]>[];
  }

  /** Every request for a resource so far, oldest first. */
  get actions(): Action[] {
    return this.#pipeline.exchanges.map(actionOf);
  }

  /** The `actions` other than gets, lists and watches. */
  get writes(): Action[] {
    return this.#pipeline.exchanges.filter(({ method }) => method !== "GET").map(actionOf);
  }

  /** Forgets the actions so far. */
  clearActions(): void {
    this.#pipeline.exchanges = [];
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
   */
  quiet({ timeoutMs = QUIET_TIMEOUT_MS }: { timeoutMs?: number | undefined } = {}): Promise<void> {
    return this.#pipeline.activity.quiet(timeoutMs);
  }

  /** Makes `quiet` wait for some work of your own, until the result is called. */
  track(work: string): () => void {
    return this.#pipeline.activity.begin(work);
  }

  /** Answers one HTTP request. */
  send(request: HttpRequest): Promise<HttpResponse> {
    return this.#pipeline.send(request, this.#closed.signal);
  }

  /** Fails the requests and watches of every connection, and refuses later ones. */
  async close(): Promise<void> {
    this.#closed.abort(new Error("The fake server is closed"));
  }
}
