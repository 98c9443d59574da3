import { backoffMs } from "../../util/backoff.js";
import type { Logger } from "../../util/logger.js";
import { abortable, aborted, LinkedAbort, onAbort, sleep } from "../../util/signals.js";
import { LeadershipLostError } from "../errors.js";
import type { LeaderElector } from "../leader/elector.js";
import { Wakeup } from "../leader/wakeup.js";

/** The time in which a shard's keys may be reconciled. */
export interface Opening {
  /** No further reconcile starts, and those that run are asked to end. */
  readonly stop: AbortSignal;
  /** The shard is no longer this replica's, so requests are cancelled too. */
  readonly halt: AbortSignal;
}

/** What a shard needs of the replica that may hold it. */
export interface ShardHost {
  readonly logger: Logger;
  /** Aborts when the Manager has given up waiting for its work. */
  readonly abandoned: AbortSignal;
  /** Aborts when all of the Manager's work is cut off. */
  readonly halt: AbortSignal;
  /** Resolves once reads show all that was written before the call. */
  catchUp(): Promise<void>;
  onOpened(shard: Shard, opening: Opening): void;
  /** Something happened that may call for a move. */
  onChange(): void;
  /** Work goes on although its shard was lost, and only an exit can end it. */
  onOverstay(error: unknown): void;
}

/** How long a handover keeps a shard's other keys waiting for reconciles that are slow to end. */
const PATIENCE = { initialMs: 2000, maxMs: 60_000 };

/** How long a request that was cut short may still take effect, as far as a handover waits for it. */
const LANDING_MS = 1000;

/** The least time that work has to end after its shard was lost. */
const LEAST_GRACE_MS = 1000;

/** One shard on one replica: takes its Lease, counts the work on it, and releases it when that has ended. */
export class Shard {
  readonly index: number;
  readonly elector: LeaderElector;
  /** `leaving` lasts until the Lease is released, or the work on a lost one has ended. */
  state: "idle" | "taking" | "open" | "leaving" = "idle";
  /** When it may be tried again, after a try that failed. */
  retryAt = 0;
  readonly #host: ShardHost;
  readonly #work = new Set<object>();
  /** The work that made a handover fail, and has still not ended. */
  #stragglers = new Set<object>();
  readonly #workEnded = new Wakeup();
  #failedHandovers = 0;
  #landsAt = 0;
  #open: LinkedAbort | undefined;

  constructor(index: number, elector: LeaderElector, host: ShardHost) {
    this.index = index;
    this.elector = elector;
    this.#host = host;
  }

  /** How many reconciles a handover would interrupt. */
  get load(): number {
    return this.#work.size;
  }

  get canBeGiven(): boolean {
    return this.state === "open" && this.#stragglers.size === 0;
  }

  /** The Lease is not released until `work` has left. */
  enter(work: object): void {
    this.#work.add(work);
  }

  leave(work: object): void {
    this.#work.delete(work);
    if (this.#work.size === 0 && this.state === "leaving") this.#workEnded.wake();
    if (this.#stragglers.delete(work) && this.#stragglers.size === 0) this.#host.onChange();
  }

  /** A write got no answer, and the next holder would repeat it if it did not see it. */
  awaitLanding(): void {
    this.#landsAt = performance.now() + LANDING_MS;
  }

  /** Begins to hand it over. */
  give(): void {
    this.#open?.abort();
  }

  /** Takes it if it is free, and resolves when this replica has it no more. `stop` gives it up for good. */
  async hold(stop: AbortSignal): Promise<void> {
    this.state = "taking";
    this.retryAt = performance.now() + this.elector.timings.retryPeriodMs;
    try {
      await this.elector.runIfFree(stop, (ending, lost) => this.#serve(ending, lost));
    } catch (err) {
      if (!(err instanceof LeadershipLostError)) throw err;
      if (!stop.aborted) this.#host.logger.warn({ shard: this.index, err }, "A shard was lost");
    } finally {
      this.state = "idle";
      this.#host.onChange();
    }
  }

  async #serve(ending: AbortSignal, lost: AbortSignal): Promise<void> {
    const halt = new LinkedAbort(lost, this.#host.halt);
    this.retryAt = 0;
    try {
      await abortable(this.#host.catchUp(), ending);
      while (!ending.aborted) {
        await this.#stayOpen(ending, halt.signal);
        const patienceMs = backoffMs(PATIENCE, this.#failedHandovers);
        if ((await this.#drain(patienceMs, ending)) || ending.aborted) break;
        this.#failedHandovers++;
        this.#stragglers = new Set(this.#work);
        this.#host.logger.info(
          { shard: this.index },
          "A shard stays here for now, because a reconcile is slow to end",
        );
      }
      this.#failedHandovers = 0;
      if (!(await this.#drain(Infinity, lost))) await this.#outlast(lost.reason);
    } finally {
      this.state = "leaving";
      // This also cuts off what the reconciles have left running.
      halt.abort(new LeadershipLostError(`Shard ${this.index} was handed to another replica`));
      halt.unlink();
    }
    const waitMs = this.#landsAt - performance.now();
    if (waitMs > 0) await sleep(waitMs, lost);
  }

  async #stayOpen(ending: AbortSignal, halt: AbortSignal): Promise<void> {
    const open = (this.#open = new LinkedAbort(ending));
    this.state = "open";
    onAbort(open.signal, () => (this.state = "leaving"));
    this.#host.onOpened(this, { stop: open.signal, halt });
    this.#host.onChange();
    await aborted(open.signal);
    open.unlink();
  }

  /** Whether the work ends within `ms`, and before `signal` aborts. */
  async #drain(ms: number, signal: AbortSignal): Promise<boolean> {
    const until = performance.now() + ms;
    while (this.#work.size > 0 && !signal.aborted && performance.now() < until)
      await this.#workEnded.nap(until - performance.now(), signal);
    return this.#work.size === 0;
  }

  /** The next holder starts one gap after the deadline. Half of that is left for the exit. */
  async #outlast(reason: unknown): Promise<void> {
    const { leaseDurationMs, renewDeadlineMs } = this.elector.timings;
    const graceMs = Math.max(LEAST_GRACE_MS, (leaseDurationMs - renewDeadlineMs) / 2);
    if (!(await this.#drain(graceMs, this.#host.abandoned))) this.#host.onOverstay(reason);
  }
}
