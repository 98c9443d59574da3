import type { InformerCache } from "../../cache/informer-cache.js";
import type { SharedInformer } from "../../cache/shared-informer.js";
import type { Connection } from "../../client/connection.js";
import { subjectAccessReviews, tokenReviews } from "../../serving/reviews.js";
import { getField } from "../../util/json.js";
import type { Logger } from "../../util/logger.js";
import type { Resource } from "../../meta/resource.js";
import { type BuilderHost, ControllerBuilder, type ControllerOptions } from "../builder.js";
import type { Cluster, ClusterOptions } from "../clusters/cluster.js";
import { Clusters } from "../clusters/clusters.js";
import { type ClusterSecretsOptions, KubeconfigSecrets } from "../clusters/kubeconfig-secrets.js";
import { CLUSTER_EVENTS_NAMESPACE, type EventRecorder, events } from "../events/recorder.js";
import { LeaderElector } from "../leader/elector.js";
import { leases } from "../leader/lease.js";
import {
  type AllowOptions,
  Permissions,
  type RbacVerb,
  type ScopedRules,
} from "../rbac/permissions.js";
import { informersOf, type Plan } from "../reconcile/plan.js";
import type { ReconcileMiddleware } from "../reconcile/middleware.js";
import type { Runnable } from "../runnable.js";
import { Shards } from "../shards/shards.js";
import { ClusterState } from "./cluster.js";
import { type Check, Endpoints, probe } from "./endpoints.js";
import { Lifecycle } from "./lifecycle.js";
import { loadMetrics, type Metrics } from "./metrics.js";
import { checkManagerOptions, type ManagerOptions } from "./options.js";
import { Roster } from "./roster.js";

/** Runs an operator's controllers and other tasks over one connection and one cache. */
export class Manager {
  /** The operator's name. */
  readonly name: string;
  /** The connection to its own cluster. */
  readonly connection: Connection;
  /** Pass it to a `SharedInformerFactory` for typed listers over the same watches. */
  readonly cache: InformerCache;
  /** Where the Manager and its controllers report. */
  readonly logger: Logger;
  /** Records Events about any object. With `events: false` it sends nothing. */
  readonly events: EventRecorder;
  /**
   * Resolves when the controllers have started: after the first sync and, if there is one, the
   * election. If `run` ends first, it rejects with the same error, or with an `AbortError`. With
   * shards, it resolves only on the replica that runs the tasks which need leadership.
   */
  readonly elected: Promise<void>;
  /** The ports on which the endpoints listen, once they do. */
  readonly ports: { health?: number; metrics?: number } = {};
  readonly #options: ManagerOptions;
  readonly #elector: LeaderElector | undefined;
  readonly #shards: Shards | undefined;
  readonly #permissions: Permissions;
  readonly #home: ClusterState;
  readonly #clusters: Clusters;
  readonly #kubeconfigSecrets: KubeconfigSecrets[] = [];
  readonly #roster = new Roster();
  /** The names of the controllers that were declared before the start, stopped ones too. */
  readonly #declared = new Set<string>();
  readonly #runnables = new Map<string, Runnable>();
  readonly #middleware: ReconcileMiddleware[] = [];
  readonly #healthChecks = new Map<string, Check>();
  readonly #readyChecks = new Map<string, Check>();
  #metrics: Metrics | undefined;
  #started = false;
  #ended = false;
  #leading = false;
  #hasFollowed = false;
  #onElected = (): void => {};
  #onNeverElected = (_error: unknown): void => {};
  #endStartUp: (() => void) | undefined;

