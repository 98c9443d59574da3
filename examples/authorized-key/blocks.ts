// Format 1 put each key between two comment lines. Nodes still hold such files, so it is still read.

// Editors add a byte order mark, indentation and carriage returns. A block must outlast those, or
// its key could never be revoked.
const MARKER = /^(?:\xef\xbb\xbf)?[ \t]*# <<< (start|end) ([!-~]+) >>>[ \t\r]*\n?$/;

interface Marker {
  readonly line: number;
  readonly starts: boolean;
  readonly name: string;
}

/** The lines that format 1 gave to one name, from `first` to `last`. */
export interface Block {
  readonly name: string;
  readonly first: number;
  readonly last: number;
  /** It has lost a marker, and no line is known to be its key. */
  readonly damaged: boolean;
}

function isPair(start: Marker | undefined, end: Marker | undefined): boolean {
  return start?.starts === true && end?.starts === false && start.name === end.name;
}

/** Whether a line is what an edit has left of a marker: a comment with its edge and name, and some arrows. */
function isRemnant(text: string | undefined, edge: string, name: string): boolean {
  const words = text?.replace(/[#<>\s]+/g, " ").trim();
  return words === `${edge} ${name}` && /[<>]/.test(text ?? "");
}

/**
 * Finds the blocks among `lines`. A lone marker takes the line beside it if a remnant of its partner
 * follows. Otherwise it takes its object's key, wherever a tool has moved that, and no other line.
 */
export function findBlocks(
  lines: readonly string[],
  keyOf: (name: string) => string | undefined,
): Block[] {
  const markers = lines.flatMap((text, line): Marker[] => {
    const [, edge, name] = MARKER.exec(text) ?? [];
    return name === undefined ? [] : [{ line, starts: edge === "start", name }];
  });
  const blocks: Block[] = [];
  const lone: Marker[] = [];
  for (const [index, marker] of markers.entries()) {
    const { line, starts, name } = marker;
    const next = markers[index + 1];
    if (isPair(markers[index - 1], marker)) continue;
    const step = starts ? 1 : -1;
    const key = keyOf(name)?.trim();
    let other: number | undefined;
    if (isPair(marker, next)) other = next?.line;
    else if (isRemnant(lines[line + 2 * step], starts ? "end" : "start", name))
      other = line + 2 * step;
    else if (key !== undefined && lines[line + step]?.trim() === key) other = line + step;
    if (other === undefined) lone.push(marker);
    else blocks.push(blockOf(name, line, other));
  }
  if (lone.length === 0) return blocks;

  const found = new Set(blocks.map(({ name }) => name));
  const lineOf = new Map(lines.map((text, line) => [text.trim(), line]));
  for (const { line, name } of lone) {
    const key = found.has(name) ? undefined : keyOf(name)?.trim();
    const moved = key === undefined ? undefined : lineOf.get(key);
    blocks.push({ ...blockOf(name, line, line), damaged: moved === undefined });
    if (moved !== undefined) blocks.push(blockOf(name, moved, moved));
  }
  return blocks;
}

function blockOf(name: string, one: number, other: number): Block {
  return { name, first: Math.min(one, other), last: Math.max(one, other), damaged: false };
}
