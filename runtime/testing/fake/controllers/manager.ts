import { LostRace } from "../../../apiserver/registry/stored.js";
import { StatusError } from "../../../apiserver/status.js";
import type { MemoryStore } from "../../../apiserver/storage/memory.js";
import type { ClusterController } from "./controller.js";

interface Queue {
  readonly controller: ClusterController;
  /** The ids that it has yet to look at. */
  readonly pending: Set<string>;
  /** The ids whose write was refused, by a webhook for one. */
  readonly refused: Set<string>;
}

/** Runs the cluster's own controllers. */
export class ControllerManager {
  readonly #queues: readonly Queue[];
  #isSeeding = false;
  #isSettling = false;

  constructor(store: MemoryStore, controllers: readonly ClusterController[]) {
    this.#queues = controllers.map((controller) => {
      const pending = new Set<string>();
      const enqueue = (id: string): unknown =>
        (this.#isSeeding && !controller.seesSeeds) || pending.add(id);
      store.listeners.add((change) => change && controller.observe(change, enqueue));
      return { controller, pending, refused: new Set() };
    });
  }

  /** Makes writes that the controllers take as they are, however dangling their references. */
  seeding(write: () => void): void {
    this.#isSeeding = true;
    try {
      write();
    } finally {
      this.#isSeeding = false;
    }
  }

  get isIdle(): boolean {
    return this.#queues.every(({ pending }) => pending.size === 0);
  }

  /** Has a controller look at some ids. */
  enqueue(controller: ClusterController, ids: readonly string[]): void {
    const queue = this.#queues.find((each) => each.controller === controller);
    for (const id of ids) queue?.pending.add(id);
  }

  /** Tries again what was refused. A cluster would do that after a backoff. */
  retryRefused(): void {
    // A webhook that writes as it refuses would otherwise be asked for ever.
    if (this.#isSettling) return;
    for (const { pending, refused } of this.#queues) {
      for (const id of refused) pending.add(id);
      refused.clear();
    }
  }

  /** Runs the controllers until none has anything left to look at. The caller has the turn. */
  async settle(): Promise<void> {
    // They are waiting for a webhook, and will find the new work when it has answered.
    if (this.#isSettling) return;
    this.#isSettling = true;
    try {
      for (let queue; (queue = this.#queues.find(({ pending }) => pending.size > 0));)
        await drain(queue);
    } finally {
      this.#isSettling = false;
    }
  }
}

async function drain({ controller, pending, refused }: Queue): Promise<void> {
  for (const id of pending) {
    pending.delete(id);
    try {
      await controller.sync(id);
    } catch (error) {
      if (error instanceof LostRace) pending.add(id);
      else if (error instanceof StatusError) refused.add(id);
      else throw error;
    }
  }
}
