import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { connect } from "kubeloom";
import { expect, onTestFinished, vi } from "vitest";
import { edit } from "../scaffold/support.js";
import { root } from "../support/paths.js";
import { fromSource } from "../support/projects.js";

/** `source` runs the long form on the source, and `dist` on what `npm run build` made, which is quicker. */
export const longForm = process.env.KUBELOOM_DEV;

const loader = pathToFileURL(join(root, "node_modules/tsx/dist/loader.mjs")).href;
const isBuilt = longForm === "dist";
const cli = isBuilt
  ? [join(root, "dist/generator/cli/main.js")]
  : ["--import", loader, join(root, "generator/cli/main.ts")];

export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });

/** The processes that have not ended, each as its id and its parent's. */
const processes = (): number[][] =>
  execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .filter((line) => !line.includes("Z"))
    .map((line) => line.trim().split(/\s+/, 2).map(Number));

function familyOf(pid: number): number[] {
  const [family, all] = [[pid], processes()];
  for (const parent of family) for (const [id, of] of all) if (of === parent) family.push(id);
  return family;
}

let sessions = 0;

/** Runs `kubeloom dev` in a project until the test ends. Its KUBECONFIG names a file that does not exist. */
export function startDev(project: string, flags: string[], variables = {}) {
  const temporary = join(project, `../tmp-${++sessions}`);
  mkdirSync(temporary);
  const env = {
    ...process.env,
    ...(!isBuilt && fromSource),
    KUBECONFIG: join(project, "no-kubeconfig"),
    TMPDIR: temporary,
    ...variables,
  };
  const child = spawn(process.execPath, [...cli, "dev", ...flags], { cwd: project, env });
  const ended = once(child, "close");
  let [stdout, log, seen] = ["", "", 0];
  child.stdout.on("data", (text) => (stdout += text));
  child.stderr.on("data", (text) => (log += text));
  onTestFinished(async ({ task }) => {
    child.kill("SIGKILL");
    await ended;
    if (task.result?.state === "fail") console.error(log);
  });

  /** Waits for something new in the log, and returns what was printed up to its end. */
  async function saw(pattern: RegExp): Promise<string> {
    await eventually(() => expect(log.slice(seen)).toMatch(pattern));
    const { index, 0: found } = pattern.exec(log.slice(seen));
    return log.slice(seen, (seen += index + found.length));
  }

  return {
    saw,
    ended,
    log: () => log,
    /** Edits a file, and returns what the loop printed until it had dealt with that. */
    async save(file: string, change: (text: string) => string): Promise<string> {
      seen = log.length;
      edit(project, file, change);
      return saw(/Changed [^]*?(Ready in|Waiting for a change).*/);
    },
    /** Connects as the printed line tells kubectl to. */
    async connect() {
      await eventually(() => expect(stdout).toMatch(/^export KUBECONFIG=\S+\n$/));
      const connection = await connect({ kubeconfig: stdout.trim().split("=")[1] });
      onTestFinished(() => connection.close());
      return connection;
    },
    /** Ends it, checks that nothing is left, and returns its exit code. */
    async end(signal: NodeJS.Signals): Promise<number | null> {
      const family = familyOf(child.pid);
      expect(family.length).toBeGreaterThan(3);
      child.kill(signal);
      const [code] = await ended;
      await eventually(() => {
        expect(processes().filter(([pid]) => family.includes(pid))).toEqual([]);
        // Caches: Node's, the command's own loader's, and one that an installed project has in node_modules.
        const left = readdirSync(temporary).filter(
          (name) => !/^(tsx-|jiti|node-compile-)/.test(name),
        );
        expect(left).toEqual([]);
      });
      return code;
    },
  };
}
