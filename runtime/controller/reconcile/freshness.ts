import type { InformerCache } from "../../cache/informer-cache.js";
import type { SharedInformer } from "../../cache/shared-informer.js";
import type { ObservedWrite } from "../../client/observer.js";
import { Fifo } from "../../util/fifo.js";
import { abortable } from "../../util/signals.js";
import { type Expectation, expectationsOf, fulfilment } from "./expectation.js";
import { isSameResource, watchesNamespace } from "./lookup.js";

/** The writes that one informer has yet to show, oldest first. */
interface Backlog {
  readonly expectations: Fifo<Expectation>;
  recorded: number;
  shown: number;
  /** The wait for the oldest, which all workers share. */
  waiting?: Promise<void> | undefined;
}

/** Knows which of a controller's writes the cache has yet to show. */
export class Freshness {
  readonly #cache: InformerCache;
  readonly #stop: AbortSignal;
  readonly #backlogs = new Map<SharedInformer, Backlog>();

  /** Waits end when `stop` aborts. */
  constructor(cache: InformerCache, stop: AbortSignal) {
    this.#cache = cache;
    this.#stop = stop;
  }

  record(write: ObservedWrite): void {
    for (const informer of this.#cache.informers as SharedInformer[]) {
      if (!isSameResource(informer.resource, write.resource)) continue;
      if (!watchesNamespace(informer, write.namespace)) continue;
      // One that cannot list shows nothing stale, and must not hold up every reconcile.
      if (!informer.hasSynced && informer.health.error) continue;
      let backlog = this.#backlogs.get(informer);
      if (!backlog)
        this.#backlogs.set(
          informer,
          (backlog = { expectations: new Fifo(), recorded: 0, shown: 0 }),
        );
      for (const each of expectationsOf(informer, write)) {
        backlog.expectations.push(each);
        backlog.recorded++;
      }
    }
  }

  /** Resolves once every informer, or only the given one, shows the writes recorded until now. */
  async caughtUp(signal: AbortSignal, only?: SharedInformer): Promise<void> {
    const goals = [...this.#backlogs]
      .filter(([informer]) => informer === (only ?? informer))
      .map(([informer, backlog]) => ({
        informer,
        backlog,
        count: backlog.recorded,
      }));
    for (const { informer, backlog, count } of goals) {
      while (backlog.shown < count) {
        const waiting = (backlog.waiting ??= this.#advance(informer, backlog));
        if (waiting) await abortable(waiting, signal);
      }
    }
  }

  /** In order, because "the object is gone" also holds before its creation has been seen. */
  #advance(informer: SharedInformer, backlog: Backlog): Promise<void> | undefined {
    const oldest = backlog.expectations.shift() as Expectation;
    const shown = (): undefined => {
      backlog.shown++;
      backlog.waiting = undefined;
    };
    if (oldest.isMet()) return shown();
    return fulfilment(this.#cache.connection, informer, oldest, this.#stop).then(shown);
  }
}
