/** A run of keys is split at this length, so that an insertion moves little however many there are. */
const MAX_RUN = 512;

/** The index of the first item that passes a test, which all later ones pass too. */
function firstWhere<T>(items: readonly T[], passes: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** A set of keys that can be read in order from any point. */
export class SortedKeys {
  /** None is empty. */
  readonly #runs: string[][] = [];

  /** Adds a key that it does not have. */
  add(key: string): void {
    const [at, index] = this.#placeAfter(key);
    const run = this.#runs[at];
    if (!run) return void this.#runs.push([key]);
    run.splice(index, 0, key);
    if (run.length > MAX_RUN) this.#runs.splice(at + 1, 0, run.splice(MAX_RUN / 2));
  }

  /** Removes a key that it has. */
  delete(key: string): void {
    const [at, index] = this.#placeAfter(key);
    const run = this.#runs[at] as string[];
    run.splice(index - 1, 1);
    if (run.length === 0) this.#runs.splice(at, 1);
  }

  /** The keys that come after one. The set must not change meanwhile. */
  *after(key: string): Generator<string, undefined> {
    for (let [at, index] = this.#placeAfter(key), run; (run = this.#runs[at]); at++, index = 0)
      while (index < run.length) yield run[index++] as string;
  }

  /** How many keys do not come after one. */
  countUpTo(key: string): number {
    const [at, index] = this.#placeAfter(key);
    return this.#runs.slice(0, at).reduce((count, run) => count + run.length, index);
  }

  /** The run in which a key belongs, and where the greater keys start in it. */
  #placeAfter(key: string): [run: number, index: number] {
    const at = Math.max(firstWhere(this.#runs, (run) => (run[0] as string) > key) - 1, 0);
    return [at, firstWhere(this.#runs[at] ?? [], (each) => each > key)];
  }
}
