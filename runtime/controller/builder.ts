import type { InformerOptions, SelectablePath } from "../cache/informer.js";
import { INFORMER_OPTIONS, InformerCache, type MetadataResource } from "../cache/informer-cache.js";
import type { SharedInformer } from "../cache/shared-informer.js";
import { keyOf } from "../meta/keys.js";
import { type ObjectOf, qualifiedName, type Resource, type Verb } from "../meta/resource.js";
import { isLabelKey } from "../meta/selectors.js";
import { checkOptions, type OptionNames } from "../util/options.js";
import { ALL_CLUSTERS, type ClusterChoice } from "./clusters/cluster.js";
import type { CachedOf, KeyContext, Outcome, ReconcileContext } from "./context.js";
import { checkPositive } from "./errors.js";
import { controllerKey } from "./owners.js";
import type { Predicate } from "./predicates.js";
import { namespaceRoleOf, roleBindings } from "./rbac/binding-keeper.js";
import type { AllowOptions, Permissions, RbacVerb } from "./rbac/permissions.js";
import { hasStatusSubresource, selectsNamespaces } from "./reconcile/reads/scopes.js";
import {
  type ControllerTuning,
  type ObjectHandler,
  type Plan,
  type Source,
  type Targets,
  TUNING_OPTIONS,
  type Watch,
} from "./reconcile/plan.js";

/** Which objects of a kind are cached. */
export interface KindOptions<
  R extends Resource,
  Path extends string = SelectablePath<R>,
> extends InformerOptions<ObjectOf<R>, Path> {
  /** The cluster may lack the kind, at the start or later. `context.serves` says whether it has it. */
  optional?: boolean | undefined;
}

/** Which objects of a kind are cached, and which of their changes count. */
export interface TriggerOptions<
  R extends Resource,
  Path extends string = SelectablePath<R>,
> extends KindOptions<R, Path> {
  /** Chooses the changes that trigger a reconcile. */
  predicate?: Predicate<CachedOf<R>> | undefined;
}

/** Where a kind is watched or read. */
export interface InCluster {
  /** An added cluster, its name, or `ALL_CLUSTERS`. The Manager's own cluster by default. */
  cluster?: ClusterChoice | undefined;
}

/** Options of `manager.controller`. */
export interface ControllerOptions<R extends Resource> extends TriggerOptions<R>, ControllerTuning {
  /** Names it in logs, metrics, the config file and `managedFields`. The kind in lower case by default. */
  name?: string | undefined;
  /** False leaves the right to write the kind's status out of the RBAC rules. */
  writesStatus?: boolean | undefined;
}

const KIND_OPTIONS: OptionNames<KindOptions<Resource>> = { ...INFORMER_OPTIONS, optional: true };

const TRIGGER_OPTIONS: OptionNames<TriggerOptions<Resource>> = {
  ...KIND_OPTIONS,
  predicate: true,
};

const OPTIONS: OptionNames<ControllerOptions<Resource>> = {
  ...TRIGGER_OPTIONS,
  ...TUNING_OPTIONS,
  name: true,
  writesStatus: true,
};

/** Says which objects a change to another object concerns. */
export type Mapper<T> = (object: T) => Targets | Promise<Targets>;

/** A `Mapper` that also gets the name of the object's cluster, which is empty for the Manager's own. */
export type ClusterMapper<T> = (object: T, cluster: string) => Targets | Promise<Targets>;

/** Reconciles or cleans up one object. A throw is retried with backoff. */
export type Reconciler<R extends Resource> = (
  object: CachedOf<R>,
  context: ReconcileContext<R>,
) => Outcome;

/** Shows a failure, usually as a condition. It gets the object that the failed call got. */
export type ErrorHandler<R extends Resource> = (
  object: CachedOf<R>,
  error: Error,
  context: ReconcileContext<R>,
) => void | Promise<void>;

/** What a builder needs of its Manager. */
export interface BuilderHost {
  readonly name: string;
  readonly cache: InformerCache;
  readonly permissions: Permissions;
  /** Throws once the controller has been started or stopped. */
  checkOpen(plan: Plan): void;
  /** The controller has something to run. */
  onComplete(plan: Plan): void;
  /** Part of its declaration has thrown. */
  onMistake(plan: Plan): void;
  stop(plan: Plan): Promise<void>;
}

/** Declares a controller. `reconcile` or `reconcileKey` completes it. */
export class ControllerBuilder<R extends Resource> {
  /** @internal */
  readonly plan: Plan;
  readonly #host: BuilderHost;
  readonly #resource: R;

