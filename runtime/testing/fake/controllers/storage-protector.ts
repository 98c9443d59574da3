import type { TableChange } from "../../../apiserver/storage/memory.js";
import { joinKey } from "../../../meta/keys.js";
import type { UnknownObject } from "../../../meta/object.js";
import { valueAt } from "../../../schema/json.js";
import { type Fields, getField } from "../../../util/json.js";
import { PROTECTIONS } from "../built-ins/default-admission.js";
import type { Cluster } from "../cluster.js";
import { type ClusterController, edit } from "./controller.js";

const CLAIMS = "persistentvolumeclaims";

/** The keys of the claims that a pod holds, as it does once it has a node. */
function claimsOf(pod: UnknownObject | undefined): string[] {
  if (!pod || !valueAt(pod, ["spec", "nodeName"])) return [];
  return ((valueAt(pod, ["spec", "volumes"]) ?? []) as Fields[]).flatMap((volume) => {
    const name = valueAt(volume, ["persistentVolumeClaim", "claimName"]);
    return typeof name === "string" ? joinKey(pod.metadata.namespace, name) : [];
  });
}

/** Lets a deleted claim go once no pod holds it, and a deleted volume once it is not bound. */
export class StorageProtector implements ClusterController {
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  observe({ table, key, before, after }: TableChange, enqueue: (id: string) => void): void {
    if (after?.metadata.deletionTimestamp && getField(PROTECTIONS, table))
      enqueue(`${table} ${key}`);
    if (table === "pods" && !after)
      for (const claim of claimsOf(before)) enqueue(`${CLAIMS} ${claim}`);
  }

  async sync(id: string): Promise<void> {
    const [table = "", key = ""] = id.split(" ");
    const { store } = this.#cluster;
    const object = store.get(table, key);
    if (!object?.metadata.deletionTimestamp) return;
    const { finalizers = [], namespace } = object.metadata;
    const isInUse =
      table === CLAIMS
        ? store.snapshot("pods", namespace).some(([, pod]) => claimsOf(pod).includes(key))
        : valueAt(object, ["status", "phase"]) === "Bound";
    const rest = finalizers.filter((name) => name !== PROTECTIONS[table]);
    if (!isInUse && rest.length < finalizers.length)
      await edit(this.#cluster.targetOf(object), ["metadata", "finalizers"], rest);
  }
}
