import { type ClientHttp2Session, connect, constants, type OutgoingHttpHeaders } from "node:http2";
import type { Socket } from "node:net";
import type { HttpRequest, HttpResponse } from "../transport.js";
import { Exchange } from "./exchange.js";

/** Bounds what a slow reader has buffered, and how much one turn of the event loop must parse. */
const STREAM_WINDOW_BYTES = 2 ** 20;
const SESSION_WINDOW_BYTES = 2 ** 30;

/**
 * Silence is counted in ticks, not measured: ticks missed by a busy event loop collapse into one,
 * so a stall of ours never looks like a dead server.
 */
const TICKS_UNTIL_DEAD = 12;
const TICKS_UNTIL_PING = 5;
const TICKS_UNTIL_IDLE = 90;

/** Stream ids run out at 2^31, two per request. */
const MAX_REQUESTS = 2 ** 29;

/** One HTTP/2 connection, which watches its own health and holds the process only while in use. */
export class Http2Session {
  /** Settles when the server's settings, and so its stream limit, are known. */
  readonly ready: Promise<void>;
  readonly #session: ClientHttp2Session;
  readonly #socket: Socket;
  readonly #exchanges = new Set<Exchange>();
  #streamLimit = 0;
  #requests = 0;
  #retired = false;
  #bytesRead = 0;
  #silentTicks = 0;
  #idleTicks = 0;

  constructor(url: URL, socket: Socket, healthCheckMs: number, onClose: () => void) {
    const session = connect(url.origin, {
      createConnection: () => socket,
      settings: {
        enablePush: false,
        initialWindowSize: STREAM_WINDOW_BYTES,
        maxFrameSize: STREAM_WINDOW_BYTES,
      },
      // In megabytes. At Node's default of 10, a few large writes at once reset each other.
      maxSessionMemory: 4096,
    });
    this.#session = session;
    this.#socket = socket;
    const ticker = setInterval(
      () => this.#tick(healthCheckMs),
      healthCheckMs / TICKS_UNTIL_DEAD,
    ).unref();
    this.ready = new Promise((resolve, reject) => {
      session.once(
        "connect",
        () => session.destroyed || session.setLocalWindowSize(SESSION_WINDOW_BYTES),
      );
      session.on("remoteSettings", ({ maxConcurrentStreams = Infinity }) => {
        this.#streamLimit = maxConcurrentStreams;
        resolve();
      });
      session.on("error", reject);
      session.on("goaway", () => (this.#retired = true));
      socket.once("close", () => {
        const cause = new Error("the connection was closed");
        clearInterval(ticker);
        reject(cause);
        this.destroy(cause);
        onClose();
      });
    });
  }

  /** Whether it can take another request now. */
  get hasRoom(): boolean {
    return (
      !this.#retired &&
      !this.#session.destroyed &&
      !this.#session.closed &&
      this.#exchanges.size < this.#streamLimit
    );
  }

  send(request: HttpRequest, headers: OutgoingHttpHeaders): Promise<HttpResponse> {
    const { body } = request;
    headers[":method"] = request.method;
    headers[":path"] = request.path;
    const stream = this.#session.request(headers, { endStream: body === undefined });
    const exchange = new Exchange(request, () => {
      stream.close(constants.NGHTTP2_CANCEL);
      // Unread data would keep the stream, and its place under the limit, for good.
      stream.resume();
    });
    const broke = (cause?: unknown): void => {
      const refused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
      exchange.break(cause ?? new Error("the connection was closed"), !refused);
    };
    stream.on("response", (answer) => exchange.respond(Number(answer[":status"]), answer, stream));
    // Node also ends a stream that was reset.
    stream.on("end", () =>
      stream.rstCode || (this.#session.destroyed && stream.destroyed) ? broke() : exchange.end(),
    );
    stream.on("error", broke);
    stream.on("close", () => {
      if (!stream.readableEnded) broke();
      this.#exchanges.delete(exchange);
      if (this.#exchanges.size === 0) this.#rest();
    });
    if (body !== undefined) stream.end(body);
    if (this.#exchanges.add(exchange).size === 1) this.#socket.ref();
    this.#idleTicks = 0;
    if (++this.#requests === MAX_REQUESTS) this.#retired = true;
    return exchange.response;
  }

  /** Takes no more requests, and closes once those in flight have ended. */
  retire(): void {
    this.#retired = true;
    if (this.#exchanges.size === 0) this.#rest();
  }

  /** Closes now, failing the requests in flight. */
  destroy(cause: Error): void {
    for (const exchange of this.#exchanges) exchange.break(cause, true);
    this.#session.destroy(cause);
    // The session would wait for its last frames to be written, which a dead peer never allows.
    this.#socket.destroy();
  }

  #rest(): void {
    if (this.#retired) this.destroy(new Error("the connection was retired"));
    else this.#socket.unref();
  }

  #tick(healthCheckMs: number): void {
    const { bytesRead } = this.#socket;
    this.#silentTicks = bytesRead === this.#bytesRead ? this.#silentTicks + 1 : 0;
    this.#bytesRead = bytesRead;
    if (this.#silentTicks >= TICKS_UNTIL_DEAD) {
      this.destroy(
        new Error(`the server has not answered a ping, or sent anything, for ${healthCheckMs} ms`),
      );
    } else if (this.#exchanges.size === 0 && ++this.#idleTicks >= TICKS_UNTIL_IDLE) {
      this.retire();
    } else if (this.#silentTicks === TICKS_UNTIL_PING && !this.#session.destroyed) {
      this.#session.ping(() => {});
    }
  }
}
