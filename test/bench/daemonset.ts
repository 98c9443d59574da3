import assert from "node:assert";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { startControlPlane } from "kubeloom/testing";
import { sampleKey, sampleLine } from "../../examples/authorized-key/samples.js";
import { Clientset } from "../../generated/examples/index.js";
import { deploy, type Pod } from "../support/authorized-key.js";
import { bundle } from "../support/bundle.js";
import { median, printIfMain, type Row } from "./report.js";

const RUNS = 5;
const IDLE_MS = 1500;
const IDLE_NODE = "console.error('up'); setInterval(() => {}, 1e6)";

const residentMb = (pid: number | undefined): number =>
  Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])) / 1024;

/** The median time from a process's start until it first prints, and its memory once idle. */
async function measure(start: () => Pod, check?: () => void): Promise<{ ms: number; mb: number }> {
  const runs = [];
  for (let run = 0; run < RUNS; run++) {
    const began = performance.now();
    const child = start();
    try {
      await once(child.stderr, "data", { signal: AbortSignal.timeout(30_000) });
      const ms = performance.now() - began;
      check?.();
      await delay(IDLE_MS);
      runs.push({ ms, mb: residentMb(child.pid) });
    } finally {
      child.kill("SIGKILL");
    }
  }
  return { ms: median(runs.map(({ ms }) => ms)), mb: median(runs.map(({ mb }) => mb)) };
}

/** The bundled AuthorizedKey controller's start and idle memory, beside a Node that does nothing. */
export default async function benchmark(): Promise<Row[]> {
  const plane = await startControlPlane();
  const built = await bundle("examples/authorized-key/main.ts");
  try {
    const { startPod } = await deploy(plane, built);
    const keys = new Clientset(plane.connection).nodeV1alpha1.authorizedKeys();
    const folder = mkdtempSync(join(built.folder, "ssh-"));
    const file = join(folder, "authorized_keys");
    const name = "idle Node";
    const floor = await measure(() =>
      spawn(process.execPath, ["-e", IDLE_NODE], { env: {}, stdio: ["ignore", "ignore", "pipe"] }),
    );

    const rows: Row[] = [
      { work: "DaemonSet bundle", unit: "kB", ours: statSync(built.path).size / 1000 },
    ];
    let created = 0;
    for (const count of [10, 1000]) {
      for (; created < count; created++) {
        const metadata = { name: `user-${created}` };
        await keys.create({ metadata, data: { key: sampleKey(metadata.name) } });
      }
      const { ms, mb } = await measure(
        () => {
          writeFileSync(file, "");
          return startPod(folder);
        },
        () => assert(readFileSync(file, "utf8").includes(sampleLine(`user-${count - 1}`))),
      );
      rows.push(
        {
          work: `DaemonSet start to file written, ${count} keys`,
          unit: "ms",
          ours: ms,
          against: { name, value: floor.ms },
        },
        {
          work: `DaemonSet idle RSS, ${count} keys`,
          unit: "MB",
          ours: mb,
          against: { name, value: floor.mb },
        },
      );
    }
    return rows;
  } finally {
    await Promise.all([plane.stop(), built.remove()]);
  }
}

await printIfMain(import.meta.filename, benchmark);
