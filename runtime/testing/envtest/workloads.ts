import { InformerCache } from "../../cache/informer-cache.js";
import type { Connection } from "../../client/connection.js";
import { ResourceClient } from "../../client/resource-client.js";
import { joinKey } from "../../meta/keys.js";
import type { UnknownObject } from "../../meta/object.js";
import { ALL_NAMESPACES, type Resource } from "../../meta/resource.js";
import { isApiError } from "../../transport/api-error.js";
import { WorkQueue } from "../../workqueue/work-queue.js";
import { needsStatus } from "../workloads/status.js";
import { Simulation, type Workloads, WORKLOADS } from "../workloads/workloads.js";

/** Keeps the controller manager from writing the same statuses. */
export const WITHOUT_WORKLOAD_CONTROLLERS = `--controllers=*,${WORKLOADS.map(({ kind }) => `-${kind.toLowerCase()}`).join()}`;

/** Gives the workloads of a real apiserver their status, until `stop` is called. */
export function simulateWorkloads(admin: Connection): {
  workloads: Workloads;
  stop(): Promise<void>;
} {
  const stopping = new AbortController();
  const { signal } = stopping;
  const connection = admin.with({ fieldManager: "kube-controller-manager", signal });
  const idOf = ({ kind, metadata }: UnknownObject): string =>
    `${kind}/${joinKey(metadata.namespace, metadata.name ?? "")}`;

  async function sync(id: string): Promise<void> {
    const [kind, namespace, name = ""] = id.split("/");
    const resource = WORKLOADS.find((each) => each.kind === kind) as Resource;
    const client = new ResourceClient<UnknownObject>(connection, resource, namespace);
    try {
      const object = await client.get(name);
      const status = simulation.statusOf(object);
      if (status) await client.updateStatus({ ...object, status });
    } catch (error) {
      if (isApiError(error, "Conflict")) return sync(id);
      if (!isApiError(error, "NotFound")) throw error;
    }
  }

  const simulation: Simulation = new Simulation(async (resource, test) => {
    const client = new ResourceClient<UnknownObject>(connection, resource, ALL_NAMESPACES);
    for (const object of (await client.list()).items) if (test(object)) await sync(idOf(object));
  });

  const queue = new WorkQueue();
  async function work(): Promise<void> {
    for await (const id of queue.keys(signal)) {
      try {
        await sync(id);
        queue.forget(id);
      } catch (err) {
        if (signal.aborted) break;
        connection.logger.warn({ err }, `Could not write the simulated status of ${id}`);
        queue.addRateLimited(id);
      } finally {
        queue.done(id);
      }
    }
    await queue.shutDown();
  }

  const cache = new InformerCache(connection);
  const notice = (after: UnknownObject, before?: UnknownObject): void =>
    void (needsStatus(before, after) && queue.add(idOf(after)));
  for (const resource of WORKLOADS) {
    cache.informer(resource as Resource<UnknownObject>).informer.addEventHandler({
      onAdd: (object) => notice(object as UnknownObject),
      onUpdate: (previous, object) => notice(object as UnknownObject, previous as UnknownObject),
    });
  }
  const running = Promise.all([cache.start(signal), work()]);
  return {
    workloads: simulation,
    async stop() {
      stopping.abort();
      await running;
    },
  };
}
