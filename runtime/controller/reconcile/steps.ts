import type { InformerCache } from "../../cache/informer-cache.js";
import type { SharedInformer } from "../../cache/shared-informer.js";
import { splitKey } from "../../meta/keys.js";
import type { Cached } from "../../meta/views.js";
import { messageOf } from "../../util/errors.js";
import type { ReconcileResult } from "../context.js";
import { TerminalError } from "../errors.js";
import { isControlledBy } from "../owners.js";
import { awaitsOnlyCollector, Finalizers, hasFinalizer, isBeingCollected } from "./finalizers.js";
import { describeRun, type ReconcileMiddleware, throughMiddleware } from "./middleware.js";
import { Notebook } from "./notes.js";
import type { ObjectHandler, Plan } from "./plan.js";
import {
  canBeLeft,
  isSelected,
  selectsLabels,
  selectsNamespaces,
  watchesNamespace,
} from "./reads/scopes.js";
import { unselected } from "./reads/strays.js";
import { partsOf, type Run } from "./run.js";
import { RunKeyContext, RunObjectContext } from "./run-context.js";
import type { Echoes } from "./triggers/echoes.js";

const CHANGED_MEANWHILE_MS = 100;

/** What one reconcile does: read the object, see to its finalizers, and call the user's code. */
export class Steps {
  readonly finalizers: Finalizers;
  readonly notebook = new Notebook();
  /** Also holds the objects that have left the selectors, which may still have a finalizer of ours. */
  readonly unselected: SharedInformer | undefined;
  readonly #plan: Plan;
  readonly #echoes: Echoes;

  constructor(plan: Plan, cache: InformerCache, fieldManager: string, echoes: Echoes) {
    const { informer } = plan.primary;
    this.#plan = plan;
    this.#echoes = echoes;
    this.finalizers = new Finalizers([...plan.finalizers.keys()], fieldManager, informer);
    if (plan.finalizers.size > 0 && canBeLeft(informer))
      this.unselected = unselected(cache, informer);
  }

  /** It ends when the writes that it began are answered. */
  async take(
    run: Run,
    middleware: readonly ReconcileMiddleware[],
  ): Promise<ReconcileResult | void> {
    try {
      if (middleware.length === 0) return await this.#take(run);
      return await throughMiddleware(middleware, describeRun(run, this.#plan.name), async () => {
        // A middleware may have waited for longer than the reconcile had.
        run.deadline.throwIfAborted();
        return this.#take(run);
      });
    } finally {
      if (run.writer.isWriting) await run.writer.drain();
    }
  }

  async #take(run: Run): Promise<ReconcileResult | void> {
    const { finalizers, reconcile, reconcileKey } = this.#plan;
    const { informer } = this.#plan.primary;
    if (selectsNamespaces(informer))
      await run.controller.reads.awaitFirstLists(partsOf(run.key).namespace, run.deadline);
    // Its kind or its namespace has left, which is not its deletion. It is queued again on their return.
    if (informer.isBlindTo(run.key)) return;
    let object = (run.object = await this.#read(run));
    if (object && finalizers.size > 0) {
      if (object.metadata.deletionTimestamp) return this.#cleanUp(run, object);
      if (!this.finalizers.areAllOn(object)) {
        await this.finalizers.add(run, object);
        // The reconciler is about to see that write.
        for (const write of run.writer.written) this.#echoes.remember(run.key, write, true);
        object = run.object = await this.#read(run);
        // It was deleted, replaced or stripped meanwhile, which the cache may have yet to show.
        if (object && (!this.finalizers.areAllOn(object) || object.metadata.deletionTimestamp))
          return { requeueAfterMs: CHANGED_MEANWHILE_MS };
      }
    }
    if (informer.isBlindTo(run.key)) return;
    if (reconcileKey) return reconcileKey(run.key, new RunKeyContext(run));
    if (object && reconcile && !awaitsOnlyCollector(object))
      return await this.#call(run, reconcile, object);
  }

  /** Calls `onError`, in a run of its own, since the one that failed may be out of time. */
  async handleError(run: Run, object: Cached, error: unknown): Promise<void> {
    const { onError } = this.#plan;
    try {
      const handler: ObjectHandler = (object, context) =>
        onError?.(object, asError(error), context);
      await this.#call(run, handler, object, true);
    } finally {
      await run.writer.drain();
      for (const write of run.writer.written) this.#echoes.remember(run.key, write, true);
    }
  }

