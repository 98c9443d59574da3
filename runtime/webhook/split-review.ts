import { MIB } from "../serving/body.js";
import { BadReview } from "./decode.js";
import { openConversion } from "./envelope.js";

/** A part ends with the first object that takes it past this size. */
const PART_BYTES = MIB;

/** Room for that, and for an object of 3 MiB with every byte escaped to six. */
export const MAX_PART_BYTES = 20 * MIB;

const LIST_START = '"objects":[';
const LIST_END = "]}}";
const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] =
  Buffer.from('"\\,[]{}');

/**
 * Cuts a long ConversionReview into whole reviews, each with some of its objects, so that a list
 * is never all in memory. The first chunk must reach the list.
 */
export async function* splitReview(
  chunks: AsyncIterable<Buffer>,
): AsyncGenerator<string, void, undefined> {
  const items = new ItemScanner();
  let head: Buffer | undefined;
  let part: Buffer[] = [];
  let size = 0;
  for await (let chunk of chunks) {
    if (!head) {
      part = [(head = headOf(chunk))];
      chunk = chunk.subarray(head.length);
    }
    const comma = head.length > 0 ? items.lastCommaIn(chunk) : -1;
    if (comma >= 0 && size + comma >= PART_BYTES) {
      yield Buffer.concat([...part, chunk.subarray(0, comma)]).toString() + LIST_END;
      [part, size, chunk] = [[head], 0, chunk.subarray(comma + 1)];
    }
    part.push(chunk);
    if ((size += chunk.length) > MAX_PART_BYTES)
      throw new BadReview(413, `An object in the review is over ${MAX_PART_BYTES} bytes`);
  }
  yield Buffer.concat(part).toString();
}

/** What comes before the first object. It is empty unless that says all else, as an apiserver's does. */
function headOf(start: Buffer): Buffer {
  const head = start.subarray(0, start.indexOf(LIST_START) + LIST_START.length);
  try {
    openConversion(head.toString() + LIST_END);
    return head;
  } catch {
    return Buffer.alloc(0);
  }
}

/** Finds the commas between the items of a JSON list, whose text it is given piece by piece. */
class ItemScanner {
  /** Below zero once the list has ended. */
  #depth = 0;
  #inString = false;
  #skip = 0;

  /** The position of the last such comma in the next piece, or -1. */
  lastCommaIn(bytes: Buffer): number {
    let [depth, inString, at, comma] = [this.#depth, this.#inString, this.#skip, -1];
    for (; at < bytes.length && depth >= 0; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) inString = !inString;
      else if (inString) at += byte === BACKSLASH ? 1 : 0;
      else if (byte === OPEN_OBJECT || byte === OPEN_LIST) depth++;
      else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) depth--;
      else if (byte === COMMA && depth === 0) comma = at;
    }
    [this.#depth, this.#inString, this.#skip] = [depth, inString, Math.max(0, at - bytes.length)];
    return comma;
  }
}
