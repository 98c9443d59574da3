// Run by hack/soak. The heap includes the fault proxy, which lives in this process.
import assert from "node:assert";
import { getEventListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { connect, InformerCache } from "kubeloom";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { startControlPlane } from "kubeloom/testing";
import { compact, newNamespace } from "../support/cluster.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { recordingLogger } from "../support/recorders.js";

const ROUNDS = 500;
const WRITES_A_ROUND = 100;
const INFORMERS = 4;

await using plane = await startControlPlane();
const proxy = await startFaultProxy(plane);
const namespace = await newNamespace(plane.connection);
const maps = plane.connection.client(configMaps, namespace);
const logger = recordingLogger();
const connection = await connect({ kubeconfig: proxy.kubeconfig(), logger });
const cache = new InformerCache(connection, { namespace });
const abort = new AbortController();

let events = 0;
const count = () => void events++;
const caches = Array.from({ length: INFORMERS }, (_, index) =>
  cache.informer(configMaps, { labelSelector: `!absent-${index}` }),
);
for (const { informer } of caches)
  informer.addEventHandler({ onAdd: count, onUpdate: count, onDelete: count });
const running = cache.start(abort.signal);
await cache.waitForCacheSync();

async function caughtUp(name, round) {
  const has = ({ lister }) => lister.namespace(namespace).get(name)?.data.round === `${round}`;
  for (const deadline = Date.now() + 60_000; !caches.every(has); await delay(10))
    assert(Date.now() < deadline, "the caches converge");
}

function sample(round) {
  proxy.requests.length = logger.lines.length = 0;
  gc();
  gc();
  const sockets = process.getActiveResourcesInfo().filter((kind) => kind.startsWith("TCP")).length;
  const heapMb = Number((process.memoryUsage().heapUsed / 2 ** 20).toFixed(1));
  return {
    round,
    events,
    connections: proxy.dials(),
    heapMb,
    sockets,
    listeners: getEventListeners(abort.signal, "abort").length,
  };
}

const samples = [];
const write = (name, round) =>
  maps.apply({ metadata: { name }, data: { round: `${round}` } }, { fieldManager: "soak" });
for (let round = 1; round <= ROUNDS; round++) {
  await Promise.all(
    Array.from({ length: WRITES_A_ROUND }, (_, index) => write(`map-${index}`, round)),
  );
  await write("last", round);
  await caughtUp("last", round);
  if (round % 50 === 0) console.log(JSON.stringify(samples[samples.push(sample(round)) - 1]));
  if (round % 25 === 0) await compact(plane);
  proxy.reset();
}
abort.abort();
await running;
await connection.close();
proxy.close();

const [first, last] = [samples[1], samples.at(-1)];
assert(last.events >= 200_000 && last.connections >= 500, "the soak was as long as it claims");
assert(last.heapMb - first.heapMb < 2, "the heap is flat");
assert(
  last.sockets <= first.sockets + 2 && last.listeners === first.listeners,
  "sockets and listeners are flat",
);
console.log("Heap, sockets and listeners stayed flat.");
