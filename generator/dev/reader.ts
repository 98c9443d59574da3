import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { deserialize } from "node:v8";
import { InputError } from "../../runtime/manifests/index.js";
import type { Sandbox } from "../../runtime/testing/envtest/sandbox.js";
import { onAbort } from "../../runtime/util/signals.js";
import { siblingOf, Standby, terminate } from "../local/process.js";
import { layout } from "../scaffold/layout.js";

const GRACE_MS = 500;

/** What a reader's process leaves in its file. */
export type Reply = { readonly answer: string } | { readonly failure: unknown };

/**
 * Runs a project's `src/operator.ts`, in a process of its own each time. Code that is being edited
 * may exit, hang or register something twice, and the loop must outlive that.
 */
export class Reader {
  readonly #standby: Standby;
  readonly #file: string;

  constructor(
    question: "installation" | "manifests",
    sandbox: Sandbox,
    root: string,
    env: NodeJS.ProcessEnv,
  ) {
    this.#file = sandbox.write(question, "");
    const main = fileURLToPath(siblingOf(import.meta.url, "reader-main"));
    const preload = siblingOf(import.meta.url, "answers");
    this.#standby = new Standby(sandbox, root, [main, question, this.#file], { env, preload });
  }

  /** Gets the next process ready. */
  prepare(afresh: boolean): void {
    this.#standby.prepare(afresh);
  }

  /** The answer, for the project as it is now. */
  async ask(signal: AbortSignal): Promise<string> {
    signal.throwIfAborted();
    writeFileSync(this.#file, "");
    const program = this.#standby.release({});
    const forget = onAbort(signal, () => void terminate(program, GRACE_MS));
    await program.ended.finally(forget);
    const bytes = readFileSync(this.#file);
    if (bytes.length === 0) {
      const { message } = program.failure(`${program.outcome} while it was being loaded`);
      throw new InputError(
        message.replace(program.name, layout.operator).replace(/\. The end.*\n$/, ""),
      );
    }
    const reply = deserialize(bytes) as Reply;
    if ("failure" in reply) throw reply.failure;
    return reply.answer;
  }
}
