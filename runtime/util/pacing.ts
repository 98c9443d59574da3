// Taken now, so that fake timers installed later do not stop long loops half way.
const { setImmediate } = globalThis;

const SLICE_MS = 10;
/** Ends a slice under fake timers, whose clock stands still. */
const SLICE_STEPS = 2 ** 14;

/** Lets timers and I/O run. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** Tells a long loop when it has held the event loop long enough. */
export class Pacer {
  #steps = 0;
  #since = 0;

  /** Counts a step. When it returns true, `await nextTurn()`. */
  due(): boolean {
    // Short loops, which are most, never read the clock.
    if (++this.#steps % 16 !== 0) return false;
    const now = performance.now();
    if (this.#steps === 16) this.#since = now;
    if (now - this.#since < SLICE_MS && this.#steps < SLICE_STEPS) return false;
    this.#steps = 0;
    return true;
  }

  /** Starts afresh, after the loop has waited of its own accord. */
  reset(): void {
    this.#steps = 0;
  }
}
