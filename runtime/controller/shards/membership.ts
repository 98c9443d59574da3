import { microTime } from "../../meta/time.js";
import { isObject } from "../../util/json.js";
import type { LeaseRole, Timings } from "../leader/elector.js";
import { annotated, type Lease, readAnnotation } from "../leader/lease.js";

/** One of the replicas that hold the main Lease together. */
export interface Member {
  readonly identity: string;
  /** The `renewTime` of its latest renewal. Only a change to it means anything. */
  readonly renewed: string;
  readonly leaseDurationMs: number;
  readonly renewDeadlineMs: number;
  /** It is stopping, and takes no shards. */
  readonly leaving?: true;
}

const MEMBERS = "kubeloom.dev/replicas";

/** The identity under which all replicas with `count` shards hold the main Lease. */
export function jointIdentity(count: number): string {
  return `kubeloom-${count}-shards`;
}

/**
 * The list, on the main Lease, of the replicas that hold it, in the order of their joining. Each
 * renewal also writes the list, so the Lease's version guards both.
 */
export class Membership implements LeaseRole {
  readonly silent = true;
  /** Whether this replica's next renewal says that it is stopping. */
  leaving = false;
  readonly #holder: string;
  readonly #identity: string;
  readonly #timings: Timings;
  readonly #onChange: () => void;
  /** The members as last seen, each with when its latest renewal was first seen here. */
  #seen = new Map<string, { member: Member; at: number }>();

  constructor(holder: string, identity: string, timings: Timings, onChange: () => void) {
    this.#holder = holder;
    this.#identity = identity;
    this.#timings = timings;
    this.#onChange = onChange;
  }

  /** The members that can take shards. One that was silent past its own deadline has stopped work. */
  get active(): Member[] {
    const now = performance.now();
    return [...this.#seen.values()]
      .filter(({ member, at }) => !member.leaving && now < at + member.renewDeadlineMs)
      .map(({ member }) => member);
  }

  /** Whether no other replica can be at work. */
  get isAlone(): boolean {
    return this.#unexpired().every(({ identity }) => identity === this.#identity);
  }

  onSeen(lease: Lease | undefined): void {
    // The members of a Lease that was deleted work on, and go into the one that replaces it.
    if (!lease) return;
    // A replica without shards keeps the annotation as it finds it.
    const listed = lease.spec?.holderIdentity === this.#holder && readAnnotation(lease, MEMBERS);
    const before = this.#seen;
    this.#seen = new Map();
    for (const member of Array.isArray(listed) ? listed.filter(isMember) : []) {
      const old = before.get(member.identity);
      const at = old?.member.renewed === member.renewed ? old.at : performance.now();
      this.#seen.set(member.identity, { member, at });
    }
    this.#onChange();
  }

  claiming(next: Lease, old: Lease | undefined): Lease {
    const { leaseDurationMs, renewDeadlineMs } = this.#timings;
    // Outsiders go by changes to the record, so two replicas' renewals must never be equal.
    const afterLast = Date.parse(old?.spec?.renewTime ?? "") + 1 || 0;
    const renewTime = microTime(new Date(Math.max(Date.now(), afterLast)));
    const self: Member = {
      identity: this.#identity,
      renewed: renewTime,
      leaseDurationMs,
      renewDeadlineMs,
      ...(this.leaving && { leaving: true }),
    };
    const members = this.#unexpired();
    const place = members.findIndex(({ identity }) => identity === self.identity);
    members[place < 0 ? members.length : place] = self;
    // Outsiders must outwait every member, and a rolling update may change the timings.
    const longestMs = Math.max(...members.map((member) => member.leaseDurationMs));
    const spec = { ...next.spec, renewTime, leaseDurationSeconds: Math.ceil(longestMs / 1000) };
    return annotated({ ...next, spec }, MEMBERS, JSON.stringify(members));
  }

  /** Only the last to leave releases the Lease. */
  releasing(vacant: Lease, old: Lease): Lease {
    const others = this.#unexpired().filter(({ identity }) => identity !== this.#identity);
    const isLast = others.length === 0 && this.#seen.has(this.#identity);
    return annotated(isLast ? vacant : old, MEMBERS, isLast ? undefined : JSON.stringify(others));
  }

  #unexpired(): Member[] {
    const now = performance.now();
    return [...this.#seen.values()]
      .filter(({ member, at }) => now < at + member.leaseDurationMs)
      .map(({ member }) => member);
  }
}

function isMember(value: unknown): value is Member {
  return (
    isObject(value) &&
    [value.identity, value.renewed].every((field) => typeof field === "string") &&
    [value.leaseDurationMs, value.renewDeadlineMs].every((field) => typeof field === "number")
  );
}
