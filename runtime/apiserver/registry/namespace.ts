import type { ObjectMeta, UnknownObject } from "../../meta/object.js";
import type { Kind } from "../kinds/kind.js";
import { forbidden, notFound } from "../status.js";

/** Throws unless a new object may go into a namespace, whose Namespace is `home`. */
export function checkNamespace(
  kind: Kind,
  namespace: string,
  home: { readonly metadata: Pick<ObjectMeta, "deletionTimestamp"> } | undefined,
  object: UnknownObject | undefined,
): void {
  if (!home) throw notFound({ group: "", plural: "namespaces" }, namespace);
  if (!home.metadata.deletionTimestamp) return;
  const why = `unable to create new content in namespace ${namespace} because it is being terminated`;
  const { generateName = "", name = generateName } = object?.metadata ?? {};
  const error = forbidden(kind.resource, name, why);
  const message = `namespace ${namespace} is being terminated`;
  const causes = [{ reason: "NamespaceTerminating", message, field: "metadata.namespace" }];
  error.status.details = { ...error.status.details, causes };
  throw error;
}
