import { COMMA, outlineEntry } from "./entry-syntax.js";
import { type Edits, type Entry, EntryTemplate } from "./entry-template.js";

/** How many templates from one place are tried for an entry, which bounds the work for each. */
const TRIES = 8;

/** About how many times the size of its text an entry takes once it is parsed. */
const PARSED_GROWTH = 3;

/** The entries of one object's `managedFields`, unparsed: each is a template and a few edits. */
export class PackedFields {
  /** Templates and their edits by turns, since an object for each pair would double the size. */
  readonly #parts: readonly (EntryTemplate | Edits)[];
  #value: readonly Entry[] | undefined;

  constructor(parts: readonly (EntryTemplate | Edits)[]) {
    this.#parts = parts;
  }

  get length(): number {
    return this.#parts.length >> 1;
  }

  template(index: number): EntryTemplate {
    return this.#parts[2 * index] as EntryTemplate;
  }

  /** The frozen entries, parsed once and then kept. */
  get value(): readonly Entry[] {
    return (this.#value ??= Object.freeze(
      this.#map((template, edits) => template.read(edits, true)).slice(),
    ));
  }

  /** The frozen entries of the managers that are wanted. Only those are parsed, and none is kept. */
  peek(isWanted: (manager: string | undefined) => boolean): Entry[] {
    if (this.#value) return this.#value.filter(({ manager }) => isWanted(manager));
    return this.#map((template, edits) =>
      isWanted(template.manager as string | undefined) ? template.read(edits, false) : undefined,
    ).filter((entry) => entry !== undefined);
  }

  text(): string {
    return `[${this.#map((template, edits) => template.text(edits)).join()}]`;
  }

  /** About how much memory it holds that the `managedFields` of a later version do not. */
  bytesBeyond(later: unknown): number {
    const shared = new Set(later instanceof PackedFields ? later.#parts : []);
    return this.#map((template, edits) => {
      const parsed = this.#value ? PARSED_GROWTH * template.size : 0;
      return edits.length + parsed + (shared.has(template) ? 0 : template.size);
    }).reduce((sum, bytes) => sum + bytes);
  }

  /** True only of equal entries. An unchanged object is packed as before, so it passes. */
  isSame(other: PackedFields): boolean {
    return (
      this.length === other.length && this.#parts.every((part, at) => part === other.#parts[at])
    );
  }

  #map<T>(read: (template: EntryTemplate, edits: Edits) => T): T[] {
    const results: T[] = [];
    for (let index = 0; index < this.length; index++)
      results.push(read(this.template(index), this.#parts[2 * index + 1] as Edits));
    return results;
  }
}

/** Packs the `managedFields` of one informer's objects. */
export class FieldsPacker {
  /** The newest templates first, for objects that have no relative with their like. */
  readonly #recent: EntryTemplate[] = [];

  /**
   * Packs the entries from `start` to `end`, with the templates of an object's previous version or
   * of a sibling where they fit. It gives nothing unless the bytes are exactly a run of valid entries.
   */
  pack(
    bytes: Buffer,
    start: number,
    end: number,
    previous: PackedFields | undefined,
    sibling: PackedFields | undefined,
  ): PackedFields | undefined {
    const input = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const parts: (EntryTemplate | Edits)[] = [];
    let at = start;
    const takes = (template: EntryTemplate): boolean => {
      const match = template.match(bytes, input, at);
      if (!match) return false;
      parts.push(template, match.edits);
      at = match.end;
      return true;
    };
    const takesOneOf = (relative: PackedFields | undefined): boolean => {
      if (!relative) return false;
      // The entry in the same place is the likeliest.
      const place = parts.length >> 1;
      for (let step = 0; step < relative.length && step < TRIES; step++)
        if (takes(relative.template((place + step) % relative.length))) return true;
      return false;
    };
    const takesItsOwn = (): boolean => {
      const outline = outlineEntry(bytes, at);
      if (!outline) return false;
      const template = new EntryTemplate(bytes, at, outline);
      if (this.#recent.unshift(template) > TRIES) this.#recent.pop();
      parts.push(template, "");
      at = outline.end;
      return true;
    };
    while (
      takesOneOf(previous) ||
      takesOneOf(sibling) ||
      this.#recent.some(takes) ||
      takesItsOwn()
    ) {
      // The copy has no spare capacity.
      if (at === end) return new PackedFields(parts.slice());
      if (bytes[at++] !== COMMA) break;
    }
    return undefined;
  }
}
