import { LONGEST_TIMER_MS } from "../util/signals.js";

interface Entry<Key> {
  readonly key: Key;
  dueAt: number;
  /** Its place in the heap. */
  index: number;
}

/** Keys that fall due later, in a heap behind one timer. A key has one deadline: its earliest. */
export class Delays<Key> {
  readonly #onDue: (key: Key) => void;
  readonly #entries = new Map<Key, Entry<Key>>();
  #heap: Entry<Key>[] = [];
  #timer: NodeJS.Timeout | undefined;
  #timerDueAt = Infinity;
  #keepAlive = false;

  constructor(onDue: (key: Key) => void) {
    this.#onDue = onDue;
  }

  add(key: Key, delayMs: number): void {
    const dueAt = performance.now() + delayMs;
    let entry = this.#entries.get(key);
    if (entry && entry.dueAt <= dueAt) return;
    if (!entry) this.#entries.set(key, (entry = { key, dueAt, index: this.#heap.length }));
    entry.dueAt = dueAt;
    this.#raise(entry);
    if (dueAt < this.#timerDueAt) this.#arm(dueAt);
  }

  /** Sets whether a deadline keeps the process alive. */
  keepAlive(wanted: boolean): void {
    this.#keepAlive = wanted;
    if (wanted) this.#timer?.ref();
    else this.#timer?.unref();
  }

  clear(): void {
    clearTimeout(this.#timer);
    this.#timerDueAt = Infinity;
    this.#entries.clear();
    this.#heap = [];
  }

  #arm(dueAt: number): void {
    const now = performance.now();
    clearTimeout(this.#timer);
    this.#timerDueAt = Math.min(dueAt, now + LONGEST_TIMER_MS - 1);
    this.#timer = setTimeout(() => this.#release(), Math.max(0, Math.ceil(this.#timerDueAt - now)));
    if (!this.#keepAlive) this.#timer.unref();
  }

  #release(): void {
    // The timer is trusted over the clock: it can fire a hair early, or be a fake one.
    const now = Math.max(performance.now(), this.#timerDueAt);
    this.#timerDueAt = Infinity;
    for (let first; (first = this.#heap[0]);) {
      if (first.dueAt > now) return this.#arm(first.dueAt);
      const last = this.#heap.pop() as Entry<Key>;
      if (last !== first) this.#sink(last);
      this.#entries.delete(first.key);
      this.#onDue(first.key);
    }
  }

  #raise(entry: Entry<Key>): void {
    let { index } = entry;
    while (index > 0) {
      const parent = this.#heap[(index - 1) >> 1] as Entry<Key>;
      if (parent.dueAt <= entry.dueAt) break;
      const above = parent.index;
      this.#place(parent, index);
      index = above;
    }
    this.#place(entry, index);
  }

  /** Puts `entry` in the root's place and lets it sink. */
  #sink(entry: Entry<Key>): void {
    let index = 0;
    for (let child; (child = this.#heap[2 * index + 1]);) {
      const sibling = this.#heap[2 * index + 2];
      if (sibling && sibling.dueAt < child.dueAt) child = sibling;
      if (entry.dueAt <= child.dueAt) break;
      const below = child.index;
      this.#place(child, index);
      index = below;
    }
    this.#place(entry, index);
  }

  #place(entry: Entry<Key>, index: number): void {
    entry.index = index;
    this.#heap[index] = entry;
  }
}
