import { isAbsolute, relative } from "node:path";
import type { ts } from "ts-morph";
import { InputError } from "../../runtime/meta/reading/error.js";

/** A line of a source file. */
export interface Place {
  readonly file: string;
  readonly line: number;
}

/** Where a node starts, or where a position in the node's file is. */
export function placeOf(node: ts.Node, position = node.getStart()): Place {
  const source = node.getSourceFile();
  return { file: source.fileName, line: source.getLineAndCharacterOfPosition(position).line + 1 };
}

/** `file:line`, with the path relative to the working folder if the file is inside it. */
export function formatPlace({ file, line }: Place): string {
  const near = relative(process.cwd(), file);
  return `${near.startsWith("..") || isAbsolute(near) ? file : near}:${line}`;
}

/** Ends the run. `problem` says what is wrong and then what to do. */
export function refuse(place: Place, problem: string): never {
  throw new InputError(`${formatPlace(place)}: ${problem}`);
}

/** The candidate that a word is most likely a slip for, if any is close. */
export function closest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let least = word.length < 7 ? 2 : 3;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= least) continue;
    const edits = editDistance(word.toLowerCase(), candidate.toLowerCase());
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}

/** The remedy for a word that is none of the choices. */
export function suggest(word: string, choices: Iterable<string>): string {
  const all = [...choices];
  const near = closest(word, all);
  if (near !== undefined) return `did you mean ${near}?`;
  return all.length === 0 ? "there is none to choose from" : `use one of ${all.join(", ")}`;
}

/** Counts a swap of neighbours as one edit, since that is the commonest slip. */
function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= a.length; i++) {
    const [above, row] = [rows[i - 1]!, [i]];
    for (let j = 1; j <= b.length; j++) {
      const replaced = above[j - 1]! + (a[i - 1] === b[j - 1] ? 0 : 1);
      const isSwap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const swapped = isSwap ? rows[i - 2]![j - 2]! + 1 : Infinity;
      row.push(Math.min(above[j]! + 1, row[j - 1]! + 1, replaced, swapped));
    }
    rows.push(row);
  }
  return rows[a.length]![b.length]!;
}
