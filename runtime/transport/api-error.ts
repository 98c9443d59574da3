import { decodeIfJson } from "../meta/decode.js";
import { isObject } from "../util/json.js";
import type { Status, StatusReason } from "../meta/status.js";
import { header, readText, retryAfterSeconds } from "./body.js";
import { describeRequest } from "./connection-error.js";
import type { HttpRequest, HttpResponse } from "./transport.js";

const BRAND = Symbol.for("kubeloom.ApiError");

/** The server refused or failed a request. Branch on `reason`, never on the message. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  /** The HTTP status code. */
  readonly code: number;
  /** Why it failed, such as `NotFound` or `Conflict`. */
  readonly reason: StatusReason;
  /** The server's whole answer. */
  readonly status: Status;

  constructor(attempt: string, status: Status, options?: ErrorOptions) {
    super(`${attempt}: ${status.message || `HTTP ${status.code}`}`, options);
    this.code = status.code ?? 500;
    this.reason = status.reason || (REASONS[this.code] ?? "Unknown");
    this.status = status;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Also recognises the errors of another copy of this package. */
  static override [Symbol.hasInstance](value: unknown): value is ApiError {
    if (this !== ApiError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return isObject(value) && BRAND in value;
  }
}

/** Whether something thrown is an `ApiError`, with one of `reasons` if any are given. */
export function isApiError<Reason extends StatusReason = StatusReason>(
  error: unknown,
  ...reasons: Reason[]
): error is ApiError & { readonly reason: Reason } {
  return (
    error instanceof ApiError && (reasons.length === 0 || reasons.includes(error.reason as Reason))
  );
}

/** Whether the server no longer has the history that a resourceVersion or a page token needs. */
export function isExpired(error: unknown): error is ApiError {
  return error instanceof ApiError && error.code === 410;
}

/** Whether the server refused to create an object because its namespace is being deleted. */
export function isTerminatingNamespace(error: unknown): boolean {
  const causes = isApiError(error) ? error.status.details?.causes : undefined;
  return causes?.some(({ reason }) => reason === "NamespaceTerminating") ?? false;
}

/** For answers that are no `Status`, such as a proxy's, or the plain 404 of an unknown group. */
export const REASONS: Readonly<Record<number, StatusReason>> = {
  400: "BadRequest",
  401: "Unauthorized",
  403: "Forbidden",
  404: "NotFound",
  405: "MethodNotAllowed",
  406: "NotAcceptable",
  409: "Conflict",
  410: "Gone",
  413: "RequestEntityTooLarge",
  415: "UnsupportedMediaType",
  422: "Invalid",
  429: "TooManyRequests",
  500: "InternalError",
  503: "ServiceUnavailable",
  504: "Timeout",
};

const MAX_QUOTED_CHARACTERS = 300;

/** The error that an unsuccessful response stands for. */
export async function errorOf(request: HttpRequest, response: HttpResponse): Promise<ApiError> {
  const text = await readText(response.body);
  const location = header(response.headers, "location")?.replace(/\?.*/s, "");
  const answer = decodeIfJson(text);
  const message = location
    ? `redirected to ${location}, which is not followed`
    : text.trim().slice(0, MAX_QUOTED_CHARACTERS);
  const status: Status =
    isObject(answer) && answer.kind === "Status" ? answer : { status: "Failure", message };
  status.code = response.status;
  const wait = retryAfterSeconds(response.headers);
  if (wait !== undefined) status.details = { retryAfterSeconds: wait, ...status.details };
  if (request.body !== undefined && request.group === "" && request.resource === "secrets")
    redact(status);
  return new ApiError(describeRequest(request), status);
}

/** The server quotes a malformed patch back, merged into the stored object, and a Secret must not reach a log. */
function redact(status: Status): void {
  for (const part of [status, ...(status.details?.causes ?? [])]) {
    if (part.message === undefined) continue;
    part.message = part.message
      .replace(/"(?:[^"\\]|\\.)*"/g, (quoted) => (/[{[]/.test(quoted) ? "[redacted]" : quoted))
      .replace(/(, got |error found in #\d+ byte of |invalid map key: ).*/s, "$1[redacted]");
  }
}
