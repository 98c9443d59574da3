/** A text cut so that the pieces at odd positions are random, and the others are not. */
export type Pieces = string[];

/** As `htpasswd` and `bcrypt` give it. */
export const BCRYPT = /\$2[aby]\$10\$[./A-Za-z\d]{53}/;
/** A key, a certificate or a salted hash, whose parts belong together. */
const WHOLE = new RegExp(`(-----BEGIN [A-Z ]+-----[^-]*-----END [A-Z ]+-----|${BCRYPT.source})`);
const WORD = /[A-Za-z\d]/;
/** Random texts agree in fewer characters in a row than this. */
const LEAST_FIXED = 4;
/** The same where their lengths vary. It is longer than an escape such as `\u003c`. */
const LEAST_SHIFTED = 8;
/** How much the lengths of one random text may vary. */
const MOST_SHIFT = 128;

/** The random pieces of a text. */
export const randomIn = (pieces: Pieces): string[] => pieces.filter((_, at) => at % 2 === 1);

/**
 * Whether random signs are among the differences. Random letters end where their word does, but a
 * sign that came out alike in a few renderings looks like fixed text.
 */
export function hasRandomSigns(samples: readonly string[]): boolean {
  const signsOf = (text: string): string =>
    text
      .split(WHOLE)
      .filter((_, at) => at % 2 === 0)
      .join("")
      .replace(/[A-Za-z\d]+/g, "a");
  return new Set(samples.map(signsOf)).size > 1;
}

/** Cuts the first of several renderings of one text where they differ. */
export function piecesOf(samples: readonly string[]): Pieces {
  const [text = ""] = samples;
  if (samples.some((each) => each !== text) && samples.every(isEncodedText)) return ["", text, ""];
  const split = samples.map((each) => each.split(WHOLE));
  const parts = split.every((each) => each.length === split[0]!.length)
    ? split
    : samples.map((each) => [each]);
  const cuts = [0];
  let offset = 0;
  for (const [index, part] of parts[0]!.entries()) {
    const others = parts.map((each) => each[index]!);
    if (others.some((each) => each !== part))
      for (const cut of index % 2 === 1 ? [0, part.length] : cutsIn(part, others))
        cuts.push(offset + cut);
    offset += part.length;
  }
  return cuts.map((start, index) => text.slice(start, cuts[index + 1]));
}

/** Whether it is a text in base64, which cannot be cut. */
function isEncodedText(text: string): boolean {
  const bytes = Buffer.from(text, "base64");
  return bytes.toString("base64") === text && /^[\s -~]{12,}$/.test(bytes.toString("latin1"));
}

/** The starts and ends of the random pieces of a text. */
function cutsIn(text: string, others: readonly string[]): number[] {
  if (others.every((each) => each.length === text.length)) {
    const cuts = wordsAround(text, differencesInPlace(text, others));
    // One random text may be longer by as much as another is shorter, which shifts what is between.
    const hidesFixed = (start: number, index: number): boolean => {
      const within = (each: string): string => each.slice(start, cuts[index + 1]);
      const starts = others.map(() => 0);
      const from = others.map(within);
      return index % 2 === 0 && nextAgreement(within(text), 0, from, starts) !== undefined;
    };
    if (!cuts.some(hidesFixed)) return cuts;
  }
  return wordsAround(text, shiftedDifferences(text, others));
}

type Stretch = [start: number, end: number];

/** The starts and ends of the words that stretches touch. Those close together count as one. */
function wordsAround(text: string, stretches: Iterable<Stretch>): number[] {
  const cuts: number[] = [];
  for (let [start, end] of stretches) {
    const last = cuts.at(-1) ?? -Infinity;
    if (end <= last) continue;
    while (start > last && WORD.test(text[start - 1] ?? "")) start--;
    while (WORD.test(text[end] ?? "")) end++;
    // The padding of base64.
    end += /^==?(?![\w=])/.exec(text.slice(end, end + 3))?.[0].length ?? 0;
    if (start - last >= LEAST_FIXED || (cuts.length > 0 && text.slice(last, start).includes("\n")))
      cuts.push(start, end);
    else cuts[cuts.length - 1] = end;
  }
  return cuts;
}

function* differencesInPlace(text: string, others: readonly string[]): Iterable<Stretch> {
  for (let at = 0; at < text.length; at++)
    if (others.some((each) => each[at] !== text[at])) yield [at, at + 1];
}

