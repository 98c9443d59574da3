import { startControlPlane } from "kubeloom/testing";
import { printIfMain, type Row } from "./report.js";
import { pods } from "./subjects/kinds.ts";
import { dataMaker, store } from "./support/data.js";
import { medians, startSubject, type SubjectName } from "./support/subject.js";

const RUNS = 3;
const REQUESTS = { get: 4000, create: 2000, patch: 2000, apply: 2000 };

/** The client's CPU for one request about a pod, with 32 in flight, after a quarter of them as warm-up. */
export default async function benchmark(): Promise<Row[]> {
  await using plane = await startControlPlane();
  const data = dataMaker(Number(process.env.BENCH_SEED ?? 1));
  const stored = data.pods(500);
  await store(plane.connection, pods, stored);
  const rows: Row[] = [];
  for (const [verb, count] of Object.entries(REQUESTS)) {
    const peers: SubjectName[] = ["client-node, reusing its connection", "client-node"];
    if (verb === "get") peers.push("fluent client");
    const all = await medians(["kubeloom", ...peers], RUNS, async (name) => {
      const objects =
        verb === "create"
          ? data.pods(count)
          : Array.from({ length: count }, (_, index) => stored[index % stored.length]);
      const bodies = objects.map(({ metadata, spec }) => ({
        apiVersion: "v1",
        kind: "Pod",
        metadata,
        spec,
      }));
      using subject = await startSubject(name, plane.kubeconfigPath);
      return { cpu: await subject.call("requests", verb, bodies) };
    });
    for (const name of peers) {
      const against = { name, value: all[name].cpu };
      rows.push({
        work: `${verb}, 32 in flight: CPU`,
        unit: "µs",
        ours: all.kubeloom.cpu,
        against,
        ...(name === "client-node" && { target: { atMost: 0.125 } }),
      });
    }
  }
  return rows;
}

await printIfMain(import.meta.filename, benchmark);
