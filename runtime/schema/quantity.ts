const QUANTITY = /^([-+]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([-+]?\d{1,3})|([numkMGTPE]))?$/;
const DECIMAL_SUFFIXES = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_PREFIXES = "KMGTPE";
const NANO = 10n ** 9n;

/** A quantity as the server writes it (`0.5` is `500m`), or nothing if the text is not one. */
export function canonicalQuantity(text: string): string | undefined {
  const match = QUANTITY.exec(text.trim());
  if (!match || text.trim() === "") return undefined;
  const [, sign, whole = "", fraction = "", binary, exponent, suffix = ""] = match;

  const tens = Number(exponent ?? (DECIMAL_SUFFIXES.indexOf(suffix) - 3) * 3) + 9 - fraction.length;
  const twos = binary ? 10 * (BINARY_PREFIXES.indexOf(binary) + 1) : 0;
  const scaled = (BigInt(whole + fraction) << BigInt(twos)) * 10n ** BigInt(Math.max(tens, 0));
  const divisor = 10n ** BigInt(Math.max(-tens, 0));
  const nanos = (scaled + divisor - 1n) / divisor;
  if (nanos === 0n) return "0";

  const minus = sign === "-" ? "-" : "";
  if (binary && nanos % NANO === 0n && nanos >= 1024n * NANO) {
    const [amount, power] = reduce(nanos / NANO, 1024n, BINARY_PREFIXES.length);
    return `${minus}${amount}${power > 0 ? `${BINARY_PREFIXES[power - 1]}i` : ""}`;
  }
  const [amount, power] = reduce(nanos, 1000n, exponent ? Infinity : DECIMAL_SUFFIXES.length - 1);
  return `${minus}${amount}${exponent && power !== 3 ? `e${power * 3 - 9}` : DECIMAL_SUFFIXES[power]}`;
}

function reduce(amount: bigint, base: bigint, limit: number): [amount: bigint, power: number] {
  let power = 0;
  for (; power < limit && amount % base === 0n; power++) amount /= base;
  return [amount, power];
}
