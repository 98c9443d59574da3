// An entry of `managedFields`, as servers write it, is JSON of nothing but objects and strings.

export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const CLOSE = 0x7d;
const OPEN = 0x7b;
const BACKSLASH = 0x5c;
const SPACE = 0x20;

const ESCAPE = /^\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/;

/** Where an entry ends, and where its one nested object, `fieldsV1`, lies. */
export interface Outline {
  readonly fieldsStart: number;
  readonly fieldsEnd: number;
  readonly end: number;
}

/** Whether a byte stands for itself in a string. */
export function isPlain(byte: number): boolean {
  return byte >= SPACE && byte !== QUOTE && byte !== BACKSLASH;
}

/** Where the plain bytes from `at` end. */
export function afterPlainText(text: DataView, at: number): number {
  const size = text.byteLength;
  while (at < size && isPlain(text.getUint8(at))) at++;
  return at;
}

/** Checks the entry at `start` without parsing it. Any other text, valid JSON or not, gives nothing. */
export function outlineEntry(bytes: Buffer, start: number): Outline | undefined {
  if (bytes[start] !== OPEN) return undefined;
  let fieldsStart = 0;
  let fieldsEnd = 0;
  // Each turn begins at a value.
  for (let at = start, depth = 0; at >= 0; at = afterKey(bytes, at)) {
    if (bytes[at] !== OPEN) {
      if ((at = afterString(bytes, at)) < 0) break;
    } else {
      if (++depth === 2) {
        if (fieldsStart > 0) break;
        fieldsStart = at;
      }
      if (bytes[++at] !== CLOSE) continue;
    }
    while (bytes[at] === CLOSE) {
      at++;
      if (--depth === 1) fieldsEnd = at;
      else if (depth === 0) return fieldsEnd > 0 ? { fieldsStart, fieldsEnd, end: at } : undefined;
    }
    if (bytes[at++] !== COMMA) break;
  }
  return undefined;
}

/** Where the value behind the key at `at` begins, or -1. */
function afterKey(bytes: Buffer, at: number): number {
  const end = afterString(bytes, at);
  return end >= 0 && bytes[end] === COLON ? end + 1 : -1;
}

/** Where the string at `at` ends, or -1. */
function afterString(bytes: Buffer, at: number): number {
  if (bytes[at++] !== QUOTE) return -1;
  while (at < bytes.length) {
    const byte = bytes[at++] as number;
    if (isPlain(byte)) continue;
    if (byte === QUOTE) return at;
    if (byte !== BACKSLASH) break;
    if (bytes[at] !== QUOTE && !ESCAPE.test(bytes.toString("latin1", at - 1, at + 5))) break;
    at++;
  }
  return -1;
}
