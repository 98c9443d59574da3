import { InputError } from "../../runtime/meta/reading/error.js";
import { codeOf, messageOf } from "../../runtime/util/errors.js";

/** Prints a failure. Only a fault of the program's own comes with a stack. */
export function reportError(error: unknown): void {
  // By name, so that a command which needs no cluster does not load the client.
  const isClusters = error instanceof Error && /^(Api|Connection|Timeout)Error$/.test(error.name);
  const isExpected =
    error instanceof InputError || isClusters || /^E[A-Z]+$/.test(String(codeOf(error)));
  console.error(isExpected ? `error: ${messageOf(error)}` : error);
}

const quietForMs = 500;

/** One line on a terminal that says what a long run is doing. Short runs and pipes see nothing. */
export function progressLine(): { show(activity: string): void; clear(): void } {
  const { stderr } = process;
  const start = performance.now();
  const erase = "\r\u001b[K";
  let isShown = false;
  return {
    show(activity) {
      if (!stderr.isTTY || performance.now() - start < quietForMs) return;
      isShown = true;
      stderr.write(erase + activity.slice(0, (stderr.columns || 80) - 1));
    },
    clear() {
      if (isShown) stderr.write(erase);
    },
  };
}
