import assert from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { isConditionTrue } from "kubeloom/controller";
import { startControlPlane } from "kubeloom/testing";
import { mappings } from "../../generated/examples/gateway.example.com/v1/index.js";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { bundle } from "../support/bundle.js";
import { median, printIfMain, type Row } from "./report.js";
import { inParallel } from "./subjects/in-parallel.js";
import { compareOperators } from "./support/whole-operator.js";

const COUNT = 500;
const IDLE_MS = 5000;
const TAKEOVERS = 5;
const PATIENCE_MS = 15 * 60_000;

/** Runs the bundled operator with default timings, and reads its figures from its own metrics. */
async function startOperator(built, kubeconfig: string) {
  const address = { host: "127.0.0.1", port: await freePort() };
  const config = join(built.folder, `${address.port}.json`);
  writeFileSync(config, JSON.stringify({ health: address, metrics: address }));
  const flags = ["--config", config, "--kubeconfig", kubeconfig, "--namespace", "mapping"];
  const child = spawn(process.execPath, [built.path, ...flags], {
    env: {},
    stdio: ["ignore", "ignore", "pipe"],
  });
  const get = (path: string) =>
    fetch(`http://127.0.0.1:${address.port}${path}`).then(
      (response) => response.text(),
      () => "",
    );
  const elected = new Promise<number>((resolve) =>
    createInterface(child.stderr).on(
      "line",
      (line) => line.includes("now the leader") && resolve(performance.now()),
    ),
  );

  /** Returns a function that sums the series which match a pattern. */
  async function scrape() {
    const lines = (await get("/metrics")).split("\n");
    const sum = (pattern: RegExp) =>
      lines
        .filter((line) => pattern.test(line))
        .reduce((total, line) => total + Number(line.split(" ").at(-1)), 0);
    return {
      reconciles: sum(/^controller_runtime_reconcile_total/),
      busy: sum(/^(workqueue_depth|controller_runtime_active_workers)/),
      // Of the operator's writes, only those to its Lease are PUTs.
      writes: sum(/^rest_client_requests_total.*method="(POST|PATCH|DELETE)"/),
    };
  }

  async function until(done: () => Promise<boolean>) {
    for (const began = performance.now(); !(await done()); await delay(500))
      assert(
        child.exitCode === null && performance.now() - began < PATIENCE_MS,
        "The operator ended or hangs",
      );
  }

  return {
    child,
    elected,
    scrape,
    ready: () => until(async () => (await get("/readyz")) === "ok"),
    async settled() {
      await until(() => scrape().then(({ reconciles, busy }) => reconciles >= COUNT && busy === 0));
      return scrape();
    },
  };
}

/** The Mapping example as a process: idling, restarting and handing over. */
async function example(): Promise<Row[]> {
  const plane = await startControlPlane({ crds: ["apis/mapping"] });
  const built = await bundle("examples/mapping/main.ts");
  const started = [];
  try {
    await plane.apply("examples/mapping/manifests");
    const kubeconfig = await plane.kubeconfigFor({
      serviceAccount: "mapping",
      namespace: "mapping",
    });
    const start = async () => {
      started.push(await startOperator(built, kubeconfig));
      return started.at(-1);
    };
    const client = plane.connection.client(mappings, "default");
    await inParallel(COUNT, 16, (index) =>
      client.create({
        metadata: { name: `app-${index}` },
        spec: {
          prefix: `/app-${index}/`,
          selector: { app: `app-${index}` },
          port: 8000 + (index % 100),
        },
      }),
    );

    let leader = await start();
    const converged = await leader.settled();
    const { items } = await client.list();
    assert.equal(items.filter((each) => isConditionTrue(each, "Ready")).length, COUNT);

    // Events that were queued are still on their way.
    let before = converged;
    for (let last; last?.writes !== before.writes; before = await leader.scrape()) {
      last = before;
      await delay(1000);
    }
    await delay(IDLE_MS);
    const idle = await leader.scrape();

    const takeovers = [];
    let restarted;
    for (let round = 0; round < TAKEOVERS; round++) {
      const standby = await start();
      await standby.ready();
      const stoppedAt = performance.now();
      leader.child.kill("SIGTERM");
      await once(leader.child, "exit");
      takeovers.push((await standby.elected) - stoppedAt);
      restarted = await (leader = standby).settled();
    }

    const many = `${COUNT.toLocaleString("en")} Mappings`;
    const none = { atMost: 0 };
    return [
      {
        work: `Idle for ${IDLE_MS / 1000} s, besides the Lease`,
        unit: "writes",
        ours: idle.writes - before.writes,
        target: none,
      },
      {
        work: `Restart over ${many}, besides the Lease`,
        unit: "writes",
        ours: restarted.writes,
        target: none,
      },
      {
        work: "Takeover after a clean stop",
        unit: "ms",
        ours: median(takeovers),
        target: { atMost: 1000 },
      },
    ];
  } finally {
    for (const { child } of started) child.kill("SIGKILL");
    await Promise.all([plane.stop(), built.remove()]);
  }
}

/** What a whole operator costs, beside the released version, and how it behaves when there is no work. */
export default async function benchmark(): Promise<Row[]> {
  return [...(await compareOperators()), ...(await example())];
}

await printIfMain(import.meta.filename, benchmark);
