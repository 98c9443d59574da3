import { difference, type Span, wholeWords } from "./fields.js";

/** A text cut so that the pieces at odd positions are random, and the others are not. */
type Pieces = string[];

const PEM = /-----BEGIN [A-Z ]+-----[^-]*-----END [A-Z ]+-----/g;

/**
 * For each random part of a text, what stands there in its `live` form. The text is `other` when
 * the random values are different, and `known` pairs those values.
 */
export function* counterparts(
  text: string,
  other: string,
  live: string,
  known: readonly (readonly [own: string, other: string])[],
): Iterable<[made: string, inUse: string]> {
  const [blocks, liveBlocks] = [pemsIn(text), pemsIn(live)];
  if (blocks.length === liveBlocks.length)
    for (const [at, block] of blocks.entries()) yield [block, liveBlocks[at]!];
  const [own, theirs, inUse] = [text, other, live].map((each) => each.replace(PEM, "PEM"));
  const pieces = cut(own!, theirs!, known);
  const fitted = fit(pieces, inUse!);
  if (fitted) return yield* paired(pieces, fitted);
  // The values have changed too. A line still counts if it alone is like one line in use.
  const [lines, liveLines] = [linesOf(pieces), inUse!.split("\n")];
  const shapes = lines.map((line) => JSON.stringify(line.filter((_, at) => at % 2 === 0)));
  for (const [at, line] of lines.entries()) {
    if (line.length === 1 || shapes.indexOf(shapes[at]!) !== shapes.lastIndexOf(shapes[at]!))
      continue;
    const [only, second] = liveLines.map((each) => fit(line, each)).filter(Boolean);
    if (only && !second) yield* paired(line, only);
  }
}

/** The keys and certificates in a text as helm makes them, though they are indented or in JSON. */
export function pemsIn(text: string): string[] {
  return (text.match(PEM) ?? []).map((block) => `${block.replace(/(\\n|\n)\s*/g, "\n")}\n`);
}

function* paired(pieces: Pieces, fitted: Pieces): Iterable<[string, string]> {
  for (let at = 1; at < pieces.length; at += 2) yield [pieces[at]!, fitted[at]!];
}

function cut(text: string, other: string, known: readonly (readonly [string, string])[]): Pieces {
  const spans: Span[] = [];
  let [at, otherAt] = [0, 0];
  while (at < text.length) {
    const [start, otherStart] = [at, otherAt];
    const isAlike = text[at] === other[otherAt];
    // A value that begins with a sign may begin alike.
    const pair =
      (!isAlike || /[-=]/.test(text[at]!)) &&
      known.find(
        ([a, b]) => a !== b && text.startsWith(a, start) && other.startsWith(b, otherStart),
      );
    if (pair) {
      [at, otherAt] = [at + pair[0].length, otherAt + pair[1].length];
      spans.push([start, at]);
    } else if (isAlike) [at, otherAt] = [at + 1, otherAt + 1];
    else {
      // What is computed from a value ends with the line's last difference, or before a known value.
      [at, otherAt] = [lineEnd(text, at), lineEnd(other, otherAt)];
      for (const [a, b] of known) {
        const [next, otherNext] = [text.indexOf(a, start + 1), other.indexOf(b, otherStart + 1)];
        if (a.length >= LEAST_DISTINCT && next > 0 && next < at && otherNext > 0)
          [at, otherAt] = [next, otherNext];
      }
      const end = start + difference(text.slice(start, at), other.slice(otherStart, otherAt))[1];
      const [from, to] = wholeWords(text, [start, end]);
      const last = Math.min(to, at);
      const first = Math.max(from, spans.at(-1)?.[1] ?? 0);
      if (first < last) spans.push([first, last]);
    }
  }
  const cuts = [0, ...spans.flat()];
  return cuts.map((start, index) => text.slice(start, cuts[index + 1]));
}

/** A shorter random text may stand within another by chance. */
export const LEAST_DISTINCT = 8;

function lineEnd(text: string, from: number): number {
  const end = text.indexOf("\n", from);
  return end < 0 ? text.length : end;
}

function linesOf(pieces: Pieces): Pieces[] {
  const lines: Pieces[] = [[]];
  for (const [at, piece] of pieces.entries()) {
    const [first, ...more] = at % 2 === 0 ? piece.split("\n") : [piece];
    lines.at(-1)!.push(first!);
    for (const line of more) lines.push([line]);
  }
  return lines;
}

/** Cuts a text at the fixed pieces of another, if they are all there. Only a whole text may gain lines. */
function fit(pattern: Pieces, text: string): Pieces | undefined {
  if (!text.startsWith(pattern[0]!)) return undefined;
  const pieces = [pattern[0]!];
  let start = pattern[0]!.length;
  for (let at = 2; at < pattern.length; at += 2) {
    const fixed = pattern[at]!;
    // A password may hold the text that follows it, so its usual length is tried first.
    let end = start + pattern[at - 1]!.length;
    if (at === pattern.length - 1) end = text.length - fixed.length;
    else if (!text.startsWith(fixed, end)) end = text.indexOf(fixed, start);
    const piece = text.slice(start, end);
    if (end <= start || (piece.includes("\n") && piece !== text)) return undefined;
    pieces.push(piece, fixed);
    start = end + fixed.length;
  }
  return pieces.join("") === text ? pieces : undefined;
}
