const { setTimeout: realSetTimeout } = globalThis;

/** Work in this process that ends by itself, soon, and may lead to more requests. */
const SHORT_LIVED = /^(FSReq|CloseReq|FileHandleCloseReq|Immediate)/;

/** Work that may have nothing to do with the server, or may wait for the test, is given this long. */
const PATIENCE_MS = 1000;

const MAX_NAMED = 5;

/** Fake timers replace every other clock. */
export const nowMs = (): number => process.uptime() * 1000;

/** Whether a timer fires only when the test moves its clock. */
export const timersAreFake = (): boolean => setTimeout !== realSetTimeout || "clock" in setTimeout;

/** Lets timers and I/O run. Unlike `setImmediate`, no fake timers can stop it. */
export function realTurn(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.once("message", () => resolve(port1.close()));
    port2.postMessage(undefined);
  });
}

/** How long to wait for quiet, and for what. */
export interface QuietOptions {
  /** When to reject, naming what is busy. 4,000 by default. */
  timeoutMs?: number | undefined;
  /** Says that the test expects work to be left, such as a reconcile that sleeps under fake timers. */
  allowPending?: boolean | undefined;
}

/** What `timeoutMs` is by default: less than the five seconds that test runners allow. */
export const QUIET_TIMEOUT_MS = 4000;

/** Knows what is going on around a server, and when nothing is. */
export class Activity {
  readonly #running = new Set<{ name: string }>();
  #steps = 0;
  #latest = "";
  #heldByTest = 0;
  #delayed = 0;

  /** Notes that some work has begun. Returns the function that ends it. */
  begin(name: string): () => void {
    const work = { name };
    this.#running.add(work);
    this.#latest = name;
    this.#steps++;
    return () => {
      this.#running.delete(work);
      this.#steps++;
    };
  }

  /** Keeps a request waiting for something that only the test can bring about. */
  async heldByTest(promise: Promise<unknown>): Promise<void> {
    this.#heldByTest++;
    await promise.finally(() => this.#heldByTest--);
  }

  /** Keeps a request waiting for a timer. */
  async delayed(promise: Promise<unknown>): Promise<void> {
    this.#delayed++;
    await promise.finally(() => this.#delayed--);
  }

  /**
   * Resolves once a whole turn of the event loop has passed in which nothing happened. Work that
   * may wait for the test, but is not known to, is waited for
   * if `isStrict`. Otherwise it is left with a warning.
   */
  async quiet(
    { timeoutMs = QUIET_TIMEOUT_MS, allowPending = false }: QuietOptions,
    isStrict = false,
  ): Promise<void> {
    const start = nowMs();
    for (let lastBusy = start; ;) {
      const steps = this.#steps;
      await realTurn();
      const isFake = timersAreFake();
      const held = this.#heldByTest + (isFake ? this.#delayed : 0);
      // Each held request accounts for itself and for one caller.
      const inDoubt = this.#running.size > 2 * held;
      const mayBeStuck = (isFake || held > 0) && (allowPending || !isStrict);
      if (steps !== this.#steps || (inDoubt && !mayBeStuck)) lastBusy = nowMs();
      else {
        const usesFiles = process.getActiveResourcesInfo().some((name) => SHORT_LIVED.test(name));
        const mayEnd = usesFiles || (inDoubt && !isFake && !allowPending);
        if (mayEnd && nowMs() - lastBusy <= PATIENCE_MS) continue;
        const left = [...this.#names(), ...(usesFiles ? ["file operations"] : [])];
        if ((inDoubt || usesFiles) && !allowPending) warnOf(left);
        return;
      }
      if (lastBusy - start > timeoutMs) throw this.#notQuiet(timeoutMs, isFake || held > 0);
    }
  }

  #names(): string[] {
    return [...this.#running].map(({ name }) => name);
  }

  #notQuiet(timeoutMs: number, mayBeStuck: boolean): Error {
    const running = this.#names();
    const advice = mayBeStuck ? ". If it waits for the test or its clock, pass allowPending" : "";
    const what =
      running.length > 0
        ? `still running: ${some(running)}${advice}`
        : `the latest work: ${this.#latest}`;
    return new Error(`FakeServer was not quiet after ${timeoutMs} ms; ${what}`);
  }
}

const some = (names: readonly string[]): string => names.slice(0, MAX_NAMED).join(", ");

function warnOf(left: readonly string[]): void {
  process.emitWarning(
    `quiet() stopped waiting for: ${some(left)}. If the test expects that, pass allowPending.`,
    "FakeServerWarning",
  );
}
