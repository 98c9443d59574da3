import { sleep } from "../../util/signals.js";

/** A wait that news cuts short. News that comes between two waits ends the next one at once. */
export class Wakeup {
  #news = new AbortController();

  wake(): void {
    // Without a reason, each call would make an error with a stack.
    this.#news.abort("news");
  }

  /** Waits `ms`, or until there is news or `signal` aborts. */
  async nap(ms: number, signal: AbortSignal): Promise<void> {
    await sleep(ms, signal, this.#news.signal).catch(() => {});
    if (this.#news.signal.aborted) this.#news = new AbortController();
  }
}
