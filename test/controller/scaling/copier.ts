import { keyOf } from "kubeloom";
import { ALL_CLUSTERS } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";

export const COPIED = { "example.com/copied": "true" };

/** A ConfigMap that is to be copied to a cluster. */
export const original = (name, cluster, value = "1") => ({
  metadata: { name, labels: COPIED },
  data: { cluster, value },
});

/** Keeps a copy of each labelled ConfigMap in the cluster that its data names. */
export function copier(manager, options = {}) {
  const labelSelector = COPIED;
  return manager
    .controller(configMaps, { labelSelector, ...options })
    .watches(configMaps, keyOf, { cluster: ALL_CLUSTERS, labelSelector })
    .finalizer("example.com/copy", async ({ metadata, data }, { cluster }) => {
      const { get, connection } = cluster(data.cluster);
      if (await get(configMaps, metadata.name))
        await connection.client(configMaps, metadata.namespace).delete(metadata.name);
    })
    .reconcile(async ({ metadata: { name, namespace }, data }, { cluster }) => {
      const { get, connection } = cluster(data.cluster);
      if ((await get(configMaps, name))?.data.value === data.value) return;
      const copy = { metadata: { name, labels: COPIED }, data };
      await connection.client(configMaps, namespace).apply(copy, { force: true });
    });
}
