const MAX_LINES_A_CHUNK = 1000;

/** The body of a watch: text that is written as things happen, for one reader. */
export class Stream implements AsyncIterableIterator<Uint8Array> {
  #unread: string[] = [];
  #ended = false;
  #failure: { error: unknown } | undefined;
  #wake: (() => void) | undefined;
  readonly #cleanUps: (() => void)[] = [];

  write(text: string): void {
    if (this.#ended) return;
    this.#unread.push(text);
    this.#wake?.();
  }

  /** Calls `cleanUp` when the stream ends, or now if it has. */
  onEnd(cleanUp: () => void): void {
    if (this.#ended) cleanUp();
    else this.#cleanUps.push(cleanUp);
  }

  /** Ends the stream after what has been written. */
  end(): void {
    this.#ended = true;
    for (const cleanUp of this.#cleanUps.splice(0)) cleanUp();
    this.#wake?.();
  }

  /** Makes the next read throw. */
  fail(error: unknown): void {
    this.#failure ??= { error };
    this.end();
  }

  async next(): Promise<IteratorResult<Uint8Array>> {
    if (this.#unread.length === 0 && !this.#ended) {
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    if (this.#failure) throw this.#failure.error;
    if (this.#unread.length === 0) return { done: true, value: undefined };
    return { done: false, value: Buffer.from(this.#unread.splice(0, MAX_LINES_A_CHUNK).join("")) };
  }

  async return(): Promise<IteratorResult<Uint8Array>> {
    this.#unread = [];
    this.end();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}
