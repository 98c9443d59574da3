import { Fifo } from "../util/fifo.js";
import { keyOf } from "../meta/keys.js";
import type { Logger } from "../util/logger.js";
import { nextTurn, Pacer } from "../util/pacing.js";
import { startTimer } from "../util/signals.js";
import type { Stored } from "../meta/views.js";

/** Hears of changes, in order. If a method returns a promise, the next call waits for it. */
export interface EventHandler<T> {
  /** `initial` is true for the objects that were there when the informer or the handler started. */
  onAdd?(object: T, initial: boolean): unknown;
  /** On a resync, `previous` and `object` are the same. */
  onUpdate?(previous: T, object: T): unknown;
  /** If the deletion itself was missed, `object` is the last state that was seen. */
  onDelete?(object: T): unknown;
}

/** One call of a handler. */
export type Notice =
  | { readonly type: "add"; readonly object: Stored; readonly initial: boolean }
  | { readonly type: "update"; readonly object: Stored; readonly previous: Stored }
  | { readonly type: "delete"; readonly object: Stored }
  | { readonly type: "synced" };

type Change = Exclude<Notice, { type: "synced" }>;

/** What a subscription needs of its informer. */
export interface SubscriptionHost {
  readonly logger: Logger;
  onSynced(): void;
  /** See `Connection.track`. */
  track(): () => void;
}

/** How far a handler may fall behind, beyond one event for each cached object, before its events are merged. */
const BACKLOG_ALLOWANCE = 10_000;

/** One handler's own line of events, so that a slow or failing handler holds up no other. */
export class Subscription {
  /** Whether the handler has finished with every initial add. */
  synced = false;
  readonly #handler: EventHandler<Stored>;
  readonly #host: SubscriptionHost;
  readonly #exact = new Fifo<Notice>();
  /** What follows `exact` once that is full: the net change of each key, at most a delete and an add. */
  readonly #merged = new Map<string, Change[]>();
  #merging = false;
  #syncedAfterMerged = false;
  #draining: Promise<void> | undefined;
  #stopped = false;
  #stopTimer: (() => void) | undefined;

  constructor(handler: EventHandler<Stored>, host: SubscriptionHost) {
    this.#handler = handler;
    this.#host = host;
  }

  push(notice: Notice, cacheSize: number): void {
    if (this.#stopped) return;
    if (!this.#merging && this.#exact.length >= cacheSize + BACKLOG_ALLOWANCE) {
      this.#merging = true;
      this.#host.logger.warn(
        { backlog: this.#exact.length },
        "An event handler is far behind: it will get only the net change of each object",
      );
    }
    if (!this.#merging) this.#exact.push(notice);
    else if (notice.type === "synced") this.#syncedAfterMerged = true;
    else this.#merge(notice);
    this.#draining ??= this.#drain();
  }

  /** Calls `resync` once in each period, until it stops. */
  every(periodMs: number, resync: () => void): void {
    const fire = (): void => (this.every(periodMs, resync), resync());
    this.#stopTimer = startTimer(periodMs, fire, { keepAlive: false });
  }

  /** Drops the events that wait, and resolves when a call in progress has ended. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#stopTimer?.();
    this.#exact.clear();
    this.#merged.clear();
    await this.#draining;
  }

  #merge(change: Change): void {
    const key = keyOf(change.object);
    const changes = this.#merged.get(key) ?? [];
    const last = changes.at(-1);
    if (!last || last.type === "delete") changes.push(change);
    else if (change.type !== "delete")
      changes[changes.length - 1] = { ...last, object: change.object };
    else if (last.type === "update") changes[changes.length - 1] = change;
    else changes.pop();
    if (changes.length > 0) this.#merged.set(key, changes);
    else this.#merged.delete(key);
  }

  #next(): Notice | undefined {
    if (this.#merging && this.#exact.length === 0) {
      for (const changes of this.#merged.values())
        for (const change of changes) this.#exact.push(change);
      this.#merged.clear();
      if (this.#syncedAfterMerged && !this.#stopped) this.#exact.push({ type: "synced" });
      this.#merging = this.#syncedAfterMerged = false;
    }
    return this.#exact.shift();
  }

  async #drain(): Promise<void> {
    // Handlers run after the code that changed the cache, never inside it.
    await Promise.resolve();
    const pacer = new Pacer();
    for (let notice; (notice = this.#next());) {
      try {
        const result = this.#call(notice);
        if (typeof (result as PromiseLike<unknown> | undefined)?.then === "function") {
          await Promise.resolve(result).finally(this.#host.track());
        }
      } catch (err) {
        this.#host.logger.error(
          { event: notice.type, key: "object" in notice ? keyOf(notice.object) : undefined, err },
          "An event handler failed",
        );
      }
      if (pacer.due()) await nextTurn();
    }
    this.#draining = undefined;
  }

  #call(notice: Notice): unknown {
    switch (notice.type) {
      case "add":
        return this.#handler.onAdd?.(notice.object, notice.initial);
      case "update":
        return this.#handler.onUpdate?.(notice.previous, notice.object);
      case "delete":
        return this.#handler.onDelete?.(notice.object);
      case "synced":
        this.synced = true;
        return this.#host.onSynced();
    }
  }
}
