import { onAbort } from "../../util/signals.js";

const MAX_LINES_A_CHUNK = 1000;

/** The body of a watch: text that is written as things happen, for one reader. */
export class Stream implements AsyncIterableIterator<Uint8Array> {
  #unread: string[] = [];
  /** The length of the text that has not been read. */
  backlog = 0;
  readonly #end = new AbortController();
  /** Aborts when the stream ends. */
  readonly ended: AbortSignal = this.#end.signal;
  #failure: { error: unknown } | undefined;
  #wake: (() => void) | undefined;

  write(text: string): void {
    if (this.ended.aborted) return;
    this.#unread.push(text);
    this.backlog += text.length;
    this.#wake?.();
  }

  /** Ends the stream after what has been written. */
  end(): void {
    this.#end.abort();
    this.#wake?.();
  }

  /** Makes the next read throw. */
  fail(error: unknown): void {
    this.#failure ??= { error };
    this.end();
  }

  /** Fails the stream with a signal's reason, if that aborts first. */
  failOn(signal: AbortSignal | undefined): void {
    const unlink = onAbort(signal, () => this.fail(signal?.reason));
    onAbort(this.ended, unlink);
  }

  async next(): Promise<IteratorResult<Uint8Array>> {
    if (this.#unread.length === 0 && !this.ended.aborted) {
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    if (this.#failure) throw this.#failure.error;
    if (this.#unread.length === 0) return { done: true, value: undefined };
    const text = this.#unread.splice(0, MAX_LINES_A_CHUNK).join("");
    this.backlog -= text.length;
    return { done: false, value: Buffer.from(text) };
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
