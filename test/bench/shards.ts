import assert from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { findCondition } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { startControlPlane } from "kubeloom/testing";
import { mappings } from "../../generated/examples/gateway.example.com/v1/index.js";
import { bundle } from "../support/bundle.js";
import { printIfMain, type Row } from "./report.js";
import { inParallel } from "./subjects/in-parallel.js";

const COUNT = Number(process.env.BENCH_OBJECTS ?? 1000);
// Of the reconciles that write. With many more, an apiserver on the same few cores is the limit, whatever the replicas do.
const WORKERS = Number(process.env.BENCH_WORKERS ?? 2);
const WAIT_MS = 50;
const SHARDS = 64;
const REPLICAS = 4;
const IDLE_MS = 10_000;
const PATIENCE_MS = 180_000;

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

async function ask(child) {
  child.send("figures");
  return (await once(child, "message", { signal: AbortSignal.timeout(PATIENCE_MS) }))[0];
}

/** Resolves when the replicas' figures all pass a test. */
async function until(children, passes) {
  for (const began = performance.now(); ; await delay(20)) {
    if (passes(await Promise.all(children.map(ask)))) return;
    assert(performance.now() - began < PATIENCE_MS, "The replicas do not get there");
  }
}

/** One replica without shards beside four with them, and what their Leases cost. */
export default async function benchmark(): Promise<Row[]> {
  const plane = await startControlPlane({ crds: ["apis/mapping"] });
  const built = await bundle("test/bench/subjects/sharded.ts");
  const started = [];
  const client = plane.connection.client(mappings, "default");
  const triggers = plane.connection.client(configMaps, "default");

  async function start(shards?: number) {
    const settings = {
      kubeconfig: plane.kubeconfigPath,
      shards,
      workers: WORKERS,
      waitMs: WAIT_MS,
    };
    const child = spawn(process.execPath, [built.path, JSON.stringify(settings)], {
      env: {},
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    started.push(child);
    await once(child, "message", { signal: AbortSignal.timeout(PATIENCE_MS) });
    return child;
  }

  /** The seconds until every object has had a reconcile that only waits. */
  async function waitOut(children) {
    const began = performance.now();
    await triggers.create({ metadata: { name: "wait" } });
    await until(children, (all) => sum(all.map(({ waited }) => waited)) >= COUNT);
    const seconds = (performance.now() - began) / 1000;
    await triggers.delete("wait");
    return seconds;
  }

  /** The seconds from the trigger until the server has every object's new status. */
  async function converge(shards?: number) {
    const { resourceVersion } = (await client.list()).metadata;
    const done = new Set();
    const began = performance.now();
    await triggers.create({ metadata: { name: "write" } });
    const signal = AbortSignal.timeout(PATIENCE_MS);
    for await (const { object } of client.watch({ resourceVersion, signal })) {
      if (findCondition(object, "Done")?.message === `${shards}`) done.add(object.metadata.name);
      if (done.size === COUNT) break;
    }
    assert.equal(done.size, COUNT, "The objects do not converge");
    const seconds = (performance.now() - began) / 1000;
    await triggers.delete("write");
    return seconds;
  }

  try {
    await inParallel(COUNT, 16, (index) =>
      client.create({
        metadata: { name: `app-${index}` },
        spec: { prefix: `/app-${index}/`, selector: { app: `app-${index}` }, port: 80 },
      }),
    );
    const single = await start();
    await until([single], ([{ leads }]) => leads);
    const alone = { waits: await waitOut([single]), writes: await converge() };
    single.kill("SIGTERM");
    await once(single, "exit");

    const replicas = await Promise.all(Array.from({ length: REPLICAS }, () => start(SHARDS)));
    await until(replicas, (all) => all.every(({ held }) => held === SHARDS / REPLICAS));
    const before = await Promise.all(replicas.map(ask));
    await delay(IDLE_MS);
    const after = await Promise.all(replicas.map(ask));
    const rate = (name: string) =>
      sum(after.map((each, index) => each[name] - before[index][name])) / (IDLE_MS / 1000);
    const together = { waits: await waitOut(replicas), writes: await converge(SHARDS) };

    const [first, ...others] = replicas;
    const stoppedAt = performance.now();
    first.kill("SIGTERM");
    await until(others, (all) => sum(all.map(({ held }) => held)) === SHARDS);
    const handoverMs = performance.now() - stoppedAt;

    const speed = (kind: keyof typeof alone, how: string): Row => ({
      work: `${REPLICAS} replicas wait ${WAIT_MS} ms for each object ${how}`,
      unit: "objects/s",
      ours: COUNT / together[kind],
      against: { name: "one replica", value: COUNT / alone[kind] },
      target: { atLeast: 3.2 },
    });
    const idle = `${SHARDS} shards on ${REPLICAS} idle replicas`;
    return [
      speed("waits", "with the default 10 workers"),
      speed("writes", `and write a status, with ${WORKERS} workers`),
      { work: `${idle}, writes of Leases in all`, unit: "a second", ours: rate("writes") },
      { work: `${idle}, reads of Leases in all`, unit: "a second", ours: rate("reads") },
      {
        work: `${idle}, watches of Leases by each`,
        unit: "watches",
        ours: Math.max(...after.map(({ watches }) => watches)),
      },
      { work: `${idle}, CPU of each`, unit: "ms a second", ours: rate("cpuMs") / REPLICAS },
      {
        work: "All shards are served after a clean stop",
        unit: "ms",
        ours: handoverMs,
        target: { atMost: 2000 },
      },
    ];
  } finally {
    for (const child of started) child.kill("SIGKILL");
    await Promise.all([plane.stop(), built.remove()]);
  }
}

await printIfMain(import.meta.filename, benchmark);
