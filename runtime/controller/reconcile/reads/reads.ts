import type { Index } from "../../../cache/informer.js";
import type { InformerCache } from "../../../cache/informer-cache.js";
import { namespaces } from "../../../cache/selected-namespaces.js";
import type { SharedInformer } from "../../../cache/shared-informer.js";
import { ResourceClient } from "../../../client/resource-client.js";
import { joinKey, keyOf, splitKey } from "../../../meta/keys.js";
import { ALL_NAMESPACES, qualifiedName, type Resource } from "../../../meta/resource.js";
import { parseSelector, type Selector } from "../../../meta/selectors.js";
import type { Cached, Stored } from "../../../meta/views.js";
import { isApiError } from "../../../transport/api-error.js";
import type { Logger } from "../../../util/logger.js";
import { LinkedAbort } from "../../../util/signals.js";
import type { CachedListOptions } from "../../context.js";
import { controllerOf, isControlledBy } from "../../owners.js";
import { DepartedChildren } from "./departed.js";
import type { Place } from "./expectation.js";
import type { Freshness } from "./freshness.js";
import {
  canBeLeft,
  holdsAll,
  isSameResource,
  isSelected,
  type Labelled,
  selectsNamespaces,
  watchesNamespace,
} from "./scopes.js";
import { type StrayChildren, unselected } from "./strays.js";

/** What a controller's reads work with. */
export interface ReadSources {
  readonly cache: InformerCache;
  /** The controller's informers, in order of preference. */
  readonly declared: readonly SharedInformer[];
  readonly freshness: Freshness;
  readonly strays: StrayChildren;
  readonly logger: Logger;
}

/** How long a read waits for an informer that was started for it. */
const FIRST_LIST_MS = 30_000;

/** How long a reconcile waits for each kind in a namespace that has just joined. */
const JOINING_MS = 5000;

/** An index lasts as long as its informer, so controllers that come and go share one. */
const byController = new WeakMap<SharedInformer, Index<Stored>>();

/** A controller's reads. The cache answers where it is proven to know, and the server otherwise. */
export class Reads {
  readonly departed = new DepartedChildren();
  readonly #sources: ReadSources;
  readonly #uncovered = new Set<string>();

  constructor(sources: ReadSources) {
    this.#sources = sources;
  }

