import type { InformerCache } from "../../../cache/informer-cache.js";
import type { SharedInformer } from "../../../cache/shared-informer.js";
import type { Resource } from "../../../meta/resource.js";
import type { Cached, Stored } from "../../../meta/views.js";
import type { Logger } from "../../../util/logger.js";
import { controllerKey } from "../../owners.js";
import {
  canBeLeft,
  isSameResource,
  isSelected,
  lastingFields,
  selectsNamespaces,
  watchesNamespace,
} from "./scopes.js";
import { kindAndKey } from "../kind-and-key.js";

/** Keeps what says whose an object is, and whether it is going. */
function ownershipOnly({ apiVersion, kind, metadata }: Stored): Stored {
  const { labels, ownerReferences, finalizers, deletionTimestamp } = metadata;
  const kept = { labels, ownerReferences, finalizers, deletionTimestamp };
  // The cache puts the name, namespace, uid and version back.
  return { apiVersion, kind, metadata: kept } as Stored;
}

/** An informer of what another would hold without its selectors, with a few fields of metadata each. */
export function unselected(cache: InformerCache, informer: SharedInformer): SharedInformer {
  return cache.sharedAs(informer.resource, {
    ...informer.scope,
    labelSelector: undefined,
    fieldSelector: lastingFields(informer) || undefined,
    metadataOnly: true,
    transform: ownershipOnly,
  });
}

/**
 * Looks out for strays: children that the selectors of `owns` leave out, and others' objects that
 * have a child's name. Once one is outside the selectors, the kind's metadata is watched too.
 */
export class StrayChildren {
  readonly #owner: Resource;
  readonly #unwatched: Set<SharedInformer>;
  readonly #owned: readonly SharedInformer[];
  readonly #awaiting = new Map<string, Set<string>>();
  readonly #warned = new Set<SharedInformer>();
  readonly #watch: (informer: SharedInformer) => void;

  /** `watch` is called once for each informer that is found to miss a child. */
  constructor(
    owner: Resource,
    owned: readonly SharedInformer[],
    watch: (informer: SharedInformer) => void,
  ) {
    this.#owner = owner;
    this.#owned = owned;
    this.#unwatched = new Set(owned.filter(canBeLeft));
    this.#watch = watch;
  }

  /** Hears of an object as the server gave it. */
  notice(resource: Resource, object: Cached): void {
    if (this.#unwatched.size > 0 && controllerKey(object, this.#owner) !== undefined)
      this.#cover(resource, object);
  }

  /** Notes that an owner depends on an object which has its child's name and is not its child. */
  await(resource: Resource, object: Cached, owner: string): void {
    if (this.#informersOf(resource).length === 0) return;
    const id = kindAndKey(object);
    this.#awaiting.set(id, (this.#awaiting.get(id) ?? new Set<string>()).add(owner));
    this.#cover(resource, object);
  }

  /** The owners that awaited an object's next change. Their reconciles say so again if they still do. */
  takeAwaiting(object: Cached): string[] {
    if (this.#awaiting.size === 0) return [];
    const owners = this.#awaiting.get(kindAndKey(object)) ?? [];
    this.#awaiting.delete(kindAndKey(object));
    return [...owners];
  }

  /** From now on, the children that an informer of `owns` leaves out trigger their owners too. */
  watchBeside(informer: SharedInformer): void {
    if (this.#unwatched.delete(informer)) this.#watch(informer);
  }

  /** Warns, once for each kind, of a child in a namespace where the kind is not watched. */
  checkWatched(resource: Resource, namespace: string | undefined, logger: Logger): void {
    const informers = this.#informersOf(resource);
    const [first] = informers;
    if (!first || this.#warned.has(first)) return;
    // A namespace that has just been given its label is about to be watched.
    if (informers.some((each) => selectsNamespaces(each) || watchesNamespace(each, namespace)))
      return;
    this.#warned.add(first);
    logger.warn(
      {},
      `A ${resource.kind} is wanted in namespace ${namespace}, where such children are not watched. Give owns() that namespace, so that they are repaired and pruned`,
    );
  }

  #cover(resource: Resource, object: Cached): void {
    const informers = this.#informersOf(resource);
    if (informers.some((each) => isSelected(each, object))) return;
    for (const informer of informers) this.watchBeside(informer);
  }

  #informersOf(resource: Resource): SharedInformer[] {
    return this.#owned.filter((each) => isSameResource(each.resource, resource));
  }
}
