import { managedFieldsOf } from "../../../cache/managed-fields.js";
import { keyOf } from "../../../meta/keys.js";
import { backoffMs } from "../../../util/backoff.js";
import { deepEqual, type Fields } from "../../../util/json.js";
import type { Logger } from "../../../util/logger.js";
import { Recent } from "../../../util/recent.js";
import type { Change } from "../../predicates.js";
import { changedPaths } from "../changed-paths.js";
import { NO_OBJECTS_VERSION } from "../writes/precondition.js";
import { versionId, type Written } from "../writes/run-writer.js";
import { changedObject, inCluster } from "../kind-and-key.js";

/** Reconciles in a row that each led to the next. */
interface Streak {
  readonly rounds: number;
  /** When the latest ended. */
  readonly at: number;
  readonly rewritten: Rewritten;
}

/** Objects by kind and key, each with whether more than its status was written. */
type Rewritten = ReadonlyMap<string, boolean>;

const FREE_ROUNDS = 20;
const DELAY = { initialMs: 100, maxMs: 10_000 };

/** A pause this much longer than the delay ends a streak. */
const CALM_MS = 5000;

/** At the longest delay, the warning is repeated about every ten minutes. */
const WARN_EVERY = 60;

/** A reconcile that has ended. */
export interface Round {
  readonly changes: readonly Change[];
  readonly writes: readonly Written[];
  readonly failed: boolean;
  readonly logger: Logger;
}

/** Slows down an object whose reconciles keep writing and being triggered again, with nothing new from outside. */
export class LoopGuard {
  readonly #kind: string;
  readonly #ownVersions: Recent<true>;
  readonly #streaks = new Recent<Streak>(DELAY.maxMs + CALM_MS);

  /** `ownVersions` has what any controller of the Manager has just written. */
  constructor(kind: string, ownVersions: Recent<true>) {
    this.#kind = kind;
    this.#ownVersions = ownVersions;
  }

  count(key: string, round: Round): void {
    if (round.changes.length === 0 || round.writes.length === 0) return;
    const writes = round.writes.filter(({ from, to }) => to === undefined || from !== to);
    if (writes.length === 0) return;
    const rewritten = new Map<string, boolean>();
    for (const { resource, key: written, cluster, aimsAtStatus } of writes) {
      const id = inCluster(`${resource.kind} ${written}`, cluster);
      rewritten.set(id, rewritten.get(id) || !aimsAtStatus);
    }
    // Making or removing children one by one comes to an end.
    const progresses =
      writes.every(({ from }) => from === NO_OBJECTS_VERSION) ||
      writes.every(({ verb }) => verb === "delete");
    const circular = round.changes.filter((change) => {
      if (isCircular(change, rewritten)) return true;
      if (changedObject(change) === `${this.#kind} ${key}` && changesSpec(change)) return false;
      return !progresses && (round.failed || this.#isOwn(change));
    });
    const rounds = this.#ongoing(key)?.rounds ?? 0;
    // Once it is slowed, other changes pile up beside those of the loop.
    const mixed = rounds < FREE_ROUNDS && circular.length < round.changes.length;
    if (circular.length === 0 || mixed) return;
    this.#streaks.set(key, { rounds: rounds + 1, at: performance.now(), rewritten });
    if (rounds >= FREE_ROUNDS && (rounds - FREE_ROUNDS) % WARN_EVERY === 0)
      warn(round.logger, circular);
  }

  /** How long the reconcile for a change must wait. An edit or the deletion of the object itself never does. */
  delayMs(key: string, change: Change): number {
    const streak = this.#ongoing(key);
    if (!streak) return 0;
    if (changedObject(change) === `${this.#kind} ${key}`) {
      if (change.type !== "update") return 0;
      const [before, now] = [change.previous.metadata, change.object.metadata];
      if (before.deletionTimestamp !== now.deletionTimestamp) return 0;
      if (changesSpec(change) && !isCircular(change, streak.rewritten)) return 0;
    }
    return streak.at + delayAfter(streak.rounds) - performance.now();
  }

  #isOwn({ type, object, cluster }: Change): boolean {
    const version = type === "delete" ? undefined : object.metadata.resourceVersion;
    return (
      this.#ownVersions.get(versionId(object.kind, inCluster(keyOf(object), cluster), version)) ??
      false
    );
  }

  #ongoing(key: string): Streak | undefined {
    const streak = this.#streaks.get(key);
    const isOver = streak && performance.now() > streak.at + delayAfter(streak.rounds) + CALM_MS;
    return isOver ? undefined : streak;
  }
}

function delayAfter(rounds: number): number {
  return rounds > FREE_ROUNDS ? backoffMs(DELAY, rounds - FREE_ROUNDS - 1) : 0;
}

function changesSpec(change: Change): boolean {
  if (change.type !== "update") return true;
  return !deepEqual((change.previous as Fields).spec, (change.object as Fields).spec);
}

/** Whether a change is to something that its reconcile wrote. Answering a new spec with a status is not. */
function isCircular(change: Change, rewritten: Rewritten): boolean {
  const beyondStatus = rewritten.get(changedObject(change));
  return beyondStatus !== undefined && (beyondStatus || !changesSpec(change));
}

function warn(logger: Logger, changes: readonly Change[]): void {
  const fields = changes.map((change) => {
    const paths =
      change.type === "update"
        ? changedPaths(change.previous, change.object).join(", ") || "its version alone"
        : `${change.type}d`;
    return `${changedObject(change)} (${paths})`;
  });
  const managers = changes.flatMap(({ object }) => managedFieldsOf(object.metadata));
  logger.warn(
    { fields, managers: [...new Set(managers.map(({ manager }) => manager))] },
    `Reconciles keep rewriting ${fields.join("; ")}, so they are slowed down. Either someone else keeps changing that too, or the value differs each time`,
  );
}
