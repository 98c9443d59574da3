import { joinKey } from "../meta/keys.js";
import type { OwnerReference } from "../meta/object.js";
import type { Resource } from "../meta/resource.js";
import type { Cached } from "../meta/views.js";

/** The reference that makes `owner` an object's controller, for children made without `applyOwned`. */
export function controllerReference({ apiVersion, kind, metadata }: Cached): OwnerReference {
  const { name, uid } = metadata;
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
}

/** The reference to the owner that manages an object. */
export function controllerOf(object: Cached): Readonly<OwnerReference> | undefined {
  return object.metadata.ownerReferences?.find((reference) => reference.controller);
}

/** Whether `owner` itself, and no earlier object of its name, manages `object`. */
export function isControlledBy(object: Cached, owner: Cached): boolean {
  return controllerOf(object)?.uid === owner.metadata.uid;
}

/** The key of an object's controller, if that is of the given kind, at any version. */
export function controllerKey(object: Cached, owner: Resource): string | undefined {
  const reference = controllerOf(object);
  if (reference?.kind !== owner.kind) return undefined;
  const { apiVersion, name } = reference;
  if (apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/"))) !== owner.group) return undefined;
  return joinKey(owner.scope === "Cluster" ? undefined : object.metadata.namespace, name);
}
