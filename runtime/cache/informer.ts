import type { FieldPath, Selection } from "../client/options.js";
import type { KubernetesObject } from "../meta/object.js";
import type { NamespaceScope, ObjectOf, Resource, TraitsOf } from "../meta/resource.js";
import type { FieldSelector } from "../meta/selectors.js";
import type { Transform } from "./object-preparer.js";
import type { IndexValues } from "./store.js";
import type { EventHandler } from "./subscription.js";

/** The paths that a resource's field selectors take. Any path will do for a kind that the compiler does not know. */
export type SelectablePath<R extends Resource> = string extends ObjectOf<R>["kind"]
  ? string
  : FieldPath<TraitsOf<R>>;

/** What an informer watches and keeps. Informers with equal options share one watch. */
export interface InformerOptions<
  T extends KubernetesObject = KubernetesObject,
  Path extends string = string,
> extends Selection {
  // The second choice is for code in which the resource is a type parameter.
  /** Only objects whose fields match. The server supports a few paths for each kind. */
  fieldSelector?: FieldSelector<Path> | FieldSelector<FieldPath<{}>> | undefined;
  /** One namespace, or several with a watch each. All by default. Cluster-scoped kinds ignore it. */
  namespace?: NamespaceScope | readonly string[] | undefined;
  /** Edits each object before it is cached. Informers share a watch only if this is the same function. */
  transform?: Transform<T> | undefined;
}

/** The options of one resource's informer. */
export type InformerOptionsFor<R extends Resource> = InformerOptions<
  ObjectOf<R>,
  SelectablePath<R>
>;

/** Options of an event handler. */
export interface HandlerOptions {
  /** How often it gets `onUpdate` for every cached object, at most once a second. 0 is never. The factory's by default. */
  resyncMs?: number | undefined;
}

/** Options of a wait for a first sync. */
export interface SyncOptions {
  /** Aborting it ends the wait, and not the informer. */
  signal?: AbortSignal | undefined;
  /** When to give up, with an error that says what is in the way. Two minutes by default; `Infinity` for never. */
  timeoutMs?: number | undefined;
}

/** An event handler that was added. */
export interface Registration {
  /** Whether the handler has finished with every object of the initial list. */
  readonly hasSynced: boolean;
  /** Resolves once `hasSynced` is true. */
  waitForSync(options?: SyncOptions): Promise<void>;
  /** Stops the events. A call that is in progress runs to its end. */
  remove(): void;
}

/** Looks up cached objects by values that are computed from them. */
export interface Index<T> {
  /** The objects filed under a value. */
  get(value: string): T[];
  /** Every value that has an object. */
  values(): string[];
}

/** How an informer is faring. */
export interface InformerHealth {
  /** Whether the first list is in the cache. */
  readonly hasSynced: boolean;
  /** Whether every watch is open, as far as is known. */
  readonly connected: boolean;
  /** When a watch last opened or delivered something. A quiet kind can be healthy with an old one. */
  readonly lastContact: Date | undefined;
  /** The failure that it has yet to recover from. */
  readonly error: Error | undefined;
  /** How many attempts have failed in all. */
  readonly errors: number;
  /** How many lists followed the first. */
  readonly relists: number;
  /** How many objects are cached. */
  readonly size: number;
}

/** Keeps a cache of one kind in step with the server, and tells handlers what changed. */
export interface Informer<T> {
  /** The kind that is cached. */
  readonly resource: Resource;
  /** Whether the first list is in the cache. */
  readonly hasSynced: boolean;
  /** How its watches are faring now. */
  readonly health: InformerHealth;
  /** Adds a handler, at any time. It first gets `onAdd` for everything that is cached. */
  addEventHandler(handler: EventHandler<T>, options?: HandlerOptions): Registration;
  /** Adds an index, at any time. `valuesOf` must depend on the object alone. */
  addIndex(valuesOf: (object: T) => IndexValues): Index<T>;
  /** Resolves once `hasSynced` is true. */
  waitForSync(options?: SyncOptions): Promise<void>;
}
