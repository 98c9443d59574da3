import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { HttpResponse } from "../../transport/transport.js";
import { startTimer } from "../../util/signals.js";

const PIECE_BYTES = 256 * 2 ** 10;

/** Node refuses other characters in a header, and a warning may quote a user's field. */
const asHeader = (text: string): string =>
  Buffer.from(text.replace(/\p{Cc}/gu, " ")).toString("latin1");

/** A client refuses an answer whose headers are too long, even though the write has been made. */
const MAX_WARNINGS_BYTES = 8192;
const MAX_WARNING_LENGTH = 1024;

function headersOf({ warning, ...rest }: HttpResponse["headers"]): OutgoingHttpHeaders {
  if (!warning) return rest;
  const cut = (text: string): string =>
    text.length > MAX_WARNING_LENGTH
      ? `${text.slice(0, MAX_WARNING_LENGTH).replace(/\\+$/, "")}..."`
      : text;
  let room = MAX_WARNINGS_BYTES;
  const all = [warning].flat().map(cut).map(asHeader);
  const warnings = all.filter((each) => (room -= each.length) >= 0);
  return { ...rest, Warning: warnings };
}

/** Sends an answer as fast as its client reads, and cuts off a client that stalls. Rejects as the body does. */
export async function send(
  response: ServerResponse,
  { status, headers, body, bytes, watch }: HttpResponse & { bytes?: Uint8Array; watch?: unknown },
  stallMs: number,
): Promise<void> {
  response.writeHead(status, {
    ...headersOf(headers),
    ...(bytes && { "content-length": bytes.length }),
  });
  // Most answers go out in one write to the socket.
  if (bytes && bytes.length <= PIECE_BYTES)
    return flushed(response, stallMs, (done) => response.end(bytes, done));
  // A watch may have nothing to say for a long time.
  if (watch) response.flushHeaders();
  for await (const chunk of body) {
    for (let start = 0; start < chunk.length; start += PIECE_BYTES) {
      const piece = chunk.subarray(start, start + PIECE_BYTES);
      await flushed(response, stallMs, (done) => response.write(piece, done));
      if (response.destroyed) return;
    }
  }
  await flushed(response, stallMs, (done) => response.end(done));
}

function flushed(
  response: ServerResponse,
  stallMs: number,
  write: (done: () => void) => void,
): Promise<void> {
  return new Promise((resolve) => {
    if (response.destroyed) return resolve();
    const cancel = startTimer(stallMs, () => response.destroy());
    const done = (): void => {
      cancel();
      response.off("close", done);
      resolve();
    };
    response.on("close", done);
    write(done);
  });
}
