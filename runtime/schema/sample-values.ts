import type { JsonSchema } from "../meta/schema.js";
import { validateListTypes } from "./validate-extensions.js";
import { validateValues } from "./validate-values.js";

/** Texts of the forms that CRDs ask for most. */
const TEXTS = [
  ..."example Example example.com https://example.com /example 1 1m 1Gi 1.0.0".split(" "),
  ..."192.0.2.1 192.0.2.0/24 EXAMPLE".split(" "),
  "0 0 * * *",
];
const FORMATS: Readonly<Record<string, string>> = {
  byte: "ZXhhbXBsZQ==",
  cidr: "192.0.2.0/24",
  date: "2030-01-01",
  "date-time": "2030-01-01T00:00:00Z",
  duration: "1m",
  email: "someone@example.com",
  ipv4: "192.0.2.1",
  ipv6: "2001:db8::1",
  uri: "https://example.com",
};

/** Whether a value meets a schema, CEL rules apart. */
export function meets(schema: JsonSchema, value: unknown): boolean {
  const [object, wrapper] = [{ value }, { properties: { value: schema } }];
  const faults = [validateValues(object, wrapper, undefined), validateListTypes(object, wrapper)];
  return faults.flat().length === 0;
}

/** A text that meets a schema, if one can be guessed. `wanted` is tried first. */
export function textFor(
  { format = "", pattern = "", minLength = 0, maxLength = 63 }: JsonSchema,
  wanted = "example",
): string {
  if (Object.hasOwn(FORMATS, format)) return FORMATS[format]!;
  const [, prefix = ""] = /^\^([\w:/-]+)/.exec(pattern) ?? [];
  const sized = [wanted, ...TEXTS, `${prefix}example`].map((text) =>
    text.slice(0, maxLength).padEnd(Math.min(minLength, 253), "a"),
  );
  const fits = (text: string): boolean => meets({ type: "string", pattern }, text);
  return (pattern ? sized.find(fits) : undefined) ?? sized[0]!;
}

/** The number that a schema allows next to `wanted`, or above it. */
export function numberFor(
  { minimum, maximum, multipleOf = 1, ...schema }: JsonSchema,
  wanted = 1,
): number {
  const least = minimum === undefined ? -Infinity : minimum + (schema.exclusiveMinimum ? 1 : 0);
  const most = maximum === undefined ? Infinity : maximum - (schema.exclusiveMaximum ? 1 : 0);
  return Math.min(Math.ceil(Math.max(least, wanted) / multipleOf) * multipleOf, most);
}
