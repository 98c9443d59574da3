/** Bounds the memory of work that runs at once. Work that does not fit waits, in order of arrival. */
export class Budget {
  readonly #total: number;
  readonly #waiting: { readonly bytes: number; readonly begin: () => void }[] = [];
  #used = 0;

  constructor(totalBytes: number) {
    this.#total = totalBytes;
  }

  /** Runs `work` once `bytes` are free. Work that needs more than the whole runs alone. */
  async spend<T>(bytes: number, work: () => Promise<T>): Promise<T> {
    bytes = Math.min(bytes, this.#total);
    await new Promise<void>((begin) => {
      this.#waiting.push({ bytes, begin });
      this.#admit();
    });
    try {
      return await work();
    } finally {
      this.#used -= bytes;
      this.#admit();
    }
  }

  #admit(): void {
    for (let next; (next = this.#waiting[0]) && this.#used + next.bytes <= this.#total;) {
      this.#waiting.shift();
      this.#used += next.bytes;
      next.begin();
    }
  }
}
