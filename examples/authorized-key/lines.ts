import { findBlocks } from "./blocks.js";

/** Public keys by the name of their object. */
export type Keys = ReadonlyMap<string, string>;

/** A file's new content, and what its owner should hear about. */
export interface Edit {
  readonly content: Buffer;
  readonly keys: Keys;
  /** The names, just revoked or not, whose key is also on a line that is somebody else's. */
  readonly copied: ReadonlySet<string>;
  /** The names of format 1's markers that had no partner and no known key. */
  readonly damaged: readonly string[];
}

/** It ends the key's comment, which sshd ignores. No key can hold "<<<", so none can forge it. */
const MARK = /<<< authorized-key ([!-~]+) >>>/;
/** What is left at the end of a line of a mark that was cut short or edited. No key can hold ">>>" either. */
const DAMAGED_MARK =
  /(?:<<<\s{0,9}authorized-key\b[^<]{0,300}|\bauthorized-key\s[^<>]{1,300}>>>\s{0,9})$/;
/** Owns a line whose mark is damaged. No object has this name, so the line goes. */
const NOBODY = " ";
const TEXT_AFTER_MARK = new RegExp(`${MARK.source}[ \\t]*(?=[^ \\t\\r\\n])`, "g");
const BLOB = /[ \t](AAAA[A-Za-z0-9+/]+)/;
const WITHOUT_OPTIONS = /^[\w@.-]+[ \t]+AAAA/;

const markOf = (name: string): string => `<<< authorized-key ${name} >>>`;
const blobOf = (line: string): string => BLOB.exec(line)?.[1] ?? "";
const isComment = (line: string): boolean => /^\s*#/.test(line);

// The file need not be UTF-8. In Latin-1 each byte is one character, so every byte comes back.
const asBytes = (text: string): string => Buffer.from(text).toString("latin1");

/**
 * Gives `content` one marked line for each of `keys` and no other, and keeps every other line.
 * With the `previous` edit, it also recognises a line whose mark has been cut off since.
 */
export function setLines(content: Buffer, keys: Keys, previous?: Edit): Edit {
  // What was appended to a marked line that had lost its newline is somebody else's.
  const text = content
    .toString("latin1")
    .replace(TEXT_AFTER_MARK, (_, name) => `${markOf(name)}\n`);
  const lines: string[] = text.match(/[^\n]*\n|[^\n]+/g) ?? [];

  const blocks = findBlocks(lines, (name) =>
    keys.has(name) ? asBytes(keys.get(name) ?? "") : undefined,
  );
  for (const { name, first, last } of blocks) lines.fill("", first, last + 1)[first] = markOf(name);

  const owners = lines.map(ownerOf);
  const unmarked = unmarkedByBlob(lines, owners);
  const marked = new Set(owners);
  for (const [name, key] of previous?.keys ?? []) {
    // The marked line has gone, and its key has appeared on another.
    if (marked.has(name) || previous?.copied.has(name)) continue;
    const found = unmarked.get(blobOf(key)) ?? [];
    const at = found.findIndex((index) => WITHOUT_OPTIONS.test(lines[index] ?? ""));
    if (at >= 0) for (const index of found.splice(at, 1)) owners[index] = name;
  }

  const unwritten = new Map(keys);
  function takeLine(name: string): string {
    const key = unwritten.get(name);
    return unwritten.delete(name) ? asBytes(`${key} ${markOf(name)}\n`) : "";
  }
  const kept = owners.map((name, index) => (name ? takeLine(name) : (lines[index] ?? "")));
  // Nothing can follow a last line that has no newline without changing it.
  const unfinished = /[^\n]$/.test(kept.at(-1) ?? "") ? kept.pop() : undefined;
  const added = [...unwritten.keys()].sort().map(takeLine);

  const copies = [...(previous?.keys ?? []), ...keys].filter(
    ([, key]) => unmarked.get(blobOf(key))?.length,
  );
  return {
    content: Buffer.from([...kept, ...added, unfinished].join(""), "latin1"),
    keys,
    copied: new Set(copies.map(([name]) => name)),
    damaged: blocks.flatMap(({ name, damaged }) => (damaged ? name : [])),
  };
}

function ownerOf(line: string): string | undefined {
  const name = MARK.exec(line)?.[1];
  // A comment grants nothing, and may be somebody's note about these marks.
  return name ?? (DAMAGED_MARK.test(line) && blobOf(line) && !isComment(line) ? NOBODY : undefined);
}

/** The numbers of other people's lines, by the key that each holds. */
function unmarkedByBlob(
  lines: readonly string[],
  owners: readonly (string | undefined)[],
): Map<string, number[]> {
  const found = new Map<string, number[]>();
  for (const [index, line] of lines.entries()) {
    const blob = owners[index] || isComment(line) ? "" : blobOf(line);
    if (blob && !found.get(blob)?.push(index)) found.set(blob, [index]);
  }
  return found;
}
