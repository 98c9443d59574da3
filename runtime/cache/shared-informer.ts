import type { Notice } from "./backlog.js";
import { Collection } from "../client/collection.js";
import type { Connection } from "../client/connection.js";
import { Mirror, type MirrorListener } from "../watch/mirror.js";
import { Paths } from "../client/paths.js";
import { keyOf } from "../meta/keys.js";
import { type Logger, withFields } from "../util/logger.js";
import { ALL_NAMESPACES, qualifiedName, type Resource } from "../meta/resource.js";
import { abortable, LinkedAbort, timeoutError } from "../util/signals.js";
import type { Stored } from "../meta/views.js";
import type { NamespaceWatch } from "./namespace-watch.js";
import type { SelectedNamespaces } from "./selected-namespaces.js";
import { WatchSet } from "./watch-set.js";
import type {
  HandlerOptions,
  Index,
  Informer,
  InformerHealth,
  Registration,
  SyncOptions,
} from "./informer.js";
import { ObjectPreparer, type Transform } from "./object-preparer.js";
import { createLister, type Lister } from "./lister.js";
import { type IndexValues, Store } from "./store.js";
import { type EventHandler, Subscription, type SubscriptionHost } from "./subscription.js";

/** An informer's options in one spelling, so that equal ones compare equal. */
export interface InformerScope {
  /** The namespaces that were named. With neither these nor a selector, it is all of them. */
  readonly namespaces: readonly string[] | undefined;
  readonly namespaceSelector: string | undefined;
  readonly labelSelector: string | undefined;
  readonly fieldSelector: string | undefined;
  readonly metadataOnly: boolean;
  /** Whether the server may lack the kind. */
  readonly optional: boolean;
  readonly transform: Transform | undefined;
}

const DEFAULT_SYNC_TIMEOUT_MS = 2 * 60_000;
const MIN_RESYNC_MS = 1000;

const hasListed = (watch: NamespaceWatch): boolean => watch.hasListed;
const hasSettled = (watch: NamespaceWatch): boolean => watch.hasSettled;
const isHealthy = (watch: NamespaceWatch): boolean => !watch.error;

/** The one `Informer` of a resource and scope in a cache. */
export class SharedInformer implements Informer<Stored> {
  readonly resource: Resource;
  readonly scope: InformerScope;
  readonly lister: Lister<Stored>;
  readonly #logger: Logger;
  readonly #host: SubscriptionHost;
  readonly #store = new Store();
  readonly #watches: WatchSet;
  readonly #subscriptions = new Set<Subscription>();
  readonly #waiters = new Set<() => void>();
  readonly #servedListeners = new Set<() => void>();
  readonly #leavingListeners = new Set<(namespace: string) => void>();
  #synced = false;
  #state: "new" | "running" | "stopped" = "new";

  /** `link` has the connection that is in force. `selection` has the namespaces that the scope selects. */
  constructor(
    link: { readonly connection: Connection; readonly logger: Logger },
    resource: Resource,
    scope: InformerScope,
    selection?: SelectedNamespaces,
  ) {
    this.resource = resource;
    this.scope = scope;
    this.lister = this.checkedLister(() => {});
    this.#logger = withFields(link.logger, { resource: qualifiedName(resource) });
    const work = `an event handler of ${qualifiedName(resource)}`;
    this.#host = {
      logger: this.#logger,
      onSynced: () => this.#wakeWaiters(),
      track: () => link.connection.track(work),
    };
    const preparer = new ObjectPreparer(scope.transform, this.#logger);
    const listener: MirrorListener = {
      prepare: (object, previous) => preparer.prepare(object, previous),
      onPut: (key, previous, object) => {
        this.#store.reindex(key, previous, object);
        this.#broadcast(
          previous
            ? { type: "update", object, previous }
            : { type: "add", object, initial: !this.#synced },
        );
      },
      onDelete: (key, kept, object) => {
        this.#store.reindex(key, kept, undefined);
        preparer.forget(object);
        this.#broadcast({ type: "delete", object });
      },
    };
    const decoder = preparer.decoder(this.#store.objects);
    this.#watches = new WatchSet(selection ?? scope.namespaces, {
      logger: this.#logger,
      optional: scope.optional,
      sourceOf: (namespace) => {
        const paths = new Paths(resource, namespace ?? ALL_NAMESPACES);
        return new Collection(link.connection, paths, scope, scope.metadataOnly, decoder);
      },
      mirrorOf: (namespace) =>
        new Mirror(this.#store.objects, listener, () => this.#store.keysIn(namespace)),
      onListBegun: () => preparer.reset(),
      onProgress: () => this.#onProgress(),
      onServedChange: () => this.#servedListeners.forEach((hear) => hear()),
      onLeaving: (namespace) => this.#leavingListeners.forEach((hear) => hear(namespace)),
      drop: (namespace, deleted) => {
        for (const object of this.#store.lookUp(this.#store.keysIn(namespace))) {
          this.#store.objects.delete(keyOf(object));
          this.#store.reindex(keyOf(object), object, undefined);
          preparer.forget(object);
          this.#broadcast({ type: deleted ? "delete" : "leave", object });
        }
      },
    });
  }

