import { type Decoder, decodeIfJson } from "../meta/decode.js";
import type { Stored } from "../meta/views.js";
import type { Fields } from "../util/json.js";
import { CLOSE } from "./entry-syntax.js";
import { packedFieldsOf } from "./managed-fields.js";
import { FieldsPacker } from "./packed-fields.js";

const OPENING = Buffer.from('managedFields":[{');
const CLOSE_LIST = 0x5d;

/** Stands in for the text that is cut out, to show where in the object it was. Nobody can guess it. */
const MARK = 2 ** 29 + ((crypto.getRandomValues(new Uint32Array(1))[0] as number) >>> 3);

/** The space keeps bad text behind the list from passing for more of the number. */
const MARK_TEXT = Buffer.from(`${MARK} `);

/** The rest of an object is put together here, if it fits. One text is cheaper to decode than two to join. */
const workspace = Buffer.allocUnsafeSlow(64 * 1024);

/** The cached objects that a new one is likely to resemble. */
export interface Relatives {
  previous(object: Stored): Stored | undefined;
  sibling(object: Stored): Stored | undefined;
}

/**
 * Decodes objects for an `ObjectPreparer`, and for nothing else: their `managedFields`, often half
 * of their text, are left as `PackedFields`.
 *
 * The place of that text is guessed, and the guess is then proved. The rest must parse with the mark
 * as the object's own `managedFields`, and the text must be valid entries from end to end.
 */
export function packingDecoder(relatives: Relatives): Decoder {
  const packer = new FieldsPacker();
  return (bytes, field) => {
    const found = bytes.indexOf(OPENING);
    if (found < 0) return undefined;
    const start = found + OPENING.length - 1;
    let end = start;
    do end = bytes.indexOf(CLOSE_LIST, end + 1);
    while (end >= 0 && bytes[end - 1] !== CLOSE);
    if (end < 0) return undefined;
    const value = decodeIfJson(withMark(bytes, start - 1, end + 1)) as Fields | null | undefined;
    const object = (field === undefined ? value : value?.[field]) as Stored | null | undefined;
    const metadata = object?.metadata as Fields | null | undefined;
    if (!object || metadata?.managedFields !== MARK) return undefined;
    const previous = packedFieldsOf(relatives.previous(object)?.metadata);
    const sibling = packedFieldsOf(relatives.sibling(object)?.metadata);
    metadata.managedFields = packer.pack(bytes, start, end, previous, sibling);
    return metadata.managedFields ? value : undefined;
  };
}

/** The text with the mark in place of the bytes from `start` to `end`. */
function withMark(bytes: Buffer, start: number, end: number): string {
  const size = start + MARK_TEXT.length + bytes.length - end;
  const rest = size <= workspace.length ? workspace : Buffer.allocUnsafe(size);
  bytes.copy(rest, 0, 0, start);
  rest.set(MARK_TEXT, start);
  bytes.copy(rest, start + MARK_TEXT.length, end);
  return rest.toString("utf8", 0, size);
}
