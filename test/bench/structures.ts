import assert from "node:assert";
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { connect, InformerCache, WorkQueue } from "kubeloom";
import { cpuMs, median, printIfMain, type Row } from "./report.js";
import { pods } from "./subjects/kinds.ts";
import { startReplay } from "./support/replay.js";

const RUNS = 5;

async function cpuOf(work: () => unknown): Promise<number> {
  const times = [];
  for (let run = 0; run < RUNS; run++) {
    const before = cpuMs();
    await work();
    times.push(cpuMs() - before);
  }
  return median(times);
}

/** Microseconds for each kind of lookup, all of which find ten objects or one. */
async function lookups(count: number): Promise<Record<string, number>> {
  const groups = count / 10;
  using replay = await startReplay(count, (index) => {
    const group = `g${index % groups}`;
    const metadata = {
      name: `p${index}`,
      namespace: group,
      uid: `${index}`,
      resourceVersion: "1",
      labels: { app: group },
    };
    return JSON.stringify({ metadata, spec: { nodeName: group } });
  });
  await using connection = await connect({ kubeconfig: replay.kubeconfig });
  const cache = new InformerCache(connection);
  const { informer, lister } = cache.informer(pods);
  const byNode = informer.addIndex((pod) => pod.spec.nodeName);
  void cache.start();
  await cache.waitForCacheSync();
  const kinds = {
    key: (n: number) => [lister.getByKey(`g${n}/p${n}`)],
    index: (n: number) => byNode.get(`g${n}`),
    namespace: (n: number) => lister.namespace(`g${n}`).list(),
    "equality selector": (n: number) => lister.list({ app: `g${n}` }),
  };
  const costs = {};
  for (const [name, lookUp] of Object.entries(kinds)) {
    costs[name] =
      (await cpuOf(() => {
        for (let n = 0; n < 50_000; n++) assert(lookUp(n % 100)[0]);
      })) / 50;
  }
  return costs;
}

function throughQueue(
  count: number,
  add: (queue: WorkQueue, key: string, index: number) => void,
): Promise<number> {
  const keys = Array.from({ length: count }, (_, index) => `namespace/${index}`);
  return cpuOf(async () => {
    const queue = new WorkQueue();
    keys.forEach((key, index) => add(queue, key, index));
    let left = count;
    for await (const key of queue.keys()) {
      queue.done(key);
      if (--left === 0) break;
    }
  });
}

/** What any queue that drops duplicates must do. It shows how much of the growth is the processor's caches. */
function throughSet(count: number): Promise<number> {
  const keys = Array.from({ length: count }, (_, index) => `namespace/${index}`);
  return cpuOf(() => {
    const waiting = new Set(keys);
    for (const key of keys) waiting.delete(key);
  });
}

function importCpu(folder: string, ...names: string[]): number {
  const program = `const before = process.cpuUsage();
    await Promise.all(${JSON.stringify(names)}.map((name) => import(name)));
    const { user, system } = process.cpuUsage(before);
    console.log((user + system) / 1000);`;
  const cwd = fileURLToPath(new URL(folder, import.meta.url));
  return median(
    Array.from({ length: 9 }, () =>
      Number(
        spawnSync(process.execPath, ["--input-type=module", "-e", program], {
          cwd,
        }).stdout.toString() || NaN,
      ),
    ),
  );
}

/** Listers, the work queue, and the cost of importing. */
export default async function benchmark(): Promise<Row[]> {
  const [small, large] = [await lookups(1000), await lookups(100_000)];
  const plain = (queue: WorkQueue, key: string) => queue.add(key);
  const delayed = (queue: WorkQueue, key: string, index: number) =>
    queue.addAfter(key, 1 + ((index * 7919) % 200));
  return [
    ...Object.keys(large).map((name) => ({
      work: `Lister by ${name}, 100,000 cached`,
      unit: "µs",
      ours: large[name],
      against: { name: "1,000 cached", value: small[name] },
    })),
    {
      work: "Work queue, 1,000,000 keys: CPU",
      unit: "ms",
      ours: await throughQueue(1e6, plain),
      against: { name: "10 × 100,000", value: 10 * (await throughQueue(1e5, plain)) },
    },
    {
      work: "A bare Set, 1,000,000 keys: CPU",
      unit: "ms",
      ours: await throughSet(1e6),
      against: { name: "10 × 100,000", value: 10 * (await throughSet(1e5)) },
    },
    {
      work: "Work queue, 100,000 delayed keys: CPU",
      unit: "ms",
      ours: await throughQueue(1e5, delayed),
      against: { name: "10 × 10,000", value: 10 * (await throughQueue(1e4, delayed)) },
    },
    {
      work: "Importing kubeloom and kubeloom/kubernetes: CPU",
      unit: "ms",
      ours: importCpu(".", "kubeloom", "kubeloom/kubernetes"),
      against: { name: "client-node", value: importCpu("peers", "@kubernetes/client-node") },
      target: { atMost: 0.25 },
    },
  ];
}

await printIfMain(import.meta.filename, benchmark);
