/** Key lines by the name of their block. */
export type Keys = ReadonlyMap<string, string>;

/** A file's new content, and what its owner should hear about. */
export interface Edit {
  readonly content: Buffer;
  /** The names of markers that had no partner. */
  readonly damaged: readonly string[];
}

// Editors add a byte order mark, indentation and carriage returns. A block must outlast those, or
// its key could never be revoked.
const MARKER = /^(?:\xef\xbb\xbf)?[ \t]*# <<< (start|end) ([!-~]+) >>>[ \t\r]*\n?$/;

interface Marker {
  readonly line: number;
  readonly starts: boolean;
  readonly name: string;
}

// The file need not be UTF-8. In Latin-1 each byte is one character, so every byte comes back.
const asBytes = (text: string): string => Buffer.from(text).toString("latin1");

function findMarkers(lines: readonly string[]): Marker[] {
  return lines.flatMap((text, line) => {
    const [, edge, name] = MARKER.exec(text) ?? [];
    return name === undefined ? [] : [{ line, starts: edge === "start", name }];
  });
}

function isBlock(start: Marker | undefined, end: Marker | undefined): boolean {
  return start?.starts === true && end?.starts === false && start.name === end.name;
}

/**
 * Gives `content` one block for each of `keys` and no other, keeping every line outside a block.
 * `previous` holds the keys written before, by which a line beside a lone marker is recognised.
 */
export function setBlocks(content: Buffer, keys: Keys, previous: Keys = new Map()): Edit {
  const lines: string[] = content.toString("latin1").match(/[^\n]*\n|[^\n]+/g) ?? [];
  const markers = findMarkers(lines);
  const unwritten = new Map(keys);
  const damaged: string[] = [];

  function takeBlock(name: string): string {
    const key = unwritten.get(name);
    if (key === undefined) return "";
    unwritten.delete(name);
    return asBytes(`# <<< start ${name} >>>\n${key}\n# <<< end ${name} >>>\n`);
  }

  for (const [index, marker] of markers.entries()) {
    const { line, starts, name } = marker;
    const next = markers[index + 1];
    if (isBlock(markers[index - 1], marker)) continue;
    if (next && isBlock(marker, next)) {
      lines.fill("", line, next.line + 1);
    } else {
      // A lone marker goes, or it could one day pair up around somebody's own lines. The line
      // beside it goes only if it is provably this block's key.
      damaged.push(name);
      const beside = starts ? line + 1 : line - 1;
      const text = lines[beside]?.replace(/\r?\n$/, "");
      const known = [keys.get(name), previous.get(name)];
      if (known.some((key) => key !== undefined && asBytes(key) === text)) lines[beside] = "";
    }
    lines[line] = takeBlock(name);
  }

  // Nothing can follow a last line that has no newline without changing it.
  const unfinished = /[^\n]$/.test(lines.at(-1) ?? "") ? lines.pop() : undefined;
  const added = [...unwritten.keys()].sort().map(takeBlock);
  return { content: Buffer.from([...lines, ...added, unfinished].join(""), "latin1"), damaged };
}
