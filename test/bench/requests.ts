import { startControlPlane } from "kubeloom/testing";
import { printIfMain, type Row } from "./report.js";
import { pods } from "./subjects/kinds.ts";
import { dataMaker, store } from "./support/data.js";
import { medians, startSubject, type SubjectName } from "./support/subject.js";

const RUNS = Math.min(Number(process.env.BENCH_RUNS ?? 3), 3);
const SCALE = Number(process.env.BENCH_OBJECTS ?? 10_000) / 10_000;
/** The gets come first, and warm up what the other verbs share with them. */
const REQUESTS = { get: 4000, create: 1000, patch: 1000, apply: 1000 };

const REUSING = "client-node, reusing its connection";
/** Most of their cost is a handshake for each request, which fewer requests show as well. */
const SHARES = { "client-node": 1 / 3, "fluent client": 1 / 4 };

/** The client's CPU for one request about a pod, with 32 in flight, after a quarter of them as warm-up. */
export default async function benchmark(): Promise<Row[]> {
  await using plane = await startControlPlane();
  const data = dataMaker(Number(process.env.BENCH_SEED ?? 1));
  const stored = data.pods(Math.ceil(500 * SCALE));
  await store(plane.connection, pods, stored);
  const bodies = (verb: string, count: number) =>
    (verb === "create"
      ? data.pods(count)
      : Array.from({ length: count }, (_, index) => stored[index % stored.length])
    ).map(({ metadata, spec }) => ({ apiVersion: "v1", kind: "Pod", metadata, spec }));

  const peers: SubjectName[] = [REUSING, "client-node", "fluent client"];
  const all = await medians(["kubeloom", ...peers], RUNS, async (name) => {
    using subject = await startSubject(name, plane.kubeconfigPath);
    const costs: Record<string, number> = {};
    for (const verb of name === "fluent client" ? ["get"] : Object.keys(REQUESTS)) {
      const count = Math.ceil(REQUESTS[verb] * SCALE * (SHARES[name] ?? 1));
      costs[verb] = await subject.call("requests", verb, bodies(verb, count));
    }
    return costs;
  });
  return Object.keys(REQUESTS).flatMap((verb) =>
    peers
      .filter((name) => verb in all[name])
      .map((name) => ({
        work: `${verb}, 32 in flight: CPU`,
        unit: "µs",
        ours: all.kubeloom[verb],
        against: { name, value: all[name][verb] },
        ...(name === "client-node" && { target: { atMost: 0.125 } }),
      })),
  );
}

await printIfMain(import.meta.filename, benchmark);
