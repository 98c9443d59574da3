import { durationInNanos } from "../../../meta/duration.js";
import { callStandard, cel } from "../library.js";
import {
  clockOf,
  durationOf,
  nanosOf,
  readTimestamp,
  SECOND,
  showTimestamp,
  type Time,
} from "../time.js";
import { compare, Opaque, type Value } from "../values.js";
import { forEach, type Functions } from "./table.js";

const DAY_MS = 86_400_000;
const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;

const CLOCK_FIELDS: Readonly<Record<string, (clock: Date) => number>> = {
  getFullYear: (clock) => clock.getUTCFullYear(),
  getMonth: (clock) => clock.getUTCMonth(),
  getDayOfYear: (clock) => (clock.getTime() - new Date(clock).setUTCMonth(0, 1)) / DAY_MS,
  getDate: (clock) => clock.getUTCDate(),
  getDayOfMonth: (clock) => clock.getUTCDate() - 1,
  getDayOfWeek: (clock) => clock.getUTCDay(),
  getHours: (clock) => clock.getUTCHours(),
  getMinutes: (clock) => clock.getUTCMinutes(),
  getSeconds: (clock) => clock.getUTCSeconds(),
  getMilliseconds: (clock) => clock.getUTCMilliseconds(),
};

function cannotConvert(to: string): never {
  throw new Error(`type conversion error from 'string' to '${to}'`);
}

function readDouble(text: string): number {
  if (/^nan$/i.test(text)) return NaN;
  if (/^[-+]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  return DECIMAL.test(text) && Number.isFinite(Number(text))
    ? Number(text)
    : cannotConvert("double");
}

/** A double as Go's `%g` writes it. */
function showDouble(value: number): string {
  if (!Number.isFinite(value)) return value > 0 ? "+Inf" : value < 0 ? "-Inf" : "NaN";
  if (Object.is(value, -0)) return "-0";
  const scientific = value.toExponential();
  const exponent = Number(scientific.split("e")[1]);
  return exponent < -4 || exponent >= 6 ? scientific.replace(/(?<=e.)\d$/, "0$&") : String(value);
}

function showDuration(duration: Time): string {
  const nanos = nanosOf(duration);
  const seconds = Number(nanos / SECOND) + Number(nanos % SECOND) / 1e9;
  return `${seconds.toLocaleString("en-US", { useGrouping: false, maximumSignificantDigits: 21 })}s`;
}

/** The name of a value's type. */
export function typeNameOf(value: Value): string {
  return value instanceof Opaque ? value.type : cel().celType(value).name;
}

/** CEL's `string()`. */
export function textOf(value: Value): string {
  if (typeof value === "number") return showDouble(value);
  const type = typeNameOf(value);
  if (type === "google.protobuf.Timestamp") return showTimestamp(value as Time);
  if (type === "google.protobuf.Duration") return showDuration(value as Time);
  if (type === "type") return (value as Opaque<string>).content;
  return callStandard("string", value) as string;
}

/** The standard functions that the library computes otherwise than the server does. */
export const conversionFunctions: Functions = {
  "type(A): type": (value: Value) => new Opaque("type", typeNameOf(value)),
  "internal.type(string): type": (name: string) => new Opaque("type", name),
  "int(string): int": (text: string) =>
    /^[-+]?\d{1,100}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text)
      ? BigInt(text)
      : cannotConvert("int"),
  "uint(string): uint": (text: string) =>
    /^\d+$/.test(text) ? callStandard("uint", text) : cannotConvert("uint"),
  "double(string): double": readDouble,
  "bool(string): bool": (text: string) =>
    /^([1tT]|true|True|TRUE)$/.test(text) ||
    (/^([0fF]|false|False|FALSE)$/.test(text) ? false : cannotConvert("bool")),
  ...forEach("double timestamp duration", (type) => ({ [`string(${type}): string`]: textOf })),

  "int(duration): int": nanosOf,
  "duration(string): duration": (text: string) => {
    try {
      return durationOf(durationInNanos(text));
    } catch {
      return cannotConvert("google.protobuf.Duration");
    }
  },
  "timestamp(string): timestamp": (text: string) =>
    readTimestamp(text) ?? cannotConvert("google.protobuf.Timestamp"),
  "timestamp(int): timestamp": (seconds: bigint) =>
    callStandard("timestamp", new Date(Number(seconds) * 1000).toISOString()),
  "duration.getMilliseconds(): int": (duration: Time) => nanosOf(duration) / 1_000_000n,
  ...forEach(Object.keys(CLOCK_FIELDS).join(" "), (name) => {
    const read = (time: Time, zone?: string): bigint =>
      BigInt(CLOCK_FIELDS[name]!(clockOf(time, zone)));
    return { [`timestamp.${name}(): int`]: read, [`timestamp.${name}(string): int`]: read };
  }),

  "_<_(string, string): bool": (a: string, b: string) => compare(a, b) < 0,
  "_<=_(string, string): bool": (a: string, b: string) => compare(a, b) <= 0,
  "_>_(string, string): bool": (a: string, b: string) => compare(a, b) > 0,
  "_>=_(string, string): bool": (a: string, b: string) => compare(a, b) >= 0,
};
