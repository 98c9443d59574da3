import { backoffMs, jitter } from "../util/backoff.js";
import { sleep } from "../util/signals.js";
import { isApiError } from "../transport/api-error.js";

/** Options of `retryOnConflict`. */
export interface RetryOptions {
  /** 10 by default. */
  attempts?: number | undefined;
  /** Aborting it ends the retries. */
  signal?: AbortSignal | undefined;
}

/** Runs a read, change and write again for as long as it fails with `Conflict`. It must read afresh each time. */
export async function retryOnConflict<T>(
  work: () => Promise<T>,
  { attempts = 10, signal }: RetryOptions = {},
): Promise<T> {
  for (let failures = 0; ; failures++) {
    signal?.throwIfAborted();
    try {
      return await work();
    } catch (error) {
      if (!isApiError(error, "Conflict") || failures + 1 >= attempts) throw error;
    }
    // A lone conflict is retried at once. Wide jitter then keeps rivals from colliding again.
    if (failures > 0)
      await sleep(jitter(backoffMs({ initialMs: 5, maxMs: 300 }, failures), 2), signal);
  }
}
