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

/** Variables that a held process gets late. An undefined one is left as it is. */
export type LateVariables = Readonly<Record<string, string | undefined>>;

/**
 * Starts Node in a project, with its loader. The process loads kubeloom, which is most of a start,
 * and reads none of the project until the result is called.
 */
export function hold(
  sandbox: Sandbox,
  root: string,
  command: readonly string[],
  { env, onLine }: { env?: NodeJS.ProcessEnv | undefined } & Pick<RunOptions, "onLine">,
): { readonly program: Program; release(variables: LateVariables): Program } {
  let give: (text: string) => void;
  const input = new Promise<string>((resolve) => (give = resolve));
  const imports = ["--import", loaderOf(root), "--import", siblingOf(import.meta.url, "held").href];
  const program = sandbox.run(
    process.execPath,
    [...imports, ...command],
    { ...process.env, ...env, KUBELOOM_HELD: "true" },
    { cwd: root, onLine, input },
  );
  return { program, release: (variables) => (give(JSON.stringify(variables)), program) };
}

/** A process that waits to be released. */
export type Held = ReturnType<typeof hold>;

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
