import type { InformerCache } from "../../../cache/informer-cache.js";
import type { SharedInformer } from "../../../cache/shared-informer.js";
import { ALL_NAMESPACES, type Resource } from "../../../meta/resource.js";
import type { Cached, Stored } from "../../../meta/views.js";
import { controllerKey } from "../../owners.js";
import { canBeLeft, isSameResource, isSelected, lastingFields } from "./scopes.js";

/** Keeps what says whose an object is, and whether it is going. */
function ownershipOnly({ apiVersion, kind, metadata }: Stored): Stored {
  const { labels, ownerReferences, finalizers, deletionTimestamp } = metadata;
  const kept = { labels, ownerReferences, finalizers, deletionTimestamp };
  // The cache puts the name, namespace, uid and version back.
  return { apiVersion, kind, metadata: kept } as Stored;
}

/** An informer of what another would hold without its selectors, with a few fields of metadata each. */
export function unselected(cache: InformerCache, informer: SharedInformer): SharedInformer {
  const scope = {
    namespace: informer.scope.namespaces ?? ALL_NAMESPACES,
    labelSelector: "",
    fieldSelector: lastingFields(informer),
    transform: ownershipOnly,
  } as const;
  return cache.shared(informer.resource, scope, true);
}

/**
 * Looks out for strays: children that the selectors of `owns` leave out. It costs nothing until
 * there is one, and from then on the kind's metadata is watched too.
 */
export class StrayChildren {
  readonly #owner: Resource;
  readonly #unwatched: Set<SharedInformer>;
  readonly #owned: readonly SharedInformer[];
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
    if (this.#unwatched.size === 0 || controllerKey(object, this.#owner) === undefined) return;
    const informers = this.#owned.filter((each) => isSameResource(each.resource, resource));
    if (informers.some((each) => isSelected(each, object))) return;
    for (const informer of informers) if (this.#unwatched.delete(informer)) this.#watch(informer);
  }
}
