import { jitter } from "../util/backoff.js";
import { startTimer } from "../util/signals.js";
import { ConnectionError } from "../transport/connection-error.js";

/** How long a watch may outlive its `timeoutSeconds` before it counts as hung. */
const OVERDUE_MS = 30_000;

/** Lets what arrived while the event loop was busy be read before a deadline is acted on. */
const LAST_CALL_MS = 250;

/** The reason with which a healthy watch is ended, to be resumed at once. */
export const RENEW = Symbol("renew the watch");

/**
 * How long one watch request lasts. Pings keep a long one honest. HTTP/1.1 has none, so there the
 * server is asked to end each watch soon, and a missing end shows that the connection is dead.
 */
export class WatchTerm {
  readonly timeoutSeconds: number;
  readonly #abort: AbortController;
  #stopTimer: (() => void) | undefined;

  /** `limitMs` is how long silence may go unnoticed, where no pings see to that. */
  constructor(abort: AbortController, limitMs: number | undefined) {
    this.#abort = abort;
    this.timeoutSeconds = limitMs
      ? Math.max(1, Math.floor((limitMs / 1000) * 0.75))
      : Math.round(jitter(300, 1));
    const overdue = new ConnectionError("The watch", "the server did not end it on time", true);
    const termMs = this.timeoutSeconds * 1000;
    this.#endAfter(limitMs ? Math.max(limitMs, termMs) : termMs + OVERDUE_MS, overdue);
  }

  /** Hands over soon to a short watch. A streaming list cannot begin as one, since it may take long. */
  shorten(limitMs: number): void {
    this.#endAfter(limitMs / 6, RENEW);
  }

  stop(): void {
    this.#stopTimer?.();
  }

  #endAfter(ms: number, reason: unknown): void {
    this.stop();
    this.#stopTimer = startTimer(ms, () => {
      this.#stopTimer = startTimer(LAST_CALL_MS, () => this.#abort.abort(reason));
    });
  }
}
