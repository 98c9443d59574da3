import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { isApiError } from "../../transport/api-error.js";
import type { Connection } from "../../client/connection.js";
import type { RequestOptions } from "../../client/options.js";
import { ResourceClient } from "../../client/resource-client.js";
import { backoffMs, jitter } from "../../util/backoff.js";
import { messageOf } from "../../util/errors.js";
import { type Logger, withFields } from "../../util/logger.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import { LinkedAbort, sleep, startTimer } from "../../util/signals.js";
import type { Stored } from "../../meta/views.js";
import { checkPositive, isAbort, LeadershipLostError } from "../errors.js";
import { blank, claim, type Lease, leases, type LeaseWrite, vacancy } from "./lease.js";
import { ObservedLease } from "./observed-lease.js";
import { Wakeup } from "./wakeup.js";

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

/** @internal */
export const ELECTION_OPTIONS: OptionNames<LeaderElectionOptions> = {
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

/** @internal What a sharded Manager changes about the elector of one of its Leases. */
export interface LeaseRole {
  /** Its owner watches many Leases at once, and calls `hear`. */
  readonly sharesWatch?: boolean;
  /** Holding it makes nobody the leader, so the log does not say so. */
  readonly silent?: boolean;
  /** Amends the write that takes or renews it. */
  claiming?(next: Lease, old: Lease | undefined): LeaseWrite;
  /** Amends the write that releases it. After a patch it is asked again, until it has no write. */
  releasing?(next: Lease): LeaseWrite | undefined;
  /** Hears of the Lease each time that it is read, written or seen in a watch. */
  onSeen?(lease: Lease | undefined): void;
}

/** @internal The timings of an election, with the defaults filled in. */
export type Timings = Readonly<
  Record<"leaseDurationMs" | "renewDeadlineMs" | "retryPeriodMs", number>
>;

/** How often a write that loses a race is tried in a row. */
const ATTEMPTS = 6;

/** The longest wait before a watch that was refused is tried again. */
const REWATCH_MS = 300_000;

/** The least time that a request to release has. One that fails costs the successor a whole Lease. */
const RELEASE_MS = 2000;

/** How long a release waits for a renewal that is on its way. If it goes first, it has to read and write again. */
const LAST_RENEWAL_MS = 500;

/** Elects one leader among processes through a Lease, which it can share with client-go's elector. */
export class LeaderElector {
  /** The Lease's name. */
  readonly name: string;
  /** The Lease's namespace. */
  readonly namespace: string;
  /** What this process is called as the holder. */
  readonly identity: string;
  /** @internal */
  readonly timings: Timings;
  /** @internal It is set before the elector runs. */
  role: LeaseRole = {};
  readonly #connection: Connection;
  readonly #client: ResourceClient<Lease>;
  readonly #logger: Logger;
  readonly #onNewLeader: LeaderElectionOptions["onNewLeader"];
  readonly #lease: ObservedLease;
  readonly #wakeup = new Wakeup();
  #running = false;
  #leader: string | undefined;
  /** A write was sent, so the Lease may be ours even if no answer came. */
  #mayHold = false;
  /** Like every time here, it is by this process's monotonic clock. */
  #leadsUntil = 0;
  #lost: AbortController | undefined;
  #trouble: string | undefined;

  constructor(connection: Connection, options: LeaderElectionOptions) {
    checkOptions("LeaderElector", options, ELECTION_OPTIONS);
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
    this.timings = { leaseDurationMs, renewDeadlineMs, retryPeriodMs };
    this.#lease = new ObservedLease(this.#client, this.name, leaseDurationMs, () => this.#onSeen());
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
  run(signal: AbortSignal | undefined, work: LeaderWork): Promise<void> {
    return this.#run(signal, work, (stop) => this.#campaign(stop));
  }

  /** @internal Like `run`, but it returns if its first try does not win the Lease. */
  runIfFree(signal: AbortSignal, work: LeaderWork): Promise<void> {
    return this.#run(signal, work, (stop) => this.#tryToAcquire(stop));
  }

  /** @internal Who holds the Lease, and until when, as far as this process has seen. */
  get tenancy(): Readonly<Pick<ObservedLease, "current" | "holder" | "expiresAt">> {
    return this.#lease;
  }

  /** @internal A standby hears of a release this way, and a leader of a Lease that was edited or deleted. */
  hear(lease: Stored<Lease>, deleted: boolean): void {
    this.#lease.hear(lease, deleted);
    const holder = lease.spec?.holderIdentity;
    const isOurs = holder === this.identity;
    if (deleted || (this.#lost ? !isOurs : isOurs || !holder)) this.#wakeup.wake();
  }

  /** @internal Renews the Lease without waiting for the period to end. */
  renewNow(): void {
    this.#wakeup.wake();
  }

  /** @internal Stops renewing and leaves the Lease to expire, for work that will not end. */
  abandon(reason: string): void {
    this.#lose(reason);
  }

  /** @internal The same, because a Lease on which this one depends was lost. */
  forfeit(error: unknown): void {
    this.#mayHold = false;
    this.#lost?.abort(error);
  }

  async #run(
    signal: AbortSignal | undefined,
    work: LeaderWork,
    acquire: (stop: AbortSignal) => Promise<boolean>,
  ): Promise<void> {
    if (this.#running) throw new Error("This LeaderElector is running already");
    this.#running = true;
    const stop = this.#connection.lifetime(signal);
    // It outlasts `stop`, as the leader's work does.
    const watching = this.#connection.lifetime(undefined);
    const watch = !stop.signal.aborted && !this.role.sharesWatch && this.#watch(watching.signal);
    try {
      if ((await acquire(stop.signal)) && !stop.signal.aborted) await this.#lead(stop.signal, work);
    } finally {
      watching.abort();
      await Promise.all([watch, this.#release()]);
      watching.unlink();
      stop.unlink();
      this.#running = false;
    }
  }

  /** True on being elected, and false when `stop` aborts. */
  async #campaign(stop: AbortSignal): Promise<boolean> {
    while (!stop.aborted) {
      if (await this.#tryToAcquire(stop)) return true;
      const leftMs = this.#lease.expiresAt - performance.now();
      const periodMs = jitter(this.timings.retryPeriodMs, 0.2);
      await this.#wakeup.nap(Math.ceil(Math.min(periodMs, leftMs > 0 ? leftMs : Infinity)), stop);
    }
    return false;
  }

  /** A refusal may pass: an apiserver that has just started refuses until it has read the roles. */
  async #watch(signal: AbortSignal): Promise<void> {
    const fieldSelector = { "metadata.name": this.name };
    const backoff = { initialMs: this.timings.retryPeriodMs, maxMs: REWATCH_MS };
    for (let refusals = 0; !signal.aborted; refusals++) {
      try {
        for await (const { type, object } of this.#client.watch({ fieldSelector, signal })) {
          refusals = 0;
          this.hear(object, type === "DELETED");
        }
      } catch (err) {
        if (!signal.aborted && refusals === 0)
          this.#logger.warn({ err }, "The Lease cannot be watched, so it is polled");
      }
      await sleep(backoffMs(backoff, refusals), signal).catch(() => {});
    }
  }

  async #tryToAcquire(signal: AbortSignal): Promise<boolean> {
    // The claim's precondition checks a release that the watch has shown, which saves a round trip.
    const wasReleased = !!this.#lease.current && !this.#lease.holder && !this.#mayHold;
    try {
      if (!wasReleased) await this.#lease.read({ signal });
      const { holder, expiresAt } = this.#lease;
      if (holder !== this.identity) this.#mayHold = false;
      if (holder !== this.identity && performance.now() < expiresAt) return false;
      await this.#claim({});
      return performance.now() < this.#leadsUntil;
    } catch (error) {
      if (!signal.aborted && !(wasReleased && isApiError(error, "NotFound"))) this.#report(error);
      return false;
    }
  }

  async #lead(stop: AbortSignal, work: LeaderWork): Promise<void> {
    const lost = (this.#lost = new AbortController());
    const ending = new LinkedAbort(stop, lost.signal);
    const renewing = new LinkedAbort(lost.signal);
    const requests = new LinkedAbort(lost.signal);
    const renewals = this.#keepRenewing(renewing.signal, requests.signal);
    if (!this.role.silent)
      this.#logger.info({ identity: this.identity }, "This process is now the leader");
    try {
      await work(ending.signal, lost.signal);
    } catch (error) {
      if (!isAbort(error, ending.signal)) throw error;
    } finally {
      this.#lost = undefined;
      renewing.abort();
      ending.unlink();
      requests.abortAfter(LAST_RENEWAL_MS, "released");
      await renewals;
      requests.unlink();
    }
    lost.signal.throwIfAborted();
  }

  async #keepRenewing(signal: AbortSignal, requests: AbortSignal): Promise<void> {
    const arm = (): (() => void) =>
      startTimer(this.#leadsUntil - performance.now(), () => this.#onDeadline());
    const { retryPeriodMs } = this.timings;
    let disarm = arm();
    for (let waitMs = retryPeriodMs; !signal.aborted;) {
      try {
        await this.#wakeup.nap(waitMs, signal);
        if (signal.aborted || !this.isLeader) break;
        await this.#renew(requests);
        disarm();
        disarm = arm();
        waitMs = retryPeriodMs;
      } catch (error) {
        if (!signal.aborted) this.#report(error);
        waitMs = retryPeriodMs / 2;
      }
    }
    disarm();
  }

  async #renew(signal: AbortSignal): Promise<void> {
    const lease = this.#lease;
    const isOurs = (): boolean => !lease.current || lease.holder === this.identity;
    for (let attempt = 1; ; attempt++) {
      if (attempt > 1 || !isOurs()) await lease.read({ signal });
      if (!isOurs())
        return this.#lose(
          lease.holder ? `${lease.holder} holds it now` : "someone else released it",
        );
      try {
        return await this.#claim({ signal });
      } catch (error) {
        if (!(isRace(error) || isApiError(error, "NotFound")) || attempt === ATTEMPTS) throw error;
      }
    }
  }

  /** Takes or renews the Lease, provided that it is still as it was last seen. */
  async #claim(options: RequestOptions): Promise<void> {
    const old = this.#lease.current;
    const spec = claim(old?.spec, this.identity, this.timings.leaseDurationMs);
    const next: Lease = { ...(old ?? blank(this.name)), spec };
    // Others count from when they see the write, which cannot be earlier than this.
    const sentAt = performance.now();
    this.#mayHold = true;
    await this.#lease.write(this.role.claiming?.(next, old) ?? next, options);
    this.#leadsUntil = sentAt + this.timings.renewDeadlineMs;
    this.#trouble = undefined;
  }

  #onSeen(): void {
    const { current, holder } = this.#lease;
    this.role.onSeen?.(current);
    if (!holder || holder === this.#leader) return;
    this.#leader = holder;
    try {
      this.#onNewLeader?.(holder);
    } catch (err) {
      this.#logger.error({ err }, "onNewLeader failed");
    }
  }

  async #release(): Promise<void> {
    const options = { timeoutMs: Math.max(this.timings.retryPeriodMs, RELEASE_MS) };
    for (let attempt = 1; this.#mayHold; attempt++) {
      try {
        if (attempt > 1 || this.#lease.holder !== this.identity) await this.#lease.read(options);
        await this.#vacate(options);
        this.#mayHold = false;
      } catch (err) {
        if (isRace(err) && attempt < ATTEMPTS) continue;
        this.#logger.warn({ err }, "The Lease could not be released, and will expire");
        this.#mayHold = false;
      }
    }
  }

  async #vacate(options: RequestOptions): Promise<void> {
    const old = this.#lease.current;
    if (old?.spec?.holderIdentity !== this.identity) return;
    const vacant = { ...old, spec: vacancy(old.spec) };
    const write = this.role.releasing ? this.role.releasing(vacant) : vacant;
    if (write) await this.#lease.write(write, options);
    // Of holders that leave together, only the answer shows which was the last.
    if (Array.isArray(write)) await this.#vacate(options);
  }

  #onDeadline(): void {
    const cause = this.#trouble ? ` (${this.#trouble})` : "";
    this.#lose(`it was not renewed for ${this.timings.renewDeadlineMs} ms${cause}`);
  }

  #lose(why: string): void {
    this.forfeit(new LeadershipLostError(`Lost the Lease ${this.namespace}/${this.name}: ${why}`));
  }

  /** Losing a race is routine, and the same failure is logged once. */
  #report(err: unknown): void {
    if (isRace(err) || messageOf(err) === this.#trouble) return;
    this.#trouble = messageOf(err);
    this.#logger.error({ err }, "The Lease could not be taken or renewed");
  }
}

/** Whether another write came first. A patch whose test fails is `Invalid`, with no field to blame. */
function isRace(error: unknown): boolean {
  if (isApiError(error, "Invalid")) return !error.status.details?.causes?.length;
  return isApiError(error, "Conflict", "AlreadyExists");
}