  get hasSynced(): boolean {
    return this.#synced;
  }

  /** Whether a start can go on: it has synced, or is optional and has had some answer. */
  get hasSettled(): boolean {
    return this.#synced || (this.scope.optional && this.hasSettledIn(undefined));
  }

  /** False while an optional kind is not known to be served. What is cached then may be out of date. */
  get isServed(): boolean {
    return !this.scope.optional || this.#watches.isServed;
  }

  get health(): InformerHealth {
    return { hasSynced: this.#synced, ...this.#watches.health, size: this.#store.objects.size };
  }

  /** The namespaces that it answers for now, or `undefined` for all. */
  get namespaces(): readonly string[] | undefined {
    return this.#watches.namespaces;
  }

  /** Whether it has a watch that covers a namespace or, given none, all of them. */
  covers(namespace: string | undefined): boolean {
    return this.#watches.of(namespace) !== undefined;
  }

  /** Whether a selected namespace has yet to let it in. */
  isShutOutOf(namespace: string | undefined): boolean {
    return this.#watches.of(namespace)?.isShutOut ?? false;
  }

  /** Whether a selected namespace was lately seen to be deleted, with all that was in it. */
  sawDeletionOf(namespace: string | undefined): boolean {
    return namespace !== undefined && !!this.#watches.selection?.wasDeleted(namespace);
  }

  /** Whether it cannot say what became of an object, as its kind or its namespace has left or is yet to come. */
  isBlindTo(key: string): boolean {
    if (!this.isServed && (!this.#synced || this.#store.objects.has(key))) return true;
    const slash = this.#watches.selection ? key.indexOf("/") : -1;
    if (slash <= 0) return false;
    const namespace = key.slice(0, slash);
    return !this.#canRead(namespace) && !(this.covers(namespace) && this.#store.objects.has(key));
  }

  /** Whether it watches a namespace, or all of its own, and has their lists. */
  hasSyncedIn(namespace: string | undefined): boolean {
    const isWatched = namespace === undefined || this.covers(namespace);
    return this.#synced && isWatched && this.#watches.holdsIn(namespace, hasListed);
  }

  /** Whether no first answer is awaited in a namespace, or in any. */
  hasSettledIn(namespace: string | undefined): boolean {
    const watches = this.#watches;
    return (watches.selection?.hasSynced ?? true) && watches.holdsIn(namespace, hasSettled);
  }

  /** The version up to which the cache has every change in a namespace that it watches. */
  resourceVersionIn(namespace: string | undefined): string | undefined {
    return this.#watches.of(namespace)?.resourceVersion;
  }

  /** Whether a watch that covers a namespace, or any watch, has failed and not yet recovered. */
  isFailingIn(namespace: string | undefined): boolean {
    return !this.#watches.holdsIn(namespace, isHealthy);
  }

  /** Calls `hear` when `isServed` changes, until the result is called. */
  onServedChange(hear: () => void): () => void {
    this.#servedListeners.add(hear);
    return () => void this.#servedListeners.delete(hear);
  }

  /** Calls `hear` in the very turn in which a namespace is no longer selected, until the result is called. */
  onLeaving(hear: (namespace: string) => void): () => void {
    this.#leavingListeners.add(hear);
    return () => void this.#leavingListeners.delete(hear);
  }

  /** Lists again over the connection that is now in force. Handlers hear of what differs. */
  reconnect(): void {
    this.#watches.restart();
  }

  /** Asks at once for the CRD or the RoleBinding that it waits for. */
  wake(): void {
    this.#watches.wake();
  }

  /** What is cached under a key, which says nothing of whether the key could be. */
  peek(key: string): Stored | undefined {
    return this.#store.objects.get(key);
  }

  /** The keys in a namespace, or all of them. */
  keysIn(namespace: string | undefined): Iterable<string> {
    return this.#store.keysIn(namespace);
  }

  /** An object that was read from the server, transformed and frozen as if it were cached. */
  asCached(object: Stored): Stored {
    return new ObjectPreparer(this.scope.transform, this.#logger).prepare(object, undefined);
  }

  /** A lister that calls `check` before each read. */
  checkedLister(check: () => void): Lister<Stored> {
    const refusal = (namespace: string): string | undefined => {
      if (this.#canRead(namespace)) return undefined;
      const { namespaces, namespaceSelector } = this.scope;
      if (namespaces) return `, only ${namespaces.join(", ")}`;
      if (!this.covers(namespace)) return `, only those that match ${namespaceSelector}`;
      return ` yet: ${this.#watches.of(namespace)?.error?.message ?? "its first list has not arrived"}`;
    };
    return createLister(this.resource, refusal, () => (check(), this.#syncedStore()));
  }

  addEventHandler(
    handler: EventHandler<Stored>,
    { resyncMs = 0 }: HandlerOptions = {},
  ): Registration {
    const subscription = new Subscription(handler, this.#host);
    const { objects } = this.#store;
    const remove = (): void => {
      this.#subscriptions.delete(subscription);
      void subscription.stop();
      this.#wakeWaiters();
    };
    if (this.#state !== "stopped") {
      this.#subscriptions.add(subscription);
      for (const object of objects.values())
        subscription.push({ type: "add", object, initial: true }, objects.size);
      if (this.#synced) subscription.push({ type: "synced" }, objects.size);
      if (resyncMs > 0)
        subscription.every(Math.max(resyncMs, MIN_RESYNC_MS), () => {
          for (const object of this.#synced ? objects.values() : [])
            subscription.push({ type: "update", object, previous: object }, objects.size);
        });
    }
    return {
      get hasSynced() {
        return subscription.synced;
      },
      waitForSync: (options) =>
        this.#waitForSync(options, () => {
          const removed = this.#state !== "stopped" && !this.#subscriptions.has(subscription);
          if (subscription.synced || !removed) return subscription.synced;
          const name = qualifiedName(this.resource);
          throw new Error(`The handler of ${name} was removed before it synced`);
        }),
      remove,
    };
  }

  addIndex(valuesOf: (object: Stored) => IndexValues, check = (): void => {}): Index<Stored> {
    const index = this.#store.addIndex((object) => {
      try {
        const values = valuesOf(object) ?? undefined;
        if (values === undefined || typeof values === "string" || Array.isArray(values))
          return values;
        throw new TypeError(
          `An index takes a string, a list of them or undefined, not a ${typeof values}`,
        );
      } catch (err) {
        this.#logger.error(
          { key: keyOf(object), err },
          "An index function failed, so the object is left out of that index",
        );
        return undefined;
      }
    });
    return {
      get: (value) => (check(), this.#syncedStore().lookUp(index.keys(value))),
      values: () => (check(), this.#syncedStore(), index.values()),
    };
  }

  waitForSync(options?: SyncOptions): Promise<void> {
    return this.#waitForSync(options, () => this.hasSettled);
  }

  /** Resolves once `condition` holds, which is tested whenever the cache moves on. Rejects if the informer stops first. */
  until(condition: () => boolean, signal: AbortSignal | undefined): Promise<void> {
    let check: () => void;
    const met = new Promise<void>((resolve, reject) => {
      check = () => {
        try {
          if (condition()) resolve();
          else if (this.#state === "stopped")
            throw new Error(`The informer of ${qualifiedName(this.resource)} has stopped`);
        } catch (error) {
          reject(error);
        }
      };
      this.#waiters.add(check);
      check();
    });
    return abortable(met, signal).finally(() => this.#waiters.delete(check));
  }

  /** Resolves once `signal` has aborted, the watches have closed, and no handler is running. */
  async run(signal: AbortSignal): Promise<void> {
    this.#state = "running";
    await this.#watches.run(signal);
    this.#state = "stopped";
    this.#wakeWaiters();
    const stopping = [...this.#subscriptions].map((subscription) => subscription.stop());
    this.#subscriptions.clear();
    await Promise.all(stopping);
  }

  async #waitForSync(
    { signal, timeoutMs = DEFAULT_SYNC_TIMEOUT_MS }: SyncOptions = {},
    synced: () => boolean,
  ): Promise<void> {
    if (synced()) return;
    const deadline = new LinkedAbort(signal);
    deadline.abortAfter(timeoutMs, () => `${this.#obstacle()} (gave up after ${timeoutMs} ms)`);
    try {
      await this.until(synced, deadline.signal);
    } catch (error) {
      // A caller's own deadline deserves the explanation too.
      const expired =
        error === signal?.reason && (error as Error | undefined)?.name === "TimeoutError";
      throw expired ? timeoutError(this.#obstacle()) : error;
    } finally {
      deadline.unlink();
    }
  }

  #obstacle(): string {
    const idle =
      this.#state === "new"
        ? "it was not started; call start() on its factory"
        : "its first list has not arrived";
    const reason = this.#synced
      ? "a handler is still busy with the initial list"
      : (this.health.error?.message ?? idle);
    return `The informer of ${qualifiedName(this.resource)} has not synced: ${reason}`;
  }

  #canRead(namespace: string): boolean {
    const watch = this.#watches.of(namespace);
    if (!this.#watches.selection) return watch !== undefined;
    // Before the sync, a read fails for that reason.
    return !this.#synced || (watch ? watch.hasEverListed : this.sawDeletionOf(namespace));
  }

  #syncedStore(): Store {
    if (!this.#synced)
      throw new Error(`${this.#obstacle()}. Await waitForCacheSync() before reading`);
    return this.#store;
  }

  #onProgress(): void {
    const watches = this.#watches;
    if (
      !this.#synced &&
      watches.selection?.hasSynced !== false &&
      watches.holdsIn(undefined, hasListed)
    ) {
      this.#synced = true;
      this.#broadcast({ type: "synced" });
    }
    this.#wakeWaiters();
  }

  #wakeWaiters(): void {
    for (const check of this.#waiters) check();
  }

  #broadcast(notice: Notice): void {
    for (const subscription of this.#subscriptions)
      subscription.push(notice, this.#store.objects.size);
  }
}
