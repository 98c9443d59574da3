import { backoffMs, jitter } from "../../util/backoff.js";
import type { Logger } from "../../util/logger.js";
import { LinkedAbort, onAbort, sleep } from "../../util/signals.js";
import { StatusError } from "../status.js";
import {
  CompactedError,
  type Storage,
  type StorageChange,
  type StorageListener,
} from "./storage.js";

type Source = Pick<Storage, "revision" | "watch">;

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
  /** How often in a row the call has failed without a word. */
  failures: number;
  readonly watchers: Set<Watcher>;
  readonly stopping: AbortController;
}

const RETRY = { initialMs: 100, maxMs: 5000 };

/** How often a feed is compared with the storage. It grows, so that a slow storage gets to answer. */
const AUDIT = { initialMs: 5000, maxMs: 120_000 };

/**
 * Serves any number of watchers from one watch of a storage, and keeps them open through its
 * failures and silences. A watcher that starts further back gets a watch of its own until it has caught up.
 */
export class SharedWatch {
  readonly #storage: Source;
  readonly #logger: Logger;
  /** The oldest first, which is also the furthest ahead. */
  readonly #feeds = new Set<Feed>();

  constructor(storage: Source, logger: Logger) {
    this.#storage = storage;
    this.#logger = logger;
  }

  readonly watch: Storage["watch"] = (after, listener, signal) => {
    let unlink: () => void;
    return new Promise<void>((resolve, fail) => {
      const watcher: Watcher = { after, listener, fail };
      this.#place(watcher);
      // If this fails, the feed's next audit makes up for it.
      this.#expireAhead([watcher]).catch(() => {});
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
      failures: 0,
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
    if (feed?.watchers.delete(watcher) && feed.watchers.size === 0) this.#stop(feed);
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
    while (!signal.aborted) {
      try {
        await this.#follow(feed);
        throw new Error("It ended before it was told to");
      } catch (err) {
        if (signal.aborted) return;
        if (err instanceof CompactedError) return this.#expire(feed, err);
        this.#logger.warn({ err }, "A storage's watch failed, and will be resumed");
        await sleep(jitter(backoffMs(RETRY, feed.failures++), 0.5), signal).catch(() => {});
      }
    }
  }

  /** Makes one call of the storage's `watch`, and gives it up if it fails its audit. */
  async #follow(feed: Feed): Promise<void> {
    const call = new LinkedAbort(feed.stopping.signal);
    const report: StorageListener = (changes, reached) => {
      if (call.signal.aborted) return;
      feed.failures = 0;
      this.#deliver(feed, changes, reached);
    };
    try {
      const watching = this.#storage.watch(feed.position, report, call.signal);
      await Promise.race([watching, this.#audit(feed, call.signal)]);
    } finally {
      call.abort();
      call.unlink();
    }
  }

  /** Rejects if a feed is behind and does not move, as on a connection that died without a word. */
  async #audit(feed: Feed, signal: AbortSignal): Promise<never> {
    for (;;) {
      const latest = await this.#expireAhead(feed.watchers);
      const { position } = feed;
      await sleep(backoffMs(AUDIT, feed.failures), signal);
      if (position < latest && feed.position === position)
        throw new Error(`It has stayed at revision ${position}, and the storage is at ${latest}`);
    }
  }

  /**
   * Gives the latest revision, and fails the watchers that are past it, as after a restore from a
   * backup. They would keep what is gone, and miss the writes that take those revisions again.
   */
  async #expireAhead(watchers: Iterable<Watcher>): Promise<number> {
    const places = [...watchers].map((watcher) => [watcher, watcher.after] as const);
    const latest = await this.#storage.revision();
    for (const [watcher, after] of places) {
      if (after <= latest) continue;
      const message = `resource version ${after} is ahead of the storage, which is at ${latest}`;
      this.#release(watcher);
      watcher.fail(new StatusError(410, "Expired", message));
    }
    return latest;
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
