import type { Connection } from "../client/connection.js";
import type { SyncOptions } from "./informer.js";
import { type CacheOptions, InformerCache } from "./informer-cache.js";

/** What every generated `SharedInformerFactory` has besides its groups. */
export class InformerFactory {
  /** Pass it to another factory, or a manager's to this one, to share watches. */
  readonly cache: InformerCache;

  constructor(source: Connection | InformerCache, options?: CacheOptions) {
    this.cache = new InformerCache(source, options);
  }

  /** Runs the informers, later ones too, until `signal` aborts. Resolves when they have stopped, and never rejects. */
  start(signal?: AbortSignal): Promise<void> {
    return this.cache.start(signal);
  }

  /** Resolves once every informer has its first list. The error of a timeout names each one that has not, and why. */
  waitForCacheSync(options?: SyncOptions | AbortSignal): Promise<void> {
    return this.cache.waitForCacheSync(options);
  }
}
