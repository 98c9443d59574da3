/** A text cut so that the pieces at odd positions are random, and the others are not. */
export type Pieces = string[];

/** A key or a certificate, whose length varies and whose parts belong together. */
const PEM = /(-----BEGIN [A-Z ]+-----[^-]*-----END [A-Z ]+-----)/;
const WORD = /[A-Za-z\d]/;
/** Random texts agree in fewer characters in a row than this. */
const LEAST_FIXED = 4;

/** Cuts the first of several renderings of one text where they differ. */
export function piecesOf(samples: readonly string[]): Pieces {
  const [text = ""] = samples;
  const spans: [start: number, end: number][] = [];
  const add = (start: number, end: number): void => {
    const last = spans.at(-1);
    const gap = last && text.slice(last[1], start);
    const isApart = gap === undefined || gap.length >= LEAST_FIXED || gap.includes("\n");
    if (isApart) spans.push([start, end]);
    else last![1] = end;
  };

  const split = samples.map((each) => each.split(PEM));
  const parts = split.every((each) => each.length === split[0]!.length)
    ? split
    : samples.map((each) => [each]);
  let offset = 0;
  for (const [index, part] of parts[0]!.entries()) {
    const others = parts.map((each) => each[index]!);
    if (others.some((each) => each !== part)) {
      const found = index % 2 === 1 ? [[0, part.length] as const] : differences(part, others);
      for (const [start, end] of found) add(offset + start, offset + end);
    }
    offset += part.length;
  }

  const cuts = [0, ...spans.flat(), text.length];
  const pieces = cuts.slice(1).map((end, index) => text.slice(cuts[index], end));
  // One sign beside a random text may be a part of it that came out alike.
  const isAllRandom = pieces.length === 3 && /^\S$/.test(pieces[0]! + pieces[2]!);
  return isAllRandom ? ["", text, ""] : pieces;
}

/** The words of a text in which others differ from it. */
function* differences(
  text: string,
  others: readonly string[],
): Iterable<readonly [number, number]> {
  const differs = (at: number): boolean => others.some((each) => each.at(at) !== text.at(at));
  const widened = (start: number, end: number): [number, number] => {
    while (WORD.test(text[start - 1] ?? "")) start--;
    while (WORD.test(text[end] ?? "")) end++;
    return [start, end];
  };
  if (others.every((each) => each.length === text.length)) {
    for (let at = 0; at < text.length; at++) {
      if (!differs(at)) continue;
      const span = widened(at, at + 1);
      yield span;
      at = span[1] - 1;
    }
    return;
  }
  let [start, end] = [0, text.length];
  while (start < end && !differs(start)) start++;
  while (end > start && !differs(end - text.length - 1)) end--;
  yield widened(start, end);
}

/** For each random piece of a text, by its position, what stood there in an earlier form of the text. */
export function earlierPieces(now: Pieces, before: Pieces): Map<number, string> {
  const [labels, earlier] = [labelsOf(now), before.length === 1 ? undefined : labelsOf(before)];
  const result = new Map<number, string>();
  if (!earlier) {
    const fitted = fit(now, before[0]!);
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
