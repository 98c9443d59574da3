import { type Rate, TokenBucket } from "../util/backoff.js";
import type { Logger } from "../util/logger.js";
import { sleep } from "../util/signals.js";
import { header } from "./body.js";
import type { HttpHeaders, HttpRequest, HttpResponse, Middleware, Send } from "./transport.js";

/** Sends through each middleware in turn, the first outermost. */
export function chain(middleware: readonly Middleware[], send: Send): Send {
  return middleware.reduceRight<Send>((next, each) => {
    const onward: Send = (request) => next(withLowerCaseHeaders(request));
    return (request) => each(request, onward);
  }, send);
}

/** A request with its headers' names in lower case. Of two spellings of a name, the later counts. */
export function withLowerCaseHeaders(request: HttpRequest): HttpRequest {
  if (isLowerCase(request.headers)) return request;
  const given = Object.entries(request.headers).filter(([, value]) => value !== undefined);
  const headers = Object.fromEntries(given.map(([name, value]) => [name.toLowerCase(), value]));
  return { ...request, headers };
}

function isLowerCase(headers: HttpHeaders): boolean {
  for (const name in headers) if (/[^ -@[-~]/.test(name)) return false;
  return true;
}

/** Delays requests that exceed a rate. Opening a stream is exempt, and `closed` ends a wait. */
export function rateLimit(rate: Rate, closed: AbortSignal): Middleware {
  const bucket = new TokenBucket(rate);
  return async (request, next) => {
    const waitMs = request.stream ? 0 : bucket.reserve();
    if (waitMs > 0) {
      await sleep(waitMs, request.signal, closed).catch((reason: unknown) => {
        bucket.refund();
        throw reason;
      });
    }
    return next(request);
  };
}

const REMEMBERED_WARNINGS = 1000;

/** Returns a function that logs a response's `Warning` headers, each text once. */
export function warningLogger(logger: Logger): (response: HttpResponse) => void {
  const seen = new Set<string>();
  return ({ headers }) => {
    const warnings = header(headers, "warning");
    if (warnings === undefined) return;
    for (const [, quoted = ""] of warnings.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)) {
      if (seen.has(quoted)) continue;
      if (seen.size === REMEMBERED_WARNINGS) seen.clear();
      seen.add(quoted);
      // Node decodes headers as Latin-1, and the server writes UTF-8.
      const text = Buffer.from(quoted.replace(/\\(.)/g, "$1"), "latin1").toString();
      logger.warn({}, `The apiserver warns: ${text}`);
    }
  };
}
