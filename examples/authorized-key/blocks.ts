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
  /** It has lost a marker, and the line beside the other is not known to be its key. */
  readonly damaged: boolean;
}

function isPair(start: Marker | undefined, end: Marker | undefined): boolean {
  return start?.starts === true && end?.starts === false && start.name === end.name;
}

/** Finds the blocks among `lines`. A lone marker takes the line beside it only if that is its key. */
export function findBlocks(
  lines: readonly string[],
  keyOf: (name: string) => string | undefined,
): Block[] {
  const markers = lines.flatMap((text, line): Marker[] => {
    const [, edge, name] = MARKER.exec(text) ?? [];
    return name === undefined ? [] : [{ line, starts: edge === "start", name }];
  });
  return markers.flatMap((marker, index) => {
    const { line, starts, name } = marker;
    const next = markers[index + 1];
    if (isPair(markers[index - 1], marker)) return [];
    if (next && isPair(marker, next)) return { name, first: line, last: next.line, damaged: false };
    const beside = starts ? line + 1 : line - 1;
    const key = keyOf(name);
    const damaged = key === undefined || lines[beside]?.trim() !== key.trim();
    const other = damaged ? line : beside;
    return { name, first: Math.min(line, other), last: Math.max(line, other), damaged };
  });
}