/** The stretches of a text in which others differ from it, and may have other lengths. */
function* shiftedDifferences(text: string, others: readonly string[]): Iterable<Stretch> {
  let shifts = others.map(() => 0);
  for (let at = 0; at <= text.length; at++) {
    if (others.every((each, index) => each[at + shifts[index]!] === text[at])) continue;
    const starts = shifts.map((shift) => at + shift);
    const found = nextAgreement(text, at, others, starts) ?? commonTail(text, at, others, starts);
    yield [at, found.end];
    at = found.end;
    shifts = found.ends.map((end) => end - at);
  }
}

/** Where the fixed text goes on after a difference: in a text, and in each of the others. */
interface Agreement {
  readonly end: number;
  readonly ends: readonly number[];
}

function nextAgreement(
  text: string,
  start: number,
  others: readonly string[],
  starts: readonly number[],
): Agreement | undefined {
  let best: Agreement | undefined;
  let last = text.length - LEAST_SHIFTED;
  for (let end = start; end <= last; end++) {
    const fixed = text.slice(end, end + LEAST_SHIFTED);
    const ends: number[] = [];
    for (const [index, other] of others.entries()) {
      const from = starts[index]! + Math.max(end - start - MOST_SHIFT, 0);
      const found = other.slice(from, from + 2 * MOST_SHIFT).indexOf(fixed);
      if (found < 0) break;
      ends.push(from + found);
    }
    if (ends.length < others.length) continue;
    // With a random text's last character, this may match a later line. A nearer match then follows.
    last = Math.min(last, end + LEAST_FIXED);
    if (!best || ends.some((each, index) => each < best!.ends[index]!)) best = { end, ends };
  }
  return best;
}

function commonTail(
  text: string,
  start: number,
  others: readonly string[],
  starts: readonly number[],
): Agreement {
  let tail = 0;
  const agrees = (other: string, index: number): boolean =>
    other.length - tail > starts[index]! && other.at(-tail - 1) === text.at(-tail - 1);
  while (text.length - tail > start && others.every(agrees)) tail++;
  return { end: text.length - tail, ends: others.map(({ length }) => length - tail) };
}

/** For each random piece of a text, by its position, what stood there in an earlier form of the text. */
export function earlierPieces(now: Pieces, before: Pieces): Map<number, string> {
  const [labels, earlier] = [labelsOf(now), before.length === 1 ? undefined : labelsOf(before)];
  const result = new Map<number, string>();
  // A text whose fixed parts are all where they were stays as it is, however it was cut then.
  const inPlace = cutLike(now, before.join(""));
  if (inPlace || !earlier) {
    const fitted = inPlace ?? fit(now, before[0]!);
    for (let at = 1; at < fitted.length; at += 2) result.set(at, fitted[at]!);
    return result;
  }
  for (const [label, at] of labels)
    if (earlier.has(label)) result.set(at, before[earlier.get(label)!]!);
  // Those whose lines have changed too are told apart by their order.
  const unmatched = (own: typeof labels, other: typeof labels): number[] =>
    [...own].filter(([label]) => !other.has(label)).map(([, at]) => at);
  const [added, gone] = [unmatched(labels, earlier), unmatched(earlier, labels)];
  if (added.length === gone.length)
    for (const [index, at] of added.entries()) result.set(at, before[gone[index]!]!);
  return result;
}

/** Names each random piece by what is before it on its line. */
function labelsOf(pieces: Pieces): Map<string, number> {
  const labels = new Map<string, number>();
  const counts = new Map<string, number>();
  for (let at = 1; at < pieces.length; at += 2) {
    const lead = pieces[at - 1]!.split("\n").at(-1)!;
    counts.set(lead, (counts.get(lead) ?? 0) + 1);
    labels.set(`${counts.get(lead)} ${lead}`, at);
  }
  return labels;
}

/** Cuts a text where another is cut, if only their random pieces differ. */
function cutLike(pattern: Pieces, text: string): Pieces | undefined {
  let end = 0;
  const pieces = pattern.map(({ length }) => text.slice(end, (end += length)));
  const fits = pieces.every((piece, at) => at % 2 === 1 || piece === pattern[at]);
  return fits && end === text.length ? pieces : undefined;
}

/** Cuts a text at the fixed pieces of another. It gives nothing if they are not all there. */
function fit(pattern: Pieces, text: string): Pieces {
  const pieces = [pattern[0]!];
  let start = pattern[0]!.length;
  for (let at = 2; at < pattern.length; at += 2) {
    const fixed = pattern[at]!;
    const end = at === pattern.length - 1 ? text.length - fixed.length : text.indexOf(fixed, start);
    if (end <= start) return [];
    pieces.push(text.slice(start, end), fixed);
    start = end + fixed.length;
  }
  return pieces.join("") === text ? pieces : [];
}
