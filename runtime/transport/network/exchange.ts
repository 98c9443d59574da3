import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { onAbort, startTimer, timeoutError } from "../../util/signals.js";
import { ConnectionError, describeRequest } from "../connection-error.js";
import type { HttpHeaders, HttpRequest, HttpResponse } from "../transport.js";

/** The source is paused while this much waits for the reader. */
const HIGH_WATER_BYTES = 256 * 1024;

const DONE: IteratorResult<Uint8Array> = { done: true, value: undefined };

interface Waiter<T> {
  resolve(value: T): void;
  reject(reason: unknown): void;
}

/**
 * One request in flight, for either HTTP version: its deadline, its cancellation and its body.
 * It is the body's iterator itself, which costs far less than a `Readable`'s.
 */
export class Exchange implements AsyncIterableIterator<Uint8Array> {
  readonly response: Promise<HttpResponse>;
  readonly #request: HttpRequest;
  readonly #cancel: () => void;
  readonly #unlink: () => void;
  readonly #stopTimer: (() => void) | undefined;
  #head: Waiter<HttpResponse> | undefined;
  #reader: Waiter<IteratorResult<Uint8Array>> | undefined;
  #source: Readable | undefined;
  #chunks: Uint8Array[] = [];
  #waitingBytes = 0;
  #over = false;
  #failure: { reason: unknown } | undefined;

  /** `cancel` tells the server to stop. The request's signal must not have aborted yet. */
  constructor(request: HttpRequest, cancel: () => void) {
    const { signal, timeoutMs } = request;
    this.#request = request;
    this.#cancel = cancel;
    this.response = new Promise((resolve, reject) => (this.#head = { resolve, reject }));
    this.#unlink = onAbort(signal, () => this.#abandon(signal?.reason));
    if (timeoutMs === undefined) return;
    this.#stopTimer = startTimer(timeoutMs, () => this.#abandon(timeoutError(noAnswer(request))));
  }

  /** The headers came, and `source` will give the body. */
  respond(status: number, headers: HttpHeaders, source: Readable): void {
    // The body of a refusal is no stream, and must not be waited for without end.
    if (this.#request.stream && status === 200) this.#stopTimer?.();
    this.#source = source.on("data", (chunk: Uint8Array) => this.#push(chunk));
    this.#head?.resolve({ status, headers, body: this });
    this.#head = undefined;
  }

  /** An HTTP/1.1 answer has begun. */
  follow(incoming: IncomingMessage): void {
    incoming.on("end", () => this.end()).on("error", (error) => this.break(error, true));
    this.respond(incoming.statusCode ?? 0, incoming.headers, incoming);
  }

  /** The body is complete. */
  end(): void {
    if (this.#head) this.break(new Error("the server closed the stream without answering"), true);
    else if (this.#finish()) this.#reader?.resolve(DONE);
  }

  /** The connection or the stream broke. What arrived before can still be read. */
  break(cause: unknown, mayHaveArrived: boolean): void {
    if (!this.#over)
      this.#fail(new ConnectionError(describeRequest(this.#request), cause, mayHaveArrived));
  }

  next(): Promise<IteratorResult<Uint8Array>> {
    const value = this.#chunks.shift();
    if (value) {
      const wasFull = this.#waitingBytes >= HIGH_WATER_BYTES;
      this.#waitingBytes -= value.length;
      if (wasFull && this.#waitingBytes < HIGH_WATER_BYTES) this.#source?.resume();
      return Promise.resolve({ done: false, value });
    }
    if (this.#failure) return Promise.reject(this.#failure.reason);
    if (this.#over) return Promise.resolve(DONE);
    return new Promise((resolve, reject) => (this.#reader = { resolve, reject }));
  }

  return(): Promise<IteratorResult<Uint8Array>> {
    this.#chunks = [];
    if (this.#finish()) this.#cancel();
    this.#reader?.resolve(DONE);
    return Promise.resolve(DONE);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #push(value: Uint8Array): void {
    if (this.#over) return;
    const reader = this.#reader;
    this.#reader = undefined;
    if (reader) return reader.resolve({ done: false, value });
    this.#chunks.push(value);
    this.#waitingBytes += value.length;
    if (this.#waitingBytes >= HIGH_WATER_BYTES) this.#source?.pause();
  }

  #abandon(reason: unknown): void {
    this.#chunks = [];
    this.#fail(reason);
    this.#cancel();
  }

  #fail(reason: unknown): void {
    this.#finish();
    this.#failure = { reason };
    (this.#head ?? this.#reader)?.reject(reason);
  }

  #finish(): boolean {
    if (this.#over) return false;
    this.#over = true;
    this.#unlink();
    this.#stopTimer?.();
    return true;
  }
}

/** What to say of a request whose time ran out. */
export function noAnswer(request: HttpRequest): string {
  return `${describeRequest(request)}: no answer within ${request.timeoutMs} ms`;
}
