import { keyOf } from "../../meta/keys.js";
import type { Cached } from "../../meta/views.js";
import type { Change } from "../predicates.js";

/** Names an object among those of every kind, as messages do: `Secret shop/password`. */
export function kindAndKey(object: Cached): string {
  return `${object.kind} ${keyOf(object)}`;
}

/** Tells an object in an added cluster from its namesakes elsewhere. */
export function inCluster(name: string, cluster: string | undefined): string {
  return cluster === undefined ? name : `${name} in cluster ${cluster}`;
}

/** Names the object that changed, among those of every kind and cluster. */
export function changedObject({ object, cluster }: Change): string {
  return inCluster(kindAndKey(object), cluster);
}
