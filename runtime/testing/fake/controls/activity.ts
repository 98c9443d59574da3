const { setTimeout: realSetTimeout } = globalThis;

/** Work in this process that ends by itself, soon, and may lead to more requests. */
const SHORT_LIVED = /^(FSReq|CloseReq|FileHandleCloseReq|Immediate)/;

/** Such work may have nothing to do with the server, so it is not waited for beyond this. */
const UNRELATED_AFTER_MS = 1000;

/** Fake timers replace every other clock. */
const nowMs = (): number => process.uptime() * 1000;

const timersAreFake = (): boolean => setTimeout !== realSetTimeout || "clock" in setTimeout;

/** Lets timers and I/O run. Unlike `setImmediate`, no fake timers can stop it. */
export function realTurn(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.once("message", () => resolve(port1.close()));
    port2.postMessage(undefined);
  });
}

/** Knows what is going on around a server, and when nothing is. */
export class Activity {
  readonly #running = new Set<{ name: string }>();
  #steps = 0;
  #latest = "";
  #heldByTest = 0;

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

  /** Awaits something that only the test can bring about, and that `quiet` must not wait for. */
  async heldByTest(promise: Promise<unknown>): Promise<void> {
    this.#heldByTest++;
    try {
      await promise;
    } finally {
      this.#heldByTest--;
    }
  }

  /** Resolves once a whole turn of the event loop has passed in which nothing happened or ran. */
  async quiet(timeoutMs: number): Promise<void> {
    const start = nowMs();
    for (let lastBusy = start; ;) {
      const steps = this.#steps;
      await realTurn();
      const stuck = this.#heldByTest > 0 || timersAreFake();
      if (steps !== this.#steps || (this.#running.size > 0 && !stuck)) lastBusy = nowMs();
      else if (nowMs() - lastBusy > UNRELATED_AFTER_MS) return;
      else if (!process.getActiveResourcesInfo().some((name) => SHORT_LIVED.test(name))) return;

      if (lastBusy - start > timeoutMs) {
        const running = [...this.#running].slice(0, 5).map(({ name }) => name);
        const what =
          running.length > 0
            ? `still running: ${running.join(", ")}`
            : `the latest work: ${this.#latest}`;
        throw new Error(`FakeServer was not quiet after ${timeoutMs} ms; ${what}`);
      }
    }
  }
}
