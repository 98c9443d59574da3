import { isApiError } from "../../transport/api-error.js";
import type { Connection } from "../../client/connection.js";
import { ResourceClient } from "../../client/resource-client.js";
import { retryOnConflict } from "../../client/retry-on-conflict.js";
import type { Resource } from "../../meta/resource.js";
import type { Cached } from "../../meta/views.js";
import type { Predicate } from "../predicates.js";

/** Whether an object lists a finalizer. */
export function hasFinalizer({ metadata }: Cached, name: string): boolean {
  return metadata.finalizers?.includes(name) ?? false;
}

/** Whether an object is being deleted, and waits only for the garbage collector to see to its children. */
export function awaitsCollector({ metadata }: Cached): boolean {
  const { deletionTimestamp, finalizers = [] } = metadata;
  return (
    deletionTimestamp !== undefined &&
    finalizers.length > 0 &&
    finalizers.every((name) => name === "foregroundDeletion" || name === "orphan")
  );
}

/**
 * Widens a predicate, so that it cannot hide a deletion which waits for one of these finalizers.
 * An object that has lost one counts as new.
 */
export function heedingFinalizers(predicate: Predicate, names: readonly string[]): Predicate {
  const count = (object: Cached): number =>
    names.filter((name) => hasFinalizer(object, name)).length;
  return (change) => {
    const { object } = change;
    const previous = change.type === "update" ? change.previous : undefined;
    if (object.metadata.deletionTimestamp)
      return (count(object) > 0 && !previous?.metadata.deletionTimestamp) || predicate(change);
    const stripped = previous !== undefined && count(object) < count(previous);
    return (stripped && predicate({ type: "create", object })) || predicate(change);
  };
}

/** Edits the finalizers of one kind's objects, and nothing else in them. */
export class FinalizerEditor {
  readonly #connection: Connection;
  readonly #resource: Resource;

  constructor(connection: Connection, resource: Resource) {
    this.#connection = connection;
    this.#resource = resource;
  }

  /** It does nothing to an object whose deletion has begun, which can gain no finalizer. */
  add(object: Cached, names: readonly string[], signal: AbortSignal): Promise<void> {
    return this.#edit(object, signal, ({ metadata: { deletionTimestamp, finalizers = [] } }) =>
      deletionTimestamp
        ? finalizers
        : [...finalizers, ...names.filter((name) => !finalizers.includes(name))],
    );
  }

  remove(object: Cached, name: string, signal: AbortSignal): Promise<void> {
    return this.#edit(object, signal, ({ metadata: { finalizers = [] } }) =>
      finalizers.filter((each) => each !== name),
    );
  }

  async #edit(
    object: Cached,
    signal: AbortSignal,
    edit: (current: Cached) => readonly string[],
  ): Promise<void> {
    const { name, namespace, uid } = object.metadata;
    const client = new ResourceClient(this.#connection, this.#resource, namespace);
    let attempts = 0;
    const attempt = async (): Promise<void> => {
      const current = attempts++ === 0 ? object : await client.get(name, { signal });
      if (current.metadata.uid !== uid) return;
      const finalizers = edit(current);
      if (finalizers.length === (current.metadata.finalizers?.length ?? 0)) return;
      // The patch replaces the whole list, so the version guards what others add or remove meanwhile.
      const { resourceVersion } = current.metadata;
      await client.patch(name, { metadata: { finalizers, resourceVersion } }, { signal });
    };
    await retryOnConflict(attempt, { signal }).catch((error: unknown) => {
      if (!isApiError(error, "NotFound")) throw error;
    });
  }
}
