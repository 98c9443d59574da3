import { encodeJson } from "../meta/encode.js";
import { type Fields, getField, isObject } from "../util/json.js";
import { align, type Pair } from "./align.js";
import type { Steps } from "./decode.js";

/** One step of a JSON Patch. */
export interface PatchOperation {
  readonly op: "add" | "remove" | "replace";
  /** A JSON Pointer, such as `/spec/ports/0`. */
  readonly path: string;
  readonly value?: unknown;
}

/** Other objects, such as a `Date`, do not write their fields as JSON, so they are never entered. */
function isPlain(value: unknown): value is Fields {
  return (
    typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype
  );
}

function pointerTo(steps: Steps): string {
  let pointer = "";
  for (const step of steps) {
    const escapes = typeof step === "string" && (step.includes("/") || step.includes("~"));
    pointer += `/${escapes ? step.replaceAll("~", "~0").replaceAll("/", "~1") : step}`;
  }
  return pointer;
}

/** A copy of an object to edit, and the JSON Patch of the edits. */
export class Draft<T extends object> {
  /** The copy. */
  readonly value: T;
  readonly #original: T;
  /** For each original list, the copies of its items, by which one is known wherever it ends up. */
  readonly #copiesOf = new Map<unknown[], unknown[]>();
  readonly #steps: Steps = [];
  #operations: PatchOperation[] = [];

  constructor(original: T) {
    this.#original = original;
    this.value = this.#copy(original) as T;
  }

  /** The operations that turn the original into the copy. */
  changes(): PatchOperation[] {
    this.#operations = [];
    this.#compare(this.#original, this.value);
    return this.#operations;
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

  #copy(value: object): object {
    if (Array.isArray(value)) {
      const copies = value.map((item) =>
        typeof item === "object" && item ? this.#copy(item) : item,
      );
      this.#copiesOf.set(value, copies);
      return copies.slice();
    }
    const copy: Fields = { ...value };
    for (const key in copy) {
      const field = copy[key];
      if (typeof field === "object" && field !== null) copy[key] = this.#copy(field);
    }
    return copy;
  }

  #compare(before: unknown, after: unknown): void {
    if (Array.isArray(before) && Array.isArray(after)) this.#compareLists(before, after);
    else if (isObject(before) && isPlain(after)) this.#compareObjects(before, after);
    else this.#operations.push({ op: "replace", path: pointerTo(this.#steps), value: after });
  }

  #compareAt(step: string | number, before: unknown, after: unknown): void {
    if (before === after) return;
    this.#steps.push(step);
    this.#compare(before, after);
    this.#steps.pop();
  }

  #record(op: "add" | "remove", step: string | number, value?: unknown): void {
    const path = pointerTo([...this.#steps, step]);
    this.#operations.push(op === "add" ? { op, path, value } : { op, path });
  }

  #compareObjects(before: Fields, after: Fields): void {
    let shared = 0;
    for (const key in after) {
      const is = after[key];
      if (is === undefined) continue;
      // Most fields are equal leaves, for which asking whose they are would be most of the work.
      const was = before[key] === is && typeof is === "string" ? is : getField(before, key);
      if (was === undefined) this.#record("add", key, is);
      else {
        shared++;
        this.#compareAt(key, was, is);
      }
    }
    for (const _ in before) shared--;
    if (shared === 0) return;
    for (const key in before) if (getField(after, key) === undefined) this.#record("remove", key);
  }

  /** The items that stayed in a list, where they are not simply in their old places. */
  #moves(before: unknown[], after: unknown[]): Pair[] {
    const copies = this.#copiesOf.get(before) as unknown[];
    if (copies.every((copy, at) => copy === after[at])) return [];
    const originals = new Map(copies.map((copy, at) => [copy, before[at]]));
    return align(
      before,
      Array.from(after, (item) => originals.get(item) ?? item),
    );
  }

  #compareLists(before: unknown[], after: unknown[]): void {
    const kept = this.#moves(before, after);
    kept.push([before.length, after.length]);
    // Everything ahead of `to` is already as it should be, so that is where each operation lands.
    let [from, to] = [0, 0];
    for (const [keptFrom, keptTo] of kept) {
      for (; from < keptFrom && to < keptTo; from++, to++) {
        this.#compareAt(to, before[from], after[to] ?? null);
      }
      for (; from < keptFrom; from++) this.#record("remove", to);
      for (; to < keptTo; to++) this.#record("add", to, after[to] ?? null);
      if (from < before.length) this.#compareAt(to, before[from++], after[to++] ?? null);
    }
  }
}
