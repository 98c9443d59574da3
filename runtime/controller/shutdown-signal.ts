import { constants } from "node:os";

let shutdown: AbortSignal | undefined;

/** Aborts at the first SIGTERM or SIGINT. A second one ends the process at once. */
export function shutdownSignal(): AbortSignal {
  if (shutdown) return shutdown;
  const controller = new AbortController();
  for (const name of ["SIGTERM", "SIGINT"] as const) {
    process.on(name, () => {
      // As process 1 of a container, Node would ignore a signal that has no handler.
      if (controller.signal.aborted) process.exit(128 + constants.signals[name]);
      controller.abort();
    });
  }
  return (shutdown = controller.signal);
}
