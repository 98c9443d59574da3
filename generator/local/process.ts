import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { InputError } from "../../runtime/manifests/index.js";
import type { Program } from "../../runtime/testing/envtest/sandbox.js";
import { waitUntil } from "../../runtime/testing/envtest/wait.js";

const MAIN = "src/main.ts";
const PROBE_TIMEOUT_MS = 2000;
const GRACE_MS = 5000;

/** Node's arguments for running a project's operator from its source, with its own packages. */
export function mainArguments(root: string): string[] {
  try {
    const loader = createRequire(join(root, MAIN)).resolve("tsx");
    return ["--import", pathToFileURL(loader).href, MAIN];
  } catch (cause) {
    throw new InputError(`cannot run ${MAIN} without the project's tsx; run \`npm install\``, {
      cause,
    });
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
export async function terminate(program: Program): Promise<void> {
  const timer = setTimeout(() => void program.kill(), GRACE_MS);
  await program.kill("SIGTERM");
  clearTimeout(timer);
}
