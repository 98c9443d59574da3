import type { Connection } from "../../runtime/client/connection.js";
import { ResourceClient } from "../../runtime/client/resource-client.js";
import { joinKey } from "../../runtime/meta/keys.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { ALL_NAMESPACES, type NamespaceScope } from "../../runtime/meta/resource.js";
import { isApiError } from "../../runtime/transport/api-error.js";

/** A sample as it is stored, and the objects that it controls. */
export interface Family {
  readonly sample: UnknownObject;
  readonly children: readonly UnknownObject[];
}

/** How a finding names an object. */
export const labelOf = ({ kind, metadata }: UnknownObject): string =>
  `${kind} ${joinKey(metadata.namespace, metadata.name ?? "")}`;

/** Whether one object is the controller of another. */
export const controls = (owner: UnknownObject, { metadata }: UnknownObject): boolean =>
  !!metadata.ownerReferences?.some(
    ({ uid, controller }) => controller && uid === owner.metadata.uid,
  );

/** An administrator's access to objects of any kind. */
export class Objects {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** An object as it is now, or nothing if it has gone. */
  async current(object: UnknownObject): Promise<UnknownObject | undefined> {
    const client = await this.#clientFor(object);
    return client.get(object.metadata.name ?? "").catch(unlessGone);
  }

  /** The objects of the same kind in the same namespace. */
  async beside(object: UnknownObject): Promise<UnknownObject[]> {
    return (await (await this.#clientFor(object)).list()).items;
  }

  /** All objects of a resource, such as `deployments.apps`. */
  async all(name: string): Promise<UnknownObject[]> {
    const resource = await this.#connection.discovery.resourceFor(name);
    if (resource.verbs && !resource.verbs.includes("list")) return [];
    const scope: NamespaceScope | undefined =
      resource.scope === "Cluster" ? undefined : ALL_NAMESPACES;
    return (await new ResourceClient<UnknownObject>(this.#connection, resource, scope).list())
      .items;
  }

  /** Deletes an object as kubectl does, without waiting. */
  async delete(object: UnknownObject): Promise<void> {
    const client = await this.#clientFor(object);
    await client
      .delete(object.metadata.name ?? "", { propagationPolicy: "Background" })
      .catch(unlessGone);
  }

  async #clientFor(object: UnknownObject): Promise<ResourceClient<UnknownObject>> {
    const resource = await this.#connection.discovery.resourceFor(object);
    return new ResourceClient(this.#connection, resource, object.metadata.namespace);
  }
}

function unlessGone(error: unknown): undefined {
  if (isApiError(error, "NotFound")) return undefined;
  throw error;
}
