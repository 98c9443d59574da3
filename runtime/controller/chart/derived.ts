import { createHash } from "node:crypto";
import { compare, genSalt, hash } from "bcryptjs";
import { ChartError } from "./errors.js";
import { BCRYPT, type Pieces, randomIn } from "./pieces.js";

/** A field with random text, as two renderings of the same values have it. */
export interface Sampled {
  readonly pieces: Pieces;
  readonly other: Pieces;
}

/** For each random text of a rendering, what stands in its place. */
export type Replacements = Map<string, string>;

/** A shorter random text may stand within another by chance. */
const LEAST_SOURCE = 8;
/** Each takes about a tenth of a second. */
const MOST_COMPARISONS = 500;
const MOST_PASSWORD_BYTES = 72;
const IS_BCRYPT = new RegExp(`^${BCRYPT.source}$`);

type Form = (text: string) => string;

const hexOf = (char: string): string => char.charCodeAt(0).toString(16).padStart(2, "0");
const digestBy = (algorithm: string): Form => {
  return (text) => createHash(algorithm).update(text, "latin1").digest("hex");
};
const DIGESTS = ["sha1", "sha256", "sha512"].map(digestBy);
/** As `urlquery`, `quote` and `toJson` give them. */
const ESCAPES: Form[] = [
  (text) =>
    text.replace(/[^\w.~ -]/g, (char) => `%${hexOf(char).toUpperCase()}`).replaceAll(" ", "+"),
  (text) => JSON.stringify(text).slice(1, -1),
  (text) => ESCAPES[1]!(text).replace(/[<>&]/g, (char) => `\\u00${hexOf(char)}`),
];
const ENCODINGS = ["latin1", "base64"] as const;

/** Whether one text is another with its signs escaped, in whatever way. */
export function isEscapeOf(text: string, plain: string): boolean {
  const words = plain.split(/[^A-Za-z\d]/);
  if (words.length === 1 || text.length <= plain.length || !text.startsWith(words[0]!))
    return false;
  let end = 0;
  for (const word of words) {
    const at = text.indexOf(word, end);
    if (at < 0) return false;
    end = at + word.length;
  }
  return true;
}

/**
 * Where a chart computed one random text from another, computes it again from the text that is
 * kept. Otherwise it would be of a password that is not in use, or of values that have changed.
 */
export function recompute(fields: readonly Sampled[], kept: Replacements): void {
  const recipes = new Map<string, () => string>();
  const valueOf = (text: string): string => {
    const recipe = recipes.get(text);
    if (recipes.delete(text)) kept.set(text, recipe!());
    return kept.get(text) ?? text;
  };
  const joined = (pieces: Pieces): string =>
    pieces.map((piece, at) => (at % 2 === 1 ? valueOf(piece) : piece)).join("");

  for (const { text, pieces, encoding, hasOwnRandom } of compoundsIn(fields)) {
    const earlier = kept.has(text) && Buffer.from(kept.get(text)!, encoding).toString("latin1");
    // A part that gets a field of its own only now is in use already.
    if (earlier && earlier.length === pieces.join("").length) {
      let start = 0;
      for (const [at, piece] of pieces.entries()) {
        const end = start + piece.length;
        if (at % 2 === 1 && !kept.has(piece)) kept.set(piece, earlier.slice(start, end));
        start = end;
      }
    }
    if (!earlier || (!hasOwnRandom && randomIn(pieces).every((piece) => kept.has(piece))))
      recipes.set(text, () => Buffer.from(joined(pieces), "latin1").toString(encoding));
  }

  const made = new Set(fields.flatMap(({ pieces }) => randomIn(pieces)));
  const sources = [...fields.map(({ pieces }) => pieces), ...Array.from(made, alone)];
  for (const pieces of sources) {
    const source = pieces.join("");
    for (const form of [...DIGESTS, ...ESCAPES]) {
      const text = form(source);
      if (text !== source && made.has(text) && (DIGESTS.includes(form) || !kept.has(text)))
        recipes.set(text, () => form(joined(pieces)));
    }
  }
  for (const text of made) valueOf(text);
}

const alone = (text: string): Pieces => ["", text, ""];

interface Compound {
  readonly text: string;
  /** Of what the text encodes. */
  readonly pieces: Pieces;
  readonly encoding: (typeof ENCODINGS)[number];
  /** Whether what is between the other random texts is random too. */
  readonly hasOwnRandom: boolean;
}

