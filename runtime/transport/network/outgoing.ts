// One malformed request ends the whole HTTP/2 connection, with every watch and write that shares it.
// So it is refused here, by errors that quote no value: that may be a credential.
import type { OutgoingHttpHeaders } from "node:http";
import type { HttpRequest } from "../transport.js";

const PATH = /^\/[!-~]*$/;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const NOT_IN_HEADER_VALUE = /[^\t -~\x80-\xff]|^[ \t]|[ \t]$/;

/** Throws unless a request's path can be sent as it is. */
export function checkPath({ method, path }: HttpRequest): void {
  if (PATH.test(path)) return;
  throw new TypeError(
    `The path of a ${method} must begin with "/", and have its spaces, control characters and non-ASCII text encoded`,
  );
}

/** A request's headers, checked. In lower case, so that a middleware's `Authorization` is not overlooked. */
export function headersOf({ headers, body }: HttpRequest): OutgoingHttpHeaders {
  const all: OutgoingHttpHeaders = {};
  for (const name in headers) {
    const value = headers[name];
    if (value === undefined) continue;
    if (!HEADER_NAME.test(name))
      throw new TypeError("A header's name cannot be empty, or hold a space or a separator");
    if (Array.isArray(value) ? value.some(isMalformed) : isMalformed(value)) {
      throw new TypeError(
        `The header ${name} cannot hold control characters or text beyond Latin-1, or begin or end with a space`,
      );
    }
    all[name.toLowerCase()] = value;
  }
  if (body !== undefined) all["content-length"] = Buffer.byteLength(body);
  return all;
}

function isMalformed(value: string): boolean {
  return NOT_IN_HEADER_VALUE.test(value);
}
