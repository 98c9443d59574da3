import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { isApiError } from "../../transport/api-error.js";
import type { Connection } from "../../client/connection.js";
import type { RequestOptions } from "../../client/options.js";
import { ResourceClient } from "../../client/resource-client.js";
import { retryOnConflict } from "../../client/retry-on-conflict.js";
import { jitter } from "../../util/backoff.js";
import { messageOf } from "../../util/errors.js";
import { deepEqual } from "../../util/json.js";
import { type Logger, withFields } from "../../util/logger.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import { LinkedAbort, sleep, startTimer } from "../../util/signals.js";
import type { Stored } from "../../meta/views.js";
import { checkPositive, isAbort, LeadershipLostError } from "../errors.js";
import { claim, type Lease, leases, vacancy } from "./lease.js";

/** Options of a `LeaderElector`. */
export interface LeaderElectionOptions {
  /** The Lease's name. */
  name: string;
  /** The Lease's namespace. The connection's by default, which in a pod is the pod's. */
  namespace?: string | undefined;
  /** Unique to this process. The host's name and a random suffix by default. */
  identity?: string | undefined;
  /** How long others wait after the last renewal that they saw, in whole seconds. 15,000 by default. */
  leaseDurationMs?: number | undefined;
  /** How long the leader works on after its last renewal. 10,000 by default. */
  renewDeadlineMs?: number | undefined;
  /** How often the leader renews and the others look. 2,000 by default. */
  retryPeriodMs?: number | undefined;
  /** Hears the identity of each new leader, this candidate's included. */
  onNewLeader?: ((identity: string) => void) | undefined;
}

const OPTIONS: OptionNames<LeaderElectionOptions> = {
  name: true,
  namespace: true,
  identity: true,
  leaseDurationMs: true,
  renewDeadlineMs: true,
  retryPeriodMs: true,
  onNewLeader: true,
};

/** The leader's work. `signal` aborts when it should end; `lost` only when it must end at once. */
export type LeaderWork = (signal: AbortSignal, lost: AbortSignal) => Promise<void>;

/** Elects one leader among processes through a Lease, which it can share with client-go's elector. */
export class LeaderElector {
  readonly name: string;
  readonly namespace: string;
  readonly identity: string;
  readonly #connection: Connection;
  readonly #client: ResourceClient<Lease>;
  readonly #logger: Logger;
  readonly #leaseDurationMs: number;
  readonly #renewDeadlineMs: number;
  readonly #retryPeriodMs: number;
  readonly #onNewLeader: LeaderElectionOptions["onNewLeader"];
  #running = false;
  /** The Lease as it was last read or written. */
  #lease: Stored<Lease> | undefined;
  /** When the holder's time is up. Like every time here it is by this process's monotonic clock. */
  #expiresAt = 0;
  #leader: string | undefined;
  /** A write was sent, so the Lease may be ours even if no answer came. */
  #mayHold = false;
  #leadsUntil = 0;
  #lost: AbortController | undefined;
  #trouble: string | undefined;
  /** Aborts when the watch shows that someone else has the Lease, or nobody. */
  #news = new AbortController();

  constructor(connection: Connection, options: LeaderElectionOptions) {
    checkOptions("LeaderElector", options, OPTIONS);
    const { leaseDurationMs = 15_000, renewDeadlineMs = 10_000, retryPeriodMs = 2000 } = options;
    checkPositive("retryPeriodMs", retryPeriodMs);
    if (!(leaseDurationMs > renewDeadlineMs && renewDeadlineMs > 1.2 * retryPeriodMs)) {
      throw new RangeError(
        `Leader election needs leaseDurationMs > renewDeadlineMs > 1.2 × retryPeriodMs, not ${leaseDurationMs}, ${renewDeadlineMs} and ${retryPeriodMs}`,
      );
    }
    this.name = options.name;
    this.namespace = options.namespace ?? connection.namespace;
    this.identity = options.identity ?? `${hostname()}_${randomUUID()}`;
    for (const field of ["name", "namespace", "identity"] as const)
      if (!this[field]) throw new TypeError(`The ${field} of a leader election cannot be empty`);
    // One request that hangs must leave time for another.
    this.#connection = connection.with({ timeoutMs: renewDeadlineMs / 2 });
    this.#client = new ResourceClient(this.#connection, leases, this.namespace);
    this.#logger = withFields(connection.logger, { lease: `${this.namespace}/${this.name}` });
    this.#leaseDurationMs = leaseDurationMs;
    this.#renewDeadlineMs = renewDeadlineMs;
    this.#retryPeriodMs = retryPeriodMs;
    this.#onNewLeader = options.onNewLeader;
  }

