import { encodeJson } from "../meta/encode.js";
import { type Fields, getField, isObject } from "../util/json.js";
import { align, type Pair } from "./align.js";
import { isBelow, type Place, stepsTo } from "./place.js";

/** One step of a JSON Patch. */
export interface PatchOperation {
  /** What the step does. */
  readonly op: "add" | "remove" | "replace";
  /** A JSON Pointer, such as `/spec/ports/0`. */
  readonly path: string;
  /** The new value. Absent from a `remove`. */
  readonly value?: unknown;
}

/** Aligning reads all that a list holds, at each level again. Deeper lists are compared place by place. */
const ALIGNED_DEPTH = 32;

/** Other objects, such as a `Date`, do not write their fields as JSON, so they are never entered. */
function isPlain(value: unknown): value is Fields {
  return (
    typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype
  );
}

function pointerTo(place: Place | undefined): string {
  let pointer = "";
  for (const step of stepsTo(place)) {
    const escapes = typeof step === "string" && (step.includes("/") || step.includes("~"));
    pointer += `/${escapes ? step.replaceAll("~", "~0").replaceAll("/", "~1") : step}`;
  }
  return pointer;
}

/** A place, with what it held and holds. `before` is `undefined` if it was added, and `after` if it was removed. */
interface Difference extends Place {
  readonly before: unknown;
  readonly after: unknown;
}

/** A copy of an object to edit, and the JSON Patch of the edits. It does not recurse, so any nesting fits the stack. */
export class Draft<T extends object> {
  /** The copy. */
  readonly value: T;
  readonly #original: T;
  /** For each original list, the copies of its items, by which one is known wherever it ends up. */
  readonly #copiesOf = new Map<unknown[], unknown[]>();

  constructor(original: T) {
    this.#original = original;
    this.value = this.#copy(original) as T;
  }

  /** The operations that turn the original into the copy. */
  changes(): PatchOperation[] {
    const operations: PatchOperation[] = [];
    const pending = compareObjects(this.#original as Fields, this.value as Fields, undefined);
    pending.reverse();
    for (let place; (place = pending.pop());) {
      const { before, after } = place;
      let inner: Difference[] | undefined;
      if (Array.isArray(before) && Array.isArray(after))
        inner = this.#compareLists(before, after, place);
      else if (isObject(before) && isPlain(after)) inner = compareObjects(before, after, place);
      else operations.push(operationAt(place));
      for (let next; (next = inner?.pop());) pending.push(next);
    }
    return operations;
  }

  /** The changes as JSON text, if there are any. Throws on a value that JSON would alter. */
  patch(): string | undefined {
    try {
      const changes = this.changes();
      return changes.length > 0 ? encodeJson(changes) : undefined;
    } catch (error) {
      // This fails too, and names the field by its place in the object rather than in the patch.
      encodeJson(this.value);
      throw error;
    }
  }

  #copy(root: object): object {
    const top: Fields = { ...root };
    // Shallow copies whose parts are still the original's.
    const pending: (Fields | unknown[])[] = [top];
    const lists: [original: unknown[], copy: unknown[]][] = [];
    const copyOf = (part: object): object => {
      const copy = Array.isArray(part) ? part.slice() : { ...part };
      pending.push(copy);
      if (Array.isArray(part)) lists.push([part, copy as unknown[]]);
      return copy;
    };
    for (let parent; (parent = pending.pop());) {
      if (Array.isArray(parent)) {
        for (let at = 0; at < parent.length; at++) {
          const item: unknown = parent[at];
          if (typeof item === "object" && item !== null) parent[at] = copyOf(item);
        }
      } else {
        for (const key in parent) {
          const field = parent[key];
          if (typeof field === "object" && field !== null) parent[key] = copyOf(field);
        }
      }
    }
    for (const [original, copy] of lists) this.#copiesOf.set(original, copy.slice());
    return top;
  }

  /** The items that stayed in a list, where they are not simply in their old places. */
  #moves(before: unknown[], after: unknown[], place: Place): Pair[] {
    const copies = this.#copiesOf.get(before) as unknown[];
    if (copies.every((copy, at) => copy === after[at])) return [];
    if (isBelow(place, ALIGNED_DEPTH)) return [];
    const originals = new Map(copies.map((copy, at) => [copy, before[at]]));
    return align(
      before,
      Array.from(after, (item) => originals.get(item) ?? item),
    );
  }

  #compareLists(before: unknown[], after: unknown[], above: Place): Difference[] {
    const found: Difference[] = [];
    const note = (step: number, was: unknown, is: unknown): void => {
      if (!isSurelySame(was, is)) found.push({ above, step, before: was, after: is });
    };
    const kept = this.#moves(before, after, above);
    kept.push([before.length, after.length]);
    // Everything ahead of `to` is already as it should be, so that is where each operation lands.
    let [from, to] = [0, 0];
    for (const [keptFrom, keptTo] of kept) {
      for (; from < keptFrom && to < keptTo; from++, to++)
        note(to, before[from], after[to] ?? null);
      for (; from < keptFrom; from++) note(to, before[from], undefined);
      for (; to < keptTo; to++) note(to, undefined, after[to] ?? null);
      if (from < before.length) note(to, before[from++], after[to++] ?? null);
    }
    return found;
  }
}

function compareObjects(before: Fields, after: Fields, above: Place | undefined): Difference[] {
  const found: Difference[] = [];
  let shared = 0;
  for (const step in after) {
    const is = after[step];
    if (is === undefined) continue;
    // Most fields are equal leaves, for which asking whose they are would be most of the work.
    const was = before[step] === is && typeof is === "string" ? is : getField(before, step);
    if (was !== undefined) shared++;
    if (!isSurelySame(was, is)) found.push({ above, step, before: was, after: is });
  }
  for (const _ in before) shared--;
  if (shared === 0) return found;
  for (const step in before) {
    if (getField(after, step) === undefined)
      found.push({ above, step, before: before[step], after: undefined });
  }
  return found;
}

/** Passes quickly over what a handler left alone, which is most of an object. It looks only a few levels down. */
function isSurelySame(before: unknown, after: unknown, levels = 8): boolean {
  if (before === after) return true;
  if (levels === 0) return false;
  if (Array.isArray(before)) {
    if (!Array.isArray(after) || before.length !== after.length) return false;
    return before.every((item, at) => isSurelySame(item, after[at], levels - 1));
  }
  if (!isObject(before) || !isPlain(after)) return false;
  let extra = 0;
  for (const _ in after) extra++;
  for (const key in before) {
    const was = before[key];
    const is = after[key] === was ? was : getField(after, key);
    if (!isSurelySame(was, is, levels - 1)) return false;
    extra--;
  }
  return extra === 0;
}

function operationAt(place: Difference): PatchOperation {
  const path = pointerTo(place);
  if (place.after === undefined) return { op: "remove", path };
  return { op: place.before === undefined ? "add" : "replace", path, value: place.after };
}
