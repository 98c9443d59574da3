import { type CacheOptions, InformerCache } from "../../cache/informer-cache.js";
import type { Connection } from "../../client/connection.js";
import { onAbort } from "../../util/signals.js";
import { EventRecorder } from "../events/recorder.js";
import { Freshness } from "../reconcile/reads/freshness.js";
import type { Run } from "../reconcile/run.js";
import type { Metrics } from "./metrics.js";

/** What a running Manager has to do with the use of a cluster. */
export interface Oversight {
  /** The Manager's reconcile that the caller is part of, if there is one. */
  ownRun(): Run | undefined;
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

  /** Ties the clients and listers that users made themselves to their reconciles, until the result is called. */
  oversee({ ownRun, halt, metrics }: Oversight): () => void {
    const unlink = onAbort(halt, () => this.#halt.abort(halt.reason));
    this.cache.checkReads((informer) => ownRun()?.checkFresh(informer));
    const unobserve = this.connection.observe({
      onRequest: (request) => metrics?.onRequest(request),
      writerOfCaller: () => ownRun()?.writer,
    });
    return () => (unlink(), unobserve());
  }
}
