import { deleteObject } from "../../../apiserver/registry/delete.js";
import type { TableChange } from "../../../apiserver/storage/memory.js";
import type { UnknownObject } from "../../../meta/object.js";
import { NAMESPACE_FINALIZERS, namespaceFinalizers } from "../built-ins/namespaces.js";
import type { Cluster } from "../cluster.js";
import { type ClusterController, edit } from "./controller.js";

/** Empties namespaces that are being deleted, and then lets them go. */
export class NamespaceCleaner implements ClusterController {
  readonly #cluster: Cluster;
  /** The namespaces whose content has been deleted, and is waited for. */
  readonly #swept = new WeakSet<UnknownObject>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  observe({ table, key, before, after }: TableChange, enqueue: (name: string) => void): void {
    const name = table === "namespaces" ? key : after ? undefined : before?.metadata.namespace;
    if (name && this.#cluster.store.get("namespaces", name)?.metadata.deletionTimestamp)
      enqueue(name);
  }

  async sync(name: string): Promise<void> {
    const cluster = this.#cluster;
    const { store } = cluster;
    const namespace = store.get("namespaces", name);
    if (!namespace) return;
    if (!this.#swept.has(namespace)) {
      const refusals: unknown[] = [];
      for (const object of Array.from(store.contentOf(name))) {
        await deleteObject(cluster.targetOf(object), { propagationPolicy: "Background" }).catch(
          (error: unknown) => refusals.push(error),
        );
      }
      if (refusals.length > 0) throw refusals[0];
      this.#swept.add(namespace);
    }
    if (!store.contentOf(name).next().done) return;
    const rest = namespaceFinalizers(namespace).filter((finalizer) => finalizer !== "kubernetes");
    await edit(cluster.targetOf(namespace, "finalize"), NAMESPACE_FINALIZERS, rest);
  }
}
