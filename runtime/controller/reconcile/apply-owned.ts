import { isApiError } from "../../transport/api-error.js";
import type { Connection } from "../../client/connection.js";
import type { WriteOptions } from "../../client/options.js";
import { ResourceClient } from "../../client/resource-client.js";
import { retryOnConflict } from "../../client/retry-on-conflict.js";
import { keyOf } from "../../meta/keys.js";
import type { KubernetesObject } from "../../meta/object.js";
import type { Resource } from "../../meta/resource.js";
import type { Apply, Cached } from "../../meta/views.js";
import { NotOwnedError, TerminalError } from "../errors.js";
import { controllerOf, controllerReference, isControlledBy } from "../owners.js";
import { applyIfChanged } from "./applied.js";

/** What `applyOwned` works with. */
export interface OwnedApply {
  readonly connection: Connection;
  readonly fieldManager: string;
  readonly signal: AbortSignal;
  readonly owner: Cached;
  readonly resource: Resource;
  /** What the cache holds, which may be out of date. It gives `null` where no cache can tell. */
  readCache(namespace: string | undefined, name: string): Cached | undefined | null;
}

type Client = ResourceClient<KubernetesObject>;

/** An apply that carries a version creates a missing object, and conflicts with any at another version. */
const NO_OBJECTS_VERSION = "9223372036854775807";

/** Makes a child match `object`, with the check that `owner` controls it and the write as one step. */
export async function applyOwned(
  task: OwnedApply,
  object: Apply<KubernetesObject>,
): Promise<Cached> {
  const { connection, fieldManager, signal, owner, resource } = task;
  const { apiVersion: _apiVersion, kind: _kind, metadata: given, ...content } = object;
  const { name, namespace: _namespace, uid: _uid, resourceVersion: _version, ...rest } = given;
  if (!name) throw new TerminalError(`applyOwned needs the ${resource.kind}'s metadata.name`);
  const namespace = namespaceOf(resource, given.namespace, owner);
  const otherOwners = rest.ownerReferences?.filter(({ uid }) => uid !== owner.metadata.uid) ?? [];
  const metadata = { ...rest, ownerReferences: [controllerReference(owner), ...otherOwners] };
  const client: Client = new ResourceClient(connection, resource, namespace);
  const repair = { fieldManager: `${fieldManager}/repair`, signal };

  const apply = (resourceVersion: string, uid?: string): Promise<Cached> =>
    client.apply(
      { ...content, metadata: { ...metadata, name, uid, resourceVersion } },
      { fieldManager, force: true, signal },
    );

  const converge = async (current: Cached | undefined): Promise<Cached> => {
    if (!current) return apply(NO_OBJECTS_VERSION);
    if (!isControlledBy(current, owner)) throw notOwned(current, owner);
    const { resourceVersion, uid } = current.metadata;
    const applied = await applyIfChanged(current, { ...content, metadata }, { fieldManager }, () =>
      apply(resourceVersion, uid).catch(async (error: unknown) => {
        if (!isApiError(error, "Invalid")) throw error;
        // Someone who edits a list item's key, such as a Service's port, makes the item their own.
        // An apply adds ours beside it, which can be invalid for good. A merge patch replaces the list.
        const patch = { ...content, metadata: { resourceVersion } };
        return apply((await client.patch(name, patch, repair)).metadata.resourceVersion, uid);
      }),
    );
    return disown(client, applied, repair);
  };

  const known = task.readCache(namespace, name);
  // A refusal is never based on the cache.
  if (known === undefined || (known !== null && isControlledBy(known, owner))) {
    try {
      return await converge(known);
    } catch (error) {
      if (!isApiError(error, "Conflict")) throw error;
    }
  }
  return retryOnConflict(async () => converge(await client.find(name, { signal })), { signal });
}

/** Ends a manager's share in an object's fields, which would keep a later apply from removing them. */
async function disown(client: Client, object: Cached, options: WriteOptions): Promise<Cached> {
  const { name, resourceVersion, managedFields: all = [] } = object.metadata;
  const managedFields = all.filter(({ manager }) => manager !== options.fieldManager);
  if (managedFields.length === all.length) return object;
  return client.patch(name, { metadata: { resourceVersion, managedFields } }, options);
}

/** The garbage collector deletes a child whose owner is in another namespace. */
function namespaceOf(
  resource: Resource,
  given: string | undefined,
  owner: Cached,
): string | undefined {
  const own = owner.metadata.namespace;
  const namespace = resource.scope === "Cluster" ? undefined : (given ?? own);
  if (own !== undefined && namespace !== own) {
    throw new TerminalError(
      `${describe(owner)} can only own objects in its own namespace, which this ${resource.kind} is not`,
    );
  }
  if (resource.scope === "Namespaced" && namespace === undefined) {
    throw new TerminalError(
      `${describe(owner)} is cluster-scoped, so its ${resource.kind} needs metadata.namespace`,
    );
  }
  return namespace;
}

function notOwned(child: Cached, owner: Cached): NotOwnedError {
  const other = controllerOf(child);
  const earlier = other?.kind === owner.kind && other.name === owner.metadata.name;
  const holder = !other
    ? "has no controller"
    : `is controlled by ${earlier ? "an earlier " : ""}${other.kind} ${other.name}`;
  return new NotOwnedError(
    `${describe(child)} exists and ${holder}, so ${describe(owner)} will not take it over`,
  );
}

function describe(object: Cached): string {
  return `${object.kind} ${keyOf(object)}`;
}
