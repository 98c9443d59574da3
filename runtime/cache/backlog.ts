import { keyOf } from "../meta/keys.js";
import type { Stored } from "../meta/views.js";
import { Fifo } from "../util/fifo.js";
import type { Fields } from "../util/json.js";
import type { Logger } from "../util/logger.js";
import { unparsedField } from "./managed-fields.js";
import { PackedFields } from "./packed-fields.js";

/** One call of a handler. */
export type Notice =
  | { readonly type: "add"; readonly object: Stored; readonly initial: boolean }
  | { readonly type: "update"; readonly object: Stored; readonly previous: Stored }
  | { readonly type: "delete" | "leave"; readonly object: Stored }
  | { readonly type: "synced" };

type Change = Exclude<Notice, { type: "synced" }>;

/** How far a handler may fall behind, beyond one event for each cached object, before its events are merged. */
const MAX_EVENTS = 10_000;

/** The same for the memory that its events keep from being freed. */
const MAX_BYTES = 32 * 2 ** 20;

/** A handler with fewer events waiting is keeping up, and is spared their weighing. */
const UNWEIGHED_EVENTS = 8;

/** The events that wait for one handler: each one while it keeps up, and each object's net change once it does not. */
export class Backlog {
  readonly #logger: Logger;
  readonly #exact = new Fifo<Notice>();
  /** The size of each notice in `exact`. */
  readonly #sizes = new Fifo<number>();
  #bytes = 0;
  /** What follows `exact` once that is full: the net change of each key, at most a delete and an add. */
  readonly #merged = new Map<string, Change[]>();
  #merging = false;
  #syncedAfterMerged = false;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  push(notice: Notice, cacheSize: number): void {
    const waiting = this.#exact.length;
    if (!this.#merging && (waiting >= cacheSize + MAX_EVENTS || this.#bytes >= MAX_BYTES)) {
      this.#merging = true;
      this.#logger.warn(
        { backlog: waiting, bytes: this.#bytes },
        "An event handler is far behind: it will get only the net change of each object",
      );
    }
    if (!this.#merging) this.#append(notice, waiting < UNWEIGHED_EVENTS ? 0 : sizeOf(notice));
    else if (notice.type === "synced") this.#syncedAfterMerged = true;
    else this.#merge(notice);
  }

  shift(): Notice | undefined {
    if (this.#merging && this.#exact.length === 0) {
      for (const changes of this.#merged.values())
        for (const change of changes) this.#append(change, 0);
      this.#merged.clear();
      if (this.#syncedAfterMerged) this.#append({ type: "synced" }, 0);
      this.#merging = this.#syncedAfterMerged = false;
    }
    this.#bytes -= this.#sizes.shift() ?? 0;
    return this.#exact.shift();
  }

  clear(): void {
    for (const part of [this.#exact, this.#sizes, this.#merged]) part.clear();
    this.#bytes = 0;
    this.#merging = this.#syncedAfterMerged = false;
  }

  #append(notice: Notice, size: number): void {
    this.#exact.push(notice);
    this.#sizes.push(size);
    this.#bytes += size;
  }

  #merge(change: Change): void {
    const key = keyOf(change.object);
    const changes = this.#merged.get(key) ?? [];
    const last = changes.at(-1);
    if (!last || isRemoval(last)) changes.push(change);
    else if (!isRemoval(change)) changes[changes.length - 1] = { ...last, object: change.object };
    else if (last.type === "update") changes[changes.length - 1] = change;
    // An object that left, came back and was deleted must not seem to live on.
    else if (changes.at(-2)?.type === "leave") changes.splice(-2, 2, change);
    else changes.pop();
    if (changes.length > 0) this.#merged.set(key, changes);
    else this.#merged.delete(key);
  }
}

function isRemoval({ type }: Notice): boolean {
  return type === "delete" || type === "leave";
}

/** About how many bytes a notice holds that the cache has let go of. */
function sizeOf(notice: Notice): number {
  if (notice.type === "update") return unsharedBytes(notice.previous, notice.object);
  return notice.type !== "synced" && isRemoval(notice)
    ? unsharedBytes(notice.object, undefined)
    : 0;
}

/** Versions of an object share their equal parts, so this visits only what changed. */
function unsharedBytes(old: Stored, successor: Stored | undefined): number {
  let bytes = 0;
  for (const pending: unknown[] = [old, successor]; pending.length > 0;) {
    const other = pending.pop() as Fields | undefined;
    const part = pending.pop() as Fields;
    if (part === other) continue;
    bytes += 32;
    for (const key in part) {
      const field = unparsedField(part, key);
      const theirs = other && unparsedField(other, key);
      bytes += 8;
      if (field === theirs) continue;
      if (typeof field === "string") bytes += 16 + field.length;
      else if (field instanceof PackedFields) bytes += field.bytesBeyond(theirs);
      else if (typeof field === "object" && field !== null) pending.push(field, theirs);
      if (theirs === undefined) bytes += key.length;
    }
  }
  return bytes;
}
