import type { TableChange } from "../../../apiserver/storage/memory.js";
import { qualifiedName } from "../../../meta/resource.js";
import { needsStatus } from "../../workloads/status.js";
import { Simulation, WORKLOADS } from "../../workloads/workloads.js";
import type { Cluster } from "../cluster.js";
import { type ClusterController, edit } from "./controller.js";

const TABLES = new Set(WORKLOADS.map(qualifiedName));

/** Gives workloads their status. */
export class WorkloadController implements ClusterController {
  readonly seesSeeds = true;
  readonly simulation: Simulation;
  readonly #cluster: Cluster;

  /** `sync` has some ids looked at, outside any request. */
  constructor(cluster: Cluster, sync: (ids: string[]) => Promise<void>) {
    this.#cluster = cluster;
    this.simulation = new Simulation((resource, test) => {
      const table = qualifiedName(resource);
      const chosen = cluster.store.snapshot(table).filter(([, object]) => test(object));
      return sync(chosen.map(([key]) => `${table} ${key}`));
    });
  }

  observe({ table, key, before, after }: TableChange, enqueue: (id: string) => void): void {
    if (after && TABLES.has(table) && needsStatus(before, after)) enqueue(`${table} ${key}`);
  }

  async sync(id: string): Promise<void> {
    const [table = "", key = ""] = id.split(" ");
    const object = this.#cluster.store.get(table, key);
    const status = object && this.simulation.statusOf(object);
    if (status) await edit(this.#cluster.targetOf(object, "status"), ["status"], status);
  }
}
