import { backoffMs, jitter } from "../../util/backoff.js";
import type { Logger } from "../../util/logger.js";
import { onAbort, sleep } from "../../util/signals.js";
import {
  CompactedError,
  type Storage,
  type StorageChange,
  type StorageListener,
} from "./storage.js";

interface Watcher {
  /** It has had, or does not want, every change up to here. */
  after: number;
  feed?: Feed;
  readonly listener: StorageListener;
  readonly fail: (error: unknown) => void;
}

/** One call of the storage's `watch`. No watcher is behind its `position`. */
interface Feed {
  position: number;
  readonly watchers: Set<Watcher>;
  readonly stopping: AbortController;
}

const RETRY = { initialMs: 100, maxMs: 5000 };

/**
 * Serves any number of watchers from one watch of a storage, and keeps them open through its
 * failures. A watcher that starts further back gets a watch of its own until it has caught up.
 */
export class SharedWatch {
  readonly #storage: Storage;
  readonly #logger: Logger;
  /** The oldest first, which is also the furthest ahead. */
  readonly #feeds = new Set<Feed>();

  constructor(storage: Storage, logger: Logger) {
    this.#storage = storage;
    this.#logger = logger;
  }

  readonly watch: Storage["watch"] = (after, listener, signal) => {
    let unlink: () => void;
    return new Promise<void>((resolve, fail) => {
      const watcher: Watcher = { after, listener, fail };
      this.#place(watcher);
      unlink = onAbort(signal, () => {
        this.#release(watcher);
        resolve();
      });
    }).finally(() => unlink());
  };

  #firstFeedAt(revision: number): Feed | undefined {
    for (const feed of this.#feeds) if (feed.position <= revision) return feed;
    return undefined;
  }

  #place(watcher: Watcher): void {
    const found = this.#firstFeedAt(watcher.after);
    const feed = found ?? {
      position: watcher.after,
      watchers: new Set(),
      stopping: new AbortController(),
    };
    feed.watchers.add(watcher);
    watcher.feed = feed;
    if (found) return;
    this.#feeds.add(feed);
    void this.#run(feed);
  }

  #release(watcher: Watcher): void {
    const { feed } = watcher;
    feed?.watchers.delete(watcher);
    if (feed?.watchers.size === 0) this.#stop(feed);
  }

  /** Ends a feed, and gives the watchers that it had. */
  #stop(feed: Feed): Watcher[] {
    const watchers = [...feed.watchers];
    feed.watchers.clear();
    this.#feeds.delete(feed);
    feed.stopping.abort();
    return watchers;
  }

  async #run(feed: Feed): Promise<void> {
    const { signal } = feed.stopping;
    for (let failures = 0; !signal.aborted;) {
      const report: StorageListener = (changes, reached) => {
        failures = 0;
        this.#deliver(feed, changes, reached);
      };
      try {
        await this.#storage.watch(feed.position, report, signal);
        throw new Error("It ended before it was told to");
      } catch (err) {
        if (signal.aborted) return;
        if (err instanceof CompactedError) return this.#expire(feed, err);
        this.#logger.warn({ err }, "A storage's watch failed, and will be resumed");
        await sleep(jitter(backoffMs(RETRY, failures++), 0.5), signal).catch(() => {});
      }
    }
  }

  /** Those who joined from further on may still have their history. */
  #expire(feed: Feed, error: CompactedError): void {
    for (const watcher of this.#stop(feed)) {
      if (watcher.after > feed.position) this.#place(watcher);
      else watcher.fail(error);
    }
  }

  #deliver(feed: Feed, changes: readonly StorageChange[], reached: number): void {
    // Each change goes to all in turn, so that it is turned into text once.
    const tell = (batch: readonly StorageChange[], revision: number): void => {
      feed.position = Math.max(feed.position, revision);
      for (const watcher of feed.watchers) {
        if (revision <= watcher.after) continue;
        watcher.after = revision;
        watcher.listener(batch, revision);
      }
    };
    for (const change of changes) tell([change], change.revision);
    tell([], reached);
    if (this.#firstFeedAt(feed.position) === feed) return;
    for (const watcher of this.#stop(feed)) this.#place(watcher);
  }
}
