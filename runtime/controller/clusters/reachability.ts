import type { Connection } from "../../client/connection.js";
import { isApiError } from "../../transport/api-error.js";
import type { Middleware } from "../../transport/transport.js";
import { backoffMs, jitter } from "../../util/backoff.js";
import { LinkedAbort, sleep, startTimer } from "../../util/signals.js";

/** A request that has no answer by now casts doubt on its server. */
const SLOW_MS = 2000;

const PROBE_MS = 5000;
const PROBE_AGAIN = { initialMs: 250, maxMs: 4000 };

/** Hears what the probes find. */
export interface ReachabilityListener {
  onLost(cause: unknown): void;
  onBack(): void;
}

/** Finds out whether a server answers at all. It asks only when a request has given cause for doubt. */
export class Reachability {
  readonly #connection: Connection;
  readonly #listener: ReachabilityListener;
  #lifetime: LinkedAbort | undefined;
  #isProbing = false;

  constructor(connection: Connection, listener: ReachabilityListener) {
    this.#connection = connection;
    this.#listener = listener;
  }

  /** Put it on the connection whose requests are to raise the doubts. */
  readonly middleware: Middleware = async (request, next) => {
    const stopTimer = startTimer(SLOW_MS, this.#doubt);
    try {
      const response = await next(request);
      if (response.status >= 500) this.#doubt();
      return response;
    } catch (error) {
      if (!request.signal?.aborted) this.#doubt();
      throw error;
    } finally {
      stopTimer();
    }
  };

  /** Acts on doubts until `signal` aborts or `end` is called. */
  start(signal: AbortSignal): void {
    this.#lifetime = new LinkedAbort(signal);
  }

  end(): void {
    this.#lifetime?.abort();
    this.#lifetime?.unlink();
  }

  readonly #doubt = (): void => {
    if (this.#isProbing || !this.#lifetime) return;
    this.#isProbing = true;
    this.#probe(this.#lifetime.signal)
      // It rejects only with the signal.
      .catch(() => {})
      .finally(() => (this.#isProbing = false));
  };

  async #probe(signal: AbortSignal): Promise<void> {
    for (let failures = 0; ; failures++) {
      try {
        await this.#connection.request({ path: "/version", timeoutMs: PROBE_MS, signal });
      } catch (error) {
        signal.throwIfAborted();
        // A refusal is an answer, and comes quickly.
        if (!isApiError(error) || error.code >= 500) {
          if (failures === 0) this.#listener.onLost(error);
          await sleep(jitter(backoffMs(PROBE_AGAIN, failures), 0.25), signal);
          continue;
        }
      }
      if (failures > 0 && !signal.aborted) this.#listener.onBack();
      return;
    }
  }
}
