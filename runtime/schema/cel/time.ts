import type { CelValue } from "@bufbuild/cel";
import { durationInNanos } from "../../meta/duration.js";
import { formats } from "../formats.js";
import { callStandard } from "./library.js";

/** A timestamp or a duration, as the library holds it. */
export type Time = CelValue & { readonly message: { seconds: bigint; nanos: number } };

/** The nanoseconds in a second. */
export const SECOND = 1_000_000_000n;

/** The units that a field of format `duration` may have besides Go's, as in `3 days`. */
const SPELT_UNITS: readonly (readonly [RegExp, bigint])[] = [
  [/^(ns$|nano)/, 1n],
  [/^([uµ]s$|micro)/, 1000n],
  [/^(ms$|milli)/, 1_000_000n],
  [/^(s$|sec)/, SECOND],
  [/^(m$|min)/, 60n * SECOND],
  [/^(hr?$|hour)/, 3600n * SECOND],
  [/^(d$|day)/, 86_400n * SECOND],
  [/^(wk?$|week)/, 604_800n * SECOND],
];

/** The offsets that timestamps were written with, which show again in `string()`. */
const offsets = new WeakMap<object, string>();

/** The nanoseconds in a duration, or since 1970. */
export function nanosOf({ message }: Time): bigint {
  return message.seconds * SECOND + BigInt(message.nanos);
}

/** The duration of so many nanoseconds. */
export function durationOf(nanos: bigint): Time {
  return callStandard("duration", `${nanos}ns`) as Time;
}

/** The value of a field of format `duration`. */
export function durationOfField(text: string): Time {
  try {
    return durationOf(durationInNanos(text));
  } catch {
    let total = 0n;
    for (const [, count = "", unit = ""] of text
      .toLowerCase()
      .matchAll(/(?<!\d)(\d+)\s*([a-zµ]+)/g))
      total += BigInt(count) * (SPELT_UNITS.find(([name]) => name.test(unit))?.[1] ?? 0n);
    return durationOf(BigInt.asIntN(64, total));
  }
}

/** The timestamp that RFC 3339 text names, if it is that. */
export function readTimestamp(text: string): Time | undefined {
  const match = /^(.{10}T\d\d:\d\d:\d\d)(?:[.,](\d{1,9})\d*)?(Z|[-+]\d\d:\d\d)$/.exec(text);
  if (!match || !formats.datetime?.(text)) return undefined;
  const [, clock, fraction = "0", offset = "Z"] = match;
  const timestamp = callStandard("timestamp", `${clock}.${fraction}${offset}`) as Time;
  if (!/^(Z|.00:00)$/.test(offset)) offsets.set(timestamp, offset);
  return timestamp;
}

/** The value of a field of format `date` or `date-time`. */
export function timestampOfField(text: string, format: string): Time {
  const timestamp = readTimestamp(format === "date" ? `${text}T00:00:00Z` : text);
  if (timestamp) return timestamp;
  throw new Error(`Invalid ${format} formatted string ${text}`);
}

/** A date whose UTC fields show a timestamp's clock in a zone, such as `+02:00` or `Asia/Tokyo`. */
export function clockOf({ message }: Time, zone = ""): Date {
  const date = new Date(Number(message.seconds) * 1000 + Math.floor(message.nanos / 1e6));
  const offset =
    zone === "" || zone.includes(":")
      ? zone
      : date
          .toLocaleString("en-US", { timeZone: zone, timeZoneName: "longOffset" })
          .split("GMT")[1];
  const [hours = 0, minutes = 0, seconds = 0] = (offset ?? "").split(":").map(Number);
  const shift = (Math.abs(hours) * 60 + minutes) * 60 + seconds;
  return new Date(date.getTime() + (offset?.startsWith("-") ? -shift : shift) * 1000);
}

/** A timestamp as Go writes it. */
export function showTimestamp(timestamp: Time): string {
  const offset = offsets.get(timestamp);
  const fraction = `.${String(timestamp.message.nanos).padStart(9, "0")}`.replace(/\.?0*$/, "");
  return clockOf(timestamp, offset).toISOString().slice(0, 19) + fraction + (offset ?? "Z");
}
