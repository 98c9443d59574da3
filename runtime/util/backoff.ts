/** A delay that doubles with each failure. */
export interface Backoff {
  /** The delay after the first failure. */
  readonly initialMs: number;
  /** The delay stops growing here. */
  readonly maxMs: number;
}

/** The delay after the given number of earlier failures. */
export function backoffMs({ initialMs, maxMs }: Backoff, earlierFailures: number): number {
  return Math.min(initialMs * 2 ** Math.min(earlierFailures, 60), maxMs);
}

/** Lengthens a delay at random, by up to `share` of it, so that clients do not move in step. */
export function jitter(ms: number, share: number): number {
  return ms * (1 + Math.random() * share);
}

/** A steady rate with room for a burst. */
export interface Rate {
  /** How many may pass each second, in the long run. */
  readonly perSecond: number;
  /** How many may pass at once after a quiet time. */
  readonly burst: number;
}

/** Spaces work out to a `Rate`. */
export class TokenBucket {
  readonly #rate: Rate;
  #tokens: number;
  #countedAt = performance.now();

  constructor(rate: Rate) {
    if (!(rate.perSecond > 0 && rate.burst >= 1)) {
      throw new RangeError(
        `A rate needs perSecond > 0 and burst >= 1, not ${JSON.stringify(rate)}`,
      );
    }
    this.#rate = rate;
    this.#tokens = rate.burst;
  }

  /** Takes a token, on credit if need be, and says how many milliseconds to wait before using it. */
  reserve(): number {
    this.#refill();
    return Math.max(0, (-(--this.#tokens) / this.#rate.perSecond) * 1000);
  }

  /** Takes a token only if one is there now. */
  tryTake(): boolean {
    this.#refill();
    if (this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }

  /** Gives back a reserved token that was not used. */
  refund(): void {
    this.#tokens++;
  }

  #refill(): void {
    const now = performance.now();
    const earned = ((now - this.#countedAt) / 1000) * this.#rate.perSecond;
    this.#tokens = Math.min(this.#rate.burst, this.#tokens + earned);
    this.#countedAt = now;
  }
}