  async #cleanUp(run: Run, first: Cached): Promise<ReconcileResult | void> {
    for (const [name, cleanUp] of this.#plan.finalizers) {
      const object = run.writer.written.length > 0 ? await this.#read(run) : first;
      if (object?.metadata.uid !== first.metadata.uid) return;
      if (!hasFinalizer(object, name)) continue;
      const result = await this.#call(run, cleanUp, object);
      if (result?.requeueAfterMs !== undefined) return result;
      // A clean-up that was told to stop may have returned half done.
      run.signal.throwIfAborted();
      await this.finalizers.remove(run, object, name);
    }
  }

  async #call(
    run: Run,
    handler: ObjectHandler,
    object: Cached,
    afterFailure = false,
  ): Promise<ReconcileResult | void> {
    const notes = this.notebook.open(object);
    // Once the collector is done, a clean-up may make a child of its own, such as a last backup.
    const collected =
      isBeingCollected(object) || (notes.collected && handler === this.#plan.reconcile);
    try {
      return await handler(
        object,
        new RunObjectContext(run, { object, notes, collected, afterFailure }),
      );
    } finally {
      const stays = this.#plan.primary.informer.peek(run.key)?.metadata.uid === object.metadata.uid;
      this.notebook[stays ? "close" : "forget"](object);
    }
  }

  /** The key's object, no older than anything that was written to it before. */
  async #read(run: Run): Promise<Cached | undefined> {
    const { primary, reconcileKey, finalizers } = this.#plan;
    const { informer } = primary;
    const { freshness, links, reads, resource } = run.controller;
    const { stop, check } = run.term;
    const needed = !reconcileKey || finalizers.size > 0;
    const place = needed ? parseKey(run.key, resource.scope === "Namespaced") : undefined;
    const watched = place && watchesNamespace(informer, place.namespace);
    run.behind = await freshness.listersBehind(run.deadline);
    if (!links.isEmpty)
      run.behind = new Map([...run.behind, ...(await links.listersBehind(run.deadline))]);
    const fresh = watched && (await freshness.shows(informer, place, run.deadline));
    check();
    stop.throwIfAborted();
    // All that was heard until now is in what the reconcile is about to read, so it is a cause too.
    if (run.heard.length > 0) {
      const news = run.heard.splice(0).filter((change) => !this.#echoes.isEcho(run.key, change));
      run.causes = [...run.causes, ...news];
    }
    if (!watched) return undefined;

    const cached = informer.peek(run.key);
    const stray = cached ? undefined : this.unselected?.peek(run.key);
    const doubtful = cached ? lostChild(run, cached) : stray && this.finalizers.holdUp(stray);
    if (fresh && !doubtful) return cached;
    const live = await reads.find(resource, place, run.deadline);
    if (!live) return undefined;
    const selected = cached
      ? selectsLabels(informer, live.metadata.labels)
      : isSelected(informer, live);
    if (selected || (this.finalizers.holdUp(live) && !this.finalizers.areAnothers(live)))
      return informer.asCached(live);
    return undefined;
  }
}

function asError(cause: unknown): Error {
  return cause instanceof Error ? cause : new Error(messageOf(cause), { cause });
}

/** The news of a child's deletion can overtake that of its owner's, which caused it. */
function lostChild({ causes }: Run, owner: Cached): boolean {
  return (
    !owner.metadata.deletionTimestamp &&
    causes.some(
      (cause) =>
        typeof cause === "object" && cause.type === "delete" && isControlledBy(cause.object, owner),
    )
  );
}

/** A key of the wrong shape would match nothing, and the mistake would pass for a deletion. */
function parseKey(key: string, namespaced: boolean): ReturnType<typeof splitKey> {
  if (!(namespaced ? /^[^/]+\/[^/]+$/ : /^[^/]+$/).test(key)) {
    const shape = namespaced ? "NAMESPACE/NAME" : "NAME";
    throw new TerminalError(`A source or a mapping gave the key "${key}", which is not ${shape}`);
  }
  return splitKey(key);
}
