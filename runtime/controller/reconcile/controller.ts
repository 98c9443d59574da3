import type { InformerCache } from "../../cache/informer-cache.js";
import { isApiError } from "../../transport/api-error.js";
import { splitKey } from "../../meta/keys.js";
import { withFields } from "../../util/logger.js";
import { abortable } from "../../util/signals.js";
import type { Cached } from "../../meta/views.js";
import { WorkQueue } from "../../workqueue/work-queue.js";
import type { ReconcileResult } from "../context.js";
import { isAbort, TerminalError } from "../errors.js";
import type { EventRecorder } from "../events/recorder.js";
import type { ControllerMetrics, Metrics, ResultLabel } from "../manager/metrics.js";
import type { Change } from "../predicates.js";
import { Echoes } from "./echoes.js";
import { awaitsCollector, FinalizerEditor, hasFinalizer, heedingFinalizers } from "./finalizers.js";
import { Freshness } from "./freshness.js";
import { watchesNamespace } from "./lookup.js";
import type { Plan } from "./plan.js";
import { Readers } from "./readers.js";
import { currentRun, Run, type Term } from "./run.js";
import { loggerFor, RunKeyContext, RunObjectContext, type Surroundings } from "./run-context.js";
import { keysOf, subscribe } from "./triggers.js";

/** What a Manager gives its controllers. */
export interface ControllerHost {
  readonly name: string;
  readonly cache: InformerCache;
  readonly resyncMs: number | undefined;
  readonly events: EventRecorder | undefined;
  readonly metrics: Metrics | undefined;
}

/** A run that hears more changes than this runs again, whoever made them. */
const MAX_HEARD = 1000;

const CHANGED_MEANWHILE_MS = 100;

/** Runs one `Plan` for one term. */
export class Controller {
  readonly #plan: Plan;
  readonly #host: ControllerHost;
  readonly #term: Term;
  readonly #around: Surroundings;
  readonly #queue: WorkQueue;
  readonly #metrics: ControllerMetrics | undefined;
  readonly #freshness: Freshness;
  readonly #finalizers: FinalizerEditor;
  readonly #echoes = new Echoes();
  readonly #runs = new Map<string, Run>();

