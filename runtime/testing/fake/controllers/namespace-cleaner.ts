import type { UnknownObject } from "../../../meta/object.js";
import { NAMESPACE_FINALIZERS, namespaceFinalizers } from "../built-ins/strategies.js";
import { deleteObject } from "../../../apiserver/registry/delete.js";
import { type Cluster, targetOf } from "../../../apiserver/registry/target.js";
import { editObject } from "../../../apiserver/registry/update.js";

/** Empties namespaces that are being deleted, and then lets them go. */
export class NamespaceCleaner {
  readonly #cluster: Cluster;
  readonly #pending = new Set<string>();
  /** The namespaces whose content has been deleted, and is waited for. */
  readonly #swept = new WeakSet<UnknownObject>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    cluster.store.subscribe(({ table, key, before, after }) => {
      const name = table === "namespaces" ? key : after ? undefined : before?.metadata.namespace;
      if (name && cluster.store.get("namespaces", name)?.metadata.deletionTimestamp) {
        this.#pending.add(name);
      }
    });
  }

  /** Does what the changes so far call for. Returns whether there was anything to look at. */
  run(): boolean {
    const names = [...this.#pending];
    this.#pending.clear();
    for (const name of names) this.#clean(name);
    return names.length > 0;
  }

  /** Takes the namespaces as they are. */
  forgetPending(): void {
    this.#pending.clear();
  }

  #clean(name: string): void {
    const cluster = this.#cluster;
    const { store, catalog } = cluster;
    const namespace = store.get("namespaces", name);
    if (!namespace) return;
    if (!this.#swept.has(namespace)) {
      this.#swept.add(namespace);
      for (const object of store.contentOf(name).flatMap((objects) => [...objects.values()])) {
        deleteObject(targetOf(cluster, catalog.ofStored(object), object), {
          propagationPolicy: "Background",
        });
      }
    }
    if (store.contentOf(name).length > 0) return;
    const target = targetOf(cluster, catalog.ofStored(namespace), namespace);
    const rest = namespaceFinalizers(namespace).filter((finalizer) => finalizer !== "kubernetes");
    editObject({ ...target, subresource: "finalize" }, namespace, NAMESPACE_FINALIZERS, rest);
  }
}
