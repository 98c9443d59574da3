import type { Target, Write } from "../../../apiserver/api.js";
import type { Strategy } from "../../../apiserver/kinds/strategy.js";
import { checkNamespace } from "../../../apiserver/registry/namespace.js";
import { forbidden } from "../../../apiserver/status.js";
import type { MemoryStore } from "../../../apiserver/storage/memory.js";
import type { Fields } from "../../../util/json.js";
import type { UnknownObject } from "../../../meta/object.js";
import { timestamp } from "../../../meta/time.js";
import { valueAt, withValueAt } from "../../../schema/json.js";
import { dnsLabel } from "../../../meta/names.js";

const PERMANENT = ["default", "kube-system", "kube-public"];

/** Where a Namespace lists what must be cleaned up before it goes. */
export const NAMESPACE_FINALIZERS: readonly string[] = ["spec", "finalizers"];

/** The finalizers in a Namespace's spec. */
export function namespaceFinalizers(namespace: UnknownObject): string[] {
  return (valueAt(namespace, NAMESPACE_FINALIZERS) ?? []) as string[];
}

const inPhase = (namespace: UnknownObject, phase: string): UnknownObject =>
  withValueAt(namespace, ["status", "phase"], phase);

function labelWithName({ metadata }: UnknownObject): void {
  if (!metadata.name) return;
  metadata.labels = { ...metadata.labels, "kubernetes.io/metadata.name": metadata.name };
}

/** The rules of Namespaces. */
export const namespaces: Strategy = {
  returnsDeleted: true,
  nameRule: dnsLabel,
  subresources: { finalize: { verbs: ["update"], field: NAMESPACE_FINALIZERS } },
  isHeld: (namespace) => namespaceFinalizers(namespace).length > 0,
  markDeleted: ({ metadata, ...rest }) =>
    inPhase({ ...rest, metadata: { deletionTimestamp: timestamp(), ...metadata } }, "Terminating"),
  setDefaults(namespace) {
    labelWithName(namespace);
    namespace.status = { phase: "Active", ...(namespace.status as Fields) };
  },
  prepare(namespace, old) {
    if (old)
      return withValueAt(namespace, NAMESPACE_FINALIZERS, valueAt(old, NAMESPACE_FINALIZERS));
    labelWithName(namespace);
    const given = namespaceFinalizers(namespace);
    const finalizers = given.includes("kubernetes") ? given : [...given, "kubernetes"];
    return inPhase(withValueAt(namespace, NAMESPACE_FINALIZERS, finalizers), "Active");
  },
};

/** Keeps the permanent namespaces, and new objects out of those that are missing or being deleted. */
export function namespaceLifecycle(
  store: MemoryStore,
  required: boolean,
): (target: Target, write: Write) => void {
  return ({ kind, namespace, name }, { operation, object }) => {
    if (operation === "DELETE" && kind.table === "namespaces" && PERMANENT.includes(name))
      throw forbidden(kind.resource, name, "this namespace may not be deleted");
    if (operation !== "CREATE" || !kind.namespaced) return;
    const home = store.get("namespaces", namespace);
    if (home || required) checkNamespace(kind, namespace, home, object);
  };
}