/** The random texts that hold other random texts, such as `user:password` in base64. */
function* compoundsIn(fields: readonly Sampled[]): Iterable<Compound> {
  const cut = cutterOf(fields.flatMap(({ pieces }) => randomIn(pieces)));
  const cutOther = cutterOf(fields.flatMap(({ other }) => randomIn(other)));
  for (const field of fields) {
    if (field.pieces.length !== field.other.length) continue;
    const twins = randomIn(field.other);
    for (const [index, text] of randomIn(field.pieces).entries()) {
      for (const encoding of ENCODINGS) {
        const bytes = Buffer.from(text, encoding);
        if (bytes.toString(encoding) !== text) continue;
        const pieces = cut(bytes.toString("latin1"), text);
        // An escape at its start looks like fixed text.
        if (pieces.length === 3 && ESCAPES.some((escape) => escape(pieces[1]!) === text)) continue;
        const twin = twins[index]!;
        const other = cutOther(Buffer.from(twin, encoding).toString("latin1"), twin);
        const isFixed = (piece: string, at: number): boolean => at % 2 === 1 || piece === other[at];
        if (pieces.length > 1 && pieces.length === other.length)
          yield { text, pieces, encoding, hasOwnRandom: !pieces.every(isFixed) };
      }
    }
  }
}

/** Gives a function that cuts a text around each of `sources` in it, but for one. */
function cutterOf(sources: readonly string[]): (text: string, except: string) => Pieces {
  const known = new Set(sources.filter(({ length }) => length >= LEAST_SOURCE));
  const lengths = new Map<string, Set<number>>();
  for (const source of [...known].sort((a, b) => b.length - a.length)) {
    const start = source.slice(0, LEAST_SOURCE);
    lengths.set(start, (lengths.get(start) ?? new Set<number>()).add(source.length));
  }
  return (text, except) => {
    const pieces: Pieces = [];
    let start = 0;
    for (let at = 0; at < text.length; at = Math.max(at + 1, start)) {
      for (const length of lengths.get(text.slice(at, at + LEAST_SOURCE)) ?? []) {
        const part = text.slice(at, at + length);
        if (part === except || !known.has(part)) continue;
        pieces.push(text.slice(start, at), part);
        start = at + part.length;
        break;
      }
    }
    return [...pieces, text.slice(start)];
  };
}

/** Whether a random text is a salted hash, which differs each time even if its password does not. */
export const isHash = (text: string): boolean => IS_BCRYPT.test(text);

/** Makes each of `hashes` one of the password in use: the kept one if it is random, or else the new one. */
export async function rehash(
  hashes: Iterable<string>,
  fields: readonly Sampled[],
  kept: Replacements,
): Promise<void> {
  const passwords = keptPasswords(fields, kept);
  let comparisons = 0;
  const isOf = (password: string, hashed: string): Promise<boolean> => {
    if (++comparisons <= MOST_COMPARISONS) return compare(password, hashed);
    const message = `Matching the bcrypt hashes to their passwords takes more than ${MOST_COMPARISONS} tries`;
    throw new ChartError("Refused", message);
  };
  for (const text of hashes) {
    const earlier = kept.get(text) ?? "";
    kept.delete(text);
    for (const [made, inUse] of passwords) {
      if (!(await isOf(made, text))) continue;
      const stays = isHash(earlier) && (await isOf(inUse, earlier));
      const salt = text.slice(0, 4) + (await genSalt(10)).slice(4);
      kept.set(text, stays ? earlier : await hash(inUse, salt));
      break;
    }
  }
}

/** Each random text that was replaced and could be a password, with its replacement. */
function keptPasswords(fields: readonly Sampled[], kept: Replacements): Replacements {
  const pairs: [string, string][] = [];
  for (const { pieces } of fields) {
    const now = pieces.map((piece, at) => (at % 2 === 1 && kept.get(piece)) || piece);
    for (let at = 1; at < pieces.length; at += 2) {
      const [made, inUse] = [pieces[at]!, now[at]!];
      if (isHash(made)) continue;
      pairs.push([made, inUse]);
      // As in `user:password`, where both are random.
      const [words, wordsInUse] = [made.split(":"), inUse.split(":")];
      if (words.length === 2 && wordsInUse.length === 2)
        pairs.push([words[0]!, wordsInUse[0]!], [words[1]!, wordsInUse[1]!]);
    }
    if (!pieces.some(isHash)) pairs.push([pieces.join(""), now.join("")]);
  }
  return new Map(
    pairs.filter(([made, inUse]) => made !== inUse && made.length <= MOST_PASSWORD_BYTES),
  );
}
