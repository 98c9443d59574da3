import { decodeIfJson, decodeJson } from "../meta/decode.js";
import type { LinkedAbort } from "../util/signals.js";
import { describeRequest } from "./connection-error.js";
import type { HttpHeaders, HttpRequest, HttpResponse } from "./transport.js";

/** Just under the longest string that V8 can hold. */
const MAX_BODY_BYTES = 500 * 2 ** 20;

/** etcd stores objects of up to 1.5 MiB by default. */
const MAX_LINE_BYTES = 64 * 2 ** 20;

const NEWLINE = 0x0a;
const NO_BYTES = Buffer.alloc(0);

/** The same memory, as a `Buffer`. */
function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** A request's body as text, which is empty if it has none. */
export function textOf({ body }: Pick<HttpRequest, "body">): string {
  return body ? asBuffer(body).toString() : "";
}

/** A whole body, as text. */
export async function readText(body: HttpResponse["body"], maxBytes?: number): Promise<string> {
  return (await new BodyBuffer(maxBytes).read(body)).toString();
}

/** The value of a whole JSON answer, or nothing if it is empty. */
export async function readJson({ body }: HttpResponse, sent: HttpRequest): Promise<unknown> {
  const text = (await new BodyBuffer().read(body)).toString();
  return text === "" ? undefined : decodeJson(text, `The answer to ${describeRequest(sent)}`);
}

/** The same, giving an answer that is not JSON as text. */
export async function readJsonOrText(response: HttpResponse, sent: HttpRequest): Promise<unknown> {
  if (
    /^[^;]*[/+]json\s*(;|$)/i.test(header(response.headers, "content-type") ?? "application/json")
  )
    return readJson(response, sent);
  const text = await readText(response.body);
  // A log is text even if its one line is JSON. But the server calls some JSON text, such as /openapi/v3.
  if (sent.subresource === "log") return text;
  return text === "" ? undefined : (/^\s*[{[]/.test(text) && decodeIfJson(text)) || text;
}

/**
 * Memory that bodies are read into, one after another. Chunks that are copied out at once die
 * young, and a list's pages then cause no more full garbage collections than a stream does.
 */
export class BodyBuffer {
  readonly #maxBytes: number;
  #memory: Buffer | undefined;

  constructor(maxBytes = MAX_BODY_BYTES) {
    this.#maxBytes = maxBytes;
  }

  /** The result is good until the next read. */
  async read(body: HttpResponse["body"]): Promise<Buffer> {
    let bytes: Buffer = NO_BYTES;
    let size = 0;
    for await (const chunk of body) {
      const end = size + chunk.length;
      if (end > this.#maxBytes)
        throw new RangeError(`The answer is larger than ${this.#maxBytes} bytes`);
      // Most bodies are one chunk, which needs no copy.
      if (size === 0) bytes = asBuffer(chunk);
      else {
        if (!this.#memory || this.#memory.length < end) this.#memory = Buffer.allocUnsafe(end * 2);
        if (bytes !== this.#memory) bytes.copy(this.#memory, 0, 0, size);
        (bytes = this.#memory).set(chunk, size);
      }
      size = end;
    }
    return bytes.length === size ? bytes : bytes.subarray(0, size);
  }
}

/** Cancels a body that will not be read. */
export async function discard({ body }: HttpResponse): Promise<void> {
  await body[Symbol.asyncIterator]().return?.();
}

/** A body that unlinks its request's signal when it ends, and cancels the request when it is left. */
export function releasing(
  body: HttpResponse["body"],
  lifetime: LinkedAbort,
): AsyncIterableIterator<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]();
  const passOn = (result: IteratorResult<Uint8Array>): IteratorResult<Uint8Array> => {
    if (result.done) lifetime.unlink();
    return result;
  };
  const rethrow = (error: unknown): never => {
    lifetime.unlink();
    throw error;
  };
  // Unlike a generator's, this `return` works before the first read and during one.
  return {
    next: () => chunks.next().then(passOn, rethrow),
    return: async () => {
      lifetime.unlink();
      await chunks.return?.();
      return { done: true, value: undefined };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

/** A header's value, with repeats joined by commas. */
export function header(headers: HttpHeaders, name: string): string | undefined {
  const value = headers[name];
  return Array.isArray(value) ? value.join(", ") : value;
}

/** The wait that a `Retry-After` header asks for, if it gives whole seconds. */
export function retryAfterSeconds(headers: HttpHeaders): number | undefined {
  const value = header(headers, "retry-after") ?? "";
  return /^\d+$/.test(value) ? Number(value) : undefined;
}

/** Cuts chunks into lines. A line may be a view of its chunk, so whoever keeps one must copy it. */
export class LineSplitter {
  #unfinished: Uint8Array[] = [];
  #unfinishedBytes = 0;

  /** Hands over each line that this chunk completes, except empty ones. */
  feed(bytes: Uint8Array, onLine: (line: Buffer) => void): void {
    const chunk = asBuffer(bytes);
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      if (this.#unfinishedBytes > 0) {
        const line = Buffer.concat([...this.#unfinished, chunk.subarray(0, end)]);
        this.#unfinished = [];
        this.#unfinishedBytes = 0;
        onLine(line);
      } else if (end > start) {
        onLine(chunk.subarray(start, end));
      }
    }
    if (start === chunk.length) return;
    this.#unfinished.push(chunk.subarray(start));
    this.#unfinishedBytes += chunk.length - start;
    if (this.#unfinishedBytes > MAX_LINE_BYTES) {
      throw new RangeError(`A watch event is larger than ${MAX_LINE_BYTES} bytes`);
    }
  }
}
