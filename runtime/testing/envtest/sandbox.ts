import { spawn, type ChildProcess, type ChildProcessByStdio } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Writable } from "node:stream";

/**
 * Cleans up when its standard input ends, which the system sees to however its owner dies: an exit
 * handler would miss SIGKILL and a terminated worker. It reads "+PID" and "-PID" lines.
 */
const JANITOR = `
const running = new Set();
require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => running[line[0] === "+" ? "add" : "delete"](Number(line.slice(1))))
  .on("close", async () => {
    for (const pid of running)
      for (const target of [-pid, pid]) try { process.kill(target, "SIGKILL"); } catch {}
    const options = { recursive: true, force: true, maxRetries: 10 };
    await require("node:fs/promises").rm(process.argv[1], options);
  });
`;

const KEPT_OUTPUT = 4000;

/** A program that runs in a `Sandbox`. */
export class Program {
  readonly name: string;
  /** Resolves once it has ended, or has failed to start. */
  readonly ended: Promise<void>;
  readonly #child: ChildProcess;
  #output = "";
  #outcome: string | undefined;

  constructor(name: string, child: ChildProcess) {
    this.name = name;
    this.#child = child;
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding("utf8").on("data", (text: string) => {
        this.#output = (this.#output + text).slice(-KEPT_OUTPUT);
      });
    }
    this.ended = new Promise((done) => {
      child.on("error", (error) => (this.#outcome ??= `could not be run (${error.message})`));
      child.on("close", (code, signal) => {
        this.#outcome ??= `ended with ${signal ?? `exit code ${code}`}`;
        done();
      });
    });
  }

  /** How it ended, or undefined while it runs. */
  get outcome(): string | undefined {
    return this.#outcome;
  }

  /** Whether it has ended with exit code 0. */
  get succeeded(): boolean {
    return this.#child.exitCode === 0;
  }

  /** An error that says `what` happened to it, with the end of its output. */
  failure(what: string): Error {
    return new Error(`${this.name} ${what}. The end of its output:\n${this.#output.trim()}`);
  }

  /** Signals it, and waits for its end. */
  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    this.#child.kill(signal);
    return this.ended;
  }
}

/** Options of `Sandbox.run`. */
export interface RunOptions {
  readonly cwd?: string;
  /** Is given each line that the program prints, on either stream. */
  readonly onLine?: ((line: string) => void) | undefined;
  /** Its standard input, once that is known. */
  readonly input?: Promise<string>;
}

/** Ends what a program has started and left behind, which may hold its output open. */
function killGroup(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // It left nothing.
  }
}

/** A private folder and some programs, none of which outlives this process. */
export class Sandbox {
  readonly folder: string;
  readonly #janitor: ChildProcessByStdio<Writable, null, null>;
  readonly #swept: Promise<unknown>;
  readonly #programs: Program[] = [];
  #closed: Promise<void> | undefined;

  constructor(parent: string = tmpdir()) {
    this.folder = resolve(parent, `kubeloom-${randomBytes(6).toString("hex")}`);
    this.#janitor = spawn(process.execPath, ["-e", JANITOR, this.folder], {
      // Its own process group, so that Ctrl-C does not take it along with its owner.
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
      env: { ...process.env, NODE_OPTIONS: "" },
    });
    this.#janitor.stdin.on("error", () => {});
    this.#swept = new Promise((done) => this.#janitor.on("close", done).on("error", done));
    try {
      mkdirSync(this.folder, { mode: 0o700 });
    } catch (error) {
      this.#janitor.kill();
      throw error;
    }
  }

  /** Writes a file that only this user can read, and returns its path. */
  write(name: string, content: string): string {
    const path = join(this.folder, name);
    writeFileSync(path, content, { mode: 0o600 });
    return path;
  }

  /** Starts a program. */
  run(
    file: string,
    args: readonly string[],
    env: NodeJS.ProcessEnv = process.env,
    { cwd, onLine, input = Promise.resolve("") }: RunOptions = {},
  ): Program {
    if (this.#closed) throw new Error(`Cannot start ${basename(file)} after stop()`);
    const child = spawn(file, args, {
      detached: true,
      env,
      cwd,
    });
    const { pid, stdin, stdout, stderr } = child;
    if (pid !== undefined) {
      stdin.on("error", () => {});
      void input.then((text) => stdin.end(text));
      if (onLine) for (const stream of [stdout, stderr]) createInterface(stream).on("line", onLine);
      this.#janitor.stdin.write(`+${pid}\n`);
      child.on("exit", () => {
        killGroup(pid);
        // The system may give the number to a stranger.
        this.#janitor.stdin.write(`-${pid}\n`);
      });
    }
    const program = new Program(basename(file), child);
    this.#programs.push(program);
    return program;
  }

  /** Kills the programs and removes the folder. */
  close(): Promise<void> {
    return (this.#closed ??= (async () => {
      await Promise.all(this.#programs.map((program) => program.kill()));
      this.#janitor.stdin.end();
      await this.#swept;
    })());
  }
}
