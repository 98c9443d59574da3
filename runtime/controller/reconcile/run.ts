import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import type { SharedInformer } from "../../cache/shared-informer.js";
import type { Connection } from "../../client/connection.js";
import { qualifiedName } from "../../meta/resource.js";
import type { Cached } from "../../meta/views.js";
import { type Logger, withFields } from "../../util/logger.js";
import { LinkedAbort, onAbort } from "../../util/signals.js";
import type { Change } from "../predicates.js";
import { Deadline } from "./deadline.js";
import type { ControllerScope } from "./scope.js";
import { RunWriter } from "./writes/run-writer.js";

/** The time in which controllers may work. */
export interface Term {
  /** The same in every term of one Manager, whose connection other Managers may share. */
  readonly owner: object;
  /** No further reconcile starts, and those that run are asked to end. It also aborts with `halt`. */
  readonly stop: AbortSignal;
  /** The grace period or the leadership is over, so requests are cancelled too. */
  readonly halt: AbortSignal;
  /** Aborts both now if the Lease has run out, which a stalled process would learn too late. */
  check(): void;
}

/** Why a key is reconciled. */
export type Cause = Change | "start" | "resync" | "source" | "retry" | "requeue";

/**
 * The context carries its reconcile with it. This finds the reconcile behind a client or a lister
 * that the user made beforehand, which has no other way to know.
 */
export const currentRun = new AsyncLocalStorage<Run>();

/** One reconcile of one key. */
export class Run {
  readonly key: string;
  readonly term: Term;
  readonly controller: ControllerScope;
  readonly writer: RunWriter;
  /** Its lines name the object and the reconcile, as controller-runtime's do. */
  readonly logger: Logger;
  causes: readonly Cause[];
  /** Changes that came meanwhile. Whether the run caused one is known only when it ends. */
  heard: Change[] = [];
  /** The informers that had not caught up when it began, each with the test of whether it has now. */
  behind: ReadonlyMap<SharedInformer, () => boolean> | undefined;
  /** The object, once it has been read. */
  object: Cached | undefined;
  /** The reporting of its failure, once that has begun. */
  report: Promise<void> | undefined;
  ended = false;
  /** What it threw, if it failed. */
  failure: { error: unknown } | undefined;
  readonly #deadline: Deadline;
  #id: string | undefined;
  #interruption: LinkedAbort | undefined;
  #connection: Connection | undefined;

  constructor(
    key: string,
    causes: readonly Cause[],
    { term, controller, timeoutMs }: { term: Term; controller: ControllerScope; timeoutMs: number },
    id?: string,
  ) {
    this.#id = id;
    this.key = key;
    this.causes = causes;
    this.term = term;
    this.controller = controller;
    this.logger = withFields(controller.logger, () => ({
      key,
      ...partsOf(key),
      reconcileID: this.id,
    }));
    this.#deadline = new Deadline(term.halt, timeoutMs, this.logger);
    this.writer = new RunWriter(key, controller, () => {
      term.check();
      // No stop waits for what a reconcile left running, so that gets no grace.
      return this.ended ? term.stop : this.deadline;
    });
  }

  /** Names it in logs and spans. Most reconciles appear in neither. */
  get id(): string {
    return (this.#id ??= randomUUID());
  }

  /** Aborts at the timeout, and with the term's `halt`. */
  get deadline(): AbortSignal {
    return this.#deadline.signal;
  }

  /** A signal of its own, so that listeners which are left on it go with the run. */
  get signal(): AbortSignal {
    if (this.ended && !this.#interruption) return this.term.stop;
    return (this.#interruption ??= new LinkedAbort(this.term.stop, this.deadline)).signal;
  }

  /** Its writes go through `writer`, wherever they are made from. */
  get connection(): Connection {
    return (this.#connection ??= this.controller.connection.writingAs(this.writer));
  }

  get timedOut(): boolean {
    return this.deadline.aborted && !this.term.halt.aborted;
  }

  /** Settles as `work` does, or rejects at the deadline. */
  untilDeadline<T>(work: Promise<T>): Promise<T> {
    return this.#deadline.race(work);
  }

  /** Throws if a lister would give this run something older than what was written before it. */
  checkFresh(informer: SharedInformer): void {
    if (this.behind?.get(informer)?.() !== false) return;
    const { error } = informer.health;
    throw new Error(
      `The cache of ${qualifiedName(informer.resource)} does not show this operator's own writes yet: ${error?.message ?? "its watch is lagging"}`,
      { cause: error },
    );
  }

  /** Timers and sockets that the reconcile opened keep the run alive, so it lets go of its objects. */
  end(): void {
    this.ended = true;
    this.causes = this.heard = [];
    this.behind = this.object = undefined;
    this.writer.close();
    this.#deadline.cancel();
    this.#interruption?.unlink();
    if (this.#interruption) linkWeakly(this.#interruption, this.term.stop);
  }
}

/** A key from a source can have any shape, and its reconcile must still be named. */
export function partsOf(key: string): { namespace: string | undefined; name: string } {
  const slash = key.indexOf("/");
  return { namespace: slash < 0 ? undefined : key.slice(0, slash), name: key.slice(slash + 1) };
}

const controllers = new WeakMap<AbortSignal, AbortController>();
const unlinkWhenCollected = new FinalizationRegistry<() => void>((unlink) => unlink());

/** Work that a reconcile leaves running must end with the term, so its signal stays linked while it is held. */
function linkWeakly(controller: AbortController, parent: AbortSignal): void {
  controllers.set(controller.signal, controller);
  const weak = new WeakRef(controller);
  unlinkWhenCollected.register(
    controller,
    onAbort(parent, () => weak.deref()?.abort(parent.reason)),
  );
}
