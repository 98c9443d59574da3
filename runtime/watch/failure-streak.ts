import { isApiError, isExpired } from "../transport/api-error.js";
import { ConnectionError } from "../transport/connection-error.js";
import { type Backoff, backoffMs, jitter } from "../util/backoff.js";

/** Doublings per failure. Growing by half each time, the last wait stays well short of the outage. */
const GROWTH = 0.6;

const MAX_RETRY_AFTER_MS = 5 * 60_000;

/** A resourceVersion at which the server fails this many times running is given up for a list. */
const FAILURES_UNTIL_RELIST = 3;

/** A reflector's failures since its watch last worked, and what they call for. */
export class FailureStreak {
  length = 0;
  #atVersion = 0;
  #expiries = 0;

  end(): void {
    this.length = this.#atVersion = this.#expiries = 0;
  }

  /** A list gives a new version, but does not show that a watch will work. */
  onListed(): void {
    this.#atVersion = 0;
  }

  /** Counts a failure. Says whether to give up the version for a list, and how long to wait first. */
  add(error: unknown): { relist: boolean; waitMs: number } {
    const failures = this.length++;
    const relist =
      !isUnreachable(error) && (isStale(error) || ++this.#atVersion >= FAILURES_UNTIL_RELIST);
    // A first expiry says nothing of the server's health, and is usual at the end of an outage.
    if (isExpired(error) && this.#expiries++ === 0) return { relist, waitMs: 0 };
    const asked = isApiError(error) ? (error.status.details?.retryAfterSeconds ?? 0) : 0;
    const ownMs = backoffMs(backoffFor(error, failures), failures * GROWTH);
    const waitMs = jitter(Math.max(Math.min(asked * 1000, MAX_RETRY_AFTER_MS), ownMs), 0.5);
    return { relist, waitMs };
  }
}

/** Whether a request was turned away before the server looked at its version. */
export function isUnreachable(error: unknown): boolean {
  if (isApiError(error)) return [401, 403, 429, 502, 503].includes(error.code);
  return error instanceof ConnectionError;
}

/** Whether the server cannot serve the version to resume from. After a 404, a reinstalled CRD starts anew. */
function isStale(error: unknown): boolean {
  if (!isApiError(error)) return false;
  const tooLarge = error.status.details?.causes?.some(
    ({ reason }) => reason === "ResourceVersionTooLarge",
  );
  return error.code === 410 || error.code === 404 || tooLarge === true;
}

/** The less a failed attempt costs the server, the sooner it is repeated. */
function backoffFor(error: unknown, failures: number): Backoff {
  // A rotated token tends to arrive within moments of the old one's revocation.
  if (isApiError(error, "Unauthorized") && failures < 60) return { initialMs: 400, maxMs: 1000 };
  const cheap =
    error instanceof ConnectionError || isApiError(error, "Unauthorized", "Forbidden", "NotFound");
  return { initialMs: 500, maxMs: cheap ? 4000 : 20_000 };
}
