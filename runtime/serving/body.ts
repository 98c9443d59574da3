import type { IncomingMessage } from "node:http";
import { Refusal } from "./refusal.js";

export const MIB = 2 ** 20;

/** Nearly every body is shorter, and is read at once. */
const SHORT_BYTES = MIB;

/** A request's body, up to a limit. The rest of a longer one is thrown away, so that its sender can read the answer. */
export class Body {
  readonly #request: IncomingMessage;
  readonly #maxBytes: number;
  readonly #start: Buffer[] = [];
  #size = 0;
  /** The most that it can turn out to hold. */
  readonly mostBytes: number;

  constructor(request: IncomingMessage, maxBytes: number) {
    this.#request = request;
    this.#maxBytes = maxBytes;
    this.mostBytes = Number(request.headers["content-length"] ?? maxBytes);
    if (this.mostBytes > maxBytes) throw this.#tooLarge();
  }

  /** Gives the text of a short body. A long one is left paused, for `chunks`. */
  readIfShort(): Promise<string | undefined> {
    const request = this.#request;
    const chunks = this.#start;
    // Events, since an async iterator is slower.
    return new Promise((resolve, reject) => {
      const onEnd = (): void =>
        resolve((chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)).toString());
      const onData = (chunk: Buffer): void => {
        chunks.push(chunk);
        this.#size += chunk.length;
        if (this.#size <= Math.min(SHORT_BYTES, this.#maxBytes)) return;
        request.off("data", onData).off("end", onEnd);
        if (this.#size > this.#maxBytes) return reject(this.#tooLarge());
        request.pause();
        resolve(undefined);
      };
      request.on("data", onData).on("end", onEnd);
      request.on("error", () => reject(cutShort()));
    });
  }

  /** All of a long body, from its start. */
  async *chunks(): AsyncGenerator<Buffer, void, undefined> {
    try {
      yield Buffer.concat(this.#start.splice(0));
      for await (const chunk of this.#request.iterator({ destroyOnReturn: false })) {
        if ((this.#size += chunk.length) > this.#maxBytes) break;
        yield chunk;
      }
    } catch {
      throw cutShort();
    } finally {
      this.#request.resume();
    }
    if (this.#size > this.#maxBytes) throw this.#tooLarge();
  }

  /** The text of a long body. */
  async text(): Promise<string> {
    return (await this.bytes()).toString();
  }

  /** All of a body that has not been read, or of a long one. */
  async bytes(): Promise<Buffer> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.chunks()) chunks.push(chunk);
    return Buffer.concat(chunks);
  }

  #tooLarge(): Refusal {
    return new Refusal(413, `The body is over ${this.#maxBytes} bytes`);
  }
}

function cutShort(): Refusal {
  return new Refusal(400, "The body was cut short");
}
