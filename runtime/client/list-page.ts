import { type Decoder, decodeIfJson, decodeJson } from "../meta/decode.js";
import type { List, ListMeta } from "../meta/object.js";
import type { Stored } from "../meta/views.js";

const ITEMS = '"items":[';
const METADATA = '"metadata":{';

/** An item opens with its `apiVersion` and `kind` at most, and then its metadata. */
const MAX_OPENING_BYTES = 400;

/**
 * Yields a list's items, then returns its metadata. Parsing one item at a time lets a consumer's
 * discarded copies die young, which halves the garbage collector's work.
 *
 * Items are cut at what looks like the next one's opening. A wrong guess cannot mislead: a part of
 * a JSON object is never valid JSON. Whatever is left after the last good cut is parsed whole.
 */
export function* readListPage(
  bytes: Buffer,
  what: string,
  decoder?: Decoder,
): Generator<Stored, ListMeta, undefined> {
  const first = bytes.indexOf(`${ITEMS}{`) + ITEMS.length;
  const head = bytes.toString("utf8", 0, first);
  const opening = bytes.subarray(first, first + MAX_OPENING_BYTES).indexOf(METADATA);
  let start = first;
  // The head parses only if these are the list's own items, not a field of that name further in.
  if (opening >= 0 && head.endsWith(ITEMS) && decodeIfJson(`${head}]}`)) {
    const border = Buffer.concat([
      Buffer.from("},"),
      bytes.subarray(first, first + opening + METADATA.length),
    ]);
    for (let isLast = false; !isLast;) {
      const next = bytes.indexOf(border, start);
      isLast = next < 0;
      const end = (isLast ? bytes.lastIndexOf("}]") : next) + 1;
      const piece = bytes.subarray(start, end);
      const item = decoder?.(piece) ?? decodeIfJson(piece.toString());
      if (!item) break;
      yield item as Stored;
      start = isLast ? end : end + 1;
    }
  }
  const text = start === first ? bytes.toString() : head + bytes.toString("utf8", start);
  const rest = decodeJson(text, what) as Partial<List<Stored>> | null;
  // Taking anything else for an empty list would look like the deletion of every object.
  if (rest?.items === undefined) throw new SyntaxError(`${what} is not a list`);
  yield* rest.items ?? [];
  return rest.metadata ?? {};
}
