import { type Backoff, backoffMs, type Rate, TokenBucket } from "../util/backoff.js";
import { Fifo } from "../util/fifo.js";
import { createLogger, type Logger } from "../util/logger.js";
import { checkOptions, type OptionNames } from "../util/options.js";
import { nextTurn, Pacer } from "../util/pacing.js";
import { onAbort } from "../util/signals.js";
import { Delays } from "./delays.js";

/** Hears what a queue does, for metrics. */
export interface QueueMetrics {
  /** A key was added that was not waiting already. */
  onAdd(): void;
  /** A key was handed to a worker. */
  onStart(waitedMs: number): void;
  /** A worker finished a key. */
  onDone(workedMs: number): void;
  /** A key was given a delay, by `addAfter` or a backoff. Go counts both as retries. */
  onRetry(): void;
}

/** Options of a `WorkQueue`. */
export interface WorkQueueOptions {
  /** The delay of a key that keeps failing. By default 5 ms, doubling up to 1,000 s. */
  backoff?: Backoff | undefined;
  /** Also limits the retries of all keys together. Off by default. */
  retryRate?: Rate | undefined;
  /** Where `retry` reports. Standard error by default. */
  logger?: Logger | undefined;
  /** Hears what the queue does. */
  metrics?: QueueMetrics | undefined;
}

const OPTIONS: OptionNames<WorkQueueOptions> = {
  backoff: true,
  retryRate: true,
  logger: true,
  metrics: true,
};

/** A key that waits. An entry that is no longer its key's own is passed over. */
interface Waiting<Key> {
  readonly key: Key;
  readonly background: boolean;
  readonly since: number;
}

const DEFAULT_BACKOFF = { initialMs: 5, maxMs: 1_000_000 };

/** While both kinds of key wait, one in this many is a background one, so that none starves. */
const BACKGROUND_SHARE = 5;

/**
 * Keys waiting for workers. A key waits once however often it is added, and is held by one worker
 * at a time; adding it meanwhile makes it run once more after `done`.
 */
export class WorkQueue<Key = string> {
  readonly #options: WorkQueueOptions;
  readonly #bucket: TokenBucket | undefined;
  /** Includes keys that are being worked on and must run again, which are in no lane yet. */
  readonly #waiting = new Map<Key, Waiting<Key>>();
  readonly #foreground = new Fifo<Waiting<Key>>();
  readonly #background = new Fifo<Waiting<Key>>();
  readonly #workingSince = new Map<Key, number>();
  readonly #failures = new Map<Key, number>();
  readonly #delays = new Delays<Key>((key) => this.add(key));
  readonly #idleWorkers = new Set<() => void>();
  readonly #pacer = new Pacer();
  #breather: Promise<void> | undefined;
  #length = 0;
  #turn = 0;
  #workers = 0;
  #drained: Promise<void> | undefined;
  #onDrained: (() => void) | undefined;

  constructor(options: WorkQueueOptions = {}) {
    checkOptions("WorkQueue", options, OPTIONS);
    if (options.backoff) checkOptions("backoff", options.backoff, { initialMs: true, maxMs: true });
    this.#options = options;
    this.#bucket = options.retryRate && new TokenBucket(options.retryRate);
  }

  /** How many keys are ready for a worker. */
  get length(): number {
    return this.#length;
  }

  /** When each key that a worker holds was handed out, by `performance.now()`. */
  get working(): ReadonlyMap<Key, number> {
    return this.#workingSince;
  }