  /** @internal */
  constructor(host: BuilderHost, resource: R, options: ControllerOptions<R> & { name: string }) {
    checkOptions(`Controller ${options.name}`, options as ControllerOptions<Resource>, OPTIONS);
    const { name, concurrency, timeoutMs, backoff, writesStatus = true, ...watch } = options;
    if (backoff)
      checkOptions(`The backoff of controller ${name}`, backoff, { initialMs: true, maxMs: true });
    checkPositive(`The timeoutMs of controller ${name}`, timeoutMs);
    checkPositive(`The backoff.initialMs of controller ${name}`, backoff?.initialMs);
    checkPositive(`The backoff.maxMs of controller ${name}`, backoff?.maxMs);
    if (concurrency !== undefined && !(Number.isInteger(concurrency) && concurrency > 0)) {
      throw new RangeError(
        `The concurrency of controller ${name} must be a whole number above zero, not ${concurrency}`,
      );
    }
    this.#host = host;
    this.#resource = resource;
    this.plan = {
      name,
      cache: host.cache,
      tuning: { concurrency, timeoutMs, backoff },
      primary: this.#watch(resource, keyOf, watch),
      watches: [],
      reads: [],
      owned: [],
      elsewhere: [],
      sources: [],
      finalizers: new Map(),
    };
    if (writesStatus && hasStatusSubresource(resource))
      this.#allowOwn(["patch", "update"], "status");
    else if (options.writesStatus) this.#allowOwn(["patch", "update"]);
  }

