/** A map that keeps each entry for at least some time, and drops old ones as new ones come. It sets no timer. */
export class Recent<Value> {
  readonly #keepMs: number;
  #newer = new Map<string, Value>();
  #older = new Map<string, Value>();
  #since = performance.now();

  constructor(keepMs: number) {
    this.#keepMs = keepMs;
  }

  get(key: string): Value | undefined {
    return this.#newer.get(key) ?? this.#older.get(key);
  }

  set(key: string, value: Value): void {
    if (performance.now() - this.#since > this.#keepMs) {
      this.#older = this.#newer;
      this.#newer = new Map();
      this.#since = performance.now();
    }
    this.#newer.set(key, value);
  }
}
