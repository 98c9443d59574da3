import { messageOf } from "../util/errors.js";
import type { HttpRequest } from "./transport.js";

/** No answer came, or only part of one. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
  /** False when the server is known not to have acted, so that even a write is safe to repeat. */
  readonly mayHaveArrived: boolean;

  constructor(attempt: string, cause: unknown, mayHaveArrived: boolean) {
    super(`${attempt}: ${messageOf(cause)}`, { cause });
    this.mayHaveArrived = mayHaveArrived;
  }
}

/** A request's method and path, for messages. */
export function describeRequest({ method, path }: Pick<HttpRequest, "method" | "path">): string {
  return `${method} ${path.replace(/\?.*/s, "")}`;
}
