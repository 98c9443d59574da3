import { readFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { codeOf } from "../../runtime/util/errors.js";
import { isGenerated } from "./previous.js";

/** The signals that end a process unless it listens for them. */
export const endingSignals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/**
 * Lets the synchronous work that follows finish before a signal ends the process. Node calls a
 * listener only from the event loop, and this one then does what would have happened without it.
 */
export function deferSignals(): void {
  const release = (): void => endingSignals.forEach((signal) => process.off(signal, resend));
  const resend = (signal: NodeJS.Signals): void => {
    release();
    if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
  };
  // First, so that it still counts a listener that was added with `once`.
  for (const signal of endingSignals) process.prependListener(signal, resend);
  // The loop polls for signals between two immediates.
  setImmediate(() => setImmediate(release));
}

/** Where this process puts a file's new text until it replaces the file. */
export const stagedPath = (path: string): string => `${path}.${process.pid}.tmp`;

/** What killed runs staged in an output folder, by path below it, with the text. */
export function abandonedIn(folder: string): [file: string, text: string][] {
  const options = { cwd: folder, deep: 3, ignore: "node_modules", followSymbolicLinks: false };
  return globSync("{*/*/,*/,}*.{ts,yaml}.+([0-9]).tmp", options).flatMap((staged) => {
    const [, file, pid] = /^(.*)\.(\d+)\.tmp$/s.exec(staged)!;
    if (isAnotherProcess(Number(pid))) return [];
    const text = readFileSync(join(folder, staged), "utf8");
    return text === "" || isGenerated(file!, text) ? [[staged, text]] : [];
  });
}

function isAnotherProcess(pid: number): boolean {
  try {
    // In a container each run may have the same id.
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}
