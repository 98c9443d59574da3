import { Duplex, Readable, type Writable } from "node:stream";
import { parseJson } from "../util/errors.js";
import type { Status } from "../meta/status.js";
import { timestamp } from "../meta/time.js";
import { ApiError } from "../transport/api-error.js";
import { Channels } from "./channels.js";
import type { RestClient } from "./rest-client.js";
import { withQuery } from "./paths.js";

/** Options of `logs`. */
export interface LogOptions {
  /** Needed when the pod has several. */
  container?: string | undefined;
  /** Keep the stream open, and pass on new lines as they are written. */
  follow?: boolean | undefined;
  /** Read the log of the container's previous run. */
  previous?: boolean | undefined;
  /** Only the lines of the last so many seconds. */
  sinceSeconds?: number | undefined;
  /** Only the lines from this time on. */
  sinceTime?: Date | undefined;
  /** Only so many lines from the end. */
  tailLines?: number | undefined;
  /** End after so many bytes, perhaps within a line. */
  limitBytes?: number | undefined;
  /** Begin each line with its time. */
  timestamps?: boolean | undefined;
  /** Aborting it stops the reading. */
  signal?: AbortSignal | undefined;
}

/** Options of `exec` and `attach`. */
export interface ExecOptions {
  /** Needed when the pod has several. */
  container?: string | undefined;
  /** The command's input. Without it, there is none. */
  stdin?: Readable | string | Uint8Array | undefined;
  /** Takes the output in place of the result. It is not ended. */
  stdout?: Writable | undefined;
  /** As `stdout`, for the error output. */
  stderr?: Writable | undefined;
  /** Allocate a terminal, which merges `stderr` into `stdout` and follows the size of `stdout`. */
  tty?: boolean | undefined;
  /** Aborting it closes the connection, which need not end the command. */
  signal?: AbortSignal | undefined;
}

/** How a command ended. An output that went to a stream is empty here. */
export interface ExecResult {
  /** Zero for success. */
  exitCode: number;
  /** What the command wrote to its output. */
  stdout: string;
  /** What it wrote to its error output. */
  stderr: string;
}

/** Options of `portForward`. */
export interface PortForwardOptions {
  /** Destroys the stream. */
  signal?: AbortSignal | undefined;
}

const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, status: 3, resize: 4 };
const MAX_CAPTURED_BYTES = 64 * 2 ** 20;

/** The streams of one pod. */
export class PodStreams {
  readonly #connection: RestClient;
  readonly #path: string;

  constructor(connection: RestClient, podPath: string) {
    this.#connection = connection;
    this.#path = podPath;
  }

  async logs({ signal, sinceTime, ...rest }: LogOptions): Promise<Readable> {
    const query = { ...rest, sinceTime: sinceTime && timestamp(sinceTime) };
    const body = await this.#connection.stream({
      path: `${this.#path}/log`,
      query,
      headers: { accept: "*/*" },
      signal,
    });
    return Readable.from(body, { objectMode: false });
  }

  async run(
    verb: "exec" | "attach",
    command: readonly string[] | undefined,
    options: ExecOptions,
  ): Promise<ExecResult> {
    if (verb === "exec" && !(Array.isArray(command) && command.length > 0)) {
      throw new TypeError(
        'A command is a list of a program and its arguments, such as ["ls", "-l"]',
      );
    }
    const { container, stdin, tty = false, signal } = options;
    const query = {
      command,
      container,
      stdin: stdin !== undefined,
      stdout: true,
      stderr: !tty,
      tty,
    };
    const path = `${this.#path}/${verb}`;
    const captured: Record<number, Buffer[]> = {
      [CHANNEL.stdout]: [],
      [CHANNEL.stderr]: [],
      [CHANNEL.status]: [],
    };
    const outputs = { [CHANNEL.stdout]: options.stdout, [CHANNEL.stderr]: options.stderr };
    let capturedBytes = 0;

    const channels = new Channels(this.#connection, signal, (channel, data) => {
      const output = outputs[channel];
      if (output) return channels.forward(data, output);
      captured[channel]?.push(data);
      capturedBytes += data.length;
      if (capturedBytes > MAX_CAPTURED_BYTES) {
        channels.close(
          new RangeError(`The output is over ${MAX_CAPTURED_BYTES} bytes: pass a stream as stdout`),
        );
      }
    });
    await channels.open(withQuery(path, query));
    if (stdin !== undefined)
      channels.feed(
        CHANNEL.stdin,
        stdin instanceof Readable ? stdin : Readable.from([Buffer.from(stdin)]),
      );
    const stopResizing = tty ? followSize(options.stdout, channels) : undefined;
    await channels.closed.finally(stopResizing);

    const text = (channel: number): string => Buffer.concat(captured[channel] ?? []).toString();
    return {
      exitCode: exitCodeIn(text(CHANNEL.status), path),
      stdout: text(CHANNEL.stdout),
      stderr: text(CHANNEL.stderr),
    };
  }

  async portForward(port: number, { signal }: PortForwardOptions): Promise<Duplex> {
    if (!Number.isInteger(port) || port < 1 || port > 65_535)
      throw new RangeError(`${port} is not a port`);
    const path = `${this.#path}/portforward`;
    const greeted = new Set<number>();
    const channels = new Channels(this.#connection, signal, (channel, message) => {
      // Each channel opens with the port's number, in two bytes.
      const data = greeted.has(channel) ? message : message.subarray(2);
      greeted.add(channel);
      if (data.length === 0) return;
      if (channel !== 0) channels.close(new Error(`${path}: ${data.toString()}`));
      else if (!socket.push(data)) channels.pause();
    });
    // The protocol cannot close one direction, so ending the writes leaves the reply to arrive.
    const socket = new Duplex({
      allowHalfOpen: false,
      read: () => channels.resume(),
      write: (data: Buffer, _encoding, done) => channels.send(0, data, done),
      destroy: (error, done) => {
        channels.close();
        done(error);
      },
    });
    await channels.open(withQuery(path, { ports: port }));
    // The caller gets a turn in which to listen for an error that came with the handshake.
    channels.closed.then(
      () => socket.push(null),
      (error: Error) => setImmediate(() => socket.destroy(error)),
    );
    return socket;
  }
}

function followSize(
  terminal: (Writable & { columns?: number; rows?: number }) | undefined,
  channels: Channels,
): () => void {
  const send = (): void => {
    if (!terminal?.columns) return;
    channels.send(
      CHANNEL.resize,
      Buffer.from(JSON.stringify({ Width: terminal.columns, Height: terminal.rows })),
    );
  };
  send();
  terminal?.on("resize", send);
  return () => terminal?.off("resize", send);
}

function exitCodeIn(text: string, path: string): number {
  // Taking a broken connection for success would hide a command that never finished.
  if (text === "")
    throw new Error(`${path}: the connection closed before the command's exit status came`);
  const status = parseJson(text, `The exit status of ${path}`) as Status;
  if (status.status === "Success") return 0;
  const exit = status.details?.causes?.find(({ reason }) => reason === "ExitCode");
  if (!exit) throw new ApiError(path, status);
  return Number(exit.message);
}
