import { randomUUID } from "node:crypto";
import type { SharedInformer } from "../../cache/shared-informer.js";
import type { Connection } from "../../client/connection.js";
import { type Logger, withFields } from "../../util/logger.js";
import { onAbort } from "../../util/signals.js";
import { isAbort, LeadershipLostError } from "../errors.js";
import { type LeaderElectionOptions, LeaderElector, type LeaderWork } from "../leader/elector.js";
import { Wakeup } from "../leader/wakeup.js";
import { Balancer } from "./balancer.js";
import { shardOf } from "./hash.js";
import { jointIdentity, Membership } from "./membership.js";
import { type Opening, Shard, type ShardHost } from "./shard.js";
import { type Handover, ShardLeases } from "./shard-leases.js";

/** Each one costs a write every `retryPeriodMs`. */
export const MAX_SHARDS = 256;

/** A Lease's name can have 253 characters. */
const MAX_NAME_LENGTH = 253 - "-shard-leader".length;

/** What the replica does with its shards and its leadership. */
export interface Replica {
  /** The work that only one replica does. */
  readonly lead: LeaderWork;
  /** Aborts when all of the Manager's work is cut off. */
  readonly halt: AbortSignal;
  /** Resolves once reads show all that was written before the call. It never rejects. */
  catchUp(): Promise<void>;
  /** The replica has set about taking its share, or has found that it must wait. */
  onStarted(): void;
  /** All work must end at once, and the process with it. */
  cutOff(error: unknown): void;
}

/** One controller's side of the shards. */
export interface ShardListener {
  readonly name: string;
  onOpened(shard: Shard, opening: Opening): void;
  /** Keys that some replica left undone. */
  inherit(keys: readonly string[]): void;
  /** The keys of a shard that the next holder has to be told of. */
  unfinishedIn(shard: Shard): string[];
}

/** One replica's part in a sharded election. docs/architecture.md says why it is safe. */
export class Shards {
  /** The elector of the main Lease, which all replicas with this number of shards hold together. */
  readonly main: LeaderElector;
  readonly count: number;
  readonly #leader: LeaderElector;
  readonly #leases: ShardLeases;
  readonly #membership: Membership;
  readonly #shards: readonly Shard[];
  readonly #logger: Logger;
  readonly #listeners = new Set<ShardListener>();
  /** Keys that were handed over to controllers which have yet to start here. */
  readonly #unclaimed = new Map<string, ReadonlySet<string>>();
  readonly #openings = new Map<Shard, Opening>();
  readonly #wakeup = new Wakeup();
  readonly #abandoned = new AbortController();
  readonly #halt = new AbortController();
  #replica: Replica | undefined;
  #stop: AbortSignal | undefined;
  #catchingUp: Promise<void> | undefined;
  #nextCatchUp: Promise<void> | undefined;

  constructor(connection: Connection, count: number, options: LeaderElectionOptions) {
    if (!Number.isInteger(count) || count < 1 || count > MAX_SHARDS)
      throw new RangeError(
        `shards must be a whole number from 1 to ${MAX_SHARDS}, not ${JSON.stringify(count)}`,
      );
    const holder = jointIdentity(count);
    const onNewLeader = (identity: string): void => {
      if (identity === holder) return;
      this.#logger.info(
        { holder: identity },
        "This replica waits for those with other shards, or none, to stop",
      );
      this.#replica?.onStarted();
    };
    this.count = count;
    this.main = new LeaderElector(connection, { ...options, identity: holder, onNewLeader });
    const { name, namespace, timings } = this.main;
    if (name.length > MAX_NAME_LENGTH)
      throw new RangeError(
        `With shards, the name of a leader election can have ${MAX_NAME_LENGTH} characters, not ${name.length}`,
      );
    const own = { ...options, namespace, ...uniqueIdentity(connection, options) };
    const { identity } = own;
    const onChange = (): void => this.#wakeup.wake();
    this.#logger = withFields(connection.logger, { lease: `${namespace}/${name}` });
    this.main.role = this.#membership = new Membership(holder, identity, timings, onChange);
    this.#leases = new ShardLeases(connection, own, (handover) => this.#inherit(handover));
    this.#leader = this.#leases.leader();
    const host: ShardHost = {
      logger: this.#logger,
      abandoned: this.#abandoned.signal,
      onChange,
      halt: this.#halt.signal,
      catchUp: () => this.#catchUp(),
      onOverstay: (error) => this.#replica?.cutOff(error),
      onOpened: (shard, opening) => {
        this.#openings.set(shard, opening);
        for (const listener of this.#listeners) listener.onOpened(shard, opening);
      },
    };
    this.#shards = Array.from({ length: count }, (_, index) => this.#newShard(index, host));
  }

