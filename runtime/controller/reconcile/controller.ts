import type { InformerCache } from "../../cache/informer-cache.js";
import { isApiError } from "../../transport/api-error.js";
import { logs, withFields } from "../../util/logger.js";
import type { Recent } from "../../util/recent.js";
import { isTracing } from "../../util/tracing.js";
import { WorkQueue } from "../../workqueue/work-queue.js";
import type { Clusters } from "../clusters/clusters.js";
import type { ReconcileResult } from "../context.js";
import { isAbort, OvertakenError, TerminalError } from "../errors.js";
import type { EventRecorder } from "../events/recorder.js";
import type { ControllerMetrics, Metrics, ResultLabel } from "../manager/metrics.js";
import { BindingKeeper } from "../rbac/binding-keeper.js";
import { ShardedKeys } from "../shards/sharded-keys.js";
import type { Shards } from "../shards/shards.js";
import { Links } from "./clusters/links.js";
import { failureEvent } from "./failure-event.js";
import { inCluster } from "./kind-and-key.js";
import { informersOf, type Plan } from "./plan.js";
import type { ReconcileMiddleware } from "./middleware.js";
import type { Freshness } from "./reads/freshness.js";
import { Reads } from "./reads/reads.js";
import { selectsNamespaces } from "./reads/scopes.js";
import { ServedKinds } from "./reads/served-kinds.js";
import { StrayChildren } from "./reads/strays.js";
import { currentRun, Run, type Term } from "./run.js";
import { inRunSpan } from "./run-span.js";
import type { ControllerScope } from "./scope.js";
import { Steps } from "./steps.js";
import { Echoes } from "./triggers/echoes.js";
import { Inputs } from "./triggers/inputs.js";
import { LoopGuard } from "./triggers/loop-guard.js";
import { describeCause, Triggers } from "./triggers/triggers.js";
import { GeneratedNames } from "./writes/generated-names.js";
import type { Written } from "./writes/run-writer.js";

/** What a Manager gives its controllers. */
export interface ControllerHost {
  readonly name: string;
  readonly cache: InformerCache;
  readonly freshness: Freshness;
  readonly ownVersions: Recent<true>;
  readonly resyncMs: number | undefined;
  readonly events: EventRecorder | undefined;
  readonly metrics: Metrics | undefined;
  readonly shards: Shards | undefined;
  readonly clusters: Clusters;
  readonly middleware: readonly ReconcileMiddleware[];
}

const DEFAULT_CONCURRENCY = 10;
const DEFAULT_TIMEOUT_MS = 10 * 60_000;
const ON_ERROR_MS = 30_000;

/** Runs one `Plan` for one term: hands keys to workers, and decides what follows each reconcile. */
export class Controller {
  readonly #plan: Plan;
  readonly #term: Term;
  readonly #concurrency: number;
  readonly #timeoutMs: number;
  readonly #scope: ControllerScope;
  readonly #queue: WorkQueue;
  readonly #metrics: ControllerMetrics | undefined;
  readonly #steps: Steps;
  readonly #middleware: readonly ReconcileMiddleware[];
  readonly #triggers: Triggers;
  readonly #inputs: Inputs;
  readonly #sharded: ShardedKeys | undefined;
  readonly #keeper: BindingKeeper | undefined;

