import { fork } from "node:child_process";
import { on } from "node:events";
import { fileURLToPath } from "node:url";
import { median } from "../report.js";

const at = (path: string) => fileURLToPath(new URL(path, import.meta.url));

const MODULES = {
  kubeloom: at("../subjects/kubeloom.ts"),
  "kubeloom, by pages": at("../subjects/kubeloom-paged.ts"),
  "client-node": at("../peers/client-node.ts"),
  "client-node, reusing its connection": at("../peers/client-node-reusing.ts"),
  "fluent client": at("../peers/fluent.ts"),
};

export type SubjectName = keyof typeof MODULES;

/** Milliseconds of CPU, the longest stall, and megabytes of RSS growth and retained heap. */
export interface Measured {
  cpu: number;
  stall: number;
  rss: number;
  heap: number;
  result: unknown;
}

/** Starts a client in a fresh process. */
export async function startSubject(name: SubjectName, kubeconfig: string) {
  const flags = process.env.BENCH_NODE_FLAGS?.split(" ") ?? [];
  const child = fork(at("../subjects/host.ts"), [MODULES[name], kubeconfig], {
    execArgv: ["--expose-gc", ...flags],
  });
  const messages = on(child, "message", { close: ["exit"] });
  const receive = async () => {
    const { value, done } = await messages.next();
    if (done) throw new Error(`${name} exited with ${child.exitCode}`);
    return value[0].value;
  };
  await receive();
  return {
    receive,
    /** Runs one of the commands of subjects/host.ts. */
    call: (...command: unknown[]) => (child.send(command), receive()),
    [Symbol.dispose]: () => void (child.connected && child.disconnect()),
  };
}

/** The median of each figure, for each subject. They take turns, so that drift hits all alike. */
export async function medians<Name extends SubjectName, Figures extends object = Measured>(
  names: readonly Name[],
  runs: number,
  measure: (name: Name, run: number) => Promise<Figures>,
): Promise<Record<Name, Figures>> {
  const results = new Map(names.map((name) => [name, [] as Figures[]]));
  for (let run = 0; run < runs; run++)
    for (const name of names) results.get(name).push(await measure(name, run));
  const middle = (all: Figures[]) =>
    Object.fromEntries(
      Object.keys(all[0]).map((figure) => [figure, median(all.map((each) => each[figure]))]),
    );
  return Object.fromEntries([...results].map(([name, all]) => [name, middle(all)]));
}
