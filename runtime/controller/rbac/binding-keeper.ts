import type { InformerCache } from "../../cache/informer-cache.js";
import { namespaces } from "../../cache/selected-namespaces.js";
import type { SharedInformer } from "../../cache/shared-informer.js";
import { ResourceClient } from "../../client/resource-client.js";
import { joinKey } from "../../meta/keys.js";
import type { UnknownObject } from "../../meta/object.js";
import type { Resource } from "../../meta/resource.js";
import { formatFieldSelector } from "../../meta/selectors.js";
import type { Cached } from "../../meta/views.js";
import { isApiError } from "../../transport/api-error.js";
import { deepEqual } from "../../util/json.js";
import type { Logger } from "../../util/logger.js";
import { WorkQueue } from "../../workqueue/work-queue.js";
import { hasFinalizer } from "../reconcile/finalizers.js";
import { lastingFields } from "../reconcile/reads/scopes.js";

/** The resource of RoleBindings. */
export const roleBindings: Resource<UnknownObject, "Namespaced"> = {
  group: "rbac.authorization.k8s.io",
  version: "v1",
  kind: "RoleBinding",
  plural: "rolebindings",
  scope: "Namespaced",
};

const LOOK_AGAIN_MS = 10_000;

/** Names the ClusterRole of an operator's selected namespaces, and its RoleBinding in each. */
export function namespaceRoleOf(operator: string): string {
  return `${operator}-namespace`;
}

/** What a keeper works with. */
export interface KeeperSetting {
  readonly operator: string;
  readonly cache: InformerCache;
  /** Holds every object of the controller's kind in the selected namespaces, whatever its labels. */
  readonly objects: SharedInformer;
  readonly finalizers: readonly string[];
  readonly fieldManager: string;
  readonly logger: Logger;
}

/**
 * Deleting a namespace deletes the RoleBinding that the clean-ups there need, and no other can be
 * made. So the binding has a finalizer for as long as an object beside it has one of a controller's.
 */
export class BindingKeeper {
  readonly #setting: KeeperSetting;
  readonly #name: string;
  readonly #bindings: SharedInformer;
  /** Of namespaces. */
  readonly #queue = new WorkQueue({ backoff: { initialMs: 20, maxMs: 60_000 } });

  constructor(setting: KeeperSetting) {
    this.#setting = setting;
    this.#name = namespaceRoleOf(setting.operator);
    this.#bindings = setting.cache.sharedAs(roleBindings, {
      ...setting.objects.scope,
      labelSelector: undefined,
      fieldSelector: formatFieldSelector({ "metadata.name": this.#name }),
      metadataOnly: true,
      optional: false,
      transform: undefined,
    });
  }

  /** Resolves once `signal` has aborted and its requests have ended. */
  async run(signal: AbortSignal): Promise<void> {
    const { objects, cache, logger } = this.#setting;
    const queue = this.#queue;
    const note = ({ metadata }: Cached): void => queue.add(metadata.namespace as string);
    const registrations = [
      objects.addEventHandler({
        onAdd: note,
        onUpdate: (before, object) => {
          if (!deepEqual(before.metadata.finalizers, object.metadata.finalizers)) note(object);
        },
        onDelete: note,
      }),
      this.#bindings.addEventHandler({
        onAdd: note,
        onUpdate: (_, binding) => note(binding),
        onLeave: note,
      }),
    ];
    for await (const namespace of queue.keys(signal)) {
      const untrack = cache.connection.track(`the RoleBinding of namespace ${namespace}`);
      try {
        await this.#sync(namespace, signal);
        queue.forget(namespace);
      } catch (err) {
        const isGivenUp = isApiError(err, "Forbidden") && !this.#bindings.covers(namespace);
        if (signal.aborted || isGivenUp) queue.forget(namespace);
        else {
          const level = isApiError(err, "Conflict", "NotFound") ? "debug" : "error";
          const fields = { namespace, err, retryInMs: queue.addRateLimited(namespace) };
          logger[level](fields, `The finalizers of RoleBinding ${this.#name} could not be set`);
        }
      } finally {
        queue.done(namespace);
        untrack();
      }
    }
    for (const registration of registrations) registration.remove();
    await queue.shutDown();
  }

  async #sync(namespace: string, signal: AbortSignal): Promise<void> {
    const { objects, finalizers, cache, fieldManager } = this.#setting;
    const client = new ResourceClient(cache.connection, roleBindings, namespace);
    const isSelected = this.#bindings.covers(namespace);
    const binding = isSelected
      ? this.#bindings.peek(joinKey(namespace, this.#name))
      : await client.find(this.#name, { signal });
    if (!binding) return;
    const { finalizers: before = [], resourceVersion, deletionTimestamp } = binding.metadata;
    const isGoing = !isSelected || !!deletionTimestamp;
    const after = new Set(before);
    for (const finalizer of finalizers) {
      // Controllers of several kinds can share a finalizer's name.
      const hold = `${objects.resource.plural}.${finalizer}`;
      const isInUse = this.#isCachedWith(finalizer, namespace);
      if (!after.has(hold)) {
        if (isInUse && !isGoing) after.add(hold);
      } else if (isGoing && !(await this.#isTerminating(namespace, signal))) {
        // The rights are being taken away on purpose, which must not wait for the operator's objects.
        after.delete(hold);
      } else if (!isInUse && !(await this.#isStoredWith(finalizer, namespace, signal)))
        after.delete(hold);
    }
    if (deepEqual([...after], before)) return;
    const metadata = { finalizers: [...after], resourceVersion };
    await client.patch(this.#name, { metadata }, { fieldManager, signal });
  }

  #isCachedWith(finalizer: string, namespace: string): boolean {
    const { objects } = this.#setting;
    for (const key of objects.covers(namespace) ? objects.keysIn(namespace) : [])
      if (hasFinalizer(objects.peek(key) as Cached, finalizer)) return true;
    return false;
  }

  /** The cache may have yet to list the namespace, and a binding that is let go cannot be had back. */
  async #isStoredWith(finalizer: string, namespace: string, signal: AbortSignal): Promise<boolean> {
    const { objects, cache } = this.#setting;
    const client = new ResourceClient(cache.connection, objects.resource, namespace);
    try {
      const { items } = await client.listMetadata({
        fieldSelector: lastingFields(objects),
        signal,
      });
      const isStored = items.some((each) => hasFinalizer(each, finalizer));
      // It may be gone again before the cache hears of it.
      if (isStored) this.#queue.addAfter(namespace, LOOK_AGAIN_MS);
      return isStored;
    } catch (error) {
      // A kind that is not served gets no clean-ups.
      if (isApiError(error, "NotFound")) return false;
      throw error;
    }
  }

  async #isTerminating(name: string, signal: AbortSignal): Promise<boolean> {
    const client = new ResourceClient(this.#setting.cache.connection, namespaces, undefined);
    return !!(await client.find(name, { signal }))?.metadata.deletionTimestamp;
  }
}
