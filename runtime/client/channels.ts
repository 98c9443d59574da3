import { type Readable, Writable } from "node:stream";
import { type LinkedAbort, onAbort } from "../util/signals.js";
import { ConnectionError, describeRequest } from "../transport/connection-error.js";
import type { MessageSocket } from "../transport/transport.js";
import { ApiError, isApiError } from "../transport/api-error.js";
import type { RestClient } from "./rest-client.js";

/** Only version 5 can close standard input, and only these two give an exit code. */
const PROTOCOLS = ["v5.channel.k8s.io", "v4.channel.k8s.io"];
const CLOSE_CHANNEL = 255;

/** The server drops the connection at a message of over 32 MiB, and holds each one whole in memory. */
const MAX_MESSAGE_BYTES = 64 * 1024;

/** The numbered byte streams of one exec, attach or port-forward, on a WebSocket. */
export class Channels {
  /** Settles when the socket has closed, and rejects if that was due to a failure or an abort. */
  closed: Promise<void> = Promise.resolve();
  readonly #connection: RestClient;
  readonly #lifetime: LinkedAbort;
  readonly #onData: (channel: number, data: Buffer) => void;
  #socket: MessageSocket | undefined;
  #unwritten = 0;

  constructor(
    connection: RestClient,
    signal: AbortSignal | undefined,
    onData: (channel: number, data: Buffer) => void,
  ) {
    this.#connection = connection;
    this.#lifetime = connection.lifetime(signal);
    this.#onData = onData;
  }

  async open(path: string): Promise<void> {
    const lifetime = this.#lifetime;
    const attempt = describeRequest({ method: "GET", path });
    try {
      await this.#connection.upgrade(
        { path, headers: { accept: "*/*" }, signal: lifetime.signal },
        { protocols: PROTOCOLS, onOpen: (socket) => this.#adopt(socket, attempt) },
      );
    } catch (error) {
      // A middleware may fail after the socket has opened.
      lifetime.abort(error);
      lifetime.unlink();
      throw explained(error, attempt);
    }
  }

  /** Calls `done` when all of `data` has left. Send no more on the channel until then. */
  send(channel: number, data: Buffer, done?: () => void): void {
    const message = Buffer.concat([Buffer.of(channel), data.subarray(0, MAX_MESSAGE_BYTES)]);
    const rest = data.subarray(MAX_MESSAGE_BYTES);
    // A write fails only on a closed socket, which `closed` reports.
    this.#socket?.send(message, (error) =>
      error || rest.length === 0 ? done?.() : this.send(channel, rest, done),
    );
  }

  /** Sends all of `input` on a channel, then tells the other side so, where the protocol can. */
  feed(channel: number, input: Readable): void {
    const fail = (error: Error): void => this.close(error);
    const sink = new Writable({
      write: (data: Buffer, _encoding, done) => this.send(channel, data, done),
      final: (done) => {
        if (this.#socket?.protocol === "v5.channel.k8s.io")
          this.send(CLOSE_CHANNEL, Buffer.of(channel), done);
        else done();
      },
    });
    input.once("error", fail).pipe(sink);
    this.#socket?.on("close", () => input.off("error", fail).unpipe(sink));
  }

  /** Writes to `output`, and holds the socket back while that is full. */
  forward(data: Buffer, output: Writable): void {
    this.#unwritten++;
    const hasRoom = output.write(data, (error) => {
      if (error) this.close(error);
      else if (--this.#unwritten === 0) this.resume();
    });
    if (!hasRoom) this.pause();
  }

  pause(): void {
    this.#socket?.pause();
  }

  resume(): void {
    this.#socket?.resume();
  }

  close(failure?: Error): void {
    if (failure) this.#lifetime.abort(failure);
    else this.#socket?.terminate();
  }

  #adopt(socket: MessageSocket, attempt: string): void {
    const lifetime = this.#lifetime;
    this.#socket = socket;
    socket.on("message", (message) => {
      const channel = message[0];
      if (channel !== undefined && channel !== CLOSE_CHANNEL)
        this.#onData(channel, message.subarray(1));
    });
    socket.on("error", (error) => this.close(new ConnectionError(attempt, error, true)));
    this.closed = new Promise((resolve, reject) => {
      socket.on("close", () => {
        lifetime.unlink();
        if (lifetime.signal.aborted) reject(lifetime.signal.reason);
        else resolve();
      });
    });
    // Nobody waits for a socket that opened after its caller gave up.
    this.closed.catch(() => {});
    onAbort(lifetime.signal, () => socket.terminate());
  }
}

/** kubectl can fall back on an older protocol that needs only `create`, so many roles lack `get`. */
function explained(error: unknown, attempt: string): unknown {
  if (!isApiError(error, "Forbidden")) return error;
  const { status } = error;
  const [, resource] = /cannot get resource "(pods\/\w+)"/.exec(status.message ?? "") ?? [];
  if (!resource) return error;
  const hint = `A WebSocket opens with a GET, so the role needs "get" as well as "create" on ${resource}`;
  return new ApiError(attempt, { ...status, message: `${status.message}. ${hint}` });
}
