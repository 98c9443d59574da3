import { stringifyJson } from "../meta/encode.js";
import type { HttpHeaders, HttpResponse } from "../transport/transport.js";
import type { StatusError } from "./status.js";

/** The headers of an answer in JSON. */
export function jsonHeaders(warnings: readonly string[] = []): HttpHeaders {
  const warning = [...new Set(warnings)].map((text) => `299 - "${text.replace(/["\\]/g, "\\$&")}"`);
  return { "content-type": "application/json", ...(warning.length > 0 && { warning }) };
}

/** An answer with a whole body: JSON, unless it is text already. */
export function respond(
  status: number,
  body: object | string,
  headers?: HttpHeaders,
): HttpResponse & { bytes: Uint8Array } {
  const isText = typeof body === "string";
  headers ??= isText ? { "content-type": "text/plain" } : jsonHeaders();
  const bytes = Buffer.from(isText ? body : stringifyJson(body));
  return { status, headers, body: inOneChunk(bytes), bytes };
}

async function* inOneChunk(bytes: Uint8Array): AsyncIterable<Uint8Array> {
  yield bytes;
}

/** The answer for a failure. */
export function respondWithFailure({ status }: StatusError, warnings?: string[]): HttpResponse {
  const seconds = status.details?.retryAfterSeconds;
  const retry = seconds !== undefined && { "retry-after": `${seconds}` };
  return respond(status.code, status, { ...jsonHeaders(warnings), ...retry });
}
