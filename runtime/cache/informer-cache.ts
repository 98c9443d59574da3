import type { Connection } from "../client/connection.js";
import { selectionQuery } from "../client/paths.js";
import { messageOf } from "../util/errors.js";
import type { MetadataOnly } from "../meta/object.js";
import {
  ALL_NAMESPACES,
  apiVersionOf,
  type ObjectOf,
  qualifiedName,
  type Resource,
} from "../meta/resource.js";
import { checkOptions, type OptionNames, overlay } from "../util/options.js";
import { aborted, onAbort, timeoutError } from "../util/signals.js";
import type { Cached } from "../meta/views.js";
import type {
  Informer,
  InformerOptions,
  InformerOptionsFor,
  SelectablePath,
  SyncOptions,
} from "./informer.js";
import type { Transform } from "./object-preparer.js";
import type { Lister } from "./lister.js";
import { Registry } from "./registry.js";
import { type InformerScope, SharedInformer } from "./shared-informer.js";

/** A resource's informer, and the lister over its cache. */
export interface InformerFor<R extends Resource> {
  readonly informer: Informer<Cached<ObjectOf<R>, R["scope"]>>;
  readonly lister: Lister<Cached<ObjectOf<R>, R["scope"]>, R["scope"]>;
}

/** A resource whose objects are reduced to their metadata. */
export type MetadataResource<R extends Resource> = Resource<MetadataOnly<ObjectOf<R>>, R["scope"]>;

/** The defaults of a cache's informers. An informer's own options replace them one by one. */
export interface CacheOptions extends InformerOptions {
  /** How often handlers get `onUpdate` for every cached object. Never by default. */
  resyncMs?: number | undefined;
}

/** @internal */
export const INFORMER_OPTIONS: OptionNames<InformerOptions> = {
  namespace: true,
  labelSelector: true,
  fieldSelector: true,
  transform: true,
};

const CACHE_OPTIONS: OptionNames<CacheOptions> = { ...INFORMER_OPTIONS, resyncMs: true };

/** Holds one informer for each resource and scope, and runs them all. Factories and managers share one. */
export class InformerCache {
  readonly connection: Connection;
  readonly #defaults: CacheOptions;
  readonly #registry: Registry;
  readonly #views: Map<SharedInformer, unknown>;
  /** Whom the informers that it gives are kept for. The family itself never lets go. */
  #user: object;

  /** Made from another cache, it has that one's informers and lifetime, and `defaults` over its defaults. */
  constructor(source: Connection | InformerCache, defaults: CacheOptions = {}) {
    checkOptions("An informer factory or cache", defaults, CACHE_OPTIONS);
    const parent = source instanceof InformerCache ? source : undefined;
    this.connection = parent ? parent.connection : (source as Connection);
    this.#defaults = parent ? overlay(parent.#defaults, defaults) : defaults;
    this.#registry = parent ? parent.#registry : new Registry();
    this.#user = this.#registry;
    this.#views =
      parent && parent.#defaults.resyncMs === this.#defaults.resyncMs ? parent.#views : new Map();
  }

  /** Every informer that was asked for, to observe their health. */
  get informers(): Informer<Cached>[] {
    return this.#registry.informers;
  }

  /** @internal The informers whose listers and indexes users can read. */
  get handedOut(): ReadonlySet<SharedInformer> {
    return this.#registry.handedOut;
  }

  /** @internal Has `check` called before each such read, which it can refuse by throwing. */
  checkReads(check: (informer: SharedInformer) => void): void {
    this.#registry.checkRead = check;
  }

  /** @internal A cache like this one, whose informers are kept only until its `release`. */
  borrow(): InformerCache {
    const borrowed = new InformerCache(this);
    borrowed.#user = borrowed;
    return borrowed;
  }

  /** @internal Lets go of what was borrowed, and resolves when the informers that nobody else uses have stopped. */
  release(): Promise<void> {
    return this.#registry.release(this);
  }

  /** The informer and lister of a resource. If the cache is running, a new informer starts itself. */
  informer<R extends Resource>(resource: R, options?: InformerOptionsFor<R>): InformerFor<R> {
    return this.#view(this.shared(resource, options as InformerOptions));
  }

