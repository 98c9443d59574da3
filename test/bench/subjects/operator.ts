// It is bundled with this checkout and with the released one, so it uses only what both have.
import { readFileSync } from "node:fs";
import { condition, runOperator } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { mappings } from "../../../generated/examples/gateway.example.com/v1/index.js";

let reconciles = 0;

// Metrics would add their own cost, so the benchmark asks over IPC.
process.on("message", () => {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  const cpuMs = (userCPUTime + systemCPUTime) / 1000;
  // On Linux, maxRSS also counts the parent's memory, from before the exec.
  const status = process.platform === "linux" ? readFileSync("/proc/self/status", "utf8") : "";
  const peakMb = Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? maxRSS) / 1024;
  process.send({ reconciles, cpuMs, peakMb });
});

// What the scaffold's Deployment turns on.
const local = { host: "127.0.0.1", port: 0 };
const deployed = process.env.DEPLOYED && { leaderElection: true, health: local, metrics: local };

await runOperator({
  name: "bench",
  ...deployed,
  setup(manager) {
    manager
      .controller(mappings, { concurrency: 16 })
      .owns(configMaps)
      .reconcile(async (mapping, context) => {
        const { prefix, port } = mapping.spec;
        await context.applyOwned(configMaps, {
          metadata: { name: mapping.metadata.name },
          data: { prefix, port: String(port) },
        });
        const ready = condition(mapping, { type: "Ready", status: true, reason: "Applied" });
        await context.applyStatus({ conditions: [ready] });
        reconciles++;
      });
  },
});
