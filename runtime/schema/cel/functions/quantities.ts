import { readQuantity } from "../../../meta/quantity.js";
import { Opaque } from "../values.js";
import { type Functions, succeeds } from "./table.js";

const NANO = -9;
const DECIMAL_SUFFIXES = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

const fitsInt = (value: bigint): boolean => BigInt.asIntN(64, value) === value;

/**
 * An amount in billionths. Where it fits, the server holds it as an int times ten to the power of
 * `scale`. That shows: `1000m` has a negative scale, and so is no integer.
 */
class Amount extends Opaque<bigint> {
  readonly scale: number | undefined;

  constructor(nanos: bigint, scale: number | undefined) {
    super("kubernetes.Quantity", nanos);
    this.scale =
      scale !== undefined && fitsInt(nanos / 10n ** BigInt(scale - NANO)) ? scale : undefined;
  }

  get integer(): bigint | undefined {
    const whole = this.content / 10n ** BigInt(-NANO);
    return (this.scale ?? NANO) >= 0 && fitsInt(whole) ? whole : undefined;
  }

  plus(other: Amount | bigint, sign: bigint): Amount {
    const addend = typeof other === "bigint" ? new Amount(other * 10n ** BigInt(-NANO), 0) : other;
    const scales = [this, addend]
      .filter(({ content }) => content !== 0n)
      .map(({ scale }) => scale ?? NANO);
    const isSmall = this.scale !== undefined && addend.scale !== undefined;
    const scale = scales.length > 0 ? Math.min(...scales) : this.scale;
    return new Amount(this.content + sign * addend.content, isSmall ? scale : undefined);
  }
}

function scaleOf(text: string): number | undefined {
  const [, whole = "", fraction = "", suffix = ""] =
    /^[-+]?0*(\d*)(?:\.(\d*))?(.*)$/.exec(text) ?? [];
  const digits = (whole.length || 1) + fraction.length;
  if (suffix.endsWith("i"))
    return !fraction && digits <= 11 - 3 * "KMGTPE".indexOf(suffix.charAt(0)) ? 0 : undefined;
  const index = DECIMAL_SUFFIXES.indexOf(suffix);
  const scale = (index < 0 ? Number(suffix.slice(1)) : NANO + 3 * index) - fraction.length;
  return digits <= 18 && scale >= NANO ? scale : undefined;
}

function readAmount(text: string): Amount {
  const quantity = text === text.trim() && readQuantity(text);
  const scale = quantity ? scaleOf(text) : undefined;
  // A suffix with no number is zero, but only to the server's reader of small amounts.
  if (quantity && (scale !== undefined || /^[-+]?\.?\d/.test(text)))
    return new Amount(quantity.nanos, scale);
  throw new Error(
    "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'",
  );
}

const signOf = (value: bigint): bigint => BigInt(Math.sign(Number(value)));
const Q = "kubernetes.Quantity";

/** Kubernetes' functions on quantities. */
export const quantityFunctions: Functions = {
  [`quantity(string): ${Q}`]: readAmount,
  "isQuantity(string): bool": (text: string) => succeeds(() => readAmount(text)),
  [`sign(${Q}): int`]: ({ content }: Amount) => signOf(content),
  [`${Q}.isGreaterThan(${Q}): bool`]: (a: Amount, b: Amount) => a.content > b.content,
  [`${Q}.isLessThan(${Q}): bool`]: (a: Amount, b: Amount) => a.content < b.content,
  [`${Q}.compareTo(${Q}): int`]: (a: Amount, b: Amount) => signOf(a.content - b.content),
  [`${Q}.add(${Q}): ${Q}`]: (a: Amount, b: Amount) => a.plus(b, 1n),
  [`${Q}.add(int): ${Q}`]: (a: Amount, b: bigint) => a.plus(b, 1n),
  [`${Q}.sub(${Q}): ${Q}`]: (a: Amount, b: Amount) => a.plus(b, -1n),
  [`${Q}.sub(int): ${Q}`]: (a: Amount, b: bigint) => a.plus(b, -1n),
  [`${Q}.isInteger(): bool`]: ({ integer }: Amount) => integer !== undefined,
  [`${Q}.asInteger(): int`]: ({ integer }: Amount) => {
    if (integer === undefined) throw new Error("cannot convert value to integer");
    return integer;
  },
  [`${Q}.asApproximateFloat(): double`]: ({ content, scale = NANO }: Amount) =>
    Number(content / 10n ** BigInt(scale - NANO)) * Number(`1e${scale}`),
};
