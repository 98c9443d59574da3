import type { Target } from "../../../apiserver/api.js";
import { deleteObject, FOREGROUND, ORPHAN } from "../../../apiserver/registry/delete.js";
import type { TableChange } from "../../../apiserver/storage/memory.js";
import { deepEqual } from "../../../util/json.js";
import { joinKey } from "../../../meta/keys.js";
import type { OwnerReference, UnknownObject } from "../../../meta/object.js";
import type { Cluster } from "../cluster.js";
import { type ClusterController, edit } from "./controller.js";

const OWNERS = ["metadata", "ownerReferences"];

const ownersOf = (object: UnknownObject | undefined): OwnerReference[] =>
  object?.metadata.ownerReferences ?? [];

const awaits = ({ metadata }: UnknownObject, finalizer: string): boolean =>
  metadata.deletionTimestamp !== undefined && metadata.finalizers?.includes(finalizer) === true;

/** Deletes objects whose owners are gone, and carries out orphaning and foreground deletion. */
export class GarbageCollector implements ClusterController {
  readonly #cluster: Cluster;
  /** By table and key, since seeds may share a uid. */
  readonly #objects = new Map<string, UnknownObject>();
  /** The ids of the dependents of each uid. */
  readonly #dependents = new Map<string, Set<string>>();
  /** The ids of the objects that are being deleted, by uid. */
  readonly #deleting = new Map<string, string>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  observe(change: TableChange, enqueue: (id: string) => void): void {
    const { catalog } = this.#cluster;
    const { table, key } = change;
    const [before, after] = [change.before, change.after].map((each) => each && catalog.read(each));
    if (catalog.of((after ?? before) as UnknownObject)?.strategy.uncollected) return;
    const uid = (after ?? before)?.metadata.uid ?? "";
    const id = `${table} ${key}`;
    if (after) this.#objects.set(id, after);
    else this.#objects.delete(id);
    if (after?.metadata.deletionTimestamp) this.#deleting.set(uid, id);
    else if (this.#deleting.get(uid) === id) this.#deleting.delete(uid);

    if (!deepEqual(ownersOf(before), ownersOf(after))) {
      for (const owner of ownersOf(before)) {
        const dependents = this.#dependents.get(owner.uid);
        if (dependents?.delete(id) && dependents.size === 0) this.#dependents.delete(owner.uid);
        const waiting = this.#deleting.get(owner.uid);
        if (waiting) enqueue(waiting);
      }
      for (const owner of ownersOf(after)) {
        this.#dependents.set(
          owner.uid,
          (this.#dependents.get(owner.uid) ?? new Set<string>()).add(id),
        );
      }
      enqueue(id);
    }
    if (!after || awaits(after, FOREGROUND)) {
      for (const dependent of this.#dependents.get(uid) ?? []) enqueue(dependent);
    }
    if (after?.metadata.deletionTimestamp) enqueue(id);
  }

  *#dependentsOf({ metadata }: UnknownObject): Iterable<UnknownObject> {
    for (const id of this.#dependents.get(metadata.uid ?? "") ?? []) {
      const dependent = this.#objects.get(id);
      if (dependent) yield dependent;
    }
  }

  async sync(id: string): Promise<void> {
    const object = this.#objects.get(id);
    if (!object) return;
    const { uid, deletionTimestamp } = object.metadata;
    if (awaits(object, ORPHAN)) {
      for (const dependent of Array.from(this.#dependentsOf(object))) {
        const rest = ownersOf(dependent).filter((owner) => owner.uid !== uid);
        await edit(this.#cluster.targetOf(dependent), OWNERS, rest);
      }
      await this.#release(this.#objects.get(id) ?? object, ORPHAN);
    } else if (awaits(object, FOREGROUND)) {
      for (const dependent of this.#dependentsOf(object)) {
        if (ownersOf(dependent).some((owner) => owner.uid === uid && owner.blockOwnerDeletion))
          return;
      }
      await this.#release(object, FOREGROUND);
    } else if (!deletionTimestamp) await this.#collect(object);
  }

  #release(object: UnknownObject, finalizer: string): Promise<void> {
    const rest = object.metadata.finalizers?.filter((name) => name !== finalizer);
    return edit(this.#cluster.targetOf(object), ["metadata", "finalizers"], rest);
  }

  async #collect(object: UnknownObject): Promise<unknown> {
    const target = this.#cluster.targetOf(object);
    const owners = ownersOf(object);
    const states = owners.map((owner) => this.#stateOf(owner, target));
    const solid = owners.filter((_, i) => states[i] === "solid");
    if (solid.length === owners.length || states.includes("unknown")) return;
    if (solid.length > 0) return edit(target, OWNERS, solid);

    const dependents = [...this.#dependentsOf(object)];
    if (!states.includes("waiting") || dependents.length === 0) {
      const ownPolicy = object.metadata.finalizers?.some(
        (name) => name === ORPHAN || name === FOREGROUND,
      );
      return deleteObject(target, { propagationPolicy: ownPolicy ? undefined : "Background" });
    }
    if (dependents.some((dependent) => awaits(dependent, FOREGROUND))) {
      // This may be a cycle, in which everything would wait for everything else.
      const unblocking = owners.map((owner) => ({ ...owner, blockOwnerDeletion: false }));
      await edit(target, OWNERS, unblocking);
    }
    return deleteObject(target, { propagationPolicy: "Foreground" });
  }

  #stateOf(reference: OwnerReference, dependent: Target): "solid" | "waiting" | "gone" | "unknown" {
    const kind = this.#cluster.catalog.of(reference);
    if (!kind || (kind.namespaced && !dependent.kind.namespaced)) return "unknown";
    const namespace = kind.namespaced ? dependent.namespace : "";
    const owner = this.#cluster.store.get(kind.table, joinKey(namespace, reference.name));
    if (owner?.metadata.uid !== reference.uid) return "gone";
    return awaits(owner, FOREGROUND) ? "waiting" : "solid";
  }
}
