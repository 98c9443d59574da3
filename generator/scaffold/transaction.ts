import { existsSync, lstatSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { dirname } from "node:path";
import { InputError } from "../../runtime/manifests/index.js";
import { endingSignals, stagedPath } from "../output/interruption.js";
import { displayPath } from "../sources/inputs.js";
import { Journal } from "./journal.js";

/** Whether anything has this path, even a link that leads nowhere. */
const isTaken = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

function requireFolder(path: string): void {
  if (path !== dirname(path)) requireFolder(dirname(path));
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() === false)
    throw new InputError(`${displayPath(path)} is a file, where the project needs a folder`);
}

/** Throws `InputError`, naming all of them, if any of these paths is taken. */
export function requireFree(paths: readonly string[], remedy: string): void {
  for (const path of paths) requireFolder(dirname(path));
  const taken = paths.filter(isTaken).map(displayPath);
  if (taken.length > 0) throw new InputError(`${taken.join(", ")} would be overwritten; ${remedy}`);
}

/** Changes to files that are taken back unless all of them succeed. Paths are absolute. */
export class Transaction {
  readonly created: string[] = [];
  readonly edited: string[] = [];
  readonly #journal = new Journal();

  /** Runs `work`, and restores the files if it throws or the process ends. */
  static async run<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const transaction = new Transaction();
    const exit = (signal: NodeJS.Signals): never => process.exit(128 + constants.signals[signal]);
    const rollBack = (): void => {
      transaction.#journal.undo();
      transaction.#journal.close();
    };
    for (const signal of endingSignals) process.on(signal, exit);
    process.on("exit", rollBack);
    try {
      const result = await work(transaction);
      transaction.#journal.close();
      return result;
    } catch (error) {
      rollBack();
      throw error;
    } finally {
      for (const signal of endingSignals) process.off(signal, exit);
      process.off("exit", rollBack);
    }
  }

  /** Writes a new file. */
  create(path: string, content: string | Uint8Array): void {
    requireFree([path], "move it out of the way");
    this.#remember(path);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { flag: "wx" });
    this.created.push(path);
  }

  /** Changes a file's text. It is read byte by byte, so what is not ASCII survives in any encoding. */
  edit(path: string, change: (text: string) => string): void {
    const text = change(readFileSync(path, "latin1"));
    this.#remember(path);
    writeFileSync(path, text, "latin1");
    if (![...this.created, ...this.edited].includes(path)) this.edited.push(path);
  }

  /** Notes how some generated files are now, before the writer stages, replaces or removes them. */
  expect(paths: readonly string[]): void {
    for (const path of paths) {
      this.#remember(path);
      this.#remember(stagedPath(path));
    }
  }

  #remember(path: string): void {
    if (existsSync(path)) return this.#journal.note(path, readFileSync(path));
    let top = path;
    while (!isTaken(dirname(top))) top = dirname(top);
    this.#journal.note(top);
  }
}
