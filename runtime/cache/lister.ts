import { joinKey, splitKey } from "../meta/keys.js";
import { qualifiedName, type Resource, type Scope } from "../meta/resource.js";
import type { Selector } from "../meta/selectors.js";
import type { Stored } from "../meta/views.js";
import type { Store } from "./store.js";

/** Reads cached objects by name: those of a cluster-scoped kind, or of one namespace. */
export interface NameLister<T> {
  /** The object, or `undefined` if there is none. */
  get(name: string): T | undefined;
  /** The objects that match, in no particular order. */
  list(selector?: Selector): T[];
}

/** What every lister of a whole informer has. */
export interface KeyLister<T> {
  /** The object with a work queue's key, or `undefined` if there is none. */
  getByKey(key: string): T | undefined;
  /** The objects that match, in no particular order. */
  list(selector?: Selector): T[];
}

/** Reads the cached objects of a namespaced kind. */
export interface NamespacedLister<T> extends KeyLister<T> {
  /** Narrows to one namespace. */
  namespace(namespace: string): NameLister<T>;
}

/** Reads the cached objects of a cluster-scoped kind. */
export interface ClusterLister<T> extends KeyLister<T>, NameLister<T> {}

/** Reads an informer's cache. It throws before the first sync, when everything would look deleted. */
export type Lister<T, S extends Scope = Scope> = [S] extends ["Namespaced"]
  ? NamespacedLister<T>
  : [S] extends ["Cluster"]
    ? ClusterLister<T>
    : NamespacedLister<T> & ClusterLister<T>;

/** The lister over a store. `refusal` says why a namespace cannot be read. `synced` returns the store, or throws. */
export function createLister(
  resource: Resource,
  refusal: (namespace: string) => string | undefined,
  synced: () => Store,
): Lister<Stored> {
  const name = qualifiedName(resource);

  /** A lookup that cannot succeed is an error, because `undefined` would say that the object is gone. */
  function check(namespace: string | undefined): void {
    if (resource.scope === "Cluster") {
      if (namespace !== undefined)
        throw new TypeError(`${name} are cluster-scoped, and take no namespace`);
    } else if (!namespace) {
      throw new TypeError(
        `${name} are namespaced: use namespace(NAMESPACE).get(NAME), or the key NAMESPACE/NAME`,
      );
    } else {
      const why = refusal(namespace);
      if (why)
        throw new Error(`The informer of ${name} does not watch namespace "${namespace}"${why}`);
    }
  }

  return {
    get(objectName) {
      check(undefined);
      return synced().objects.get(objectName);
    },
    getByKey(key) {
      const found = synced().objects.get(key);
      if (!found) check(splitKey(key).namespace);
      return found;
    },
    list: (selector) => synced().select(undefined, selector),
    namespace(namespace) {
      check(namespace ?? "");
      // It may be kept for longer than the namespace is watched.
      const store = (): Store => (check(namespace), synced());
      return {
        get: (objectName) => store().objects.get(joinKey(namespace, objectName)),
        list: (selector) => store().select(namespace, selector),
      };
    },
  };
}
