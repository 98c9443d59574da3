import { AsyncLocalStorage } from "node:async_hooks";
import type { ObservedWrite } from "../../client/observer.js";
import type { KubernetesObject } from "../../meta/object.js";
import { nextTurn } from "../../util/pacing.js";
import { qualifiedName, type Resource } from "../../meta/resource.js";
import { LinkedAbort, onAbort } from "../../util/signals.js";
import type { Change } from "../predicates.js";
import type { Freshness } from "./freshness.js";

/** The time in which controllers may work. */
export interface Term {
  /** No further reconcile starts, and those that run are asked to end. It also aborts with `halt`. */
  readonly stop: AbortSignal;
  /** The grace period or the leadership is over, so requests are cancelled too. */
  readonly halt: AbortSignal;
  /** Aborts both now if the Lease has run out, which a stalled process would learn too late. */
  check(): void;
}

/** Says which reconcile made a request, so that it may use any client over the Manager's connection. */
export const currentRun = new AsyncLocalStorage<Run>();

/** One reconcile of one key. */
export class Run {
  readonly key: string;
  readonly term: Term;
  readonly freshness: Freshness;
  /** Aborts at the timeout, and with the term's `halt`. */
  readonly deadline: AbortSignal;
  writes: ObservedWrite[] = [];
  /** Changes that came meanwhile. Whether the run caused one is known only when it ends. */
  heard: Change[] = [];
  ended = false;
  /** The objects that it has written since it read the cache. */
  readonly #written = new Set<string>();
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #timeout: LinkedAbort | undefined;
  #interruption: LinkedAbort | undefined;

  constructor(key: string, term: Term, freshness: Freshness, timeoutMs: number | undefined) {
    this.key = key;
    this.term = term;
    this.freshness = freshness;
    if (timeoutMs !== undefined) {
      const message = `The reconcile took longer than ${timeoutMs} ms`;
      this.#timeout = new LinkedAbort(term.halt).abortAfter(timeoutMs, message);
    }
    this.deadline = this.#timeout?.signal ?? term.halt;
  }

  /** A signal of its own, so that listeners which are left on it go with the run. */
  get signal(): AbortSignal {
    if (this.ended && !this.#interruption) return this.term.stop;
    return (this.#interruption ??= new LinkedAbort(this.term.stop, this.deadline)).signal;
  }

  get timedOut(): boolean {
    return this.deadline.aborted && !this.term.halt.aborted;
  }

  /** The cache shows all that was heard and written until now, and is about to be read. */
  onRead(): void {
    this.heard.length = 0;
    this.#written.clear();
  }

  onWriteBegun(done: Promise<unknown>): void {
    const forget = (): void => void this.#inFlight.delete(done);
    this.#inFlight.add(done);
    done.then(forget, forget);
  }

  onWrite(write: ObservedWrite): void {
    const { resource, namespace, name, result } = write;
    this.freshness.record(write);
    this.writes.push(write);
    this.#written.add(
      idOf(resource, namespace, name ?? (result as KubernetesObject | undefined)?.metadata?.name),
    );
  }

  /** Whether the cache may lack a write of this run to an object. After its end, nobody keeps count. */
  mayHaveWritten(resource: Resource, namespace: string | undefined, name: string): boolean {
    return (
      this.ended ||
      this.#written.has(idOf(resource, namespace, name)) ||
      this.#written.has(idOf(resource, namespace))
    );
  }

  /** Waits for writes that the reconcile did not await, as when one part of a `Promise.all` failed. */
  async drain(): Promise<void> {
    while (this.#inFlight.size > 0) {
      await Promise.allSettled(this.#inFlight);
      // The code that made them may go on to further ones.
      await nextTurn();
    }
  }

  /** Timers and sockets that the reconcile opened keep the run alive, so it lets go of its objects. */
  end(): void {
    this.ended = true;
    this.writes = [];
    this.heard = [];
    this.#written.clear();
    this.#timeout?.unlink();
    this.#interruption?.unlink();
    if (this.#interruption) linkWeakly(this.#interruption, this.term.stop);
  }
}

/** Without a name, it stands for the whole collection. */
function idOf(resource: Resource, namespace = "", name = ""): string {
  return `${qualifiedName(resource)}/${namespace}/${name}`;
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
