import { PassThrough, type Readable, Writable } from "node:stream";
import { abortable, type LinkedAbort, onAbort, startTimer, timeoutError } from "../util/signals.js";
import { ConnectionError, describeRequest } from "../transport/connection-error.js";
import type { UpgradeRoute } from "../transport/transport.js";
import { ApiError } from "../transport/api-error.js";
import type { RestClient } from "./rest-client.js";

/** The part of a `ws` socket that is used. */
interface Socket {
  readonly protocol: string;
  send(data: Buffer, done?: (error?: Error) => void): void;
  pause(): void;
  resume(): void;
  terminate(): void;
  once(event: "close", listener: () => void): void;
}

const HANDSHAKE_MS = 60_000;
const CLOSE_CHANNEL = 255;

/** The numbered byte streams of one exec, attach or port-forward, on the official client's WebSocket. */
export class Channels {
  /** Settles when the socket has closed, and rejects if that was due to a failure or an abort. */
  closed: Promise<void> = Promise.resolve();
  readonly #connection: RestClient;
  readonly #lifetime: LinkedAbort;
  readonly #onData: (channel: number, data: Buffer) => void;
  #socket: Socket | undefined;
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
    const { signal } = lifetime;
    const stopTimer = startTimer(HANDSHAKE_MS, () =>
      lifetime.abort(timeoutError(`No answer to ${describe(path)}`)),
    );
    try {
      signal.throwIfAborted();
      await abortable(
        this.#connection.upgrade((route) => this.#connect(route, path)),
        signal,
      );
    } catch (error) {
      lifetime.unlink();
      throw error;
    } finally {
      stopTimer();
    }
  }

  send(channel: number, data: Buffer, done?: () => void): void {
    // A write fails only on a closed socket, which `closed` reports.
    this.#socket?.send(Buffer.concat([Buffer.of(channel), data]), () => done?.());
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
    this.#socket?.once("close", () => input.off("error", fail).unpipe(sink));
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

  async #connect({ server, agent, headers }: UpgradeRoute, path: string): Promise<void> {
    // The package's index loads every generated API, which costs 350 ms and 70 MB.
    const { WebSocketHandler } = await import("@kubernetes/client-node/dist/web-socket-handler.js");
    const config = {
      getCurrentCluster: () => ({ server }),
      applyToHTTPSOptions: async (options: object) =>
        void Object.assign(options, { agent, headers }),
    };
    // The handler ends these when the server closes a channel. Its default is the process's own streams.
    const streams = {
      stdin: new PassThrough(),
      stdout: new PassThrough(),
      stderr: new PassThrough(),
    };
    const handler = new WebSocketHandler(config as never, undefined, streams);
    const onData = (channel: number, data: Buffer): boolean => {
      if (channel !== CLOSE_CHANNEL) this.#onData(channel, data);
      return true;
    };
    const socket: Socket = await handler
      .connect(path, null, onData)
      .catch((event: { message: string }) => {
        // The event itself holds the socket, and through it the credentials.
        const code = /^Unexpected server response: (\d+)/.exec(event.message)?.[1];
        throw code
          ? new ApiError(describe(path), { code: Number(code) })
          : new ConnectionError(describe(path), event.message, true);
      });
    const lifetime = this.#lifetime;
    this.#socket = socket;
    this.closed = new Promise((resolve, reject) => {
      socket.once("close", () => {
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

function describe(path: string): string {
  return describeRequest({ method: "GET", path });
}
