// The process in which one client is measured. Node runs it as it is, against the built package.
// A subject's module exports `open(kubeconfig)`, whose result has `sync(resource, onUpdate)` and
// perhaps the verbs; the parent calls the commands below over IPC.
import { readFileSync, writeFileSync } from "node:fs";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as delay } from "node:timers/promises";
import { cpuMs } from "../report.ts";
import { inParallel } from "./in-parallel.ts";

const MB = 2 ** 20;
const [module, kubeconfig] = process.argv.slice(2);
const client = await (await import(module)).open(kubeconfig);

/** Buffers and strings outside the heap count too. */
function heapMb() {
  gc();
  gc();
  const { heapUsed, external } = process.memoryUsage();
  return (heapUsed + external) / MB;
}

/** Linux can start the peak afresh. Elsewhere it is the process's own, imports included. */
function peakRss() {
  if (process.platform !== "linux") return () => process.resourceUsage().maxRSS / 1024;
  writeFileSync("/proc/self/clear_refs", "5");
  return () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]) / 1024;
}

const baseHeap = heapMb();
const baseRss = process.memoryUsage.rss() / MB;

async function measure(work) {
  const stalls = monitorEventLoopDelay({ resolution: 5 });
  const peak = peakRss();
  stalls.enable();
  await delay(15);
  const before = cpuMs();
  const result = await work();
  const cpu = cpuMs() - before;
  // The delay is recorded only once the loop has turned again.
  await delay(15);
  stalls.disable();
  return { result, cpu, stall: stalls.max / 1e6, rss: peak() - baseRss, heap: heapMb() - baseHeap };
}

let updates = 0;
let goal = { count: Infinity, reached() {} };
const onUpdate = () => ++updates === goal.count && goal.reached();
const updatesReach = (count) =>
  new Promise((reached) => (goal = { count: updates + count, reached }));

const commands = {
  sync: (resource) => measure(() => client.sync(resource, onUpdate)),
  updates: (count) => measure(() => (process.send("ready"), updatesReach(count))),
  relist: () => measure(() => client.relist()),
  resync: (count) => measure(() => (client.resync(onUpdate), updatesReach(count))),
  async requests(verb, objects) {
    const warmUp = objects.length >> 2;
    await inParallel(warmUp, 32, (index) => client[verb](objects[index]));
    const { cpu } = await measure(() =>
      inParallel(objects.length - warmUp, 32, (index) => client[verb](objects[warmUp + index])),
    );
    return (cpu * 1000) / (objects.length - warmUp);
  },
};

process.on("message", async ([name, ...values]) =>
  process.send({ value: await commands[name](...values) }),
);
process.on("disconnect", () => process.exit());
process.send("ready");
