import { ResourceClient } from "../../../client/resource-client.js";
import { retryOnConflict } from "../../../client/retry-on-conflict.js";
import { joinKey, keyOf } from "../../../meta/keys.js";
import type { KubernetesObject } from "../../../meta/object.js";
import { qualifiedName, type Resource } from "../../../meta/resource.js";
import type { Apply, Cached } from "../../../meta/views.js";
import { isApiError } from "../../../transport/api-error.js";
import { type Fields, isObject } from "../../../util/json.js";
import { NotOwnedError, OwnerCollectedError, TerminalError } from "../../errors.js";
import { controllerOf, controllerReference, isControlledBy } from "../../owners.js";
import type { ObjectScope } from "../scope.js";
import { NO_OBJECTS_VERSION } from "../writes/precondition.js";
import { partOf } from "../writes/run-writer.js";
import { converge, FINGERPRINT, isConverged } from "./converge.js";
import { type ApplyJob, repairManager } from "./job.js";
import { fingerprint } from "./proof.js";

type Client = ResourceClient<KubernetesObject>;

/** Makes a child match `object`, with the check that the owner controls it and the write as one step. */
export async function applyOwned(
  scope: ObjectScope,
  resource: Resource,
  object: Apply<KubernetesObject>,
): Promise<Cached> {
  const { object: owner, controller, connection, signal, logger, notes } = scope;
  const { fieldManager, reads, updatedParts } = controller;
  const { name } = object.metadata;
  if (!name) throw new TerminalError(`applyOwned needs the ${resource.kind}'s metadata.name`);
  const namespace = namespaceOf(resource, object.metadata.namespace, owner);
  const client: Client = new ResourceClient(connection, resource, namespace);
  const fields = fieldsOf(resource, object, owner);
  const job: ApplyJob = {
    fields,
    fieldManager,
    logger,
    supersedesUpdates: !updatedParts.has(partOf(resource, undefined)),
    lastResult: notes.resultOf(`${qualifiedName(resource)} ${joinKey(namespace, name)}`),
    apply(current) {
      const { uid, resourceVersion = NO_OBJECTS_VERSION } = current?.metadata ?? {};
      const metadata = { ...fields.metadata, name, uid, resourceVersion };
      return client.apply({ ...fields, metadata }, { fieldManager, force: true });
    },
    patch: (operations, fieldManager) =>
      client.patch(name, operations as never, { type: "json", fieldManager }),
  };

  const settle = async (current: Cached | undefined): Promise<Cached> => {
    if (!current || !isControlledBy(current, owner)) {
      if (scope.collected) throw new OwnerCollectedError(describe(owner), resource.kind, name);
      if (current) throw notOwned(current, owner);
    } else if (isConverged(job, current)) return current;
    return tidy(client, job, resource, await converge(job, current));
  };

  const cached = await reads.peek(resource, { namespace, name }, signal);
  // A refusal is never based on the cache.
  if (cached ? isControlledBy(cached, owner) : cached === undefined && !scope.collected) {
    try {
      return await settle(cached ?? undefined);
    } catch (error) {
      if (!isApiError(error, "Conflict")) throw error;
    }
  }
  const fromServer = async (): Promise<Cached> =>
    settle(await reads.find(resource, { namespace, name }, signal));
  return retryOnConflict(fromServer, { signal });
}

/** What to apply, in the form in which the server stores it and records its owner. */
function fieldsOf(
  resource: Resource,
  object: Apply<KubernetesObject>,
  owner: Cached,
): Fields & { metadata: Fields } {
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...content } = object;
  const { name: _n, namespace: _ns, uid: _uid, resourceVersion: _version, ...rest } = metadata;
  const otherOwners = rest.ownerReferences?.filter(({ uid }) => uid !== owner.metadata.uid) ?? [];
  return {
    ...(isSecret(resource) ? withoutStringData(content) : content),
    metadata: {
      ...rest,
      labels: unlessEmpty(rest.labels),
      annotations: unlessEmpty(rest.annotations),
      ownerReferences: [controllerReference(owner), ...otherOwners],
    },
  };
}

function isSecret(resource: Resource): boolean {
  return qualifiedName(resource) === "secrets";
}

/** The server moves `stringData` into `data` and records no owner there, so a key would never go. */
function withoutStringData({ stringData, data, ...rest }: Fields): Fields {
  const encoded = Object.entries(stringData ?? {})
    .filter(([, text]) => text !== undefined)
    .map(([key, text]) => {
      // Buffer's own error would quote the value.
      if (typeof text !== "string")
        throw new TerminalError(`A Secret's stringData.${key} must be text, not a ${typeof text}`);
      return [key, Buffer.from(text).toString("base64")];
    });
  return { ...rest, data: unlessEmpty({ ...(data as Fields), ...Object.fromEntries(encoded) }) };
}

function unlessEmpty(map: unknown): unknown {
  return isObject(map) && Object.values(map).every((each) => each === undefined) ? undefined : map;
}

/** Ends a repair's share in the fields, and keeps on the child a fingerprint that it needs. */
async function tidy(
  client: Client,
  job: ApplyJob,
  resource: Resource,
  child: Cached,
): Promise<Cached> {
  const { name, resourceVersion, annotations, managedFields: all = [] } = child.metadata;
  const managedFields = all.filter(({ manager }) => manager !== repairManager(job));
  // A hash of a Secret's values would let those who see its metadata test their guesses.
  const print = isSecret(resource) ? undefined : job.lastResult.get();
  const metadata = {
    ...(managedFields.length < all.length && { managedFields }),
    ...(print && print !== annotations?.[FINGERPRINT] && { annotations: { [FINGERPRINT]: print } }),
  };
  if (Object.keys(metadata).length === 0) return child;
  const options = { fieldManager: `${job.fieldManager}/fingerprint` };
  const patch = (metadata: object): Promise<Cached> => client.patch(name, { metadata }, options);
  try {
    const tidied = await patch({ ...metadata, resourceVersion });
    // A webhook may change one of the fields at every write, this one included.
    if (print) job.lastResult.set(fingerprint(tidied, job.fields, job));
    return tidied;
  } catch (error) {
    if (!isApiError(error)) throw error;
    // The child is right either way. A fingerprint holds whatever has changed meanwhile.
    const { uid } = child.metadata;
    if (error.reason !== "Conflict" || !metadata.annotations) return child;
    return patch({ annotations: metadata.annotations, uid }).catch(() => child);
  }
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