  /** One object. Only the server can say that there is none, since a cache may not have heard yet. */
  async get(
    resource: Resource,
    place: Place & { name: string },
    signal: AbortSignal,
  ): Promise<Cached | undefined> {
    const informers = this.#informersOf(resource);
    for (const informer of informers) {
      if (!watchesNamespace(informer, place.namespace)) continue;
      if (!(await this.#knows(informer, place, signal))) continue;
      const object = informer.peek(joinKey(place.namespace, place.name));
      if (object) return object;
    }
    const [first] = informers as [SharedInformer];
    const object = await this.find(resource, place, signal).catch((error: unknown) =>
      isGoneWithItsHome(first, place, error) ? undefined : explain(first)(error),
    );
    return object && first.asCached(object);
  }

  /**
   * One whole object, as a declared informer has it. `undefined` may be out of date, and `null`
   * means that no informer can tell, as when its selectors would leave out the `expected` object.
   */
  async peek(
    resource: Resource,
    place: Place & { name: string },
    signal: AbortSignal,
    expected?: Labelled,
  ): Promise<Cached | undefined | null> {
    const informer = this.#declared(resource).find(
      (each) => !each.scope.transform && watchesNamespace(each, place.namespace),
    );
    if (!informer || !(await this.#knows(informer, place, signal))) return null;
    const object = informer.peek(joinKey(place.namespace, place.name));
    return object ?? (expected && isSelected(informer, expected) ? undefined : null);
  }

  /** One object, from the server. Later reads from the cache are no older. */
  async find(
    resource: Resource,
    place: Place & { name: string },
    signal: AbortSignal,
  ): Promise<Stored | undefined> {
    const { cache, freshness, strays } = this.#sources;
    const client = new ResourceClient(cache.connection, resource, place.namespace);
    const object = await client.find(place.name, { signal });
    if (object === undefined) return undefined;
    // A tenant's kubeconfig can lead to any server, whose `null` must not pass for an absence.
    if (!object?.metadata)
      throw new Error(
        `The answer for ${resource.kind} ${joinKey(place.namespace, place.name)} is not an object of Kubernetes`,
      );
    const { metadata } = object;
    freshness.expect(resource, place, {
      state: "stored",
      version: metadata.resourceVersion,
      metadata,
    });
    strays.notice(resource, object);
    return object;
  }

  /** Every object that matches, in one namespace or in all those where the kind is watched. */
  async list(
    resource: Resource,
    { namespace, labelSelector }: CachedListOptions,
    signal: AbortSignal,
  ): Promise<Cached[]> {
    const informers = this.#informersOf(resource);
    const asked = parseSelector(labelSelector ?? "");
    if (namespace === undefined && informers.some(selectsNamespaces))
      await awaitNamespaces(informers, signal);
    const lists = namespacesOf(informers, resource.scope === "Cluster" ? undefined : namespace).map(
      async (namespace) => {
        const informer = informers.find((each) => holdsAll(each, namespace, asked));
        if (!informer) this.#reportUncovered(resource);
        else if (
          (await this.#knows(informer, { namespace }, signal)) &&
          informer.covers(namespace)
        ) {
          const { lister } = informer;
          return (namespace === undefined ? lister : lister.namespace(namespace)).list(
            labelSelector,
          );
        }
        return this.#listOnServer(informer ?? informers[0], namespace, labelSelector, signal);
      },
    );
    return (await Promise.all(lists)).flat();
  }

  /**
   * The objects that `owner` controls, whether or not the selectors of their informer take them.
   * With `lastKnown`, a failing informer answers too: what it lacks triggers the owner later.
   */
  async listOwned(
    resource: Resource,
    owner: Cached,
    signal: AbortSignal,
    lastKnown = false,
  ): Promise<Cached[]> {
    const informers = this.#informersOf(resource);
    const within = resource.scope === "Cluster" ? undefined : owner.metadata.namespace;
    if (within === undefined && informers.some(selectsNamespaces))
      await awaitNamespaces(informers, signal);
    const lists = namespacesOf(informers, within).map(async (namespace) => {
      const informer = informers.find((each) => each.covers(namespace));
      const cached =
        informer && (await this.#cachedChildren(informer, namespace, owner, signal, lastKnown));
      const found =
        cached ?? (await this.#listOnServer(informer ?? informers[0], namespace, "", signal));
      return found.filter((each) => isControlledBy(each, owner));
    });
    // A prune leaves such children alone, but nobody may take them for deleted.
    for (const namespace of lastKnown || within !== undefined
      ? []
      : this.departed.namespacesOf(owner))
      if (!namespacesOf(informers, undefined).some((each) => (each ?? namespace) === namespace))
        lists.push(this.#departedChildren(informers[0], namespace, owner, signal));
    return (await Promise.all(lists)).flat();
  }

  /** Waits briefly for the kinds whose watches of a namespace that has just joined are under way. */
  async awaitFirstLists(namespace: string | undefined, signal: AbortSignal): Promise<void> {
    const { declared, cache } = this.#sources;
    for (const informer of [...declared, ...cache.handedOut]) {
      const hasSettled = (): boolean => informer.hasSettledIn(namespace);
      if (!hasSettled()) await waitFor(informer, hasSettled, JOINING_MS, signal);
    }
  }

  async #departedChildren(
    informer: SharedInformer,
    namespace: string,
    owner: Cached,
    signal: AbortSignal,
  ): Promise<Cached[]> {
    // Its RoleBinding goes with it, so a list there would be refused for ever.
    if (!(await this.find(namespaces, { name: namespace }, signal))) {
      this.departed.forget(owner, namespace);
      return [];
    }
    const found = await this.#listOnServer(informer, namespace, "", signal);
    return found.filter((each) => isControlledBy(each, owner));
  }

  async #cachedChildren(
    informer: SharedInformer,
    namespace: string | undefined,
    owner: Cached,
    signal: AbortSignal,
    lastKnown: boolean,
  ): Promise<Cached[] | undefined> {
    const wide = canBeLeft(informer) ? unselected(this.#sources.cache, informer) : undefined;
    this.#sources.strays.watchBeside(informer);
    for (const each of wide ? [informer, wide] : [informer]) {
      if (await this.#knows(each, { namespace }, signal)) continue;
      if (!(lastKnown && informer.hasSyncedIn(namespace) && each.isFailingIn(namespace)))
        return undefined;
    }
    // A namespace that left meanwhile took its objects out of the cache.
    if (!informer.covers(namespace)) return undefined;
    const childrenIn = (each: SharedInformer): Cached[] =>
      this.#indexOf(each)
        .get(owner.metadata.uid)
        .filter(({ metadata }) => namespace === undefined || metadata.namespace === namespace);
    const children = childrenIn(informer);
    const selected = new Set(children.map(keyOf));
    for (const { metadata } of wide?.hasSynced ? childrenIn(wide) : []) {
      if (selected.has(keyOf({ metadata }))) continue;
      const place = { namespace: metadata.namespace, name: metadata.name };
      const stray = await this.find(informer.resource, place, signal);
      if (stray) children.push(informer.asCached(stray));
    }
    return children;
  }

  async #listOnServer(
    informer: SharedInformer,
    namespace: string | undefined,
    labelSelector: Selector | undefined,
    signal: AbortSignal,
  ): Promise<Cached[]> {
    const { connection } = this.#sources.cache;
    const client = new ResourceClient(connection, informer.resource, namespace ?? ALL_NAMESPACES);
    const { items } = await client.list({ labelSelector, signal }).catch(explain(informer));
    return items.map((item) => informer.asCached(item));
  }

  /** Whether an informer is watching, and shows all that this Manager knows of a place. */
  #knows(informer: SharedInformer, place: Place, signal: AbortSignal): boolean | Promise<boolean> {
    const { namespace } = place;
    if (!informer.hasSyncedIn(namespace)) {
      const hasAnswer = (): boolean =>
        informer.hasSynced ? informer.hasSettledIn(namespace) : informer.isFailingIn(undefined);
      return waitFor(informer, hasAnswer, FIRST_LIST_MS, signal).then(
        () => informer.hasSyncedIn(namespace) && this.#knows(informer, place, signal),
      );
    }
    if (!informer.isServed || informer.isFailingIn(namespace)) return false;
    return this.#sources.freshness.shows(informer, place, signal);
  }

  #declared(resource: Resource): SharedInformer[] {
    return this.#sources.declared.filter(
      ({ resource: each, scope }) =>
        isSameResource(each, resource) && each.version === resource.version && !scope.metadataOnly,
    );
  }

  #informersOf(resource: Resource): [SharedInformer, ...SharedInformer[]] {
    const { cache, declared } = this.#sources;
    const [first = undeclaredInformer(cache, declared, resource), ...others] =
      this.#declared(resource);
    return [first, ...others];
  }

  #indexOf(informer: SharedInformer): Index<Stored> {
    const index =
      byController.get(informer) ?? informer.addIndex((each) => controllerOf(each)?.uid);
    byController.set(informer, index);
    return index;
  }

  #reportUncovered(resource: Resource): void {
    const name = qualifiedName(resource);
    if (this.#uncovered.has(name)) return;
    this.#uncovered.add(name);
    this.#sources.logger.info(
      { resource: name },
      `A list of ${name} asks for more than is cached, so it goes to the server each time. To use the cache, give it the selector and namespace that the kind was declared with`,
    );
  }
}

