// One kind as a CRD, and served by the reports example over PostgreSQL, through the same apiserver.
// Neither database waits for the disk. Both are filled directly, with copies of one stored report.
import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createLogger } from "kubeloom";
import { memoryStorage } from "kubeloom/apiserver";
import { generate } from "kubeloom/generator";
import { loadManifests } from "kubeloom/manifests";
import { type ControlPlane, startControlPlane } from "kubeloom/testing";
import { KIND, reportApis } from "../../examples/reports/apis.js";
import { openPool } from "../../examples/reports/postgres/pool.js";
import { scanReports } from "../../generated/reports/reports.example.com/v1/index.js";
import { bundle } from "../support/bundle.js";
import { root } from "../support/paths.js";
import { startPostgres } from "../support/postgres.js";
import { installReports, replicaOf } from "../support/reports.js";
import { median, printIfMain, type Row } from "./report.js";
import { inParallel } from "./subjects/in-parallel.js";

const SIZES = (process.env.BENCH_SIZES ?? "10000,100000").split(",").map(Number);
const WRITES = 500;
const RUNS = 3;
const CRD_GROUP = "crd.example.com";

const spec = {
  image: "web:1.4.0",
  scanner: "bench",
  findings: Array.from({ length: 10 }, (_, i) => ({
    id: `EXAMPLE-${1000 + i}`,
    package: `library-${i}`,
    description: "A long header overruns a buffer, and the process ends.",
  })),
};

async function installCrd(plane: ControlPlane): Promise<void> {
  const cwd = await mkdtemp(join(tmpdir(), "kubeloom-bench-"));
  await generate({ cwd, types: join(root, "apis/reports"), out: "out", crdsOut: "crds" });
  const text = JSON.stringify(await loadManifests(join(cwd, "crds")));
  await plane.apply(...JSON.parse(text.replaceAll(scanReports.group, CRD_GROUP)));
  await rm(cwd, { recursive: true });
}

function copiesOf(report, from: number, to: number) {
  const { resourceVersion: _, ...metadata } = report.metadata;
  return Array.from({ length: to - from }, (_, i) => {
    const name = `copy-${from + i}`;
    const copy = { ...report, metadata: { ...metadata, name, uid: randomUUID() } };
    return { key: `default/${name}`, body: JSON.stringify(copy) };
  });
}

async function seconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

async function writeRates(client) {
  const each = async (write: (name: string) => Promise<unknown>) =>
    WRITES / (await seconds(() => inParallel(WRITES, 32, (i) => write(`timed-${i}`))));
  const create = await each((name) => client.create({ metadata: { name }, spec }));
  const patch = await each((name) => client.patch(name, { spec: { scanner: "again" } }));
  await each((name) => client.delete(name));
  return { create, patch };
}

async function pageTimes(client, size: number): Promise<number[]> {
  const times = [];
  let [token, count] = [undefined, 0];
  do {
    const time = await seconds(async () => {
      const { items, metadata } = await client.listPage({ limit: 500, continue: token });
      [token, count] = [metadata.continue, count + items.length];
    });
    times.push(time);
  } while (token);
  if (count !== size + 1) throw new Error(`A list gave ${count} of ${size + 1} reports`);
  return times;
}

/** Writes and lists, at each size. */
export async function benchmark(): Promise<Row[]> {
  await using postgres = await startPostgres();
  await using plane = await startControlPlane({
    apis: reportApis(memoryStorage()),
    serveApis: false,
  });
  const [built, database] = [
    await bundle("examples/reports/main.ts"),
    await postgres.newDatabase(),
  ];
  const setting = { program: built.path, kubeconfig: await installReports(plane), database };
  const replica = await replicaOf(plane, setting, plane.apiEndpoint.port);
  const pool = openPool(database, createLogger());
  const rows: Row[] = [];
  try {
    await replica.start();
    await Promise.all([plane.waitForApis(), installCrd(plane)]);
    const served = plane.connection.client(scanReports, "default");
    const custom = plane.connection.client({ ...scanReports, group: CRD_GROUP }, "default");
    const first = { metadata: { name: "first" }, spec };
    const [inTable, inEtcd] = [await served.create(first), await custom.create(first)];

    async function fill(from: number, to: number): Promise<void> {
      for (const { key, body } of copiesOf(inTable, from, to))
        await pool.query("SELECT kube_write($1, $2, NULL, $3)", [KIND, Buffer.from(key), body]);
      const success = copiesOf(inEtcd, from, to).map(({ key, body }) => ({
        requestPut: { key: btoa(`/registry/${CRD_GROUP}/scanreports/${key}`), value: btoa(body) },
      }));
      const body = JSON.stringify({ success });
      await (await fetch(`${plane.etcdUrl}/v3/kv/txn`, { method: "POST", body })).text();
    }

    let filled = 0;
    for (const size of SIZES) {
      for (; filled < size; filled += 100) await fill(filled, filled + 100);
      const at = `${size.toLocaleString("en")} reports`;
      const add = (work: string, unit: string, [ours, value]: number[]) =>
        rows.push({ work: `${at}: ${work}`, unit, ours, against: { name: "CRD", value } });
      const rates = [[], []];
      for (let run = 0; run < RUNS; run++)
        for (const [i, client] of [served, custom].entries())
          rates[i].push(await writeRates(client));
      for (const verb of ["create", "patch"])
        add(
          `${verb}, 32 in flight`,
          "/s",
          rates.map((runs) => median(runs.map((run) => run[verb]))),
        );
      const pages = [await pageTimes(served, size), await pageTimes(custom, size)];
      add(
        "a page of 500",
        "ms",
        pages.map((times) => median(times) * 1000),
      );
      add(
        "all pages",
        "s",
        pages.map((times) => times.reduce((sum, time) => sum + time)),
      );
      rows.push({
        work: `${at}: the server's peak RSS`,
        unit: "MB",
        ours: replica.peakMegabytes(),
      });
    }
  } finally {
    await Promise.all([replica.kill(), pool.end(), built.remove()]);
  }
  return rows;
}

await printIfMain(import.meta.filename, benchmark);
