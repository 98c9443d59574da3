import { resolve } from "node:path";
import { generate, type GenerateResult } from "../generate.js";
import { displayPath } from "../sources/inputs.js";
import type { GenerateFlags } from "./generate.js";
import { findConfigFile, loadPlan, type Plan } from "./load-config.js";
import { progressLine } from "./report.js";

const count = (number: number, noun: string): string =>
  `${number} ${noun}${number === 1 ? "" : "s"}`;

/** Runs `kubeloom generate`. */
export async function runGenerate(flags: GenerateFlags): Promise<void> {
  const configFile = findConfigFile(flags);
  const load = (): Promise<Plan> => loadPlan(flags, configFile);
  if (!flags.watch) return runPlan(await load(), flags.check);
  const { watch } = await import("./watch.js");
  await watch(configFile, load, (plan) => runPlan(plan));
}

async function runPlan({ configs, cwd }: Plan, check = false): Promise<void> {
  for (const config of configs) {
    const start = performance.now();
    const progress = progressLine();
    const result = await generate({ ...config, cwd, check, onProgress: progress.show }).finally(
      progress.clear,
    );
    for (const note of result.notes) console.warn(`note: ${note}`);
    const out = displayPath(resolve(cwd, config.out));
    if (check) reportCheck(result, out);
    else reportRun(result, out, performance.now() - start);
  }
}

function reportRun(
  { kinds, groupVersions, written, removed, unchanged }: GenerateResult,
  out: string,
  ms: number,
): void {
  const files = `${count(written.length, "file")} written, ${unchanged.length} unchanged, ${removed.length} removed`;
  const what = `${count(kinds, "kind")} in ${count(groupVersions.length, "group-version")}`;
  console.log(`Generated ${what} into ${out}: ${files} (${(ms / 1000).toFixed(1)} s)`);
}

function reportCheck({ written, removed, unchanged }: GenerateResult, out: string): void {
  const stale = written.length + removed.length;
  if (stale === 0) return console.log(`${out} is up to date (${count(unchanged.length, "file")})`);
  for (const path of written) console.error(`stale: ${displayPath(path)}`);
  for (const path of removed) console.error(`stale: ${displayPath(path)} (no longer generated)`);
  console.error(
    `error: ${count(stale, "file")} out of date; run \`kubeloom generate\` without --check`,
  );
  process.exitCode = 1;
}
