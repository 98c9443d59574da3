import { createHash } from "node:crypto";
import { managedFieldsOf } from "../../cache/managed-fields.js";
import type { SharedInformer } from "../../cache/shared-informer.js";
import { ResourceClient } from "../../client/resource-client.js";
import { retryOnConflict } from "../../client/retry-on-conflict.js";
import type { Cached } from "../../meta/views.js";
import type { FieldSet } from "../../schema/fields/field-set.js";
import { isApiError } from "../../transport/api-error.js";
import { deepEqual } from "../../util/json.js";
import type { Predicate } from "../predicates.js";
import { canBeLeft } from "./reads/scopes.js";
import type { Run } from "./run.js";

const COLLECTORS: readonly string[] = ["foregroundDeletion", "orphan"];

/** The field manager of a controller that has selectors. */
const SELECTIVE_MANAGER = /\/finalizers@[0-9a-f]{8}$/;

/** Whether an object lists a finalizer. */
export function hasFinalizer({ metadata }: Cached, name: string): boolean {
  return metadata.finalizers?.includes(name) ?? false;
}

/** Whether an object is being deleted, and the garbage collector is deleting or orphaning its children. */
export function isBeingCollected(object: Cached): boolean {
  return (
    !!object.metadata.deletionTimestamp && COLLECTORS.some((name) => hasFinalizer(object, name))
  );
}

/** Whether nothing but the garbage collector holds an object. */
export function awaitsOnlyCollector(object: Cached): boolean {
  const { finalizers = [] } = object.metadata;
  return isBeingCollected(object) && finalizers.every((name) => COLLECTORS.includes(name));
}

/** One controller's finalizers. It edits `metadata.finalizers`, and nothing else. */
export class Finalizers {
  readonly #names: readonly string[];
  readonly #fieldManager: string;

  constructor(names: readonly string[], fieldManager: string, informer: SharedInformer) {
    const { labelSelector, fieldSelector } = informer.scope;
    // Operators can split a kind between them by selector. This records which one added a finalizer.
    const selectors = createHash("sha256").update(`${labelSelector} ${fieldSelector}`);
    const suffix = canBeLeft(informer) ? `@${selectors.digest("hex").slice(0, 8)}` : "";
    this.#names = names;
    this.#fieldManager = `${fieldManager}/finalizers${suffix}`;
  }

  areAllOn(object: Cached): boolean {
    return this.#countOn(object) === this.#names.length;
  }

  /** Whether an object's deletion waits for one of them. */
  holdUp(object: Cached): boolean {
    return !!object.metadata.deletionTimestamp && this.#countOn(object) > 0;
  }

  /** Whether one of them was put on an object by a controller with other selectors, which will see to it. */
  areAnothers({ metadata }: Cached): boolean {
    const isAnother = (manager = ""): boolean =>
      manager !== this.#fieldManager && SELECTIVE_MANAGER.test(manager);
    return managedFieldsOf(metadata, isAnother).some(({ fieldsV1 }) => {
      const added = (fieldsV1 as FieldSet)?.["f:metadata"]?.["f:finalizers"];
      return this.#names.some((name) => added?.[`v:"${name}"`]);
    });
  }

  /**
   * Widens a predicate, so that it cannot hide a deletion which waits for one of them. An object
   * that has lost one counts as new.
   */
  heededBy(predicate: Predicate): Predicate {
    return (change) => {
      const { type, object } = change;
      const previous = change.type === "update" ? change.previous : undefined;
      if (type === "delete") return this.#countOn(object) > 0 || predicate(change);
      if (object.metadata.deletionTimestamp) {
        const [before, now] = [previous?.metadata, object.metadata];
        const moved = !before?.deletionTimestamp || !deepEqual(before.finalizers, now.finalizers);
        return (this.holdUp(object) && moved) || predicate(change);
      }
      const stripped = previous !== undefined && this.#countOn(object) < this.#countOn(previous);
      return (stripped && predicate({ type: "create", object })) || predicate(change);
    };
  }

  /** It does nothing to an object whose deletion has begun, which can gain no finalizer. */
  add(run: Run, object: Cached): Promise<void> {
    return this.#edit(run, object, ({ metadata: { deletionTimestamp, finalizers = [] } }) =>
      deletionTimestamp
        ? finalizers
        : [...finalizers, ...this.#names.filter((name) => !finalizers.includes(name))],
    );
  }

  remove(run: Run, object: Cached, name: string): Promise<void> {
    return this.#edit(run, object, ({ metadata: { finalizers = [] } }) =>
      finalizers.filter((each) => each !== name),
    );
  }

  #countOn(object: Cached): number {
    return this.#names.filter((name) => hasFinalizer(object, name)).length;
  }

  async #edit(
    { connection, controller, deadline: signal }: Run,
    object: Cached,
    edit: (current: Cached) => readonly string[],
  ): Promise<void> {
    const { name, namespace, uid } = object.metadata;
    const client = new ResourceClient(connection, controller.resource, namespace);
    const options = { fieldManager: this.#fieldManager };
    let attempts = 0;
    const attempt = async (): Promise<void> => {
      const current =
        attempts++ === 0
          ? object
          : await controller.reads.find(controller.resource, { namespace, name }, signal);
      if (current?.metadata.uid !== uid) return;
      const finalizers = edit(current);
      if (finalizers.length === (current.metadata.finalizers?.length ?? 0)) return;
      // The patch replaces the whole list, so the version guards what others add or remove meanwhile.
      const { resourceVersion } = current.metadata;
      await client.patch(name, { metadata: { finalizers, resourceVersion } }, options);
    };
    await retryOnConflict(attempt, { signal }).catch((error: unknown) => {
      if (!isApiError(error, "NotFound")) throw error;
    });
  }
}
