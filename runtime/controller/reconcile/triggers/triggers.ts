import type { WorkQueue } from "../../../workqueue/work-queue.js";
import type { ResultLabel } from "../../manager/metrics.js";
import type { Change } from "../../predicates.js";
import type { Cause, Run } from "../run.js";
import type { Echoes } from "./echoes.js";
import type { LoopGuard } from "./loop-guard.js";
import { changedObject } from "../kind-and-key.js";

/** A run that hears more changes than this runs again, whoever made them. */
const MAX_HEARD = 1000;

/** How many causes are kept for a key that waits. */
const MAX_CAUSES = 16;

/** Whether a key is this replica's to reconcile. */
export type Admit = (key: string, cause: Cause) => boolean;

/** Decides whether and when a change leads to a reconcile, and remembers why each key was queued. */
export class Triggers {
  readonly #queue: WorkQueue;
  readonly #echoes: Echoes;
  readonly #guard: LoopGuard;
  readonly #admit: Admit | undefined;
  readonly #causes = new Map<string, Cause[]>();
  readonly #runs = new Map<string, Run>();

  constructor(queue: WorkQueue, echoes: Echoes, guard: LoopGuard, admit?: Admit) {
    this.#queue = queue;
    this.#echoes = echoes;
    this.#guard = guard;
    this.#admit = admit;
  }

  /** The keys whose reconciles are running. */
  get running(): string[] {
    return [...this.#runs.keys()];
  }

  /** Queues a key for something other than a change. */
  add(key: string, cause: "start" | "resync" | "source"): void {
    if (this.#admit?.(key, cause) === false) return;
    this.#note(key, cause);
    this.#queue.add(key, { background: cause !== "source" });
  }

  /** Queues a key of a shard that this replica has taken. */
  resume(key: string): void {
    this.#note(key, "start");
    this.#queue.add(key, { background: true });
  }

  /** Queues a key whose earlier failures no longer count, as their cause may be gone. */
  retry(key: string): void {
    this.#queue.forget(key);
    this.add(key, "resync");
  }

  onChange(key: string, change: Change): void {
    const run = this.#runs.get(key);
    if (run && run.heard.length < MAX_HEARD) run.heard.push(change);
    else if (!this.#echoes.isEcho(key, change)) {
      if (this.#admit?.(key, change) === false) return;
      this.#note(key, change);
      const delayMs = this.#guard.delayMs(key, change);
      if (delayMs > 0) this.#queue.addAfter(key, delayMs);
      else this.#queue.add(key);
    }
  }

  /** Why a key that the queue has handed out was in it. */
  takeCauses(key: string): Cause[] {
    const causes = this.#causes.get(key) ?? [this.#queue.failures(key) > 0 ? "retry" : "requeue"];
    this.#causes.delete(key);
    return causes;
  }

  onRunBegun(run: Run): void {
    this.#runs.set(run.key, run);
  }

  /** Now that the run's writes are known, the changes that it heard can be told from its own. */
  onRunEnded(
    { key, causes, heard, object, writer, logger }: Run,
    outcome: ResultLabel | undefined,
  ): void {
    this.#runs.delete(key);
    const failed = outcome === "error" || outcome === "terminal";
    try {
      // A failed reconcile waits for its backoff, even if it changed something.
      for (const write of writer.written) this.#echoes.remember(key, write, failed);
      const changes = causes.filter((cause) => typeof cause === "object");
      // The cache shows an edit before it tells of it. A run that answered one was not going in circles.
      for (const change of heard) if (change.object === object) changes.push(change);
      // One that asks to run again at once is not caught in anything.
      if (outcome !== "requeue")
        this.#guard.count(key, { changes, writes: writer.written, failed, logger });
    } finally {
      for (const change of heard) this.onChange(key, change);
    }
  }

  /** Of several changes to one object, the latest is kept. */
  #note(key: string, cause: Cause): void {
    const others = this.#causes.get(key)?.filter((each) => subjectOf(each) !== subjectOf(cause));
    this.#causes.set(key, others ? [...others.slice(1 - MAX_CAUSES), cause] : [cause]);
  }
}

function subjectOf(cause: Cause): string {
  return typeof cause === "string" ? cause : changedObject(cause);
}

/** A cause as a log line gives it, such as `update of Secret shop/password`. */
export function describeCause(cause: Cause): string {
  return typeof cause === "string" ? cause : `${cause.type} of ${subjectOf(cause)}`;
}
