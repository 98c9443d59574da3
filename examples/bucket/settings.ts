import * as v from "valibot";

const text = v.pipe(v.string(), v.nonEmpty());
const milliseconds = v.pipe(v.number(), v.integer(), v.minValue(100), v.maxValue(86_400_000));

/** The `settings` of the config file. */
export const settings = v.strictObject({
  // It is published in ConfigMaps, so it must not hold a password or a token.
  endpoint: v.pipe(
    v.string(),
    v.check(
      (url) => /^https?:\/\/[^\s@?#]+$/.test(url) && URL.canParse(url),
      "must be an http or https URL with no user, password or query",
    ),
  ),
  region: text,
  credentials: text,
  pollMs: v.optional(milliseconds, 60_000),
  timeoutMs: v.optional(milliseconds, 10_000),
});
