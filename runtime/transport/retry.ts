import { backoffMs, jitter } from "../util/backoff.js";
import { sleep } from "../util/signals.js";
import { discard, retryAfterSeconds } from "./body.js";
import { ConnectionError } from "./connection-error.js";
import type { HttpRequest, HttpResponse, Send } from "./transport.js";

const MAX_RETRIES = 10;
const MAX_RETRIES_OF_BROKEN_READS = 3;
const PAUSE = { initialMs: 300, maxMs: 1000 };

/**
 * Sends a request, reads its answer, and repeats both where that cannot do a write twice.
 * All attempts and waits share the request's `timeoutMs`, and `closed` ends a wait.
 */
export async function sendWithRetries<T>(
  request: HttpRequest,
  send: Send,
  closed: AbortSignal,
  read: (response: HttpResponse) => Promise<T>,
): Promise<T> {
  const deadline = performance.now() + (request.timeoutMs ?? Infinity);
  const fits = (waitMs: number): boolean => performance.now() + waitMs < deadline;
  for (let retries = 0, attempt = request; ; retries++) {
    let waitMs = backoffMs(PAUSE, retries);
    try {
      const response = await send(attempt);
      const asked = retries < MAX_RETRIES ? askedWaitMs(request, response) : undefined;
      if (asked === undefined || !fits(asked)) return await read(response);
      waitMs = Math.max(waitMs, asked);
      await discard(response);
    } catch (error) {
      // A server that cannot be reached at all is reported at once.
      const brokenRead =
        request.method === "GET" && error instanceof ConnectionError && error.mayHaveArrived;
      if (!brokenRead || retries >= MAX_RETRIES_OF_BROKEN_READS || !fits(waitMs)) throw error;
    }
    await sleep(jitter(waitMs, 0.1), request.signal, closed);
    attempt = { ...request, timeoutMs: Math.max(1, Math.ceil(deadline - performance.now())) };
  }
}

function askedWaitMs(
  { method }: HttpRequest,
  { status, headers }: HttpResponse,
): number | undefined {
  // A 429 comes before any work. A 5xx, a timeout above all, may follow a write that took effect.
  if (status !== 429 && !(status >= 500 && method === "GET")) return undefined;
  const seconds = retryAfterSeconds(headers);
  return seconds === undefined ? undefined : seconds * 1000;
}
