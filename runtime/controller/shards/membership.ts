import { randomInt, randomUUID } from "node:crypto";
import type { JsonPatchOperation } from "../../client/options.js";
import { microTime } from "../../meta/time.js";
import { isObject } from "../../util/json.js";
import type { LeaseRole, Timings } from "../leader/elector.js";
import { type Lease, type LeaseWrite, readAnnotation } from "../leader/lease.js";

/** One of the replicas that hold the main Lease together. */
export interface Member {
  readonly identity: string;
  /** Higher than that of every member which was there when it joined. */
  readonly rank: number;
  /** The `renewTime` of its latest renewal. Only a change to it means anything. */
  readonly renewed: string;
  readonly leaseDurationMs: number;
  readonly renewDeadlineMs: number;
  /** It is stopping, and takes no shards. */
  readonly leaving?: true;
}

/** A member's annotation, with when its text was first seen here. */
interface Entry {
  readonly name: string;
  readonly text: string;
  readonly member: Member;
  readonly at: number;
}

const PREFIX = "replicas.kubeloom.dev/";

/** The identity under which all replicas with `count` shards hold the main Lease. */
export function jointIdentity(count: number): string {
  return `kubeloom-${count}-shards`;
}

/**
 * The replicas that hold the main Lease, each in an annotation of its own. They write with patches
 * that test only what they rely on. With updates, each renewal would conflict with all the others,
 * and on a slow server some would never get through.
 */
export class Membership implements LeaseRole {
  readonly silent = true;
  /** Whether this replica's next renewal says that it is stopping. */
  leaving = false;
  readonly #name = PREFIX + randomUUID();
  readonly #holder: string;
  readonly #identity: string;
  readonly #timings: Timings;
  readonly #onChange: () => void;
  #seen = new Map<string, Entry>();

  constructor(holder: string, identity: string, timings: Timings, onChange: () => void) {
    this.#holder = holder;
    this.#identity = identity;
    this.#timings = timings;
    this.#onChange = onChange;
  }

  /** The members that can take shards, oldest first. One that was silent past its own deadline has stopped work. */
  get active(): Member[] {
    const now = performance.now();
    return [...this.#seen.values()]
      .filter(({ member, at }) => !member.leaving && now < at + member.renewDeadlineMs)
      .sort((a, b) => a.member.rank - b.member.rank || (a.name < b.name ? -1 : 1))
      .map(({ member }) => member);
  }

  /** Whether no other replica can be at work. */
  get isAlone(): boolean {
    return this.#unexpired().every(({ name }) => name === this.#name);
  }

  onSeen(lease: Lease | undefined): void {
    // The members of a Lease that was deleted work on, and go into the one that replaces it.
    if (!lease) return;
    const before = this.#seen;
    this.#seen = new Map();
    // A replica without shards keeps the annotations as it finds them.
    const annotations = lease.spec?.holderIdentity === this.#holder && lease.metadata?.annotations;
    for (const [name, text] of Object.entries(annotations || {})) {
      const old = before.get(name);
      if (old?.text === text) this.#seen.set(name, old);
      else if (name.startsWith(PREFIX)) {
        const member = readAnnotation(lease, name);
        if (isMember(member)) this.#seen.set(name, { name, text, member, at: performance.now() });
      }
    }
    this.#onChange();
  }

  claiming(next: Lease, old: Lease | undefined): LeaseWrite {
    const { leaseDurationMs, renewDeadlineMs } = this.#timings;
    // Outsiders go by changes to the record, so two renewals in one millisecond should differ.
    const renewTime = microTime().replace("000Z", `${String(randomInt(1000)).padStart(3, "0")}Z`);
    const entries = this.#unexpired();
    const own = entries.find(({ name }) => name === this.#name);
    const text = JSON.stringify({
      identity: this.#identity,
      rank: own?.member.rank ?? 1 + Math.max(0, ...entries.map(({ member }) => member.rank)),
      renewed: renewTime,
      leaseDurationMs,
      renewDeadlineMs,
      ...(this.leaving && { leaving: true }),
    } satisfies Member);
    // Outsiders must outwait every member, and a rolling update may change the timings.
    const durations = [leaseDurationMs, ...entries.map(({ member }) => member.leaseDurationMs)];
    const seconds = Math.ceil(Math.max(...durations) / 1000);
    const stated = old?.spec?.leaseDurationSeconds;
    if (old?.spec?.holderIdentity !== this.#holder || !old.metadata?.annotations || !stated) {
      const spec = { ...next.spec, renewTime, leaseDurationSeconds: seconds };
      return listing({ ...next, spec }, [...entries, { name: this.#name, text }]);
    }
    // Its own entry is tested too, or a renewal that arrives late would bring back one that has left.
    const replaced = [...this.#seen.values()].filter(
      (each) => each === own || !entries.includes(each),
    );
    return [
      { op: "test", path: "/spec/holderIdentity", value: this.#holder },
      { op: "test", path: "/spec/leaseDurationSeconds", value: stated },
      // It is never lowered, since a member that needs it may have joined unseen.
      { op: "add", path: "/spec/leaseDurationSeconds", value: Math.max(stated, seconds) },
      { op: "add", path: "/spec/renewTime", value: renewTime },
      ...replaced.flatMap(({ name, text: value }): JsonPatchOperation[] => [
        { op: "test", path: pathOf(name), value },
        { op: "remove", path: pathOf(name) },
      ]),
      { op: "add", path: pathOf(this.#name), value: text },
    ];
  }

  /** Only the last to leave releases the Lease, with an update that conflicts with anyone's joining. */
  releasing(vacant: Lease): LeaseWrite | undefined {
    if (this.isAlone) return listing(vacant, []);
    return this.#seen.has(this.#name) ? [{ op: "remove", path: pathOf(this.#name) }] : undefined;
  }

  #unexpired(): Entry[] {
    const now = performance.now();
    return [...this.#seen.values()].filter(({ member, at }) => now < at + member.leaseDurationMs);
  }
}

/** A Lease that lists these members and no others. */
function listing(lease: Lease, entries: readonly Pick<Entry, "name" | "text">[]): Lease {
  const annotations = Object.fromEntries([
    ...Object.entries(lease.metadata?.annotations ?? {}).filter(([key]) => !key.startsWith(PREFIX)),
    ...entries.map(({ name, text }) => [name, text] as const),
  ]);
  return { ...lease, metadata: { ...lease.metadata, annotations } };
}

/** An annotation's name has one slash, and no tilde. */
function pathOf(annotation: string): string {
  return `/metadata/annotations/${annotation.replace("/", "~1")}`;
}

function isMember(value: unknown): value is Member {
  return (
    isObject(value) &&
    [value.identity, value.renewed].every((field) => typeof field === "string") &&
    [value.rank, value.leaseDurationMs, value.renewDeadlineMs].every(Number.isFinite)
  );
}
