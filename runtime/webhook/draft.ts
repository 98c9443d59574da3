import { encodeJson } from "../client/encode.js";
import { type Fields, getField } from "../meta/json.js";
import { align } from "./align.js";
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
    pointer += `/${typeof step === "number" ? step : step.replace(/[~/]/g, (sign) => (sign === "~" ? "~0" : "~1"))}`;
  }
  return pointer;
}

/** A copy of an object to edit, and the JSON Patch of the edits. */
export class Draft<T> {
  /** The copy. */
  readonly value: T;
  readonly #original: T;
  /** The original of each copied list item, so that an item is known wherever it ends up. */
  readonly #originals = new Map<unknown, unknown>();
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

  #copy(value: unknown): unknown {
    if (Array.isArray(value)) {
      return value.map((item: unknown) => {
        if (typeof item !== "object" || item === null) return item;
        const copy = this.#copy(item);
        this.#originals.set(copy, item);
        return copy;
      });
    }
    const copy: Fields = { ...(value as Fields) };
    for (const key in copy) {
      const field = copy[key];
      if (typeof field === "object" && field !== null) copy[key] = this.#copy(field);
    }
    return copy;
  }

  #compare(before: unknown, after: unknown): void {
    if (Array.isArray(before) && Array.isArray(after)) this.#compareLists(before, after);
    else if (isPlain(before) && isPlain(after)) this.#compareObjects(before, after);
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
    for (const key in before) {
      const field = getField(after, key);
      if (field === undefined) this.#record("remove", key);
      else this.#compareAt(key, before[key], field);
    }
    for (const key in after) {
      if (!Object.hasOwn(before, key) && after[key] !== undefined) {
        this.#record("add", key, after[key]);
      }
    }
  }

  #compareLists(before: unknown[], after: unknown[]): void {
    const origins: unknown[] = [];
    for (const item of after) origins.push(this.#originals.get(item) ?? item);
    const unmoved =
      before.length === after.length && before.every((item, at) => item === origins[at]);
    const kept = unmoved ? [] : align(before, origins);
    // Everything ahead of `to` is already as it should be, so that is where each operation lands.
    let [from, to] = [0, 0];
    for (const [keptFrom, keptTo] of [...kept, [before.length, after.length] as const]) {
      for (; from < keptFrom && to < keptTo; from++, to++) {
        this.#compareAt(to, before[from], after[to] ?? null);
      }
      for (; from < keptFrom; from++) this.#record("remove", to);
      for (; to < keptTo; to++) this.#record("add", to, after[to] ?? null);
      if (from < before.length) this.#compareAt(to, before[from++], after[to++] ?? null);
    }
  }
}
