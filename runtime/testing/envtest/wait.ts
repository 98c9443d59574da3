import { setTimeout as delay } from "node:timers/promises";

const POLL_MS = 25;

/** Polls until `ready` holds. It throws what `ready` throws, or `late()` after `timeoutMs`. */
export async function waitUntil(
  ready: () => Promise<boolean>,
  timeoutMs: number,
  late: () => Error,
): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  while (!(await ready())) {
    if (performance.now() > deadline) throw late();
    await delay(POLL_MS);
  }
}
