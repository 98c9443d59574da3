import { type CacheOptions, InformerCache } from "../../cache/informer-cache.js";
import type { SharedInformer } from "../../cache/shared-informer.js";
import type { Connection } from "../../client/connection.js";
import type { Writer } from "../../client/write.js";
import { onAbort } from "../../util/signals.js";
import { EventRecorder } from "../events/recorder.js";
import { Freshness } from "../reconcile/reads/freshness.js";
import type { Metrics } from "./metrics.js";

/** What a running Manager has to do with the use of a cluster. */
export interface Oversight {
  /** Throws if a lister would give the caller's reconcile something too old. */
  checkRead(informer: SharedInformer): void;
  /** The writer of the caller's reconcile, for an added cluster or else for the Manager's own. */
  writerOfCaller(added: string | undefined): Writer | undefined;
  /** Aborts when the Manager's work is cut off. */
  readonly halt: AbortSignal;
  readonly metrics: Metrics | undefined;
}

/** One cluster as a Manager works with it: the way there, what is cached of it, and how fresh that is. */
export class ClusterState {
  readonly cache: InformerCache;
  readonly events: EventRecorder;
  readonly freshness: Freshness;
  readonly #halt = new AbortController();

  /** `component` is the source that its Events name. */
  constructor(connection: Connection, component: string, cache: CacheOptions | undefined) {
    this.cache = new InformerCache(connection, cache);
    this.events = new EventRecorder(connection, component);
    this.freshness = new Freshness(this.cache, this.#halt.signal);
  }

  get connection(): Connection {
    return this.cache.connection;
  }

  reconnect(connection: Connection): void {
    this.cache.reconnect(connection);
    this.events.reconnect(connection);
  }

  /**
   * Ties the clients and listers that users made themselves to their reconciles, until the result
   * is called. `added` is the cluster's name, unless it is the Manager's own.
   */
  oversee({ checkRead, writerOfCaller, halt, metrics }: Oversight, added?: string): () => void {
    const unlink = onAbort(halt, () => this.#halt.abort(halt.reason));
    this.cache.checkReads(checkRead);
    const unobserve = this.connection.observe({
      onRequest: (request) => metrics?.onRequest(request),
      writerOfCaller: () => writerOfCaller(added),
    });
    return () => (unlink(), unobserve());
  }
}
