import type { Logger } from "../../util/logger.js";
import { LinkedAbort, onAbort } from "../../util/signals.js";
import type { Cause, Run, Term } from "../reconcile/run.js";
import type { Opening, Shard } from "./shard.js";
import type { ShardListener, Shards } from "./shards.js";

/** What the keys of one controller are connected to. */
export interface KeyWiring {
  readonly name: string;
  readonly term: Term;
  readonly logger: Logger;
  /** The keys of the cached objects. */
  cachedKeys(): Iterable<string>;
  /** Whether a controller that started now would reconcile a key for the sake of its cached object. */
  startsWith(key: string): boolean;
  /** Whether a reconcile of a key would call any of the user's code. */
  matters(key: string): boolean;
  enqueue(key: string): void;
}

/** A replica cannot see when another is done with a key, so it keeps this many for a takeover. */
const MAX_REMEMBERED = 100_000;

/** How long it keeps one that only a deletion or a handover brought up. */
const PASSING_MS = 3_600_000;

/**
 * Lets through the keys of the shards that are open here. When one opens, it queues all its keys:
 * those of the cached objects, and the others that were heard of, whoever held it then.
 */
export class ShardedKeys implements ShardListener {
  readonly name: string;
  readonly #shards: Shards;
  readonly #wiring: KeyWiring;
  readonly #terms = new Map<Shard, Term>();
  /** Keys that the cache would not bring up, each with when it may be forgotten. The oldest come first. */
  readonly #remembered = new Map<string, number>();
  /** Those among them that wait here for a reconcile, a retry or a requeue. */
  readonly #unfinished = new Map<Shard, Set<string>>();
  readonly #justOpened = new Set<Shard>();
  #hasWarned = false;

  constructor(shards: Shards, wiring: KeyWiring) {
    this.name = wiring.name;
    this.#shards = shards;
    this.#wiring = wiring;
  }

  /** It hears of shards until the result is called. */
  start(): () => void {
    return this.#shards.listen(this);
  }

  /** Notes a reason to reconcile a key, and says whether that is this replica's job now. */
  admit(key: string, cause: Cause): boolean {
    const shard = this.#shards.of(key);
    if (this.#needsNote(key)) {
      this.#remember(key, typeof cause === "string" || cause.type !== "delete");
      this.#owe(shard, key);
    }
    return this.#terms.has(shard);
  }

  /** The term in which a key may be reconciled, if its shard is open. */
  termOf(key: string): Term | undefined {
    return this.#terms.get(this.#shards.of(key));
  }

  /** Keeps the key's shard here until `leave`. */
  enter(run: Run): void {
    this.#shards.of(run.key).enter(run);
  }

  leave(run: Run): void {
    this.#shards.of(run.key).leave(run);
  }

  onRunBegun(run: Run): void {
    this.enter(run);
    this.#unfinished.get(this.#shards.of(run.key))?.delete(run.key);
  }

  /** A reconcile that was told to stop may have returned half done. */
  onRunEnded(run: Run, isDone: boolean): void {
    if ((!isDone || run.term.stop.aborted) && this.#needsNote(run.key))
      this.#owe(this.#shards.of(run.key), run.key);
    this.leave(run);
  }

  /** A create of a key's reconcile may yet take effect, under a name that only this replica knows. */
  onUnanswered(key: string): void {
    this.#shards.of(key).awaitLanding();
  }

  onOpened(shard: Shard, { stop: closed, halt }: Opening): void {
    const stop = new LinkedAbort(this.#wiring.term.stop, closed);
    const check = (): void => void this.#shards.check(shard);
    this.#terms.set(shard, { ...this.#wiring.term, stop: stop.signal, halt, check });
    onAbort(stop.signal, () => {
      this.#terms.delete(shard);
      stop.unlink();
    });
    // Shards open in batches, which one pass over the keys serves.
    if (this.#justOpened.size === 0) queueMicrotask(() => this.#sweep());
    this.#justOpened.add(shard);
  }

  inherit(keys: readonly string[]): void {
    for (const key of keys) {
      const shard = this.#shards.of(key);
      this.#remember(key, false);
      this.#owe(shard, key);
      if (this.#terms.has(shard)) this.#wiring.enqueue(key);
    }
  }

  unfinishedIn(shard: Shard): string[] {
    return [...(this.#unfinished.get(shard) ?? [])];
  }

  #sweep(): void {
    const { cachedKeys, startsWith, enqueue } = this.#wiring;
    const opened = new Set([...this.#justOpened].filter((shard) => this.#terms.has(shard)));
    this.#justOpened.clear();
    for (const key of cachedKeys())
      if (opened.has(this.#shards.of(key)) && startsWith(key)) enqueue(key);
    const now = performance.now();
    for (const [key, until] of this.#remembered) {
      const shard = this.#shards.of(key);
      if (now > until) this.#remembered.delete(key);
      else if (opened.has(shard)) this.#owe(shard, key);
    }
    for (const shard of opened) for (const key of this.#unfinished.get(shard) ?? []) enqueue(key);
  }

  #needsNote(key: string): boolean {
    return this.#wiring.matters(key) && !this.#wiring.startsWith(key);
  }

  #owe(shard: Shard, key: string): void {
    if (shard.state === "idle") return;
    this.#unfinished.set(shard, (this.#unfinished.get(shard) ?? new Set<string>()).add(key));
  }

  #remember(key: string, lasting: boolean): void {
    const remembered = this.#remembered;
    const now = performance.now();
    const until = lasting ? Infinity : Math.max(remembered.get(key) ?? 0, now + PASSING_MS);
    remembered.delete(key);
    remembered.set(key, until);
    if (remembered.size <= MAX_REMEMBERED) return;
    // A tenth goes at once, which spreads the cost of the search.
    for (const [each, at] of remembered) if (now > at) remembered.delete(each);
    for (const oldest of remembered.keys()) {
      if (remembered.size <= 0.9 * MAX_REMEMBERED) break;
      remembered.delete(oldest);
      if (this.#hasWarned) continue;
      this.#hasWarned = true;
      this.#wiring.logger.warn(
        {},
        `More than ${MAX_REMEMBERED} keys have no object, so the oldest are not reconciled again when their shard moves here`,
      );
    }
  }
}
