import { keyOf } from "../meta/keys.js";
import type { Logger } from "../util/logger.js";
import { nextTurn, Pacer } from "../util/pacing.js";
import { startTimer } from "../util/signals.js";
import type { Stored } from "../meta/views.js";
import { Backlog, type Notice } from "./backlog.js";

/** Hears of changes, in order. If a method returns a promise, the next call waits for it. */
export interface EventHandler<T> {
  /** `initial` is true for the objects that were there when the informer or the handler started. */
  onAdd?(object: T, initial: boolean): unknown;
  /** On a resync, `previous` and `object` are the same. */
  onUpdate?(previous: T, object: T): unknown;
  /** If the deletion itself was missed, `object` is the last state that was seen. */
  onDelete?(object: T): unknown;
  /** The object has left the cache because its namespace is no longer selected. It was not deleted. */
  onLeave?(object: T): unknown;
}

/** What a subscription needs of its informer. */
export interface SubscriptionHost {
  readonly logger: Logger;
  onSynced(): void;
  /** See `Connection.track`. */
  track(): () => void;
}

/** One handler's own line of events, so that a slow or failing handler holds up no other. */
export class Subscription {
  /** Whether the handler has finished with every initial add. */
  synced = false;
  readonly #handler: EventHandler<Stored>;
  readonly #host: SubscriptionHost;
  readonly #backlog: Backlog;
  #draining: Promise<void> | undefined;
  #stopped = false;
  #stopTimer: (() => void) | undefined;

  constructor(handler: EventHandler<Stored>, host: SubscriptionHost) {
    // It may have other members too, or none at all. With only others, they are misspelt.
    const hears = ["onAdd", "onUpdate", "onDelete", "onLeave"].some((name) => name in handler);
    if (!hears && (typeof handler === "function" || Object.keys(handler).length > 0))
      throw new TypeError("An event handler needs at least one of onAdd, onUpdate and onDelete");
    this.#handler = handler;
    this.#host = host;
    this.#backlog = new Backlog(host.logger);
  }

  push(notice: Notice, cacheSize: number): void {
    if (this.#stopped) return;
    this.#backlog.push(notice, cacheSize);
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
    this.#backlog.clear();
    await this.#draining;
  }

  async #drain(): Promise<void> {
    // Handlers run after the code that changed the cache, never inside it.
    await Promise.resolve();
    const pacer = new Pacer();
    for (let notice; (notice = this.#backlog.shift());) {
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
      case "leave":
        return this.#handler.onLeave?.(notice.object);
      case "synced":
        this.synced = true;
        return this.#host.onSynced();
    }
  }
}
