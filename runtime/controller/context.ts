import type { Connection } from "../client/connection.js";
import type { Logger } from "../util/logger.js";
import type { ObjectOf, Resource } from "../meta/resource.js";
import type { Selector } from "../meta/selectors.js";
import type { Apply, Cached, DeepPartial } from "../meta/views.js";
import type { EventType } from "./events/correlator.js";

/** A resource's object as the cache holds it. */
export type CachedOf<R extends Resource> = Cached<ObjectOf<R>, R["scope"]>;

/** What a reconciler may return. Nothing means that the object is settled until its next change. */
export interface ReconcileResult {
  /** Reconciles the object again after this long, or sooner if it changes. Zero or less means now. */
  readonly requeueAfterMs?: number | undefined;
}

/** What reconcilers and clean-ups give back. */
export type Outcome = ReconcileResult | void | Promise<ReconcileResult | void>;

/** Options of `context.list`. */
export interface CachedListOptions {
  /** By default, every namespace in which the controller watches the kind. */
  namespace?: string | undefined;
  /** Only objects whose labels match. */
  labelSelector?: Selector | undefined;
}

/** What a reconcile has at hand in a cluster that was added to the Manager. While that is unreachable, all of it fails at once. */
export interface ClusterContext extends Pick<KeyContext, "connection" | "get" | "list"> {
  /** The name that the cluster was added under. */
  readonly name: string;
}

/** What every reconcile has at hand. */
export interface KeyContext {
  /** `namespace/name`, or `name`. */
  readonly key: string;
  /** Aborts at the reconcile's timeout, at shutdown, and when leadership is lost. */
  readonly signal: AbortSignal;
  /** Its lines name the controller and the object. */
  readonly logger: Logger;
  /** Its requests carry the controller's field manager, and end at the reconcile's timeout. */
  readonly connection: Connection;
  /** Reads one object, or `undefined` if the server has none. The namespace is the key's by default. */
  get<R extends Resource>(
    resource: R,
    name: string,
    options?: { namespace?: string | undefined },
  ): Promise<CachedOf<R> | undefined>;
  /** Lists every object that matches: from the cache if that holds them all, and otherwise from the server. */
  list<R extends Resource>(resource: R, options?: CachedListOptions): Promise<CachedOf<R>[]>;
  /** Whether a kind that was declared `optional` is there. The answer holds for the whole reconcile, and a change runs it again. */
  serves(resource: Resource): boolean;
  /** Reads and writes in an added cluster, and throws if there is none. The object is reconciled again when it comes, goes or recovers. */
  cluster(name: string): ClusterContext;
  /** The names of the added clusters, reachable or not. The object is reconciled again when they change. */
  readonly clusters: string[];
}

/** The `status` of a resource's objects. */
export type StatusOf<R extends Resource> = "status" extends keyof ObjectOf<R>
  ? NonNullable<ObjectOf<R>["status"]>
  : never;

/** Options of `createOwned`. */
export interface CreateOwnedOptions {
  /** Becomes the controller of an object of that name which has none. */
  adopt?: boolean | undefined;
}

/** Options of `applyOwned`. */
export interface ApplyOwnedOptions {
  /** Takes over an object of that name which has no controller, with the fields of whoever made it. */
  adopt?: boolean | undefined;
  /** Deletes the child and makes it anew if the server refuses the change as immutable. */
  recreate?: boolean | undefined;
}

/** What the reconcile of an existing object has at hand. */
export interface ReconcileContext<R extends Resource = Resource> extends KeyContext {
  /**
   * Creates a child of the object, or sets the given fields again if they have drifted. It sends
   * nothing if they have not. A child that the object does not control is a `NotOwnedError`.
   */
  applyOwned<Child extends Resource>(
    resource: Child,
    object: Apply<ObjectOf<Child>>,
    options?: ApplyOwnedOptions,
  ): Promise<CachedOf<Child>>;
  /** Creates a child once, such as a password. One that exists is returned unchanged, unless another object controls it. */
  createOwned<Child extends Resource>(
    resource: Child,
    object: Apply<ObjectOf<Child>>,
    options?: CreateOwnedOptions,
  ): Promise<CachedOf<Child>>;
  /**
   * Deletes the children that this controller made earlier and has not asked for in this reconcile,
   * of the given kinds or of all that it owns. After a child's write has failed, it deletes nothing.
   */
  pruneOwned(...kinds: Resource[]): Promise<Cached[]>;
  /** The objects of a kind that the object controls, whatever their labels. */
  listOwned<Child extends Resource>(resource: Child): Promise<CachedOf<Child>[]>;
  /** Sets the status fields that this controller owns, and removes those it leaves out. It sends only changes. */
  applyStatus(status: DeepPartial<StatusOf<R>>): Promise<void>;
  /** Records an Event about the object, without waiting for it. */
  recordEvent(type: EventType, reason: string, message: string): void;
}