  /** Whether this process leads now. It goes by the clock, so it is right even after a stall. */
  get isLeader(): boolean {
    if (this.#lost && performance.now() >= this.#leadsUntil) this.#onDeadline();
    return this.#lost?.signal.aborted === false;
  }

  /**
   * Waits to be elected, runs `work` while renewing the Lease, and releases it when `work` has
   * ended. If leadership is lost, it rejects with `LeadershipLostError` once `work` has ended.
   */
  async run(signal: AbortSignal | undefined, work: LeaderWork): Promise<void> {
    if (this.#running) throw new Error("This LeaderElector is running already");
    this.#running = true;
    const stop = this.#connection.lifetime(signal);
    // It outlasts `stop`, as the leader's work does.
    const watching = this.#connection.lifetime(undefined);
    const watch = stop.signal.aborted ? undefined : this.#watch(watching.signal);
    try {
      await this.#campaign(stop.signal);
      if (!stop.signal.aborted) await this.#lead(stop.signal, work);
    } finally {
      watching.abort();
      await Promise.all([watch, this.#mayHold && this.#release()]);
      watching.unlink();
      stop.unlink();
      this.#running = false;
    }
  }

  /** @internal Stops renewing and leaves the Lease to expire, for work that will not end. */
  abandon(reason: string): void {
    this.#lose(reason);
  }

  /** Resolves on being elected, or when `stop` aborts. */
  async #campaign(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      const elected = await this.#tryToAcquire(stop).catch((error: unknown) => {
        if (!stop.aborted) this.#report(error);
      });
      if (elected) return;
      const leftMs = this.#expiresAt - performance.now();
      const waitMs = Math.min(jitter(this.#retryPeriodMs, 0.2), leftMs > 0 ? leftMs : Infinity);
      await this.#nap(Math.ceil(waitMs), stop);
    }
  }

  /** Waits `ms`, or until there is news of the Lease or `signal` aborts. */
  async #nap(ms: number, signal: AbortSignal): Promise<void> {
    await sleep(ms, signal, this.#news.signal).catch(() => {});
    if (this.#news.signal.aborted) this.#news = new AbortController();
  }

  /** A standby hears of a release this way, and a leader of a Lease that was edited or deleted. */
  async #watch(signal: AbortSignal): Promise<void> {
    try {
      const fieldSelector = { "metadata.name": this.name };
      for await (const { type, object } of this.#client.watch({ fieldSelector, signal }))
        if (type === "DELETED" || object.spec?.holderIdentity !== this.identity) this.#news.abort();
    } catch (err) {
      if (!signal.aborted)
        this.#logger.warn({ err }, "The Lease cannot be watched, so it is polled");
    }
  }

  async #tryToAcquire(signal: AbortSignal): Promise<boolean> {
    const lease = await this.#read({ signal });
    const holder = lease?.spec?.holderIdentity;
    if (holder !== this.identity && performance.now() < this.#expiresAt) return false;
    await this.#claim({});
    return performance.now() < this.#leadsUntil;
  }

  async #lead(stop: AbortSignal, work: LeaderWork): Promise<void> {
    const lost = (this.#lost = new AbortController());
    const ending = new LinkedAbort(stop, lost.signal);
    const renewing = new LinkedAbort(lost.signal);
    const renewals = this.#keepRenewing(renewing.signal);
    this.#logger.info({ identity: this.identity }, "This process is now the leader");
    try {
      await work(ending.signal, lost.signal);
    } catch (error) {
      if (!isAbort(error, ending.signal)) throw error;
    } finally {
      this.#lost = undefined;
      renewing.abort();
      ending.unlink();
      await renewals;
    }
    lost.signal.throwIfAborted();
  }

  async #keepRenewing(signal: AbortSignal): Promise<void> {
    const arm = (): (() => void) =>
      startTimer(this.#leadsUntil - performance.now(), () => this.#onDeadline());
    let disarm = arm();
    for (let waitMs = this.#retryPeriodMs; !signal.aborted;) {
      try {
        await this.#nap(waitMs, signal);
        if (signal.aborted || !this.isLeader) break;
        await this.#renew(signal);
        disarm();
        disarm = arm();
        waitMs = this.#retryPeriodMs;
      } catch (error) {
        if (!signal.aborted) this.#report(error);
        waitMs = this.#retryPeriodMs / 2;
      }
    }
    disarm();
  }

  async #renew(signal: AbortSignal): Promise<void> {
    try {
      await this.#claim({ signal });
    } catch (error) {
      if (!isApiError(error, "Conflict", "NotFound", "AlreadyExists")) throw error;
      const lease = await this.#read({ signal });
      const holder = lease?.spec?.holderIdentity;
      if (!lease || holder === this.identity) await this.#claim({ signal });
      else this.#lose(holder ? `${holder} holds it now` : "someone else released it");
    }
  }

  /** Takes or renews the Lease, provided that it is still as it was last seen. */
  async #claim(options: RequestOptions): Promise<void> {
    const old = this.#lease;
    const spec = claim(old?.spec, this.identity, this.#leaseDurationMs);
    // Others count from when they see the write, which cannot be earlier than this.
    const sentAt = performance.now();
    this.#mayHold = true;
    const lease = await (old
      ? this.#client.update({ ...old, spec }, options)
      : this.#client.create({ metadata: { name: this.name }, spec }, options));
    this.#leadsUntil = sentAt + this.#renewDeadlineMs;
    this.#trouble = undefined;
    this.#observe(lease);
  }

  async #read(options: RequestOptions): Promise<Stored<Lease> | undefined> {
    const lease = await this.#client.find(this.name, options);
    this.#observe(lease);
    return lease;
  }

  /** The times in the record are by another machine's clock, so only a change to it counts. */
  #observe(lease: Stored<Lease> | undefined): void {
    const before = this.#lease;
    this.#lease = lease;
    if (deepEqual(before?.spec, lease?.spec)) return;
    // The holder of a Lease that was deleted works on, and has its usual time to make a new one.
    const { holderIdentity, leaseDurationSeconds } = (lease ?? before)?.spec ?? {};
    const durationMs = leaseDurationSeconds ? leaseDurationSeconds * 1000 : this.#leaseDurationMs;
    this.#expiresAt = holderIdentity ? performance.now() + durationMs : 0;
    if (holderIdentity !== this.identity) this.#mayHold = false;
    if (!holderIdentity || holderIdentity === this.#leader) return;
    this.#leader = holderIdentity;
    this.#onNewLeader?.(holderIdentity);
  }

  async #release(): Promise<void> {
    const options = { timeoutMs: this.#retryPeriodMs };
    const attempt = async (): Promise<void> => {
      const lease = await this.#read(options);
      if (lease?.spec?.holderIdentity !== this.identity) return;
      this.#observe(await this.#client.update({ ...lease, spec: vacancy(lease.spec) }, options));
    };
    await retryOnConflict(attempt, { attempts: 3 }).catch((err: unknown) =>
      this.#logger.warn({ err }, "The Lease could not be released, and will expire"),
    );
    this.#mayHold = false;
  }

  #onDeadline(): void {
    const cause = this.#trouble ? ` (${this.#trouble})` : "";
    this.#lose(`it was not renewed for ${this.#renewDeadlineMs} ms${cause}`);
  }

  #lose(why: string): void {
    this.#mayHold = false;
    this.#lost?.abort(
      new LeadershipLostError(`Lost the Lease ${this.namespace}/${this.name}: ${why}`),
    );
  }

  /** Losing a race is routine, and the same failure is logged once. */
  #report(err: unknown): void {
    if (isApiError(err, "Conflict", "AlreadyExists") || messageOf(err) === this.#trouble) return;
    this.#trouble = messageOf(err);
    this.#logger.error({ err }, "The Lease could not be taken or renewed");
  }
}