/** A kind that was not declared gets the cache's default informer, which may have to start now. */
export function undeclaredInformer(
  cache: InformerCache,
  declared: readonly SharedInformer[],
  resource: Resource,
): SharedInformer {
  // Another version of an optional kind goes with the same CRD.
  const optional = declared.some(
    (each) => each.scope.optional && isSameResource(each.resource, resource),
  );
  return cache.shared(resource, {}, { optional });
}

/** Where the reconcile of `key` looks for an object: in the key's namespace, unless it names another. */
export function placeOf(
  key: string,
  resource: Resource,
  name: string,
  options: { namespace?: string | undefined } | undefined,
): Place & { name: string } {
  const namespaced = resource.scope === "Namespaced";
  return {
    namespace: namespaced ? (options?.namespace ?? splitKey(key).namespace) : undefined,
    name,
  };
}

/** The namespaces to read one by one. `undefined` stands for all of them at once. */
function namespacesOf(
  informers: readonly SharedInformer[],
  asked: string | undefined,
): readonly (string | undefined)[] {
  if (asked !== undefined) return [asked];
  const lists = informers.map((informer) => informer.namespaces);
  return lists.includes(undefined) ? [undefined] : [...new Set(lists.flat())];
}

/** Resolves when `condition` holds, the time is up or the informer has stopped. */
async function waitFor(
  informer: SharedInformer,
  condition: () => boolean,
  ms: number,
  signal: AbortSignal,
): Promise<void> {
  const over = new LinkedAbort(signal).abortAfter(ms, "overdue");
  await informer
    .until(condition, over.signal)
    .catch(() => signal.throwIfAborted())
    .finally(() => over.unlink());
}

/** Until it is known which namespaces are selected, a list of them all would wrongly be empty. */
async function awaitNamespaces(
  informers: readonly SharedInformer[],
  signal: AbortSignal,
): Promise<void> {
  for (const informer of informers.filter(selectsNamespaces)) {
    await waitFor(informer, () => informer.hasSettledIn(undefined), FIRST_LIST_MS, signal);
    if (!informer.hasSynced && informer.namespaces?.length === 0)
      throw new Error(
        `The namespaces that match ${informer.scope.namespaceSelector} are not known yet`,
      );
  }
}

/** Whether a read failed because the object's namespace, with its RoleBinding, or its CRD was deleted after it. */
function isGoneWithItsHome(
  informer: SharedInformer,
  place: Place & { name: string },
  error: unknown,
): boolean {
  if (isApiError(error, "Forbidden")) return informer.sawDeletionOf(place.namespace);
  const isKnownGone =
    informer.hasSyncedIn(place.namespace) && !informer.peek(joinKey(place.namespace, place.name));
  return informer.scope.optional && isApiError(error) && error.code === 404 && isKnownGone;
}

/** An informer that was never allowed to list has an error that says which rule to grant. */
function explain(informer: SharedInformer): (error: unknown) => never {
  return (error) => {
    const unsynced = isApiError(error, "Forbidden") && !informer.hasSynced;
    throw (unsynced && informer.health.error) || error;
  };
}
