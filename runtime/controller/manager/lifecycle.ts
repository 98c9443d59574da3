import type { InformerCache } from "../../cache/informer-cache.js";
import type { SharedInformer } from "../../cache/shared-informer.js";
import { withFields } from "../../util/logger.js";
import { Recent } from "../../util/recent.js";
import {
  abortable,
  aborted,
  LinkedAbort,
  onAbort,
  sleep,
  startTimer,
  timeoutError,
} from "../../util/signals.js";
import type { Clusters } from "../clusters/clusters.js";
import type { KubeconfigSecrets } from "../clusters/kubeconfig-secrets.js";
import { LeadershipLostError } from "../errors.js";
import type { LeaderElector } from "../leader/elector.js";
import { Controller } from "../reconcile/controller.js";
import type { ReconcileMiddleware } from "../reconcile/middleware.js";
import { informersOf, type Plan } from "../reconcile/plan.js";
import { currentRun, type Run, type Term } from "../reconcile/run.js";
import type { Runnable } from "../runnable.js";
import type { Shards } from "../shards/shards.js";
import type { ClusterState, Oversight } from "./cluster.js";
import type { Metrics } from "./metrics.js";
import type { ManagerOptions } from "./options.js";
import type { Roster } from "./roster.js";
import { Stage } from "./stage.js";

/** All that a Manager runs. */
export interface Parts {
  readonly options: ManagerOptions;
  /** The cluster of the Manager's own connection. */
  readonly home: ClusterState;
  readonly clusters: Clusters;
  readonly kubeconfigSecrets: readonly KubeconfigSecrets[];
  readonly roster: Roster;
  readonly runnables: ReadonlyMap<string, Runnable>;
  readonly middleware: readonly ReconcileMiddleware[];
  readonly elector: LeaderElector | undefined;
  /** With these there is no `elector`, and the controllers run on every replica. */
  readonly shards: Shards | undefined;
  readonly metrics: Metrics | undefined;
  /** Whether another replica was seen to lead. */
  hasFollowed(): boolean;
  /** The leader's work has started. */
  onElected(): void;
  /** This replica has set about taking its shards, or has found that it must wait. */
  onSharing(): void;
}

const DEFAULT_SHUTDOWN_MS = 25_000;

/** How long the caches wait for early runnables. After that their lists fail and are retried. */
const EARLY_WAIT_MS = 5000;

/** How long the remaining stages have, once the shutdown's deadline has passed. */
const LAST_CALL_MS = 1000;

/** How long a write is remembered as a possible link in a loop. */
const OWN_VERSIONS_MS = 15_000;