  constructor(plan: Plan, host: ControllerHost, term: Term) {
    const { name, primary, tuning } = plan;
    const { resource } = primary.informer;
    const { cache, events, freshness, ownVersions, resyncMs } = host;
    // Two controllers that applied under one name would remove each other's fields.
    const fieldManager = name === host.name ? name : `${host.name}/${name}`;
    const { connection } = cache;
    const logger = withFields(connection.logger, {
      controller: name,
      controllerKind: resource.kind,
    });
    const watched = [primary, ...plan.watches].map(({ informer }) => informer);
    const declared = informersOf(plan);
    const kinds = new ServedKinds(declared, logger, () => this.#inputs.reconcileAll());
    const strays = new StrayChildren(resource, plan.owned, (each) =>
      this.#inputs.watchStrays(each),
    );
    const echoes = new Echoes();
    const sharded = (this.#sharded =
      host.shards &&
      new ShardedKeys(host.shards, {
        name,
        term,
        logger,
        cachedKeys: () => primary.informer.keysIn(undefined),
        startsWith: (key) => this.#inputs.startsWith(key),
        matters: (key) =>
          !!(plan.reconcileKey ?? primary.informer.peek(key) ?? this.#steps.unselected?.peek(key)),
        enqueue: (key) => this.#triggers.resume(key),
      }));
    const newNames = (): GeneratedNames => new GeneratedNames((key) => sharded?.onUnanswered(key));
    this.#concurrency = tuning.concurrency ?? DEFAULT_CONCURRENCY;
    const links = new Links(
      host.clusters,
      this.#concurrency,
      { plan, resource, fieldManager, ownVersions, resyncMs, newNames, sink: () => this.#inputs },
      (key) => this.#triggers.retry(key),
    );
    this.#plan = plan;
    this.#middleware = host.middleware;
    this.#term = term;
    this.#timeoutMs = tuning.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#scope = {
      resource,
      connection,
      fieldManager,
      events,
      logger,
      watched,
      freshness,
      ownVersions,
      strays,
      kinds,
      links,
      reads: new Reads({ cache, declared, freshness, strays, logger }),
      ownedKinds: [...new Set(plan.owned.map((informer) => informer.resource))],
      names: newNames(),
      updatedParts: new Set(),
    };
    this.#metrics = host.metrics?.controller(name, this.#concurrency, () => this.#queue);
    this.#queue = new WorkQueue({ backoff: tuning.backoff, metrics: this.#metrics });
    const steps = (this.#steps = new Steps(plan, cache, fieldManager, echoes));
    if (plan.finalizers.size > 0 && selectsNamespaces(primary.informer))
      this.#keeper = new BindingKeeper({
        operator: host.name,
        cache,
        objects: steps.unselected ?? primary.informer,
        finalizers: [...plan.finalizers.keys()],
        fieldManager,
        logger,
      });
    const triggers = (this.#triggers = new Triggers(
      this.#queue,
      echoes,
      new LoopGuard(resource.kind, ownVersions),
      sharded && ((key, cause) => sharded.admit(key, cause)),
    ));
    this.#inputs = new Inputs({
      plan,
      cache,
      steps,
      kinds,
      strays,
      triggers,
      logger,
      resyncMs,
      stop: term.stop,
    });
  }

  /** The reconciles that are running, described. */
  get busy(): string[] {
    return this.#triggers.running.map((key) => this.#describe(key));
  }

  /** Resolves once the term has stopped and no reconcile runs. `fail` hears of a source that failed. */
  async run(fail: (error: unknown) => void): Promise<void> {
    const leaveShards = this.#sharded?.start();
    const { primary, owned } = this.#plan;
    const unfollow = this.#scope.reads.departed.follow(primary.informer, owned);
    this.#scope.links.start();
    const feeding = this.#inputs.start(fail);
    const keeping = this.#keeper?.run(this.#term.stop);
    await Promise.all(Array.from({ length: this.#concurrency }, () => this.#work()));
    this.#inputs.end();
    await Promise.all([this.#queue.shutDown(), feeding, keeping]);
    leaveShards?.();
    unfollow();
    await this.#scope.links.end();
  }

  async #work(): Promise<void> {
    const setting = { term: this.#term, controller: this.#scope, timeoutMs: this.#timeoutMs };
    for await (const key of this.#queue.keys(this.#term.stop)) {
      const causes = this.#triggers.takeCauses(key);
      this.#scope.links.forget(key);
      const term = this.#sharded ? this.#sharded.termOf(key) : this.#term;
      if (!term) {
        // Its shard has gone, and whoever takes that reconciles all of it.
        this.#queue.forget(key);
        this.#queue.done(key);
        continue;
      }
      const run = new Run(key, causes, this.#sharded ? { ...setting, term } : setting);
      // A reconcile that ignores its timeout keeps its key, but not the worker.
      try {
        await run.untilDeadline(this.#process(run));
      } catch (error) {
        this.#onAbandoned(run, error);
      }
    }
  }

  #onAbandoned(run: Run, err: unknown): void {
    if (run.term.halt.aborted) return;
    if (!run.timedOut) return run.logger.error({ err }, "The reconcile ended badly");
    this.#metrics?.onTimeout();
    run.logger.error({ err }, "The reconcile timed out");
    void this.#report(run, err, true);
  }

  async #process(run: Run): Promise<void> {
    const began = performance.now();
    const untrack = this.#scope.connection.track(this.#describe(run.key));
    this.#triggers.onRunBegun(run);
    this.#sharded?.onRunBegun(run);
    let outcome: ResultLabel | undefined;
    try {
      outcome = await (isTracing()
        ? inRunSpan(run, this.#plan.name, () => this.#attempt(run))
        : this.#attempt(run));
      const durationMs = performance.now() - began;
      if (outcome) this.#metrics?.onResult(outcome, durationMs);
      if (logs(run.logger, "debug")) logRun(run, durationMs, outcome);
    } finally {
      try {
        this.#triggers.onRunEnded(run, outcome);
      } finally {
        run.end();
        this.#sharded?.onRunEnded(run, outcome === "success" || outcome === "terminal");
        this.#queue.done(run.key);
        untrack(run.failure);
      }
    }
  }

  async #attempt(run: Run): Promise<ResultLabel | undefined> {
    try {
      const result = await currentRun.run(run, () => this.#steps.take(run, this.#middleware));
      if (run.timedOut) throw run.deadline.reason;
      return this.#onSuccess(run.key, result);
    } catch (error) {
      // Being interrupted by shutdown is not a failure of this key.
      if (isAbort(error, run.term.stop) || run.term.halt.aborted) return undefined;
      if (!(error instanceof OvertakenError)) {
        run.failure = { error };
        return this.#onFailure(run, error);
      }
      run.logger.info({}, error.message);
      return this.#onSuccess(run.key);
    }
  }

  #onSuccess(key: string, result?: ReconcileResult | void): ResultLabel {
    const delayMs = result?.requeueAfterMs;
    if (delayMs !== undefined && (typeof delayMs !== "number" || Number.isNaN(delayMs)))
      throw new RangeError(`requeueAfterMs must be a number, not ${delayMs}`);
    this.#queue.forget(key);
    if (delayMs === undefined) {
      const { links } = this.#scope;
      // No later reconcile would come to let go of it.
      if (this.#plan.reconcileKey && !this.#plan.primary.informer.peek(key)) links.forget(key);
      return "success";
    }
    this.#queue.addAfter(key, delayMs);
    return delayMs > 0 ? "requeue_after" : "requeue";
  }

  async #onFailure(run: Run, err: unknown): Promise<ResultLabel> {
    const { key, timedOut, logger } = run;
    // Racing once with an edit or a deletion is to be expected.
    const raced = isApiError(err, "Conflict", "NotFound") && this.#queue.failures(key) === 0;
    const terminal = err instanceof TerminalError;
    if (terminal) {
      this.#queue.forget(key);
      logger.error({ err }, "The reconcile failed, and waits for the next change");
    } else {
      const retryInMs = this.#queue.addRateLimited(key);
      // A timeout has been logged.
      const level = raced || timedOut ? "info" : "error";
      logger[level]({ err, retryInMs }, "The reconcile failed, and will be retried");
    }
    await this.#report(run, err, !raced);
    return terminal ? "terminal" : "error";
  }

  /** Shows a failure on the object, once for each run. */
  #report(run: Run, error: unknown, recordsEvent: boolean): Promise<void> {
    const { key, id, object = this.#plan.primary.informer.peek(key) } = run;
    const report = async (): Promise<void> => {
      if (!object) return;
      const cleaning = this.#steps.finalizers.holdUp(object);
      if (recordsEvent)
        this.#scope.events?.record(object, "Warning", ...failureEvent(error, cleaning));
      if (!this.#plan.onError) return;
      const setting = { term: run.term, controller: this.#scope, timeoutMs: ON_ERROR_MS };
      const own = new Run(key, [], setting, id);
      this.#sharded?.enter(own);
      const handling = currentRun.run(own, () => this.#steps.handleError(own, object, error));
      await own.untilDeadline(handling).catch((err: unknown) => {
        if (run.term.halt.aborted) return;
        own.logger[isApiError(err, "NotFound") ? "info" : "error"]({ err }, "onError failed too");
      });
      run.writer.written.push(...own.writer.written);
      own.end();
      this.#sharded?.leave(own);
    };
    return (run.report ??= report());
  }

  #describe(key: string): string {
    return `the reconcile of ${this.#scope.resource.kind} ${key}`;
  }
}

function logRun(run: Run, durationMs: number, outcome: ResultLabel | undefined): void {
  run.logger.debug(
    {
      triggers: run.causes.map(describeCause),
      writes: run.writer.written.map(describeWrite),
      durationMs: Math.round(durationMs),
      outcome: outcome ?? "interrupted",
    },
    "Reconciled",
  );
}

/** A write as a log line gives it, such as `apply Order shop/a status`. */
function describeWrite({ verb, resource, key, cluster, subresource, from, to }: Written): string {
  const idle = to !== undefined && from === to;
  return [verb, resource.kind, inCluster(key, cluster), subresource, idle && "(no change)"]
    .filter(Boolean)
    .join(" ");
}
