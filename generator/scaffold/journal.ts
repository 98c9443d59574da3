import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * Waits for the end of its input, and then undoes the journal in a folder, if that is still there.
 * It is text because it runs in a process of its own, which has no loader for TypeScript.
 */
const UNDO = `
const fs = require("node:fs");
const { dirname, join } = require("node:path");
process.stdin.resume().on("close", () => {
  const folder = process.argv[1];
  if (!fs.existsSync(folder)) return;
  // A last line with no end was cut short, before the change that it announces.
  const lines = fs.readFileSync(join(folder, "journal"), "utf8").split("\\n").slice(0, -1);
  for (const [path, base64] of lines.reverse().map((line) => JSON.parse(line))) {
    try {
      if (base64 === undefined) fs.rmSync(path, { recursive: true, force: true });
      // A file that could not be written needs no restoring, and would refuse it.
      else if (!fs.existsSync(path) || fs.readFileSync(path, "base64") !== base64) {
        fs.mkdirSync(dirname(path), { recursive: true });
        fs.writeFileSync(path, base64, "base64");
      }
    } catch (error) {
      console.error("kubeloom: cannot undo a change: " + error.message);
    }
  }
  fs.rmSync(folder, { recursive: true, force: true });
});`;

/** How to put files back. A second process does so if this one dies first, even by `kill -9`. */
export class Journal {
  readonly #folder = mkdtempSync(join(tmpdir(), "kubeloom-undo-"));
  readonly #arguments = ["--input-type=commonjs", "--eval", UNDO, this.#folder];
  // The user's own flags could load code into it, or open a debugger's port.
  readonly #env = { ...process.env, NODE_OPTIONS: "" };
  readonly #guard: ChildProcess;

  constructor() {
    appendFileSync(join(this.#folder, "journal"), "");
    // Detached, so that a signal to the whole process group spares it.
    this.#guard = spawn(process.execPath, this.#arguments, {
      cwd: tmpdir(),
      env: this.#env,
      detached: true,
      stdio: ["pipe", "ignore", "inherit"],
      windowsHide: true,
    });
  }

  /** Notes what a file holds now or, with no `content`, that there is nothing at its path. */
  note(path: string, content?: Buffer): void {
    const entry = content ? [path, content.toString("base64")] : [path];
    appendFileSync(join(this.#folder, "journal"), `${JSON.stringify(entry)}\n`);
  }

  /** Puts back all that was noted, the latest first. */
  undo(): void {
    spawnSync(process.execPath, this.#arguments, {
      env: this.#env,
      stdio: ["pipe", "ignore", "inherit"],
    });
  }

  /** Lets the files stay as they are. */
  close(): void {
    this.#guard.kill("SIGKILL");
    rmSync(this.#folder, { recursive: true, force: true });
  }
}