  /** Like `informer`, fetching and keeping only metadata. */
  metadataInformer<R extends Resource>(
    resource: R,
    options?: InformerOptions<MetadataOnly<ObjectOf<R>>, SelectablePath<R>>,
  ): InformerFor<MetadataResource<R>> {
    return this.#view(this.shared(resource, options as InformerOptions, true));
  }

  /** @internal */
  shared(resource: Resource, options: InformerOptions = {}, metadataOnly = false): SharedInformer {
    checkOptions(`The informer of ${qualifiedName(resource)}`, options, INFORMER_OPTIONS);
    const scope = scopeOf(resource, overlay(this.#defaults, options), metadataOnly);
    const id = JSON.stringify([apiVersionOf(resource), resource.plural, scope]);
    const make = (): SharedInformer => new SharedInformer(this.connection, resource, scope);
    return this.#registry.use(this.#user, id, scope.transform, make);
  }

  /**
   * Runs the informers until `signal` aborts or the connection closes, and never rejects. If several
   * callers share the cache, it runs until the last lets go, whose promise also waits for it to
   * stop. A cache that has stopped does not start again.
   */
  async start(signal?: AbortSignal): Promise<void> {
    const registry = this.#registry;
    const lifetime = registry.start();
    if (!lifetime.signal.aborted) {
      const hold = this.connection.lifetime(signal);
      registry.holders++;
      onAbort(hold.signal, () => --registry.holders === 0 && lifetime.abort(hold.signal.reason));
      await aborted(hold.signal);
      hold.unlink();
    }
    if (registry.holders === 0) await registry.stopped();
  }

  /** Resolves once every informer has its first list. The error of a timeout names each one that has not, and why. */
  async waitForCacheSync(options?: SyncOptions | AbortSignal): Promise<void> {
    const settings = options instanceof AbortSignal ? { signal: options } : options;
    for (
      let waiting: Informer<Cached>[];
      (waiting = this.informers.filter((each) => !each.hasSynced)).length > 0;
    ) {
      const outcomes = await Promise.allSettled(waiting.map((each) => each.waitForSync(settings)));
      // One that was released meanwhile is no longer wanted.
      const wanted = new Set(this.informers);
      const failures = outcomes.flatMap((each, index): unknown[] =>
        each.status === "rejected" && wanted.has(waiting[index] as SharedInformer)
          ? [each.reason]
          : [],
      );
      if (failures.length === 0) continue;
      const timedOut = failures.every(
        (each) => (each as Error | undefined)?.name === "TimeoutError",
      );
      throw timedOut ? timeoutError(failures.map(messageOf).join("\n")) : failures[0];
    }
  }

  /** The informer as this cache's users see it: typed, and with this cache's resync period. */
  #view<R extends Resource>(shared: SharedInformer): InformerFor<R> {
    const { resyncMs } = this.#defaults;
    let view = this.#views.get(shared);
    if (!view) {
      const check = (): void => this.#registry.checkRead?.(shared);
      this.#registry.handedOut.add(shared);
      const informer: Informer<Cached> = {
        resource: shared.resource,
        get hasSynced() {
          return shared.hasSynced;
        },
        get health() {
          return shared.health;
        },
        addEventHandler: (handler, options = {}) => {
          checkOptions("addEventHandler()", options, { resyncMs: true });
          return shared.addEventHandler(handler, { resyncMs: options.resyncMs ?? resyncMs });
        },
        addIndex: (valuesOf) => shared.addIndex(valuesOf, check),
        waitForSync: (options) => shared.waitForSync(options),
      };
      this.#views.set(shared, (view = { informer, lister: shared.checkedLister(check) }));
    }
    return view as InformerFor<R>;
  }
}

function scopeOf(
  resource: Resource,
  options: InformerOptions,
  metadataOnly: boolean,
): InformerScope {
  const { namespace = ALL_NAMESPACES, transform } = options;
  const everywhere = namespace === ALL_NAMESPACES || resource.scope === "Cluster";
  const namespaces = everywhere ? undefined : [...new Set([namespace].flat())].sort();
  if (namespaces?.length === 0)
    throw new TypeError(
      `The informer of ${qualifiedName(resource)} has an empty list of namespaces`,
    );
  return {
    namespaces,
    ...selectionQuery(options),
    metadataOnly,
    transform: transform as Transform | undefined,
  };
}