  constructor(plan: Plan, host: ControllerHost, term: Term) {
    const { name, primary, reads, watches, tuning } = plan;
    const { resource } = primary.informer;
    const { cache, events } = host;
    // Two controllers that applied under one name would remove each other's fields.
    const fieldManager = name === host.name ? name : `${host.name}/${name}`;
    const connection = cache.connection.with({ fieldManager });
    const informers = [primary.informer, ...reads, ...watches.map((watch) => watch.informer)];
    this.#plan = plan;
    this.#host = host;
    this.#term = term;
    this.#around = {
      resource,
      connection,
      fieldManager,
      events,
      logger: withFields(connection.logger, { controller: name, controllerKind: resource.kind }),
      readers: new Readers(cache, informers),
    };
    this.#metrics = host.metrics?.controller(name, tuning.concurrency ?? 1, () => this.#queue);
    this.#queue = new WorkQueue({ backoff: tuning.backoff, metrics: this.#metrics });
    this.#freshness = new Freshness(cache, term.halt);
    this.#finalizers = new FinalizerEditor(connection, resource);
  }

  /** The reconciles that are running, described. */
  get busy(): string[] {
    return [...this.#runs.keys()].map((key) => this.#describe(key));
  }

  /** Resolves once the term has stopped and no reconcile runs. `fail` hears of a source that failed. */
  async run(fail: (error: unknown) => void): Promise<void> {
    const { finalizers, sources, tuning, watches } = this.#plan;
    const { predicate } = this.#plan.primary;
    const primary = {
      ...this.#plan.primary,
      predicate: predicate && heedingFinalizers(predicate, [...finalizers.keys()]),
    };
    const { stop } = this.#term;
    const registrations = [primary, ...watches].map((watch) =>
      subscribe(watch, this.#host.resyncMs, this.#around.logger, (key, change, background) =>
        this.#trigger(key, change, background),
      ),
    );
    const feeding = sources.map(async (source) => {
      try {
        await source((targets) => keysOf(targets).forEach((key) => this.#queue.add(key)), stop);
      } catch (error) {
        if (!stop.aborted) fail(error);
      }
    });
    await Promise.all(Array.from({ length: tuning.concurrency ?? 1 }, () => this.#work()));
    for (const registration of registrations) registration.remove();
    await Promise.all([this.#queue.shutDown(), ...feeding]);
  }

  #trigger(key: string, change: Change, background: boolean): void {
    const run = this.#runs.get(key);
    if (run && !background && run.heard.length < MAX_HEARD) run.heard.push(change);
    else if (!this.#echoes.isEcho(key, change)) this.#queue.add(key, { background });
  }

  async #work(): Promise<void> {
    const term = this.#term;
    for await (const key of this.#queue.keys(term.stop)) {
      const run = new Run(key, term, this.#freshness, this.#plan.tuning.timeoutMs);
      const processing = this.#process(run);
      // A reconcile that ignores its timeout keeps its key, but not the worker.
      await abortable(processing, run.deadline).catch((err: unknown) => {
        if (!run.timedOut) return;
        this.#metrics?.onTimeout();
        loggerFor(this.#around.logger, key).error({ err }, "The reconcile timed out");
      });
    }
  }

  async #process(run: Run): Promise<void> {
    const { key } = run;
    const began = performance.now();
    const untrack = this.#around.connection.track(this.#describe(key));
    this.#runs.set(key, run);
    let label: ResultLabel | undefined;
    try {
      const result = await currentRun
        .run(run, () => this.#reconcile(run))
        .finally(() => run.drain());
      if (run.timedOut) throw run.deadline.reason;
      label = this.#onSuccess(key, result);
    } catch (error) {
      // Being interrupted by shutdown is not a failure of this key.
      if (!isAbort(error, this.#term.stop) && !this.#term.halt.aborted)
        label = this.#onFailure(run, error);
    }
    if (label) this.#metrics?.onResult(label, performance.now() - began);
    for (const write of run.writes)
      this.#echoes.remember(key, write, label === "error" || label === "terminal");
    if (run.heard.some((change) => !this.#echoes.isEcho(key, change))) this.#queue.add(key);
    run.end();
    this.#runs.delete(key);
    this.#queue.done(key);
    untrack?.();
  }

  #onSuccess(key: string, result: ReconcileResult | void): ResultLabel {
    const delayMs = result?.requeueAfterMs;
    if (delayMs !== undefined && !(typeof delayMs === "number" && delayMs >= 0))
      throw new RangeError(`requeueAfterMs must be a number that is not negative, not ${delayMs}`);
    this.#queue.forget(key);
    if (delayMs === undefined) return "success";
    this.#queue.addAfter(key, delayMs);
    return delayMs > 0 ? "requeue_after" : "requeue";
  }

  #onFailure({ key, timedOut }: Run, err: unknown): ResultLabel {
    const logger = loggerFor(this.#around.logger, key);
    if (err instanceof TerminalError) {
      this.#queue.forget(key);
      logger.error({ err }, "The reconcile failed, and waits for the next change");
      return "terminal";
    }
    // The timeout has been logged, and racing once with an edit or a deletion is to be expected.
    const routine =
      timedOut || (isApiError(err, "Conflict", "NotFound") && this.#queue.failures(key) === 0);
    const retryInMs = this.#queue.addRateLimited(key);
    logger[routine ? "info" : "error"](
      { err, retryInMs },
      "The reconcile failed, and will be retried",
    );
    return "error";
  }

  async #reconcile(run: Run): Promise<ReconcileResult | void> {
    const { finalizers, reconcile, reconcileKey } = this.#plan;
    let object = await this.#read(run);
    if (object && finalizers.size > 0) {
      if (object.metadata.deletionTimestamp) return this.#cleanUp(run, object);
      if (this.#lacksFinalizer(object)) {
        await this.#finalizers.add(object, [...finalizers.keys()], run.deadline);
        for (const write of run.writes.splice(0)) this.#echoes.remember(run.key, write, true);
        object = await this.#read(run);
        // It was deleted, replaced or stripped meanwhile, which the cache may have yet to show.
        if (object && (this.#lacksFinalizer(object) || object.metadata.deletionTimestamp))
          return { requeueAfterMs: CHANGED_MEANWHILE_MS };
      }
    }
    if (reconcileKey) return reconcileKey(run.key, new RunKeyContext(this.#around, run));
    // A reconcile would make again the children that the collector is removing.
    if (object && !awaitsCollector(object))
      return reconcile?.(object, new RunObjectContext(this.#around, run, object));
  }

  async #cleanUp(run: Run, first: Cached): Promise<ReconcileResult | void> {
    for (const [name, cleanUp] of this.#plan.finalizers) {
      const object = run.writes.length > 0 ? await this.#read(run) : first;
      if (object?.metadata.uid !== first.metadata.uid) return;
      if (!hasFinalizer(object, name)) continue;
      const result = await cleanUp(object, new RunObjectContext(this.#around, run, object));
      if (result?.requeueAfterMs !== undefined) return result;
      // A clean-up that was told to stop may have returned half done.
      run.signal.throwIfAborted();
      await this.#finalizers.remove(object, name, run.deadline);
    }
  }

  /** The key's object, once the cache shows all that this controller has written. */
  async #read(run: Run): Promise<Cached | undefined> {
    const { informer } = this.#plan.primary;
    const { stop, check } = this.#term;
    await this.#freshness.caughtUp(this.#plan.tuning.timeoutMs ? run.signal : stop);
    check();
    stop.throwIfAborted();
    run.onRead();
    if (this.#plan.reconcileKey && this.#plan.finalizers.size === 0) return undefined;
    const { namespace } = parseKey(run.key, informer.resource.scope === "Namespaced");
    return watchesNamespace(informer, namespace) ? informer.lister.getByKey(run.key) : undefined;
  }

  #lacksFinalizer(object: Cached): boolean {
    return [...this.#plan.finalizers.keys()].some((name) => !hasFinalizer(object, name));
  }

  #describe(key: string): string {
    return `the reconcile of ${this.#around.resource.kind} ${key}`;
  }
}

/** A key of the wrong shape would match nothing, and the mistake would pass for a deletion. */
function parseKey(key: string, namespaced: boolean): ReturnType<typeof splitKey> {
  if (!(namespaced ? /^[^/]+\/[^/]+$/ : /^[^/]+$/).test(key)) {
    const shape = namespaced ? "NAMESPACE/NAME" : "NAME";
    throw new TerminalError(`A source or a mapping gave the key "${key}", which is not ${shape}`);
  }
  return splitKey(key);
}
