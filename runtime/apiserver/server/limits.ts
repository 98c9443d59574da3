import { overlay } from "../../util/options.js";
import { MAX_BODY_BYTES } from "../request.js";

/** What one replica takes on. */
export interface ApiLimits {
  /** The longest body, and the largest stored object. 3 MiB by default. */
  readonly maxBodyBytes?: number | undefined;
  /** How many requests, other than watches, are served at once. More get a 429. 400 by default. */
  readonly maxRequests?: number | undefined;
  /** How many watches are open at once. More get a 429. 2,000 by default. */
  readonly maxWatches?: number | undefined;
  /** How long a request other than a watch may take. 60 seconds by default, as in the main apiserver. */
  readonly requestTimeoutMs?: number | undefined;
  /** How long a client may take to read the next 256 KiB before it is cut off. 30 seconds by default. */
  readonly slowReaderTimeoutMs?: number | undefined;
}

export type Limits = { readonly [Name in keyof ApiLimits]-?: number };

export const DEFAULT_LIMITS: Limits = {
  maxBodyBytes: MAX_BODY_BYTES,
  maxRequests: 400,
  maxWatches: 2000,
  requestTimeoutMs: 60_000,
  slowReaderTimeoutMs: 30_000,
};

/** The limits in force. Throws on one that is no positive number. */
export function limitsOf(options: ApiLimits): Limits {
  const limits = overlay<ApiLimits>(DEFAULT_LIMITS, options) as Limits;
  for (const name of Object.keys(DEFAULT_LIMITS) as (keyof Limits)[])
    if (!(limits[name] > 0)) throw new RangeError(`${name} must be above 0, not ${limits[name]}`);
  return limits;
}