/** One run of a Manager: starts its parts in order, and stops them in reverse. */
export class Lifecycle {
  readonly #parts: Parts;
  readonly #stopping: LinkedAbort;
  readonly #halt = new AbortController();
  readonly #failures: unknown[] = [];
  readonly #fail = (error: unknown): void => {
    this.#failures.push(error);
    this.#stopping.abort(error);
  };
  readonly #early = new Stage(this.#fail);
  readonly #support = new Stage(this.#fail);
  readonly #everyReplica = new Stage(this.#fail);
  readonly #election = new Stage(this.#fail);
  readonly #leader = new Stage(this.#fail);
  readonly #term: Term;
  readonly #ownVersions = new Recent<true>(OWN_VERSIONS_MS);
  #synced = false;

  constructor(parts: Parts, signal: AbortSignal | undefined) {
    this.#parts = parts;
    this.#stopping = parts.home.connection.lifetime(signal);
    this.#term = {
      owner: this,
      stop: this.#leader.signal,
      halt: this.#halt.signal,
      check: () => void parts.elector?.isLeader,
    };
  }

  get isStopping(): boolean {
    return this.#stopping.signal.aborted;
  }

  get hasSynced(): boolean {
    return this.#synced;
  }

  /** Rejects with the first failure, once everything has stopped or the shutdown's deadline has passed. */
  async run(): Promise<void> {
    const unobserve = this.#observe();
    const { signal } = this.#stopping;
    await this.#start(signal).catch((error: unknown) => {
      if (!signal.aborted) this.#fail(error);
    });
    await aborted(signal);
    await this.#stop();
    this.#stopping.unlink();
    // Reconciles that would not end stay cut off from the server.
    if (this.#leader.busy.length === 0) unobserve();
    const [first, ...others] = this.#failures;
    for (const err of others)
      if (err !== first && !(err instanceof LeadershipLostError))
        this.#parts.home.connection.logger.error({ err }, "The shutdown failed too");
    if (this.#failures.length > 0) throw first;
  }

  #observe(): () => void {
    const { home, clusters, metrics } = this.#parts;
    const { halt } = this.#term;
    const ownRun = (): Run | undefined => {
      const run = currentRun.getStore();
      return run?.term.owner === this && !run.ended ? run : undefined;
    };
    const oversight: Oversight = {
      halt,
      metrics,
      checkRead: (informer) => ownRun()?.checkFresh(informer),
      writerOfCaller(added) {
        const run = ownRun();
        if (added === undefined) return run?.writer;
        const link = run?.controller.links.find(added);
        return link && run?.writer.into(link.writes);
      },
    };
    const unobserve = home.oversee(oversight);
    clusters.oversee(oversight);
    return () => (unobserve(), clusters.oversee(undefined));
  }

  async #start(signal: AbortSignal): Promise<void> {
    const { home, clusters, kubeconfigSecrets, elector, shards, options } = this.#parts;
    const { cache, events } = home;
    signal.throwIfAborted();
    const early = this.#startRunnables(this.#early, (each) => each.early === true);
    const until = performance.now() + EARLY_WAIT_MS;
    while (early.some((each) => each.isReady?.() === false) && performance.now() < until)
      await sleep(10, signal);

    void this.#support.start(
      () => ["an informer's event handler"],
      async (stop) => {
        await cache.start(stop);
        if (!signal.aborted)
          throw new Error("The Manager's cache has stopped: leave it to the Manager to start it");
      },
    );
    if (options.events !== false)
      void this.#support.start(
        () => ["the event recorder"],
        (stop) => events.run(stop),
      );
    if (shards)
      void this.#support.start(
        () => ["the watch of the shards"],
        (stop) => shards.informer.run(stop),
      );
    void this.#support.start(
      () => ["the added clusters"],
      (stop) =>
        clusters
          .run(stop)
          .finally(() => Promise.all(kubeconfigSecrets.map((each) => each.close()))),
    );
    const patience = { signal, timeoutMs: options.cacheSyncTimeoutMs };
    await Promise.all([cache.waitForCacheSync(patience), shards?.informer.waitForSync(patience)]);
    // A reconcile must not find a cluster missing only because its Secret has yet to be read.
    for (const { registration } of kubeconfigSecrets) await registration.waitForSync(patience);
    signal.throwIfAborted();
    this.#synced = true;

    this.#startRunnables(
      this.#everyReplica,
      (each) => !each.early && each.needsLeadership === false,
    );
    void this.#election.start(
      () => (this.#leader.busy.length > 0 ? [] : ["the leader election"]),
      (stop) =>
        shards
          ? this.#share(shards, stop)
          : (elector?.run(stop, (ending, lost) => this.#lead(ending, lost)) ?? this.#lead(stop)),
    );
  }

  /** Runs the controllers on whichever shards this replica holds, and the leader's tasks if it leads. */
  async #share(shards: Shards, stop: AbortSignal): Promise<void> {
    const { home, clusters, onSharing } = this.#parts;
    this.#runControllers();
    onAbort(stop, () => void this.#leader.stop());
    await shards.run(stop, {
      halt: this.#halt.signal,
      lead: (ending, lost) => this.#lead(ending, lost),
      catchUp: async () => {
        const all = [home, ...clusters.byName.values()];
        await Promise.all(all.map(({ freshness }) => freshness.catchUp()));
      },
      cutOff: (error) => this.#cutOff(error),
      onStarted: onSharing,
    });
    await abortable(this.#leader.stop(), this.#halt.signal).catch(() => {});
  }

  #runControllers(): void {
    const { home, clusters, roster } = this.#parts;
    // The cache may have yet to show the last children that the previous leader made.
    for (const { cache, freshness } of this.#parts.hasFollowed()
      ? [home, ...clusters.byName.values()]
      : [])
      freshness.doubtLists(possibleChildren(cache, roster.plans));
    roster.runEach((plan, stopped) => this.#runController(plan, stopped));
  }

  async #lead(ending: AbortSignal, lost?: AbortSignal): Promise<void> {
    const { shards, onElected } = this.#parts;
    onAbort(lost, () => this.#cutOff(lost?.reason));
    if (!shards) this.#runControllers();
    this.#startRunnables(this.#leader, (each) => !each.early && each.needsLeadership !== false);
    onElected();
    await aborted(ending);
    // Work that outlasts a loss is cut off already, and waiting for it would keep the process alive.
    await abortable(this.#leader.stop(), this.#halt.signal).catch(() => {});
  }

  /** Runs a controller until it is stopped alone, or with the rest of the leader's work. */
  #runController(plan: Plan, stopped: AbortSignal): Promise<void> {
    const { options, home, metrics } = this.#parts;
    const host = {
      name: options.name,
      resyncMs: options.cache?.resyncMs,
      cache: plan.cache,
      freshness: home.freshness,
      ownVersions: this.#ownVersions,
      events: options.events === false ? undefined : home.events,
      metrics,
      shards: this.#parts.shards,
      clusters: this.#parts.clusters,
      middleware: this.#parts.middleware,
    };
    let controller: Controller | undefined;
    const describe = (): string[] =>
      controller?.busy.length ? controller.busy : [`a source of controller ${plan.name}`];
    return this.#leader.start(describe, async (ending) => {
      const stopping = new LinkedAbort(ending, stopped);
      const stop = stopping.signal;
      try {
        // One that was added late waits by itself. Its informers log what is in the way.
        for (const informer of informersOf(plan))
          if (!informer.hasSettled)
            await informer.until(() => informer.hasSettled, stop).catch(() => stopping.abort());
        if (stop.aborted) return;
        controller = new Controller(plan, host, { ...this.#term, stop });
        await controller.run(this.#fail);
      } finally {
        stopping.unlink();
      }
    });
  }

  #startRunnables(stage: Stage, belongs: (runnable: Runnable) => boolean): Runnable[] {
    const { runnables, home, metrics } = this.#parts;
    const chosen = [...runnables].filter(([, runnable]) => belongs(runnable));
    for (const [name, runnable] of chosen) {
      const logger = withFields(home.connection.logger, { runnable: name });
      void stage.start(
        () => [name],
        (signal) =>
          runnable.run(signal, {
            logger,
            registry: metrics?.registry,
            connection: home.connection,
          }),
      );
    }
    return chosen.map(([, runnable]) => runnable);
  }

  /** Ends the leader's work with no grace. */
  #cutOff(reason: unknown): void {
    if (this.#halt.signal.aborted) return;
    void this.#leader.stop(reason);
    this.#halt.abort(reason);
    this.#fail(reason);
  }

  /** Resolves if the leader's work goes on after it was cut off. Only an exit can end it in time. */
  async #overstay(): Promise<void> {
    await aborted(this.#halt.signal);
    if (await within(LAST_CALL_MS, this.#leader.stop())) await new Promise(() => {});
  }

  async #stop(): Promise<void> {
    const { elector, shards, options } = this.#parts;
    const { shutdownTimeoutMs = DEFAULT_SHUTDOWN_MS } = options;
    const stages = [this.#election, this.#everyReplica, this.#support, this.#early];
    if (!(await within(shutdownTimeoutMs, Promise.race([stopInOrder(stages), this.#overstay()])))) {
      const busy = [this.#leader, ...stages].find((stage) => stage.busy.length > 0)?.busy ?? [];
      const message = `The shutdown gave up after ${shutdownTimeoutMs} ms, waiting for ${busy.join(", ")}`;
      const error = timeoutError(message);
      if (this.#halt.signal.aborted) this.#failures.push(error);
      this.#cutOff(error);
      // Releasing would let the next leader start beside work that still runs.
      (elector ?? shards)?.abandon("the shutdown timed out");
    }
    await within(LAST_CALL_MS, Promise.all([this.#leader, ...stages].map((each) => each.stop())));
  }
}

/** Every informer but those of the reconciled objects, unless such objects are children too. */
function possibleChildren(cache: InformerCache, plans: readonly Plan[]): SharedInformer[] {
  return (cache.informers as SharedInformer[]).filter(
    (informer) =>
      plans.some(({ owned }) => owned.includes(informer)) ||
      !plans.some(({ primary }) => primary.informer === informer),
  );
}

async function stopInOrder(stages: readonly Stage[]): Promise<void> {
  for (const stage of stages) await stage.stop();
}

/** Whether `work` ends in time. */
function within(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const stopTimer = startTimer(ms, () => resolve(false));
    void work.then(stopTimer).then(() => resolve(true));
  });
}