  /** Queues a key. A `background` one, such as a resync's, gives way to the others. */
  add(key: Key, { background = false }: { background?: boolean | undefined } = {}): void {
    if (this.#drained) return;
    const old = this.#waiting.get(key);
    if (old && (background || !old.background)) return;
    const { metrics } = this.#options;
    const entry = { key, background, since: old?.since ?? (metrics ? performance.now() : 0) };
    this.#waiting.set(key, entry);
    if (!old) metrics?.onAdd();
    if (!this.#workingSince.has(key)) this.#enqueue(entry, old === undefined);
  }

  /** Queues a key after a delay. Of several delays for one key, the earliest counts. */
  addAfter(key: Key, delayMs: number): void {
    if (Number.isNaN(delayMs)) throw new RangeError("A delay cannot be NaN");
    if (this.#drained) return;
    this.#options.metrics?.onRetry();
    if (delayMs <= 0) this.add(key);
    else this.#delays.add(key, delayMs);
  }

  /** Queues a key after its backoff, which doubles with each call until `forget`. Returns the delay. */
  addRateLimited(key: Key): number {
    const failures = this.failures(key);
    const delayMs = Math.max(
      backoffMs(this.#options.backoff ?? DEFAULT_BACKOFF, failures),
      this.#bucket?.reserve() ?? 0,
    );
    this.#failures.set(key, failures + 1);
    this.addAfter(key, delayMs);
    return delayMs;
  }

  /** Logs why a key failed, and calls `addRateLimited`. */
  retry(key: Key, error: unknown): void {
    const retryInMs = this.addRateLimited(key);
    (this.#options.logger ?? createLogger()).error(
      { key, err: error, retryInMs },
      "Work failed, and will be retried",
    );
  }

  /** How often a key was rate limited since it was last forgotten. */
  failures(key: Key): number {
    return this.#failures.get(key) ?? 0;
  }

  /** Resets a key's backoff. It does not replace `done`. */
  forget(key: Key): void {
    this.#failures.delete(key);
  }

  /** Gives back a key that `keys` handed out. Call it in a `finally`. */
  done(key: Key): void {
    const since = this.#workingSince.get(key);
    if (since === undefined) return;
    this.#workingSince.delete(key);
    this.#options.metrics?.onDone(performance.now() - since);
    const again = this.#waiting.get(key);
    if (again) this.#enqueue(again, true);
    this.#checkDrained();
  }

  /** Hands out keys to one worker, until `signal` aborts or the queue is shut down and empty. */
  async *keys(signal?: AbortSignal): AsyncGenerator<Key, void, undefined> {
    let wake = (): void => {};
    const unlink = onAbort(signal, () => {
      this.#idleWorkers.delete(wake);
      wake();
    });
    // Once the workers have stopped, a key in a long backoff must not hold up the exit.
    if (++this.#workers === 1) this.#delays.keepAlive(true);
    try {
      while (!signal?.aborted) {
        // Workers that never wait for I/O would otherwise keep timers and sockets from running.
        if (this.#pacer.due())
          this.#breather ??= nextTurn().then(() => (this.#breather = undefined));
        if (this.#breather) await this.#breather;
        else if (this.#length > 0) yield this.#take();
        else if (this.#drained) return;
        else {
          // While another worker holds a key, this one's wait may end without any I/O.
          if (this.#workingSince.size === 0) this.#pacer.reset();
          await new Promise<void>((resolve) => this.#idleWorkers.add((wake = resolve)));
        }
      }
    } finally {
      unlink();
      if (--this.#workers === 0) this.#delays.keepAlive(false);
      // This worker may have been woken for a key that it will not take.
      if (this.#length > 0) this.#wakeOne();
      this.#checkDrained();
    }
  }

  /**
   * Ignores later adds and drops delayed keys. Workers that are still running get the keys that
   * wait; it resolves when those, and the keys in hand, are done.
   */
  shutDown(): Promise<void> {
    this.#drained ??= new Promise((resolve) => (this.#onDrained = resolve));
    this.#delays.clear();
    while (this.#idleWorkers.size > 0) this.#wakeOne();
    this.#checkDrained();
    return this.#drained;
  }

  #enqueue(entry: Waiting<Key>, isNew: boolean): void {
    (entry.background ? this.#background : this.#foreground).push(entry);
    if (!isNew) return;
    this.#length++;
    this.#wakeOne();
  }

  #wakeOne(): void {
    if (this.#idleWorkers.size === 0) return;
    const [wake] = this.#idleWorkers;
    this.#idleWorkers.delete(wake as () => void);
    wake?.();
  }

  #take(): Key {
    const backgroundFirst = ++this.#turn % BACKGROUND_SHARE === 0;
    const { key, since } = ((backgroundFirst ? this.#next(this.#background) : undefined) ??
      this.#next(this.#foreground) ??
      this.#next(this.#background)) as Waiting<Key>;
    const now = performance.now();
    this.#waiting.delete(key);
    this.#workingSince.set(key, now);
    this.#options.metrics?.onStart(now - since);
    this.#length--;
    return key;
  }

  #next(lane: Fifo<Waiting<Key>>): Waiting<Key> | undefined {
    let entry = lane.shift();
    while (entry && this.#waiting.get(entry.key) !== entry) entry = lane.shift();
    return entry;
  }

  #checkDrained(): void {
    if (this.#workingSince.size === 0 && (this.#length === 0 || this.#workers === 0))
      this.#onDrained?.();
  }
}
