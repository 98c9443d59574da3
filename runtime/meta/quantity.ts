/** An amount such as `500m` or `2Gi`, as objects hold it. In a marked type it gets the server's pattern. */
export type Quantity = string | number;

/** What `Quantity.parse` and the methods of its result take. */
export type QuantityInput = Quantity | bigint | ParsedQuantity;

/** The family of suffixes that an amount is written with: `Mi`, `M` or `e6`. */
type Notation = "binary" | "decimal" | "exponent";

const QUANTITY = /^([-+]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([-+]?0*\d{1,3})|([numkMGTPE]))?$/;
const MAX_LENGTH = 2000;
const DECIMAL_SUFFIXES = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_PREFIXES = "KMGTPE";
const ONE = 10n ** 9n;
/** The server cuts a larger amount with a binary suffix down to this. */
const MAX_BINARY = (2n ** 63n - 1n) * ONE;

/** An exact amount, from `Quantity.parse`. It never changes: arithmetic returns a new one. */
export class ParsedQuantity {
  /** The amount in billionths, the smallest part that Kubernetes keeps. */
  readonly nanos: bigint;
  readonly #notation: Notation;
  readonly #spelling: string | undefined;

  /** @internal */
  constructor(nanos: bigint, notation: Notation, spelling?: string) {
    this.nanos = nanos;
    this.#notation = notation;
    this.#spelling = spelling;
  }

  /** The sum, with this amount's kind of suffix. */
  plus(other: QuantityInput): ParsedQuantity {
    const addend = parse(other);
    return this.#with(this.nanos + addend.nanos, addend);
  }

  /** The difference, with this amount's kind of suffix. */
  minus(other: QuantityInput): ParsedQuantity {
    const subtrahend = parse(other);
    return this.#with(this.nanos - subtrahend.nanos, subtrahend);
  }

  /** The product. The factor counts as the decimal that it prints as, so `0.1` is exactly a tenth. */
  times(factor: number | bigint): ParsedQuantity {
    const match = /^(-?\d+)(?:\.(\d+))?(?:e([-+]\d+))?$/.exec(String(factor));
    if (!match) throw new RangeError(`A quantity cannot be multiplied by ${factor}`);
    const [, whole, fraction = "", exponent = 0] = match;
    const product = this.nanos * BigInt(whole + fraction);
    return this.#with(shift(product, Number(exponent) - fraction.length), this);
  }

  /** The next multiple of `step`, away from zero, with the step's kind of suffix. */
  roundUp(step: QuantityInput = 1): ParsedQuantity {
    const unit = parseUnit(step);
    return new ParsedQuantity(divideUp(this.nanos, unit.nanos) * unit.nanos, unit.#notation);
  }

  /** -1, 0 or 1, as this amount is less than, equal to or more than the other. */
  compare(other: QuantityInput): -1 | 0 | 1 {
    const { nanos } = parse(other);
    return this.nanos < nanos ? -1 : this.nanos > nanos ? 1 : 0;
  }

  /** Whether the amounts are the same, however they are written. */
  equals(other: QuantityInput): boolean {
    return this.compare(other) === 0;
  }

  /** How many of `unit` this is, such as `toNumber("1Mi")`. A number keeps about 16 digits. */
  toNumber(unit: QuantityInput = 1): number {
    return Number(`${(this.nanos * 10n ** 40n) / parseUnit(unit).nanos}e-40`);
  }

  /** The text that the server returns for this amount: `0.5` is `500m`, and `1024Mi` is `1Gi`. */
  toString(): string {
    return this.#spelling ?? format(this.nanos, this.#notation);
  }

  /** The same as `toString`. */
  toJSON(): string {
    return this.toString();
  }

  /** The same as `toNumber`, so that `<` does not compare text. */
  valueOf(): number {
    return this.toNumber();
  }

  /** Zero has no suffix, so a sum that starts from it takes the other amount's. */
  #with(nanos: bigint, other: ParsedQuantity): ParsedQuantity {
    return new ParsedQuantity(nanos, (this.nanos === 0n ? other : this).#notation);
  }
}

/** Exact arithmetic on amounts such as `500m` and `2Gi`. */
export const Quantity: {
  /** Reads an amount as the server does. It throws a `SyntaxError` on anything else. */
  readonly parse: (value: QuantityInput) => ParsedQuantity;
} = { parse };

function parse(value: QuantityInput): ParsedQuantity {
  if (value instanceof ParsedQuantity) return value;
  const text = String(value);
  // The server reads a bare suffix as zero. In a program it means that the number went missing.
  const parsed = /^\s*[-+]?\.?\d/.test(text) ? readQuantity(text) : undefined;
  if (parsed) return parsed;
  throw new SyntaxError(
    `${JSON.stringify(text.slice(0, 40))} is not a quantity: expected a number and at most one suffix, such as 500m, 2Gi or 1e6`,
  );
}

function parseUnit(value: QuantityInput): ParsedQuantity {
  const unit = parse(value);
  if (unit.nanos > 0n) return unit;
  throw new RangeError(`A unit must be more than zero, but is ${unit}`);
}

/** The amount that the server reads in some text, or nothing if it refuses the text. */
export function readQuantity(padded: string): ParsedQuantity | undefined {
  const text = padded.trim();
  const match = text !== "" && text.length <= MAX_LENGTH && QUANTITY.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", binary, exponent, suffix = ""] = match;

  const tens = Number(exponent ?? (DECIMAL_SUFFIXES.indexOf(suffix) - 3) * 3) - fraction.length;
  const power = binary ? BINARY_PREFIXES.indexOf(binary) + 1 : 0;
  const exact = shift(BigInt(whole + fraction) << BigInt(10 * power), tens + 9);
  const size = binary && exact > MAX_BINARY ? MAX_BINARY : exact;

  // The server takes a short cut for text that looks canonical, and returns it as it came: `+1`, `1.500`.
  const digits = (whole.replace(/^0+/, "") || "0") + fraction;
  const isKept = binary
    ? fraction === "" && digits.length <= 14 - 3 * power && Number(digits) % 8 !== 0
    : digits.length <= 18 && tens >= -9 && tens % 3 === 0 && !/^0|000$/.test(digits);
  const notation = binary ? "binary" : exponent ? "exponent" : "decimal";
  return new ParsedQuantity(sign === "-" ? -size : size, notation, isKept ? text : undefined);
}

function format(nanos: bigint, notation: Notation): string {
  if (nanos === 0n) return "0";
  if (notation === "binary" && nanos % (1024n * ONE) === 0n) {
    const [amount, power] = reduce(nanos / ONE, 1024n, BINARY_PREFIXES.length);
    return `${amount}${BINARY_PREFIXES[power - 1]}i`;
  }
  const [amount, power] = reduce(nanos, 1000n, Infinity);
  const suffix = notation === "exponent" && power !== 3 ? undefined : DECIMAL_SUFFIXES[power];
  return `${amount}${suffix ?? `e${power * 3 - 9}`}`;
}

function reduce(amount: bigint, base: bigint, limit: number): [amount: bigint, power: number] {
  let power = 0;
  for (; power < limit && amount % base === 0n; power++) amount /= base;
  return [amount, power];
}

/** Multiplies by a power of ten. */
function shift(amount: bigint, tens: number): bigint {
  return tens < 0 ? divideUp(amount, 10n ** BigInt(-tens)) : amount * 10n ** BigInt(tens);
}

/** Rounds away from zero, as the server does, so that asking for a little never gives nothing. */
function divideUp(amount: bigint, divisor: bigint): bigint {
  return (amount + (amount < 0n ? 1n - divisor : divisor - 1n)) / divisor;
}