  /** Reconciles an object when a child that it controls changes, and allows writing and deleting such children. */
  owns<Child extends Resource>(resource: Child, options: TriggerOptions<Child> = {}): this {
    const watch = this.#checked(() =>
      this.#watch(resource, (child) => controllerKey(child, this.#resource), options),
    );
    this.plan.watches.push(watch);
    this.plan.reads.push(watch.informer);
    this.plan.owned.push(watch.informer);
    this.#host.permissions.allowIn(watch.informer.scope, resource, [
      "create",
      "delete",
      "patch",
      "update",
    ]);
    // Clusters that enforce owner references ask for this of whoever sets `blockOwnerDeletion`.
    return this.#allowOwn(["update"], "finalizers");
  }

  /** Reconciles the objects that `map` names when one of another kind changes. An update maps both states. */
  watches<Other extends Resource>(
    resource: Other,
    map: ClusterMapper<CachedOf<Other>>,
    options: TriggerOptions<Other> & InCluster = {},
  ): this {
    return this.#checked(() => this.#declare(resource, map as Watch["map"], options, false));
  }

  /** Like `watches`, fetching and keeping only metadata. */
  watchesMetadata<Other extends Resource>(
    resource: Other,
    map: ClusterMapper<CachedOf<MetadataResource<Other>>>,
    options: TriggerOptions<MetadataResource<Other>, SelectablePath<Other>> & InCluster = {},
  ): this {
    return this.#checked(() => this.#declare(resource, map as Watch["map"], options, true));
  }

  /** Caches a kind for `context.get` and `context.list`. Its changes trigger nothing. */
  reads<Other extends Resource>(
    resource: Other,
    options: KindOptions<Other> & InCluster = {},
  ): this {
    return this.#checked(() => this.#declare(resource, undefined, options, false));
  }

  /** Adds events from outside the cluster. The source runs only on the leader. */
  source(source: Source): this {
    this.#host.checkOpen(this.plan);
    this.plan.sources.push(source);
    return this;
  }

  /** Adds to the RBAC rules something that the reconciler does through a client. */
  allow(resource: Resource, verbs: readonly RbacVerb[], options?: AllowOptions): this {
    this.#host.permissions.allow(resource, verbs, options);
    return this;
  }

  /**
   * Puts a finalizer on each object before its first reconcile. On deletion `cleanUp` runs instead
   * of the reconciler, and the finalizer goes once that returns nothing. It may run more than once.
   */
  finalizer(name: string, cleanUp: Reconciler<R>): this {
    this.#checked(() => {
      if (!isLabelKey(name) || !name.includes("/"))
        throw new TypeError(`"${name}" is no finalizer name: use one like "example.com/cleanup"`);
      if (this.plan.finalizers.has(name))
        throw new TypeError(`Controller ${this.plan.name} has the finalizer ${name} already`);
    });
    this.plan.finalizers.set(name, cleanUp as unknown as ObjectHandler);
    this.#host.onComplete(this.plan);
    const { informer } = this.plan.primary;
    if (selectsNamespaces(informer))
      this.#host.permissions.allowIn(
        informer.scope,
        roleBindings,
        ["get", "list", "patch", "watch"],
        {
          names: [namespaceRoleOf(this.#host.name)],
        },
      );
    return this.#allowOwn(["patch"]);
  }

  /** Runs after a reconcile or a clean-up has failed. Its `applyStatus` adds to what earlier runs applied. */
  onError(handler: ErrorHandler<R>): this {
    this.#host.checkOpen(this.plan);
    if (this.plan.onError)
      throw new TypeError(`Controller ${this.plan.name} has an onError already`);
    this.plan.onError = handler as unknown as NonNullable<Plan["onError"]>;
    return this;
  }

  /** Sets the reconciler, which gets the latest cached object. It is not called for one that is gone. */
  reconcile(reconciler: Reconciler<R>): this {
    this.#checkIncomplete();
    this.plan.reconcile = reconciler as unknown as ObjectHandler;
    this.#host.onComplete(this.plan);
    return this;
  }

  /** Sets a reconciler that gets only the key, also after the object is gone. */
  reconcileKey(reconciler: (key: string, context: KeyContext) => Outcome): this {
    this.#checkIncomplete();
    this.plan.reconcileKey = reconciler;
    this.#host.onComplete(this.plan);
    return this;
  }

  /**
   * Stops the controller for good, and the informers that only it uses. It resolves when the running
   * reconciles have ended, so one of those must not await it.
   */
  stop(): Promise<void> {
    return this.#host.stop(this.plan);
  }

  /** Does a part of the declaration that can be refused. */
  #checked<T>(declare: () => T): T {
    this.#host.checkOpen(this.plan);
    try {
      return declare();
    } catch (error) {
      this.#host.onMistake(this.plan);
      throw error;
    }
  }

  #checkIncomplete(): void {
    this.#host.checkOpen(this.plan);
    if (this.plan.reconcile || this.plan.reconcileKey)
      throw new TypeError(`Controller ${this.plan.name} has a reconciler already`);
  }

  #allowOwn(verbs: readonly Verb[], subresource?: string): this {
    this.#host.permissions.allowIn(this.plan.primary.informer.scope, this.#resource, verbs, {
      subresource,
    });
    return this;
  }

  /** A kind that is watched or, with no `map`, only read. */
  #declare(
    resource: Resource,
    map: Watch["map"] | undefined,
    options: object,
    metadataOnly: boolean,
  ): this {
    const { plan } = this;
    const known = { ...(map ? TRIGGER_OPTIONS : KIND_OPTIONS), cluster: true };
    checkOptions(
      `${map ? "A watch" : "The informer"} of ${qualifiedName(resource)}`,
      options,
      known,
    );
    const { cluster, predicate, ...scope } = options as TriggerOptions<Resource> & InCluster;
    const informerIn = (cache: InformerCache): SharedInformer =>
      informerOf(cache, resource, scope, metadataOnly);
    if (cluster !== undefined) {
      // A mistake shows now, in a cache that never runs, and not when a cluster comes.
      informerIn(new InformerCache(plan.cache.connection));
      plan.elsewhere.push({
        cluster: nameOf(cluster),
        informerIn,
        trigger: map && { predicate, map },
      });
    } else if (map) plan.watches.push({ informer: informerIn(plan.cache), predicate, map });
    else plan.reads.push(informerIn(plan.cache));
    return this;
  }

  #watch(resource: Resource, map: Watch["map"], options: object): Watch {
    checkOptions(`A watch of ${qualifiedName(resource)}`, options, TRIGGER_OPTIONS);
    const { predicate, ...scope } = options as TriggerOptions<Resource>;
    return {
      informer: informerOf(this.#host.cache, resource, scope),
      predicate,
      map,
    };
  }
}

function informerOf(
  cache: InformerCache,
  resource: Resource,
  { optional = false, ...scope }: KindOptions<Resource>,
  metadataOnly = false,
): SharedInformer {
  // The text "false", as from an environment variable, would turn it on.
  if (typeof optional !== "boolean")
    throw new TypeError(`The option optional of ${qualifiedName(resource)} must be true or false`);
  return cache.shared(resource, scope, { metadataOnly, optional });
}

function nameOf(cluster: ClusterChoice): string | typeof ALL_CLUSTERS {
  const name = typeof cluster === "object" ? cluster?.name : cluster;
  if (name === ALL_CLUSTERS || (typeof name === "string" && name !== "")) return name;
  throw new TypeError("The option cluster takes what addCluster() gave, its name, or ALL_CLUSTERS");
}
