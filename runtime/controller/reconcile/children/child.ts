import type { ResourceClient } from "../../../client/resource-client.js";
import { joinKey, keyOf } from "../../../meta/keys.js";
import type { KubernetesObject } from "../../../meta/object.js";
import { apiVersionOf, qualifiedName, type Resource } from "../../../meta/resource.js";
import type { Apply, Cached } from "../../../meta/views.js";
import type { Fields } from "../../../util/json.js";
import { NotOwnedError, OwnerCollectedError, TerminalError } from "../../errors.js";
import { controllerOf, controllerReference } from "../../owners.js";
import { storedForm, unlessEmpty } from "../apply/stored-form.js";
import type { Labelled } from "../reads/scopes.js";
import type { ObjectScope } from "../scope.js";
import { kindAndKey } from "../kind-and-key.js";

/** Names an object among a reconcile's children, whatever its version. */
export function childId(resource: Resource, key: string): string {
  return `${qualifiedName(resource)} ${key}`;
}

/** A child that a reconcile has asked for. */
export class Child {
  readonly scope: ObjectScope;
  readonly resource: Resource;
  readonly id: string;
  readonly name: string;
  readonly namespace: string | undefined;
  /** What was asked for, with the owner's reference, in the form that the server stores. */
  readonly fields: Fields & { readonly metadata: Fields };

  constructor(scope: ObjectScope, resource: Resource, object: Apply<KubernetesObject>) {
    const { name, namespace } = object.metadata ?? {};
    if (!name) throw new TerminalError(`A child needs the ${resource.kind}'s metadata.name`);
    this.scope = scope;
    this.resource = resource;
    this.name = name;
    this.namespace = namespaceOf(resource, namespace, scope.object);
    scope.controller.strays.checkWatched(resource, this.namespace, scope.logger);
    this.id = childId(resource, joinKey(this.namespace, name));
    const { apiVersion: _apiVersion, kind: _kind, metadata, ...content } = object;
    this.fields = {
      ...storedForm({ apiVersion: apiVersionOf(resource), kind: resource.kind }, content),
      metadata: metadataOf(metadata, scope.object),
    };
  }

  get client(): ResourceClient<KubernetesObject> {
    return this.scope.client(this.resource, this.namespace);
  }

  get isSecret(): boolean {
    return qualifiedName(this.resource) === "secrets";
  }

  /** As the cache has it, or `null` if the cache cannot tell. */
  peek(): Promise<Cached | undefined | null> {
    const { controller, signal } = this.scope;
    return controller.reads.peek(this.resource, this.#place, signal, this.fields as Labelled);
  }

  /** As the server has it. */
  find(): Promise<Cached | undefined> {
    return this.scope.controller.reads.find(this.resource, this.#place, this.scope.signal);
  }

  /** Throws if the garbage collector would undo a new child. */
  checkOwnerKeepsChildren(): void {
    if (this.scope.collected) throw this.#ownerCollected();
  }

  /**
   * Throws unless the owner may become the controller of an object. An owner that is going would
   * take with it what was orphaned to keep it safe, and the cache may not know yet that it is.
   */
  async checkAdoptable(object: Cached): Promise<void> {
    if (controllerOf(object)) throw this.notOwned(object);
    if (object.metadata.deletionTimestamp) {
      this.awaitChange(object);
      throw new NotOwnedError(`${kindAndKey(object)} is being deleted, so it is not adopted`);
    }
    const owner = await ownerOnServer(this.scope);
    if (!owner || owner.metadata.deletionTimestamp) throw this.#ownerCollected();
  }

  /** Has the owner reconciled when an object that it does not control changes or goes. */
  awaitChange(object: Cached): Cached {
    this.scope.controller.strays.await(this.resource, object, keyOf(this.scope.object));
    return object;
  }

  notOwned(object: Cached): Error {
    this.awaitChange(object);
    const { object: owner, collected } = this.scope;
    const other = controllerOf(object);
    if (!other && collected) return this.#ownerCollected();
    const earlier = other?.kind === owner.kind && other.name === owner.metadata.name;
    const holder = !other
      ? "has no controller"
      : `is controlled by ${earlier ? "an earlier " : ""}${other.kind} ${other.name}`;
    return new NotOwnedError(
      `${kindAndKey(object)} exists and ${holder}, so ${kindAndKey(owner)} will not take it over`,
    );
  }

  get #place(): { namespace: string | undefined; name: string } {
    return { namespace: this.namespace, name: this.name };
  }

  #ownerCollected(): Error {
    return new OwnerCollectedError(kindAndKey(this.scope.object), this.resource.kind, this.name);
  }
}

/** The reconciled object as the server has it now, unless it is gone or replaced. */
export async function ownerOnServer(scope: ObjectScope): Promise<Cached | undefined> {
  const { controller, object, signal } = scope;
  const { namespace, name, uid } = object.metadata;
  const owner = await controller.reads.find(controller.resource, { namespace, name }, signal);
  return owner?.metadata.uid === uid ? owner : undefined;
}

function metadataOf(given: Apply<KubernetesObject>["metadata"], owner: Cached): Fields {
  const { name: _name, namespace: _namespace, uid: _uid, resourceVersion: _at, ...rest } = given;
  const otherOwners = rest.ownerReferences?.filter(({ uid }) => uid !== owner.metadata.uid) ?? [];
  return {
    ...rest,
    labels: unlessEmpty(rest.labels),
    annotations: unlessEmpty(rest.annotations),
    ownerReferences: [controllerReference(owner), ...otherOwners],
  };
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
      `${kindAndKey(owner)} can only own objects in its own namespace, which this ${resource.kind} is not`,
    );
  }
  if (resource.scope === "Namespaced" && namespace === undefined) {
    throw new TerminalError(
      `${kindAndKey(owner)} is cluster-scoped, so its ${resource.kind} needs metadata.namespace`,
    );
  }
  return namespace;
}
