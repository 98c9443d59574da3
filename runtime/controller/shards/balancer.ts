import { backoffMs } from "../../util/backoff.js";
import type { Member } from "./membership.js";

/** What one replica should do now. */
export interface Moves {
  /** The free shards that fall to it. */
  readonly take: number[];
  /** How many shards it has too many. */
  readonly surplus: number;
  /** When to look again, if nothing changes before. */
  readonly reviewAt: number;
}

/** A replica that left a shard lying, and counts for nothing until it is heard from again. */
interface Absence {
  readonly renewed: string;
  readonly until: number;
  readonly times: number;
}

/** How long a free shard waits for the replica to which it falls. */
const TAKE_MS = 1000;

/** One that keeps renewing and still takes nothing is offered shards less and less often. */
const ABSENCE = { initialMs: 1000, maxMs: 300_000 };

/**
 * Works out one replica's share of the shards. Replicas that see the same Leases agree, and those
 * that do not can only delay each other: who may work is for the Leases alone to say.
 */
export class Balancer {
  readonly #identity: string;
  readonly #absences = new Map<string, Absence>();
  #offers = new Map<number, { to: Member; since: number }>();

  constructor(identity: string) {
    this.#identity = identity;
  }

  /** `holders` has the holder of each shard, or `undefined` for a free one. */
  plan(members: readonly Member[], holders: readonly (string | undefined)[], now: number): Moves {
    this.#noteAbsences(members, holders, now);
    const present = members.filter(({ identity, renewed }) => {
      const absence = this.#absences.get(identity);
      return !absence || (absence.renewed !== renewed && now >= absence.until);
    });
    const free = [...holders.keys()].filter((shard) => holders[shard] === undefined);
    const before = this.#offers;
    const moves = { take: [] as number[], surplus: 0, reviewAt: Infinity };
    this.#offers = new Map();
    for (const [place, member] of present.entries()) {
      // The oldest get the odd ones, so a join raises nobody's share and a departure lowers nobody's.
      const share = Math.ceil((holders.length - place) / present.length);
      const held = holders.filter((holder) => holder === member.identity).length;
      const offered = free.splice(0, Math.max(0, share - held));
      if (member.identity === this.#identity) {
        moves.take = offered;
        moves.surplus = Math.max(0, held - share);
        continue;
      }
      for (const shard of offered) {
        const old = before.get(shard);
        const since = old?.to.identity === member.identity ? old.since : now;
        this.#offers.set(shard, { to: member, since });
        moves.reviewAt = Math.min(moves.reviewAt, since + TAKE_MS);
      }
    }
    return moves;
  }

  #noteAbsences(
    members: readonly Member[],
    holders: readonly (string | undefined)[],
    now: number,
  ): void {
    const late = new Set<Member>();
    for (const [shard, { to, since }] of this.#offers) {
      if (holders[shard] === to.identity) this.#absences.delete(to.identity);
      else if (holders[shard] === undefined && now >= since + TAKE_MS) late.add(to);
    }
    for (const { identity, renewed } of late) {
      const times = this.#absences.get(identity)?.times ?? 0;
      const until = now + backoffMs(ABSENCE, times);
      this.#absences.set(identity, { renewed, until, times: times + 1 });
    }
    for (const identity of this.#absences.keys())
      if (!members.some((member) => member.identity === identity)) this.#absences.delete(identity);
  }
}
