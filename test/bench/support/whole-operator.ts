import assert from "node:assert";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { isConditionTrue } from "kubeloom/controller";
import { startControlPlane } from "kubeloom/testing";
import { extract } from "tar";
import { mappings } from "../../../generated/examples/gateway.example.com/v1/index.js";
import { type Bundle, bundle } from "../../support/bundle.js";
import { shippedSettings } from "../../support/node-settings.js";
import { root } from "../../support/paths.js";
import { median, type Row } from "../report.js";
import { inParallel } from "../subjects/in-parallel.js";

const RELEASED = "8983898";
const SUBJECT = "test/bench/subjects/operator.ts";
const COUNT = Number(process.env.BENCH_OBJECTS ?? 10_000);
const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);
const PATIENCE_MS = 15 * 60_000;

/** One way to start the operator. */
interface Start {
  readonly built: Bundle;
  readonly flags?: string[];
  readonly env?: Record<string, string>;
}

interface Cost {
  readonly reconciles: number;
  readonly cpuMs: number;
  readonly peakMb: number;
}

/** The same operator over the released source and its own dependencies. It needs the repository's history. */
async function bundleReleased(): Promise<Bundle> {
  const cwd = mkdtempSync(join(tmpdir(), "kubeloom-released-"));
  try {
    const file = join(cwd, "released.tar");
    execFileSync("git", ["archive", "--output", file, RELEASED], { cwd: root });
    await extract({ file, cwd });
    execFileSync("npm", ["ci", "--omit=dev", "--ignore-scripts", "--no-audit"], { cwd });
    cpSync(join(root, SUBJECT), join(cwd, SUBJECT));
    const built = await bundle(join(cwd, SUBJECT));
    assert(!built.inputs.some((path) => path.startsWith("runtime/")), "It took today's source");
    return built;
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

/** Runs the operator until it has reconciled everything and has gone quiet. */
async function costOf({ built, flags = [], env = {} }: Start, kubeconfig: string): Promise<Cost> {
  const args = [...flags, built.path, "--kubeconfig", kubeconfig, "--log-level", "warn"];
  const child = spawn(process.execPath, args, {
    env,
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  const exited = once(child, "exit");
  const signal = AbortSignal.timeout(PATIENCE_MS);
  try {
    for (let last; ;) {
      await delay(500);
      child.send("cost", () => {});
      const [cost] = await Promise.race([once(child, "message", { signal }), exited]);
      assert(cost?.cpuMs, "The operator ended");
      if (cost.reconciles >= COUNT && cost.reconciles === last) return cost;
      last = cost.reconciles;
    }
  } finally {
    // After a clean stop, the next process need not wait for the Lease.
    child.kill(signal.aborted ? "SIGKILL" : "SIGTERM");
    if (child.connected) child.disconnect();
    await exited;
  }
}

/** Converges new objects on a control plane of their own, and then restarts over them. */
async function measure(start: Start): Promise<{ first: Cost; restart: Cost }> {
  const plane = await startControlPlane({ crds: [join(root, "apis/mapping")] });
  try {
    const client = plane.connection.client(mappings, "default");
    await inParallel(COUNT, 32, (index) => {
      const name = `app-${index}`;
      const spec = { prefix: `/${name}/`, selector: { app: name }, port: 8000 + (index % 100) };
      return client.create({ metadata: { name }, spec });
    });
    const first = await costOf(start, plane.kubeconfigPath);
    const { items } = await client.list();
    assert.equal(items.filter((each) => isConditionTrue(each, "Ready")).length, COUNT);
    return { first, restart: await costOf(start, plane.kubeconfigPath) };
  } finally {
    await plane.stop();
  }
}

/** Custom resources that each own a ConfigMap and report a condition, today and as released. */
export async function compareOperators(): Promise<Row[]> {
  const [before, built] = await Promise.all([bundleReleased(), bundle(SUBJECT)]);
  const { flags, env } = shippedSettings();
  const starts: Record<string, Start> = {
    released: { built: before },
    plain: { built },
    scaffolded: { built, flags, env: { ...env, DEPLOYED: "true" } },
  };
  const runs = { released: [], plain: [], scaffolded: [] };
  try {
    for (let round = 0; round < ROUNDS; round++)
      for (const [name, start] of Object.entries(starts)) runs[name].push(await measure(start));
  } finally {
    await Promise.all([before.remove(), built.remove()]);
  }

  const many = `${COUNT.toLocaleString("en")} objects`;
  const row = (work: string, name: string, phase: string, figure: keyof Cost): Row => {
    const of = (name: string) => median(runs[name].map((run) => run[phase][figure]));
    const unit = { cpuMs: "ms", peakMb: "MB", reconciles: "runs" }[figure];
    return { work, unit, ours: of(name), against: { name: RELEASED, value: of("released") } };
  };
  const scaffolded = "as the scaffold starts it";
  const peak = row(
    `An operator converges ${many}, ${scaffolded}: peak RSS`,
    "scaffolded",
    "first",
    "peakMb",
  );
  return [
    {
      ...row(`An operator converges ${many}: CPU`, "plain", "first", "cpuMs"),
      target: { atMost: 0.7 },
    },
    // A target beside a peer would bound the ratio.
    { work: peak.work, unit: peak.unit, ours: peak.ours, target: { atMost: 105 } },
    { ...peak, work: "The same, beside the released scaffold" },
    row(`The same, ${scaffolded}: CPU`, "scaffolded", "first", "cpuMs"),
    row("The same, with no flags for Node: peak RSS", "plain", "first", "peakMb"),
    row("The same: reconciles", "plain", "first", "reconciles"),
    row(`It restarts over ${many}: CPU`, "plain", "restart", "cpuMs"),
    row(`The same, ${scaffolded}: peak RSS`, "scaffolded", "restart", "peakMb"),
  ];
}
