// The programs under test. They are kept in the user's cache, and are no dependencies of the package.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { run } from "../support/package.js";
import { root } from "../support/paths.js";

const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubeloom");

/** From conda-forge, by the folder that each gets. */
const CONDA = {
  "node-20": "nodejs=20",
  "node-22": "nodejs=22",
  "node-24": "nodejs=24",
  "bun-1.3": "bun=1.3",
};

/** From their makers' packages on npm. */
const NPM = {
  bun: "1.5.0",
  deno: "2.9.6",
  esbuild: "0.28.2",
  jest: "30.5.2",
  pnpm: "12.31.0",
  "ts-jest": "29.4.16",
  tsx: "4.23.18",
  typescript: "5.9.3",
};

/** Where those from npm are. */
export const modules = join(cache, "toolchains/node_modules");

/** The folder of a program from conda-forge, for `PATH`. */
export const binOf = (name: keyof typeof CONDA): string => join(cache, name, "bin");

/** No program looks for updates or reports its use, and npx installs nothing. */
export const quiet = {
  DO_NOT_TRACK: "1",
  DENO_NO_UPDATE_CHECK: "1",
  BUN_ENABLE_CRASH_REPORTING: "0",
  NO_UPDATE_NOTIFIER: "1",
  npm_config_update_notifier: "false",
  npm_config_yes: "false",
  pnpm_config_update_notifier: "false",
  pnpm_config_store_dir: join(cache, "toolchains/pnpm-store"),
  NO_COLOR: "1",
};

/** Installs what the cache lacks. */
export async function installPrograms(): Promise<void> {
  for (const [name, wanted] of Object.entries(CONDA)) {
    if (existsSync(join(binOf(name), name.split("-")[0]))) continue;
    const from = ["--override-channels", "--channel", "conda-forge", wanted];
    await run(root, ["micromamba", "create", "--yes", "--prefix", join(cache, name), ...from]);
  }

  const folder = join(modules, "..");
  // Bun, Deno and pnpm each put their binary in place with a script.
  const allowScripts = { bun: true, deno: true, pnpm: true };
  const manifest = JSON.stringify({ private: true, dependencies: NPM, allowScripts });
  const installed = join(folder, "installed.json");
  if (existsSync(installed) && readFileSync(installed, "utf8") === manifest) return;
  rmSync(installed, { force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), manifest);
  await run(folder, ["npm", "install"], quiet);
  writeFileSync(installed, manifest);
}
