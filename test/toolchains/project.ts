// Takes one toolchain through its section of the page, in a new project.
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { basename, delimiter, join } from "node:path";
import { globSync } from "tinyglobby";
import { type Packed, run } from "../support/package.js";
import { recipeOf } from "./page.js";
import { binOf, modules, quiet } from "./programs.js";
import type { Toolchain } from "./toolchains.js";

/** The names in fixtures/src/checks.ts. One that never reports has failed. */
const CHECKS = ["get", "watch", "certificates", "HTTP/1.1", "exec", "manifests", "Manager"];

const COMMAND_LIMIT_MS = 300_000;
/** Well under the time after which an idle connection closes by itself. */
const EXIT_LIMIT_MS = 20_000;

/** What all the projects share. */
export interface Shared extends Packed {
  /** The folder of the project that `installWithNpm` made. */
  readonly installed: string;
  readonly env: NodeJS.ProcessEnv;
}

/** Installs the package once for all that use npm, beside the tools that a user would add. */
export async function installWithNpm(folder: string, tarball: string): Promise<void> {
  fs.mkdirSync(folder);
  fs.writeFileSync(join(folder, "package.json"), "{}");
  await run(folder, ["npm", "install", tarball, "@types/node@20"], quiet);
  for (const tool of ["jest", "ts-jest", ".bin/jest", ".bin/tsx", ".bin/esbuild"])
    fs.symlinkSync(join(modules, tool), join(folder, "node_modules", tool));
}

function mergeInto(file: string, settings: object): void {
  const merge = (base, added) => {
    for (const [key, value] of Object.entries(added))
      base[key] = value.constructor === Object ? merge(base[key] ?? {}, value) : value;
    return base;
  };
  const base = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : {};
  fs.writeFileSync(file, JSON.stringify(merge(base, settings)));
}

function createProject(folder: string, toolchain: Toolchain, shared: Shared): void {
  const { commands, settings } = recipeOf(toolchain.section);
  fs.cpSync(join(import.meta.dirname, "fixtures"), folder, { recursive: true });
  if (toolchain.installs) fs.cpSync(shared.tarball, join(folder, basename(shared.tarball)));
  else {
    fs.cpSync(join(shared.installed, "package.json"), join(folder, "package.json"));
    fs.symlinkSync(join(shared.installed, "node_modules"), join(folder, "node_modules"));
  }
  mergeInto(join(folder, "package.json"), toolchain.manifest);
  if (!toolchain.bare) for (const [file, json] of settings) mergeInto(join(folder, file), json);

  // A user's own imports end as the generated ones do.
  const chosen = /--import-extension (\w+)/.exec(commands.join("\n"))?.[1] ?? "js";
  for (const file of globSync("src/*.ts", { cwd: folder, absolute: true })) {
    const source = fs.readFileSync(file, "utf8");
    fs.writeFileSync(file, source.replaceAll('.js";', chosen === "none" ? '";' : `.${chosen}";`));
  }
}

/** Runs a line of shell. It is killed if it takes too long, or lingers after the last check. */
async function shell(command: string, cwd: string, env: NodeJS.ProcessEnv) {
  const child = spawn("sh", ["-c", `exec ${command} 2>&1`], {
    cwd,
    env,
    stdio: ["ignore", "pipe", "inherit"],
    // So that what npx starts can be killed with it.
    detached: true,
  });
  const kill = () => process.kill(-child.pid, "SIGKILL");
  let timer = setTimeout(kill, COMMAND_LIMIT_MS);
  let output = "";
  child.stdout.on("data", (chunk) => {
    if (!/^finished$/m.test((output += chunk))) return;
    clearTimeout(timer);
    timer = setTimeout(kill, EXIT_LIMIT_MS);
  });
  process.once("exit", kill);
  const [code] = await once(child, "close");
  process.off("exit", kill);
  clearTimeout(timer);
  return { ok: code === 0, output };
}

/** Gives a toolchain's name with its version, what the table should say of it, and all the output. */
export async function tryToolchain(folder: string, toolchain: Toolchain, shared: Shared) {
  createProject(folder, toolchain, shared);
  const path = [...toolchain.programs.map(binOf), join(modules, ".bin"), process.env.PATH];
  const env = { ...process.env, ...quiet, ...shared.env, PATH: path.join(delimiter) };
  const version = toolchain.version && (await shell(toolchain.version, folder, env)).output;
  const name = toolchain.name.replace("VERSION", /\d+\.\d+/.exec(version)?.[0]);

  const { commands } = recipeOf(toolchain.section);
  let log = "";
  for (const [index, command] of commands.entries()) {
    const { ok, output } = await shell(command.replace(/git\+\S+/, shared.gitUrl), folder, env);
    log += `$ ${command}\n${output}`;
    if (index === commands.length - 1) return { name, result: resultOf(ok, output), log };
    if (!ok) return { name, result: `Fails at \`${command}\``, log };
  }
}

function resultOf(hasExited: boolean, output: string): string {
  const lines = output.split("\n");
  const failed = CHECKS.filter((check) => !lines.includes(`passed: ${check}`));
  if (failed.length === CHECKS.length) return "Does not run";
  if (!hasExited) failed.push("exit");
  return failed.length === 0
    ? "Passes"
    : `Passes, except ${new Intl.ListFormat("en").format(failed)}`;
}
