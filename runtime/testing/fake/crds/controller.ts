import { deleteObject } from "../../../apiserver/registry/delete.js";
import type { TableChange } from "../../../apiserver/storage/memory.js";
import type { Cluster } from "../cluster.js";
import { type ClusterController, edit } from "../controllers/controller.js";
import { CLEANUP, CRD_TABLE, settledStatus, type StoredCrd, withCondition } from "./definition.js";
import { crdsIn, isShadowed } from "./serving.js";

const MANAGER = "kube-apiserver";

/** Accepts the names of CRDs, and empties those that are being deleted. It is part of the apiserver. */
export class CrdController implements ClusterController {
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  observe({ table, key, after }: TableChange, enqueue: (name: string) => void): void {
    const { store } = this.#cluster;
    if (table === CRD_TABLE) {
      // A name that one CRD gives up may be the one that another of its group waits for.
      const group = key.slice(key.indexOf(".") + 1);
      for (const { spec } of crdsIn(store))
        if (spec.group === group) enqueue(`${spec.names.plural}.${group}`);
    } else if (!after && store.get(CRD_TABLE, table)?.metadata.deletionTimestamp) enqueue(table);
  }

  async sync(name: string): Promise<void> {
    const cluster = this.#cluster;
    const { store, catalog } = cluster;
    const crd = store.get(CRD_TABLE, name) as StoredCrd | undefined;
    if (!crd) return;
    const setStatus = async (status: StoredCrd["status"]): Promise<void> => {
      if (status !== crd.status)
        await edit(cluster.targetOf(crd, "status"), ["status"], status, MANAGER);
    };
    const { deletionTimestamp, finalizers = [] } = crd.metadata;
    if (!deletionTimestamp) return setStatus(settledStatus(crd, crdsIn(store)));
    if (!finalizers.includes(CLEANUP)) return;

    const objects = () => (isShadowed(catalog, name) ? [] : store.snapshot(name));
    if (!crd.status.conditions?.some(({ reason }) => reason === "InstanceDeletionInProgress")) {
      const message = "CustomResource deletion is in progress";
      await setStatus(
        withCondition(crd.status, ["Terminating", true, "InstanceDeletionInProgress", message]),
      );
    }
    // A webhook may have denied an earlier attempt.
    for (const [, object] of objects())
      if (!object.metadata.deletionTimestamp) await deleteObject(cluster.targetOf(object), {});
    if (objects().length > 0) return;
    const rest = finalizers.filter((finalizer) => finalizer !== CLEANUP);
    await edit(cluster.targetOf(crd), ["metadata", "finalizers"], rest, MANAGER);
    if (rest.length === 0) return;
    const message = "removed all instances";
    await setStatus(
      withCondition(crd.status, ["Terminating", false, "InstanceDeletionCompleted", message]),
    );
  }
}
