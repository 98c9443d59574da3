/** The text that Go's `time.ParseDuration` reads. */
export const GO_DURATION = /^[-+]?(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)$/;

const MAX_LENGTH = 1000;
const MILLISECOND = 1_000_000n;
const NANOSECONDS: Readonly<Record<string, bigint>> = {
  ns: 1n,
  us: 1000n,
  // The micro sign and the Greek letter look alike, and Go takes both.
  "\u00b5s": 1000n,
  "\u03bcs": 1000n,
  ms: MILLISECOND,
  s: 1000n * MILLISECOND,
  m: 60_000n * MILLISECOND,
  h: 3_600_000n * MILLISECOND,
};

/** The milliseconds in a duration as Go writes it, such as `1h30m` or `-1.5s`. It throws on any other text. */
export function parseDuration(text: string): number {
  return Number(`${durationInNanos(text)}e-6`);
}

/** As `parseDuration`, in exact nanoseconds. */
export function durationInNanos(text: string): bigint {
  const shown = JSON.stringify(String(text).slice(0, 40));
  if (typeof text !== "string" || text.length > MAX_LENGTH || !GO_DURATION.test(text)) {
    throw new SyntaxError(
      `${shown} is not a duration: expected numbers with the units h, m, s, ms, us or ns, such as 1h30m`,
    );
  }
  let total = 0n;
  for (const [, whole = "", fraction = "", unit = ""] of text.matchAll(
    /(?=[\d.])(\d*)(?:\.(\d*))?([^\d.]+)/g,
  )) {
    total += (BigInt(whole + fraction) * NANOSECONDS[unit]!) / 10n ** BigInt(fraction.length);
  }
  if (text.startsWith("-")) total = -total;
  if (BigInt.asIntN(64, total) !== total)
    throw new RangeError(`${shown} is longer than a duration can be, about 292 years`);
  return total;
}
