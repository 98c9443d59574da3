import { isAbort } from "../errors.js";

/** Tasks that start and stop together. */
export class Stage {
  readonly #stopping = new AbortController();
  readonly #running = new Map<Promise<void>, () => string[]>();
  readonly #fail: (error: unknown) => void;

  /** `fail` hears of a task that rejects. */
  constructor(fail: (error: unknown) => void) {
    this.#fail = fail;
  }

  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  /** The work that has yet to end, described. */
  get busy(): string[] {
    return [...this.#running.values()].flatMap((describe) => describe());
  }

  /** Resolves when the task has ended, however it did. */
  start(describe: () => string[], task: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const { signal } = this;
    const running: Promise<void> = (async () => task(signal))()
      .catch((error: unknown) => {
        if (!isAbort(error, signal)) this.#fail(error);
      })
      .finally(() => this.#running.delete(running));
    this.#running.set(running, describe);
    return running;
  }

  /** Asks the tasks to end, and resolves when they have. */
  async stop(reason?: unknown): Promise<void> {
    this.#stopping.abort(reason);
    await Promise.all(this.#running.keys());
  }
}
