import type { Connection } from "../client/connection.js";
import { selectionQuery } from "../client/paths.js";
import { messageOf } from "../util/errors.js";
import type { DeepMutable } from "../util/json.js";
import type { Logger } from "../util/logger.js";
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
import { parseSelector, type Selector } from "../meta/selectors.js";
import type { Cached, Stored } from "../meta/views.js";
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
import { namespaces, SelectedNamespaces } from "./selected-namespaces.js";
import { type InformerScope, SharedInformer } from "./shared-informer.js";

/** A resource's informer, and the lister over its cache. */
export interface InformerFor<R extends Resource> {
  /** Takes handlers and indexes. */
  readonly informer: Informer<Cached<ObjectOf<R>, R["scope"]>>;
  /** Reads the cache. */
  readonly lister: Lister<Cached<ObjectOf<R>, R["scope"]>, R["scope"]>;
}

/** A resource whose objects are reduced to their metadata. */
export type MetadataResource<R extends Resource> = Resource<MetadataOnly<ObjectOf<R>>, R["scope"]>;

/** The defaults of a cache's informers. An informer's own options replace them one by one. */
export interface CacheOptions extends InformerOptions {
  /** Edits each object before it is cached. It gets every kind, so it must keep what it does not know. */
  transform?: (<T extends DeepMutable<Stored>>(object: T) => T | void) | undefined;
  /** Watches the namespaces that have these labels, as they come and go, in place of `namespace`. */
  namespaceSelector?: Selector | undefined;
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

const CACHE_OPTIONS: OptionNames<CacheOptions> = {
  ...INFORMER_OPTIONS,
  namespaceSelector: true,
  resyncMs: true,
};

/** What sets an informer apart, besides the options that users give. */
type Traits = Partial<Pick<InformerScope, "metadataOnly" | "optional">>;

const selections = new WeakMap<SharedInformer, SelectedNamespaces>();

/** Holds one informer for each resource and scope, and runs them all. Factories and managers share one. */
export class InformerCache {
  readonly #defaults: CacheOptions;
  readonly #registry: Registry;
  readonly #views: Map<SharedInformer, unknown>;
  /** Whom the informers that it gives are kept for. The family itself never lets go. */
  #user: object;

  /** Made from another cache, it has that one's informers and lifetime, and `defaults` over its defaults. */
  constructor(source: Connection | InformerCache, defaults: CacheOptions = {}) {
    checkOptions("An informer factory or cache", defaults, CACHE_OPTIONS);
    const parent = source instanceof InformerCache ? source : undefined;
    if (defaults.namespaceSelector !== undefined) {
      if (defaults.namespace !== undefined)
        throw new TypeError("A cache takes namespace or namespaceSelector, but not both");
      parseSelector(defaults.namespaceSelector);
    }
    this.#defaults = parent ? layOver(parent.#defaults, defaults) : defaults;
    this.#registry = parent ? parent.#registry : new Registry(source as Connection);
    this.#user = this.#registry;
    this.#views =
      parent && parent.#defaults.resyncMs === this.#defaults.resyncMs ? parent.#views : new Map();
  }

  /** The connection that the informers watch through. */
  get connection(): Connection {
    return this.#registry.connection;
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

  /** @internal Gives later informers another logger than the connection's. */
  logTo(logger: Logger): void {
    this.#registry.logger = logger;
  }

  /** @internal Moves the informers to another connection. They list again, and keep their objects meanwhile. */
  reconnect(connection: Connection): void {
    this.#registry.connection = connection;
    for (const informer of this.#registry.informers) informer.reconnect();
  }

  /** @internal Runs the informers until `signal` aborts, whatever becomes of the connection. */
  async run(signal: AbortSignal): Promise<void> {
    const lifetime = this.#registry.start();
    await aborted(signal);
    lifetime.abort(signal.reason);
    await this.#registry.stopped();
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
    return this.#view(this.shared(resource, options as InformerOptions, { metadataOnly: true }));
  }

  /** @internal */
  shared(resource: Resource, options: InformerOptions = {}, traits: Traits = {}): SharedInformer {
    checkOptions(`The informer of ${qualifiedName(resource)}`, options, INFORMER_OPTIONS);
    return this.sharedAs(
      resource,
      scopeOf(resource, layOver(this.#defaults, options as CacheOptions), traits),
    );
  }

  /** @internal The informer with exactly this scope, whatever the defaults. */
  sharedAs(resource: Resource, scope: InformerScope): SharedInformer {
    const id = JSON.stringify([apiVersionOf(resource), resource.plural, scope]);
    const registry = this.#registry;
    const { namespaceSelector } = scope;
    const selection =
      namespaceSelector === undefined ? undefined : this.#selection(namespaceSelector);
    const make = (): SharedInformer => new SharedInformer(registry, resource, scope, selection);
    return registry.use(this.#user, id, scope.transform, make);
  }

  #selection(labelSelector: string): SelectedNamespaces {
    const registry = this.#registry;
    const informer = this.sharedAs(
      namespaces,
      scopeOf(namespaces, { labelSelector }, { metadataOnly: true }),
    );
    const selection = selections.get(informer) ?? new SelectedNamespaces(informer, registry);
    selections.set(informer, selection);
    return selection;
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
      let waiting: SharedInformer[];
      (waiting = this.#registry.informers.filter((each) => !each.hasSettled)).length > 0;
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

/** Named namespaces and a selector of them replace each other. */
function layOver(defaults: CacheOptions, options: CacheOptions): CacheOptions {
  const { namespace, namespaceSelector } = options;
  const saysWhere = namespace !== undefined || namespaceSelector !== undefined;
  return { ...overlay(defaults, options), ...(saysWhere && { namespace, namespaceSelector }) };
}

function scopeOf(resource: Resource, options: CacheOptions, traits: Traits): InformerScope {
  const { namespace = ALL_NAMESPACES, namespaceSelector, transform } = options;
  const everywhere = namespace === ALL_NAMESPACES || resource.scope === "Cluster";
  const named = everywhere ? undefined : [...new Set([namespace].flat())].sort();
  if (named?.length === 0)
    throw new TypeError(
      `The informer of ${qualifiedName(resource)} has an empty list of namespaces`,
    );
  const selects = namespaceSelector !== undefined && resource.scope === "Namespaced";
  return {
    namespaces: named,
    namespaceSelector: selects
      ? (selectionQuery({ labelSelector: namespaceSelector }).labelSelector ?? "")
      : undefined,
    ...selectionQuery(options),
    metadataOnly: traits.metadataOnly ?? false,
    optional: traits.optional ?? false,
    transform: transform as Transform | undefined,
  };
}
