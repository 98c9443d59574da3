import { createRequire } from "node:module";
import { extname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { InputError } from "../../runtime/manifests/index.js";
import type { Program, RunOptions, Sandbox } from "../../runtime/testing/envtest/sandbox.js";
import { waitUntil } from "../../runtime/testing/envtest/wait.js";

/** The file that runs a project's operator. */
export const MAIN = "src/main.ts";

const PROBE_TIMEOUT_MS = 2000;
const GRACE_MS = 5000;

/** The path of a module of kubeloom's that runs as a program, from source or compiled. */
export const siblingOf = (url: string, name: string): URL => new URL(name + extname(url), url);

/** The loader with which a project runs from its source. */
export function loaderOf(root: string): string {
  try {
    return pathToFileURL(createRequire(join(root, MAIN)).resolve("tsx")).href;
  } catch (cause) {
    throw new InputError(`cannot run ${MAIN} without the project's tsx; run \`npm install\``, {
      cause,
    });
  }
}

/** Options of a `Standby`. */
export interface StandbyOptions extends Pick<RunOptions, "onLine"> {
  readonly env: NodeJS.ProcessEnv;
  /** One more module to load ahead of time. */
  readonly preload?: URL;
}

/**
 * Runs Node in a project, with its loader, again and again. A process can be started ahead of time.
 * It then loads kubeloom, which is most of a start, and reads none of the project until its release.
 */
export class Standby {
  readonly #run: (input: Promise<string>) => Program;
  #next: { readonly program: Program; readonly give: (input: string) => void } | undefined;

  constructor(sandbox: Sandbox, root: string, command: readonly string[], options: StandbyOptions) {
    const { onLine, preload = [] } = options;
    const env = { ...process.env, ...options.env, KUBELOOM_HELD: "true" };
    this.#run = (input) => {
      const modules = [loaderOf(root), preload, siblingOf(import.meta.url, "held")].flat();
      const args = [...modules.flatMap((url) => ["--import", String(url)]), ...command];
      return sandbox.run(process.execPath, args, env, { cwd: root, onLine, input });
    };
  }

  /** Gets the next process ready, unless one is. With `afresh`, that one is replaced. */
  prepare(afresh = false): void {
    if (this.#next && !this.#next.program.outcome && !afresh) return;
    void this.#next?.program.kill();
    let give!: (input: string) => void;
    this.#next = { program: this.#run(new Promise((resolve) => (give = resolve))), give };
  }

  /** Lets the next process run, with some more variables. */
  release(variables: NodeJS.ProcessEnv): Program {
    this.prepare();
    const { program, give } = this.#next!;
    this.#next = undefined;
    give(JSON.stringify(variables));
    return program;
  }
}

/** Waits until an operator's readiness probe passes. Rejects with its last output if it does not. */
export function waitUntilReady(program: Program, port: number, timeoutMs: number): Promise<void> {
  const failure = (what: string): Error =>
    new InputError(program.failure(what).message.replace(program.name, "the operator"));
  const ready = async (): Promise<boolean> => {
    if (program.outcome) throw failure(program.outcome);
    const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    const answer = await fetch(`http://127.0.0.1:${port}/readyz`, { signal }).catch(() => {});
    await answer?.body?.cancel();
    return answer?.ok === true;
  };
  return waitUntil(ready, timeoutMs, () => failure(`was not ready within ${timeoutMs / 1000} s`));
}

/** Ends a program as the kubelet would, which lets an operator give up its Lease. */
export async function terminate(program: Program, graceMs = GRACE_MS): Promise<void> {
  const timer = setTimeout(() => void program.kill(), graceMs);
  await program.kill("SIGTERM");
  clearTimeout(timer);
}
