// One replica for the benchmark of shards. It answers each message from its parent with its figures.
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "kubeloom";
import { condition, Manager, shutdownSignal } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { mappings } from "../../../generated/examples/gateway.example.com/v1/index.js";
import { cpuMs } from "../report.js";

const { kubeconfig, shards, workers, waitMs } = JSON.parse(process.argv[2]);
const leaseRequests = { reads: 0, writes: 0, watches: 0 };
const count = (request, next) => {
  const kind = request.stream ? "watches" : request.method === "GET" ? "reads" : "writes";
  if (request.resource === "leases") leaseRequests[kind]++;
  return next(request);
};
const connection = await connect({ kubeconfig, middleware: [count] });
const manager = new Manager(connection, {
  name: "bench",
  leaderElection: { namespace: "default", shards },
  cache: { namespace: "default" },
});
const { lister } = manager.cache.informer(mappings);
/** It is idle until a ConfigMap of its name is made, so that every replica starts at one moment. */
const controller = (name: string, concurrency?: number) =>
  manager
    .controller(mappings, { name, concurrency, predicate: () => false })
    .watches(configMaps, () => lister.list(), {
      predicate: ({ type, object }) => type === "create" && object.metadata.name === name,
    });
const waited = new Set();
controller("wait").reconcile(async (_, { key }) => {
  await delay(waitMs);
  waited.add(key);
});
controller("write", workers).reconcile(async (mapping, context) => {
  await delay(waitMs);
  const done = { type: "Done", status: true, reason: "Waited", message: `${shards}` };
  await context.applyStatus({ conditions: [condition(mapping, done)] });
});

process.on("message", () =>
  process.send({
    ...leaseRequests,
    cpuMs: cpuMs(),
    waited: waited.size,
    held: manager.shards.length,
    leads: manager.isLeader,
  }),
);
process.on("disconnect", () => process.exit());
process.send("listening");
await manager.run(shutdownSignal());
process.exit();