  constructor(connection: Connection, options: ManagerOptions) {
    checkManagerOptions(options);
    const { name, leaderElection, cache } = options;
    this.name = name;
    this.connection = connection;
    this.logger = connection.logger;
    this.#home = new ClusterState(connection, name, cache);
    this.#clusters = new Clusters({
      component: name,
      recordsEvents: options.events !== false,
      logger: this.logger,
    });
    this.cache = this.#home.cache;
    this.events = this.#home.events;
    this.elected = new Promise((resolve, reject) => {
      this.#onElected = resolve;
      this.#onNeverElected = reject;
    });
    // `run` reports the same failure, and nobody has to ask for this one.
    this.elected.catch(() => {});
    this.#options = options;
    this.#permissions = new Permissions(cache);
    if (!leaderElection) return;
    const { shards, ...election } = leaderElection === true ? {} : leaderElection;
    if (shards !== undefined) {
      this.#shards = new Shards(connection, shards, { ...election, name: election.name ?? name });
      return;
    }
    this.#elector = new LeaderElector(connection, {
      ...election,
      name: election.name ?? name,
      onNewLeader: (identity) => {
        if (identity !== this.#elector?.identity) {
          this.#hasFollowed = true;
          this.#finishStartUp();
        }
        election.onNewLeader?.(identity);
      },
    });
  }

  /** Whether this replica's controllers are running. With shards, whether it runs the leader's tasks. */
  get isLeader(): boolean {
    return this.#leading && ((this.#elector ?? this.#shards)?.isLeader ?? true);
  }

  /** The shards that this replica works on now, in order. It is empty without `leaderElection.shards`. */
  get shards(): number[] {
    return this.#shards?.held ?? [];
  }

  /** The clusters that were added and not removed, by name. */
  get clusters(): ReadonlyMap<string, Cluster> {
    return this.#clusters.byName;
  }

  /** @internal What was declared of each controller. */
  get plans(): readonly Plan[] {
    return this.#roster.plans;
  }

  /** @internal The informers that its controllers declared. */
  get declaredInformers(): SharedInformer[] {
    return this.#roster.plans.flatMap(informersOf);
  }

  /** Begins a controller, which reconciles the objects of one kind. It can also be added while the Manager runs. */
  controller<R extends Resource>(
    resource: R,
    options: ControllerOptions<R> = {},
  ): ControllerBuilder<R> {
    this.#checkAlive();
    if (options.name !== undefined && this.#roster.has(options.name))
      throw new TypeError(`There is a controller named ${options.name} already`);
    const name = options.name ?? unusedName(resource.kind.toLowerCase(), this.#roster);
    const tuning = getField(this.#options.controllers, name);
    const builder = new ControllerBuilder(this.#builderHost(), resource, {
      ...options,
      ...tuning,
      name,
    });
    this.#roster.add(builder.plan);
    if (!this.#started) this.#declared.add(name);
    return builder;
  }

  /** Wraps each reconcile and clean-up of every controller. The first that is added is outermost. */
  use(middleware: ReconcileMiddleware): this {
    if (typeof middleware !== "function")
      throw new TypeError("manager.use() takes a function, such as (run, next) => next()");
    this.#middleware.push(middleware);
    return this;
  }

  /** Adds a cluster for controllers to watch, read and write, at any time. Nothing waits for it to answer. */
  addCluster(name: string, connection: Connection, options: ClusterOptions = {}): Cluster {
    this.#checkAlive();
    return this.#clusters.add(name, connection, options);
  }

  /** Keeps a cluster named `NAMESPACE/NAME` for each Secret that matches, as Secrets come, change and go. */
  addClustersFromSecrets(options: ClusterSecretsOptions): this {
    this.#checkOpen();
    this.#kubeconfigSecrets.push(new KubeconfigSecrets(this.cache, this.#clusters, options));
    return this;
  }

  /** Adds a task, such as a webhook server, that starts and stops with the Manager. */
  add(runnable: Runnable): this {
    this.#checkOpen();
    const name = unusedName(runnable.name ?? "runnable", this.#runnables);
    if (runnable.early && runnable.needsLeadership)
      throw new TypeError(`${name} cannot be early and need leadership: the election comes later`);
    this.#runnables.set(name, runnable);
    return this;
  }

  /** Adds to the RBAC rules something that the operator does through a client. */
  allow(resource: Resource, verbs: readonly RbacVerb[], options?: AllowOptions): this {
    this.#permissions.allow(resource, verbs, options);
    return this;
  }

  /** Adds a check to `/healthz`, whose failure gets the container restarted. */
  addHealthCheck(name: string, check: Check): this {
    this.#healthChecks.set(unusedName(name, this.#healthChecks), check);
    return this;
  }

  /** Adds a check to `/readyz`. */
  addReadyCheck(name: string, check: Check): this {
    this.#readyChecks.set(unusedName(name, this.#readyChecks), check);
    return this;
  }

  /** The RBAC rules that follow from all that was declared so far. It makes no request. */
  rules(): ScopedRules[] {
    const permissions = this.#permissions;
    this.#allowDeclared();
    this.#options.certificate?.allow(permissions, this.name, this.connection.namespace);
    if (this.#options.metrics?.secure)
      for (const kind of [tokenReviews, subjectAccessReviews]) permissions.allow(kind, ["create"]);
    if (this.#elector) {
      const { name, namespace } = this.#elector;
      permissions.allow(leases, ["create"], { namespace });
      permissions.allow(leases, ["get", "list", "update", "watch"], { namespace, names: [name] });
    }
    if (this.#shards) {
      // Names would shut out the replicas that still have another number of shards.
      const { namespace } = this.#shards.main;
      const verbs = ["create", "delete", "get", "list", "patch", "update", "watch"];
      permissions.allow(leases, verbs, { namespace });
    }
    return permissions.rules();
  }

  /**
   * Runs everything until `signal` aborts, and resolves when it has stopped. It rejects if the
   * caches do not sync, a runnable fails, leadership is lost or the shutdown times out.
   */
  async run(signal?: AbortSignal): Promise<void> {
    this.#checkOpen();
    try {
      await this.#run(signal);
    } catch (error) {
      this.#onNeverElected(error);
      throw error;
    }
    const message = `Manager ${this.name} stopped before its controllers started`;
    this.#onNeverElected(new DOMException(message, "AbortError"));
  }

  async #run(signal: AbortSignal | undefined): Promise<void> {
    this.#checkPlans();
    this.#started = true;
    const { plans } = this.#roster;
    for (const plan of plans) this.#roster.seal(plan);
    this.#endStartUp = this.connection.track(`the start of Manager ${this.name}`);
    const options = this.#options;
    const elector = this.#elector;
    const shards = this.#shards;
    const endpoints = new Endpoints(this.connection);
    let metrics: Metrics | undefined;
    try {
      const names = plans.map(({ name }) => name);
      if (options.metrics) metrics = await loadMetrics(options.metrics.registry, this.name, names);
      this.#metrics = metrics;
      if (elector) metrics?.leadership(elector.name, () => elector.isLeader);
      if (shards) metrics?.leadership(shards.main.name, () => shards.isLeader, shards);
      const parts = {
        options,
        elector,
        shards,
        onSharing: (): void => this.#finishStartUp(),
        metrics,
        home: this.#home,
        clusters: this.#clusters,
        kubeconfigSecrets: this.#kubeconfigSecrets,
        roster: this.#roster,
        runnables: this.#runnables,
        middleware: this.#middleware,
        hasFollowed: (): boolean => this.#hasFollowed,
        onElected: (): void => {
          this.#leading = true;
          this.#onElected();
          this.#finishStartUp();
        },
      };
      const lifecycle = new Lifecycle(parts, signal);
      await this.#serve(endpoints, lifecycle, metrics);
      await lifecycle.run();
    } finally {
      this.#leading = false;
      this.#ended = true;
      this.#finishStartUp();
      metrics?.release();
      await endpoints.close();
    }
  }

  #builderHost(): BuilderHost {
    const roster = this.#roster;
    return {
      name: this.name,
      cache: this.cache.borrow(),
      permissions: this.#permissions,
      checkOpen: (plan) => {
        if (!roster.isOpen(plan))
          throw new Error(
            `Controller ${plan.name} has been started or stopped: declare all of it at once`,
          );
      },
      // The rest of the statement that declares it comes first.
      onComplete: (plan) => void (this.#started && queueMicrotask(() => roster.seal(plan))),
      // The statement that threw gave nobody a way to stop it, and it must not run half declared.
      onMistake: (plan) => void (this.#started && roster.stop(plan)),
      stop: async (plan) => {
        // Its rules stay, which is how an operator declares those of a controller that it adds later.
        this.#allowDeclared();
        await roster.stop(plan);
        if (!roster.has(plan.name)) this.#metrics?.forget(plan.name);
      },
    };
  }

  /** Adds the rules that informers and Events need. */
  #allowDeclared(): void {
    const permissions = this.#permissions;
    for (const { resource, scope } of this.cache.informers as SharedInformer[])
      permissions.allowIn(scope, resource, ["get", "list", "watch"]);
    for (const { primary } of this.#options.events === false ? [] : this.#roster.plans) {
      const { resource, scope } = primary.informer;
      if (resource.scope === "Namespaced") permissions.allowIn(scope, events, ["create", "patch"]);
      else permissions.allow(events, ["create", "patch"], { namespace: CLUSTER_EVENTS_NAMESPACE });
    }
  }

  async #serve(endpoints: Endpoints, lifecycle: Lifecycle, metrics?: Metrics): Promise<void> {
    const { health, metrics: address, certificate } = this.#options;
    if (certificate) endpoints.keep(certificate, this.name);
    if (health) {
      this.ports.health = await endpoints.serve(
        health,
        new Map([
          ["/healthz", () => probe(this.#healthChecks, this.logger)],
          ["/readyz", () => probe(this.#readiness(lifecycle), this.logger)],
        ]),
      );
    }
    if (address && metrics)
      this.ports.metrics = await endpoints.serveMetrics(address, metrics.registry);
  }

  *#readiness(lifecycle: Lifecycle): Generator<[string, Check]> {
    yield ["running", () => !lifecycle.isStopping];
    // A list may need this pod's conversion webhook, which gets no traffic until the pod is ready.
    if (![...this.#runnables.values()].some(({ early }) => early))
      yield [
        "caches",
        () =>
          lifecycle.hasSynced && !(this.cache.informers as SharedInformer[]).some(hasLostItsWatch),
      ];
    const informer = this.#shards?.informer;
    if (informer) yield ["shards", () => informer.hasSynced && !hasLostItsWatch(informer)];
    for (const [name, runnable] of this.#runnables) {
      const runsHere = runnable.early || runnable.needsLeadership === false || this.#leading;
      if (runsHere && runnable.isReady) yield [name, () => runnable.isReady?.()];
    }
    yield* this.#readyChecks;
  }

  #finishStartUp(): void {
    this.#endStartUp?.();
    this.#endStartUp = undefined;
  }

  #checkAlive(): void {
    if (this.#ended) throw new Error(`Manager ${this.name} has stopped`);
  }

  #checkOpen(): void {
    if (this.#started)
      throw new Error(
        `Manager ${this.name} has been started: declare everything first, and run it once`,
      );
  }

  #checkPlans(): void {
    for (const { name, reconcile, reconcileKey, finalizers } of this.#roster.plans) {
      if (!reconcile && !reconcileKey && finalizers.size === 0)
        throw new TypeError(`Controller ${name} has no reconciler: end it with .reconcile(...)`);
    }
    for (const name of Object.keys(this.#options.controllers ?? {})) {
      if (this.#declared.has(name)) continue;
      const known = [...this.#declared].join(", ") || "none";
      throw new TypeError(
        `There are settings for controller ${name}, but the controllers are: ${known}`,
      );
    }
  }
}

/** What one namespace or one CRD does to a watch is no reason to take the whole replica out of service. */
function hasLostItsWatch(informer: SharedInformer): boolean {
  const { optional, namespaceSelector } = informer.scope;
  return (
    !optional &&
    namespaceSelector === undefined &&
    informer.hasSynced &&
    informer.isFailingIn(undefined)
  );
}

function unusedName(wanted: string, taken: { has(name: string): boolean }): string {
  let name = wanted;
  for (let count = 2; taken.has(name); count++) name = `${wanted}-${count}`;
  return name;
}
