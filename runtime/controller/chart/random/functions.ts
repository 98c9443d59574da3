/** What a random function gives. A kept value can stand in only for one of its own sort. */
export type Sort =
  "text" | "bytes" | "number" | "time" | "order" | "hash" | "cipher" | "key" | "certificate";

/** Helm's functions whose results differ from run to run, with the number of their arguments. */
export const RANDOM: Readonly<Record<string, readonly [sort: Sort, arity: number]>> = {
  randAlpha: ["text", 1],
  randAlphaNum: ["text", 1],
  randAscii: ["text", 1],
  randNumeric: ["text", 1],
  uuidv4: ["text", 0],
  randBytes: ["bytes", 1],
  randInt: ["number", 2],
  now: ["time", 0],
  shuffle: ["order", 1],
  bcrypt: ["hash", 1],
  htpasswd: ["hash", 2],
  encryptAES: ["cipher", 2],
  genPrivateKey: ["key", 1],
  genCA: ["certificate", 2],
  genCAWithKey: ["certificate", 3],
  genSelfSignedCert: ["certificate", 4],
  genSelfSignedCertWithKey: ["certificate", 5],
  genSignedCert: ["certificate", 5],
  genSignedCertWithKey: ["certificate", 6],
};

/** One call of a random function, and its result. */
export interface Call {
  /** The same in each run with the same chart and values. */
  readonly id: string;
  /** The template, then the digest and offset of each source on the way to the call. */
  readonly site: string;
  /** The item of each loop around it: `=` and a digest of its name, `#` and a number, or else its digest. */
  readonly items: readonly string[];
  /** For each of the `items`, all its names. That of a text such as `ann:admin` is its first part, and a document has none. */
  readonly labels: readonly (readonly string[])[];
  readonly sort: Sort;
  /** A digest of the arguments. */
  readonly args: string;
  /** One text, or a certificate and its key. */
  readonly value: readonly string[];
  /** The bounds of a number, or the password of a hash. It is not recorded. */
  readonly given?: readonly unknown[] | undefined;
}

/** What a call is to give. With `args`, helm makes a new value if the call has other arguments. */
export interface Pin {
  readonly value: readonly string[];
  readonly args?: string | undefined;
}

/** By the call's `id`. */
export type Pins = Map<string, Pin>;

/** A password stays when the chart asks for another length. A hash or a certificate would be wrong. */
export function pinOf({ sort, value, args }: Call): Pin {
  return sort === "text" || sort === "bytes" ? { value } : { value, args };
}

/** Makes each call give what it gave. */
export function pinsOf(calls: readonly Call[]): Pins {
  return new Map(calls.map((call) => [call.id, pinOf(call)]));
}

/** Each letter is followed by the next of its class, so that hexadecimal stays so. */
const CYCLES = "01234567890 abcdefa ABCDEFA ghijklmnopqrstuvwxyzg GHIJKLMNOPQRSTUVWXYZG -- ==";
/** Moves each part of a date. */
const TIME_SHIFT_MS = (((400 * 24 + 1) * 60 + 1) * 60 + 1) * 1000 + 111;

/** Makes some calls give something else. A new short value could come out the same, so those are chosen. */
export function varied(pins: Pins, calls: readonly Call[]): Pins {
  const result = new Map(pins);
  for (const { id, sort, value, given } of calls) {
    const text = value[0]!;
    const choose = (other: string): unknown => result.set(id, { value: [other] });
    if (sort === "text" || sort === "bytes" || sort === "order")
      choose(text.replace(/./gs, (char) => CYCLES[CYCLES.indexOf(char) + 1]!));
    else if (sort === "time") choose(new Date(Date.parse(text) + TIME_SHIFT_MS).toISOString());
    else if (sort === "number") {
      const [next, [least, limit]] = [BigInt(text) + 1n, given as [string, string]];
      choose(next < BigInt(limit) ? String(next) : least);
    } else result.delete(id);
  }
  return result;
}
