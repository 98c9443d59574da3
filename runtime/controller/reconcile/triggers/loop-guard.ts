import { keyOf } from "../../../meta/keys.js";
import type { Cached } from "../../../meta/views.js";
import { backoffMs } from "../../../util/backoff.js";
import { deepEqual, type Fields } from "../../../util/json.js";
import type { Logger } from "../../../util/logger.js";
import { Recent } from "../../../util/recent.js";
import type { Change } from "../../predicates.js";
import { changedPaths } from "../changed-paths.js";
import type { Written } from "../writes/run-writer.js";

/** Reconciles in a row that each rewrote what triggered them. */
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

/** Slows down an object whose reconciles keep rewriting the very objects whose changes trigger them. */
export class LoopGuard {
  readonly #kind: string;
  readonly #streaks = new Recent<Streak>(DELAY.maxMs + CALM_MS);

  constructor(kind: string) {
    this.#kind = kind;
  }

  /** Takes note of a reconcile that has ended. */
  count(key: string, changes: readonly Change[], writes: readonly Written[], logger: Logger): void {
    const rewritten = new Map<string, boolean>();
    for (const { resource, key: written, from, to, aimsAtStatus } of writes) {
      const id = `${resource.kind} ${written}`;
      if (to === undefined || from !== to) rewritten.set(id, rewritten.get(id) || !aimsAtStatus);
    }
    const rounds = this.#ongoing(key)?.rounds ?? 0;
    const circular = changes.filter((change) => isCircular(change, rewritten));
    // Once it is slowed, other changes pile up beside those of the loop.
    if (circular.length === 0 || (rounds < FREE_ROUNDS && circular.length < changes.length)) return;
    this.#streaks.set(key, { rounds: rounds + 1, at: performance.now(), rewritten });
    if (rounds >= FREE_ROUNDS && (rounds - FREE_ROUNDS) % WARN_EVERY === 0) warn(logger, circular);
  }

  /** How long the reconcile for a change must wait. An edit or the deletion of the object itself never does. */
  delayMs(key: string, change: Change): number {
    const streak = this.#ongoing(key);
    if (!streak) return 0;
    if (idOf(change.object) === `${this.#kind} ${key}`) {
      if (change.type !== "update") return 0;
      const [before, now] = [change.previous.metadata, change.object.metadata];
      if (before.deletionTimestamp !== now.deletionTimestamp) return 0;
      if (changesSpec(change) && !isCircular(change, streak.rewritten)) return 0;
    }
    return streak.at + delayAfter(streak.rounds) - performance.now();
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

function idOf(object: Cached): string {
  return `${object.kind} ${keyOf(object)}`;
}

function changesSpec(change: Change): boolean {
  if (change.type !== "update") return true;
  return !deepEqual((change.previous as Fields).spec, (change.object as Fields).spec);
}

/** Whether a change is to something that its reconcile wrote. Answering a new spec with a status is not. */
function isCircular(change: Change, rewritten: Rewritten): boolean {
  const beyondStatus = rewritten.get(idOf(change.object));
  return beyondStatus !== undefined && (beyondStatus || !changesSpec(change));
}

function warn(logger: Logger, changes: readonly Change[]): void {
  const fields = changes.map((change) => {
    const paths =
      change.type === "update"
        ? changedPaths(change.previous, change.object).join(", ") || "its version alone"
        : "it is deleted and made again";
    return `${idOf(change.object)} (${paths})`;
  });
  const managers = changes.flatMap(({ object }) => object.metadata.managedFields ?? []);
  logger.warn(
    { fields, managers: [...new Set(managers.map(({ manager }) => manager))] },
    `Reconciles keep rewriting ${fields.join("; ")}, so they are slowed down. Either someone else keeps changing that too, or the value differs each time`,
  );
}
