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
  #onDrained: (() => void) | undefined;
  /** Counts the backlog of this stream, along with those of others. */
  readonly #shared: { length: number };

  constructor(shared = { length: 0 }) {
    this.#shared = shared;
  }

  write(text: string): void {
    if (this.ended.aborted) return;
    this.#unread.push(text);
    this.#count(text.length);
    this.#wake?.();
  }

  /** Ends the stream after what has been written. */
  end(): void {
    this.#end.abort();
    this.#wake?.();
    this.#onDrained?.();
  }

  /** Resolves once all that was written has been read, or the stream has ended. */
  async drained(): Promise<void> {
    if (this.backlog === 0 || this.ended.aborted) return;
    await new Promise<void>((resolve) => (this.#onDrained = resolve));
  }

  #count(length: number): void {
    this.backlog += length;
    this.#shared.length += length;
    if (this.backlog === 0) this.#onDrained?.();
  }

  /** Makes the next read throw. */
  fail(error: unknown): void {
    this.#failure ??= { error };
    void this.return();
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
    this.#count(-text.length);
    return { done: false, value: Buffer.from(text) };
  }

  async return(): Promise<IteratorResult<Uint8Array>> {
    this.#unread = [];
    this.#count(-this.backlog);
    this.end();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}
