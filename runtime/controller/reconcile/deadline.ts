import type { Logger } from "../../util/logger.js";
import { DirectAbort, onAbort, startTimer, timeoutError } from "../../util/signals.js";

const SLOW_MS = 30_000;

/**
 * The end of one reconcile's time. Most reconciles are over in microseconds, so it takes only one timer.
 */
export class Deadline {
  readonly #controller = new DirectAbort();
  readonly #unlink: () => void;
  #stopTimer: () => void;
  #onPassed: ((reason: unknown) => void) | undefined;

  /** It passes after `timeoutMs`, or with `halt`. `logger` hears of a slow reconcile before that. */
  constructor(halt: AbortSignal, timeoutMs: number, logger: Logger) {
    this.#unlink = onAbort(halt, () => this.#pass(halt.reason));
    this.#stopTimer = startTimer(Math.min(timeoutMs, SLOW_MS), () => {
      const expire = (): void =>
        this.#pass(timeoutError(`The reconcile took longer than ${timeoutMs} ms`));
      if (timeoutMs <= SLOW_MS) return expire();
      this.#stopTimer = startTimer(timeoutMs - SLOW_MS, expire);
      logger.warn({ timeoutMs }, `The reconcile has been running for ${SLOW_MS / 1000} s`);
    });
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Settles as `work` does, unless the deadline passes first. It takes one piece of work. */
  race<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.signal.aborted) reject(this.signal.reason);
      this.#onPassed = reject;
      work.then(resolve, reject);
    });
  }

  cancel(): void {
    this.#unlink();
    this.#stopTimer();
  }

  #pass(reason: unknown): void {
    this.#onPassed?.(reason);
    this.#controller.abort(reason);
  }
}