  /** The informer of the shards' Leases, which the caller runs, and lets sync before `run`. */
  get informer(): SharedInformer {
    return this.#leases.informer;
  }

  get isLeader(): boolean {
    return this.main.isLeader && this.#leader.isLeader;
  }

  /** The shards whose keys are reconciled here now. */
  get held(): number[] {
    const isHeld = (shard: Shard): boolean => this.check(shard) && shard.state === "open";
    return this.#shards.filter(isHeld).map(({ index }) => index);
  }

  of(key: string): Shard {
    return this.#shards[shardOf(key, this.count)] as Shard;
  }

  /** Whether both Leases of a shard are good by the clock. If one is not, its work is halted now. */
  check(shard: Shard): boolean {
    return this.main.isLeader && shard.elector.isLeader;
  }

  /** Tells a controller of the shards that are open, now and until it calls the result. */
  listen(listener: ShardListener): () => void {
    this.#listeners.add(listener);
    listener.inherit([...(this.#unclaimed.get(listener.name) ?? [])]);
    this.#unclaimed.delete(listener.name);
    for (const [shard, opening] of this.#openings)
      if (!opening.stop.aborted) listener.onOpened(shard, opening);
    // At a shutdown, it has yet to say what it leaves undone.
    return () => void (this.#stop?.aborted || this.#listeners.delete(listener));
  }

  /** Takes part until `stop` aborts and all is released. A replica that is cut off joins again. */
  async run(stop: AbortSignal, replica: Replica): Promise<void> {
    this.#replica = replica;
    this.#stop = stop;
    onAbort(replica.halt, () => this.#halt.abort(replica.halt.reason));
    await this.#leases.follow(stop);
    while (!stop.aborted) {
      try {
        await this.main.run(stop, (ending, lost) => this.#serve(ending, lost, replica));
        // Of replicas that stop together, only the release shows which was the last.
        if (this.#membership.leaving && !this.main.tenancy.holder)
          await this.#leases.deleteVacant();
        return;
      } catch (err) {
        if (!(err instanceof LeadershipLostError)) throw err;
        if (!stop.aborted) this.#logger.warn({ err }, "This replica has lost all its shards");
      }
    }
  }

  /** Stops renewing, and leaves every Lease that is still held to expire. */
  abandon(reason: string): void {
    this.#abandoned.abort();
    this.main.abandon(reason);
  }

  #inherit(handover: Handover): void {
    for (const [name, keys] of Object.entries(handover)) {
      const listener = [...this.#listeners].find((each) => each.name === name);
      if (listener) listener.inherit(keys);
      else this.#unclaimed.set(name, new Set([...(this.#unclaimed.get(name) ?? []), ...keys]));
    }
  }

  /** Shards that are taken together share one. One that has begun may be too early for a shard. */
  #catchUp(): Promise<void> {
    return (this.#nextCatchUp ??= Promise.resolve(this.#catchingUp).then(() => {
      this.#nextCatchUp = undefined;
      return (this.#catchingUp = this.#replica?.catchUp());
    }));
  }

  #newShard(index: number, host: ShardHost): Shard {
    const unfinished = (): Handover =>
      Object.fromEntries(
        [...this.#listeners]
          .map((listener) => [listener.name, listener.unfinishedIn(shard)] as const)
          .filter(([, keys]) => keys.length > 0),
      );
    let before: string | undefined;
    const elector = this.#leases.shard(index, unfinished, () => {
      const holder = elector.tenancy.current && elector.tenancy.holder;
      if (holder === before) return;
      before = holder;
      if (holder !== elector.identity) shard.retryAt = 0;
      host.onChange();
    });
    const shard: Shard = new Shard(index, elector, host);
    return shard;
  }

  /** All that happens under the main Lease, which is kept until it has ended. */
  async #serve(ending: AbortSignal, lost: AbortSignal, replica: Replica): Promise<void> {
    const running = new Set<Promise<void>>();
    const start = (work: Promise<void>): void => {
      const done: Promise<void> = work
        .catch((error: unknown) => (isAbort(error, ending) ? undefined : replica.cutOff(error)))
        .finally(() => running.delete(done));
      running.add(done);
    };
    const electors = [this.#leader, ...this.#shards.map(({ elector }) => elector)];
    onAbort(lost, () => electors.forEach((each) => each.forfeit(lost.reason)));
    this.#logger.info(
      { identity: this.#leader.identity, shards: this.count },
      "This replica has joined",
    );
    start(this.#leader.run(ending, replica.lead));
    start(this.#leases.deleteOutdated());
    const balancer = new Balancer(this.#leader.identity);
    while (!ending.aborted) {
      const reviewAt = this.#balance(balancer, (shard) => start(shard.hold(ending)));
      start(this.#leases.pollIfUnwatched(ending));
      replica.onStarted();
      await this.#wakeup.nap(Math.ceil(reviewAt - performance.now()), ending);
    }
    if (!lost.aborted) {
      this.#membership.leaving = true;
      this.main.renewNow();
    }
    await Promise.all(running);
    // Before the release, this does not get in the way of successors.
    if (this.main.isLeader && this.#membership.isAlone) await this.#leases.deleteVacant();
  }

  /** Starts the moves that are due, and says when to look again. */
  #balance(balancer: Balancer, take: (shard: Shard) => void): number {
    const now = performance.now();
    const { identity, timings } = this.#leader;
    let reviewAt = now + timings.retryPeriodMs;
    const reviewBy = (at: number): void => void (at > now && (reviewAt = Math.min(reviewAt, at)));
    const holders = this.#shards.map(({ state, elector: { tenancy } }) => {
      reviewBy(tenancy.expiresAt);
      const holder = now < tenancy.expiresAt ? tenancy.holder : undefined;
      return state === "idle" ? holder : (holder ?? identity);
    });
    const moves = balancer.plan(this.#membership.active, holders, now);
    reviewBy(moves.reviewAt);
    const own = this.#shards.filter(({ index }) => holders[index] === identity);
    // A Lease that still names this replica, after a pause or a restart, is of no use to any other.
    for (const shard of [...own, ...moves.take.map((index) => this.#shards[index] as Shard)]) {
      if (shard.state !== "idle") continue;
      if (now >= shard.retryAt) take(shard);
      else reviewBy(shard.retryAt);
    }
    const surplus = moves.surplus - own.filter(({ state }) => state === "leaving").length;
    const idlest = own.filter(({ canBeGiven }) => canBeGiven).sort((a, b) => a.load - b.load);
    for (const shard of idlest.slice(0, Math.max(0, surplus))) shard.give();
    return reviewAt;
  }
}

/** Two replicas with one identity would both hold every shard, so one that the user gives gets a suffix. */
function uniqueIdentity(
  connection: Connection,
  options: LeaderElectionOptions,
): Pick<LeaderElectionOptions, "onNewLeader"> & { identity: string } {
  const { identity } = new LeaderElector(connection, options);
  if (options.identity === undefined) return { identity };
  return {
    identity: `${identity}_${randomUUID()}`,
    onNewLeader: (leader) => options.onNewLeader?.(leader.replace(/_[\da-f-]{36}$/, "")),
  };
}
