import type { SharedInformer } from "../../cache/shared-informer.js";
import type { Resource } from "../../meta/resource.js";

/** Whether two descriptors are of the same stored objects, whatever their versions. */
export function isSameResource(a: Resource, b: Resource): boolean {
  return a.plural === b.plural && a.group === b.group;
}

/** Whether an informer can hold objects of this namespace. */
export function watchesNamespace(
  { resource, scope }: SharedInformer,
  namespace: string | undefined,
): boolean {
  if (namespace === undefined) return resource.scope === "Cluster";
  return resource.scope === "Namespaced" && (scope.namespaces?.includes(namespace) ?? true);
}

/** Whether status is written through its own subresource. */
export function hasStatusSubresource(resource: Resource): boolean {
  return resource.subresources?.includes("status") ?? false;
}
