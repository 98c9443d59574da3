import { isApiError } from "../../client/api-error.js";
import type { Connection } from "../../client/connection.js";
import { ResourceClient } from "../../client/resource-client.js";
import { retryOnConflict } from "../../client/retry-on-conflict.js";
import type { Fields } from "../../meta/json.js";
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

  const apply = (resourceVersion: string, uid?: string): Promise<Cached> =>
    client.apply(
      { ...content, metadata: { ...metadata, name, uid, resourceVersion } },
      { fieldManager, force: true, signal },
    );

  const converge = async (current: Cached | undefined): Promise<Cached> => {
    if (!current) return apply(NO_OBJECTS_VERSION);
    if (!isControlledBy(current, owner)) throw notOwned(current, owner);
    const { resourceVersion, uid } = current.metadata;
    return applyIfChanged(current, { ...content, metadata }, { fieldManager }, () =>
      apply(resourceVersion, uid).catch((error: unknown) => {
        if (!isApiError(error, "Invalid")) throw error;
        return replaceLists(client, current, content, task, (version) => apply(version, uid));
      }),
    );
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

/**
 * Someone who edits a list item's key, such as a Service's port, makes it their own item. An apply
 * then adds ours beside it, which can be invalid for good. A merge patch replaces the whole list.
 */
async function replaceLists(
  client: Client,
  current: Cached,
  content: Fields,
  { fieldManager, signal }: OwnedApply,
  apply: (resourceVersion: string) => Promise<Cached>,
): Promise<Cached> {
  const { name, resourceVersion } = current.metadata;
  const repairer = `${fieldManager}/repair`;
  const options = { fieldManager: repairer, signal };
  const patched = await client.patch(name, { ...content, metadata: { resourceVersion } }, options);
  const { metadata } = await apply(patched.metadata.resourceVersion);
  // While the repairer shares these fields, a later apply could not remove them.
  const managedFields = metadata.managedFields?.filter(({ manager }) => manager !== repairer);
  return client.patch(
    name,
    { metadata: { resourceVersion: metadata.resourceVersion, managedFields } },
    options,
  );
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
