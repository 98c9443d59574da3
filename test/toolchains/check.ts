// What hack/check-toolchains runs.
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { pack } from "../support/package.js";
import { startCluster } from "./cluster.js";
import { rowOf, tableRows, writeTable } from "./page.js";
import { installPrograms } from "./programs.js";
import { installWithNpm, tryToolchain } from "./project.js";
import { toolchains } from "./toolchains.js";

const { write, only = "" } = parseArgs({
  options: { write: { type: "boolean" }, only: { type: "string" } },
}).values;
const chosen = toolchains.filter(({ name }) => name.toLowerCase().includes(only.toLowerCase()));
if (chosen.length === 0) throw new Error(`No toolchain has "${only}" in its name`);
if (write && only) throw new Error("--write needs every row, so it cannot go with --only");

const folder = mkdtempSync(join(tmpdir(), "kubeloom-toolchains-"));
process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

const installed = join(folder, "npm");
async function prepare() {
  const [packed] = await Promise.all([pack(join(folder, "package")), installPrograms()]);
  await installWithNpm(installed, packed.tarball);
  return packed;
}

const [packed, cluster] = await Promise.all([prepare(), startCluster()]);
// These caches would grow by a copy of the package with every run.
const caches = { BUN_INSTALL_CACHE_DIR: join(folder, "bun"), DENO_DIR: join(folder, "deno") };
const shared = { ...packed, installed, env: { ...cluster.env, ...caches, TMPDIR: folder } };

const documented = tableRows();
const rows = [];
const waiting = chosen.entries();
async function work() {
  for (const [index, toolchain] of waiting) {
    const { name, result, log } = await tryToolchain(join(folder, `${index}`), toolchain, shared);
    rows[index] = rowOf(name, toolchain.section, result);
    console.log(`${name}: ${result}`);
    if (!documented.includes(rows[index]) && result !== "Passes") console.log(log);
  }
}
await Promise.all(Array.from({ length: Math.min(availableParallelism(), 4) }, work));
await cluster.stop();

if (write) await writeTable(rows);
const table = tableRows();
const faults = [
  ...rows.filter((row) => !table.includes(row)).map((row) => `The table lacks  ${row}`),
  ...table.filter((row) => !only && !rows.includes(row)).map((row) => `No run gave      ${row}`),
  ...(cluster.unencrypted() > 0 ? ["A request for an https server was sent unencrypted"] : []),
];
console.log(faults.join("\n") || "docs/toolchains.md agrees with this run.");
process.exitCode = faults.length > 0 ? 1 : 0;
