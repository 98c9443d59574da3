import type { ManagedFieldsEntry } from "../meta/object.js";
import type { DeepReadonly } from "../meta/views.js";
import type { Fields } from "../util/json.js";
import {
  afterPlainText,
  CLOSE,
  COLON,
  COMMA,
  isPlain,
  type Outline,
  QUOTE,
} from "./entry-syntax.js";
import { freezeSharing } from "./share.js";

/** A frozen entry of `managedFields`. */
export type Entry = DeepReadonly<ManagedFieldsEntry>;

/**
 * How an entry differs from its template, one character to a byte. Each edit is an offset in the
 * template, then the plain text that replaces the plain text there, then a quote.
 */
export type Edits = string;

/** The text that goes at an offset, in place of what is there up to `end`, or else of the plain text. */
type Edit = [at: number, text: string, end?: number];

const OFFSET_BYTES = 4;
const NOT_ASCII = /[\x80-\xff]/;
const TIME = Buffer.from('"time":"');

/** Edits are written here first. An entry that needs more becomes a template itself. */
const draft = Buffer.alloc(1024);
const draftView = new DataView(draft.buffer, draft.byteOffset, draft.length);

/** A template's value, and the entry that was last read from it, which is often asked for again. */
interface Parsed {
  readonly own: Entry;
  edits: Edits;
  latest: Entry;
}

/**
 * The text of one entry of `managedFields`, which also stands for the entries that are like it:
 * those that differ only in their time, and inside the strings of `fieldsV1`. Such an entry has the
 * same manager, and is valid JSON because the template is.
 */
export class EntryTemplate {
  readonly #view: DataView;
  readonly #fieldsStart: number;
  readonly #fieldsEnd: number;
  #manager: unknown;
  /** Set once a user has read an entry like it, which shares parts with its value. */
  #kept: Parsed | undefined;
  #borrowed: WeakRef<Parsed> | undefined;

  /** Copies the entry, so as not to hold on to the chunk that it came in. */
  constructor(bytes: Buffer, start: number, { fieldsStart, fieldsEnd, end }: Outline) {
    this.#view = new DataView(new Uint8Array(bytes.subarray(start, end)).buffer);
    this.#fieldsStart = fieldsStart - start;
    this.#fieldsEnd = fieldsEnd - start;
  }

  /** The length of its text. */
  get size(): number {
    return this.#view.byteLength;
  }

  get manager(): unknown {
    return (this.#manager ??= this.#header([]).manager);
  }

  /** The edits that give the entry at `start`, and where that ends, if it is like this one. */
  match(bytes: Buffer, input: DataView, start: number): { edits: Edits; end: number } | undefined {
    const view = this.#view;
    const size = view.byteLength;
    const room = Math.min(draft.length, 48 + (size >> 4));
    let drafted = 0;
    for (let own = 0, at = start; ;) {
      const same = commonLength(view, own, input, at);
      own += same;
      at += same;
      if (own === size)
        return { edits: drafted ? draft.toString("latin1", 0, drafted) : "", end: at };
      if (!this.#mayDifferAt(own)) return undefined;
      const ownEnd = afterPlainText(view, own);
      const end = afterPlainText(input, at);
      if (bytes[end] !== view.getUint8(ownEnd)) return undefined;
      if (drafted + OFFSET_BYTES + end - at >= room) return undefined;
      draftView.setUint32(drafted, own, true);
      drafted += OFFSET_BYTES;
      while (at < end) draft[drafted++] = bytes[at++] as number;
      draft[drafted++] = QUOTE;
      own = ownEnd;
    }
  }

  /** The JSON text of an entry. */
  text(edits: Edits): string {
    return this.#edited(editsOf(edits));
  }

  /** The value of an entry. Unless the caller will `keep` it, nothing stays in memory for long. */
  read(edits: Edits, keep: boolean): Entry {
    let parsed = this.#kept ?? this.#borrowed?.deref();
    if (!parsed) {
      const own = freezeSharing(JSON.parse(this.text("")) as Entry, undefined, undefined);
      parsed = { own, edits: "", latest: own };
      if (!keep) this.#borrowed = new WeakRef(parsed);
    }
    if (keep) this.#kept = parsed;
    if (edits === "") return parsed.own;
    if (edits !== parsed.edits) {
      parsed.latest = this.#variant(parsed.own, editsOf(edits));
      parsed.edits = edits;
    }
    return parsed.latest;
  }

  #variant(own: Entry, edits: Edit[]): Entry {
    if (edits.some(([at]) => this.#isInFields(at)))
      return freezeSharing(JSON.parse(this.#edited(edits)) as Entry, own, undefined);
    // Only the time differs, as it does between most objects of one manager.
    const { time } = this.#header(edits);
    return typeof time === "string" ? Object.freeze({ ...own, time }) : own;
  }

  /** An entry with 0 in place of its `fieldsV1`. */
  #header(edits: Edit[]): Fields {
    const cut: Edit = [this.#fieldsStart, "0", this.#fieldsEnd];
    return JSON.parse(this.#edited([...edits, cut].sort(([a], [b]) => a - b))) as Fields;
  }

  #edited(edits: Edit[]): string {
    const bytes = Buffer.from(this.#view.buffer);
    let text = "";
    let start = 0;
    for (const [at, replacement, end = afterPlainText(this.#view, at)] of edits) {
      text += bytes.toString("latin1", start, at) + replacement;
      start = end;
    }
    text += bytes.toString("latin1", start);
    // An edit may begin in the middle of a character, so the bytes are joined before they are decoded.
    return NOT_ASCII.test(text) ? Buffer.from(text, "latin1").toString() : text;
  }

  #isInFields(at: number): boolean {
    return at > this.#fieldsStart && at < this.#fieldsEnd;
  }

  /** Whether other plain text may stand here. In doubt, as behind an escape, it may not. */
  #mayDifferAt(at: number): boolean {
    const view = this.#view;
    let start = at;
    while (start > 0 && isPlain(view.getUint8(start - 1))) start--;
    if (start === 0 || view.getUint8(start - 1) !== QUOTE) return false;
    // One of these follows every quote that closes a string.
    const first = view.getUint8(start);
    if (first === COLON || first === COMMA || first === CLOSE) return false;
    if (this.#isInFields(at)) return true;
    const key = start - TIME.length;
    if (key < 1 || view.getUint8(key - 1) !== COMMA) return false;
    for (let index = 0; index < TIME.length; index++)
      if (view.getUint8(key + index) !== TIME[index]) return false;
    return true;
  }
}

/** For how many bytes two texts agree. */
function commonLength(a: DataView, atA: number, b: DataView, atB: number): number {
  const most = Math.min(a.byteLength - atA, b.byteLength - atB);
  let same = 0;
  // Eight bytes at a time. Equal floats have equal bytes, but for zeros, which JSON cannot spell.
  while (same + 8 <= most && a.getFloat64(atA + same, true) === b.getFloat64(atB + same, true))
    same += 8;
  while (same < most && a.getUint8(atA + same) === b.getUint8(atB + same)) same++;
  return same;
}

function editsOf(edits: Edits): Edit[] {
  const found: Edit[] = [];
  for (let start = 0, end; start < edits.length; start = end + 1) {
    let at = 0;
    for (let index = 0; index < OFFSET_BYTES; index++)
      at |= edits.charCodeAt(start + index) << (8 * index);
    end = edits.indexOf('"', start + OFFSET_BYTES);
    found.push([at, edits.slice(start + OFFSET_BYTES, end)]);
  }
  return found;
}
