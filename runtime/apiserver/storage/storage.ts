import type { UnknownObject } from "../../meta/object.js";

/**
 * Keeps the objects of one resource, by `namespace/name` or `name`. Several servers may share it.
 * Each write gets a higher revision than all before it, which is the object's resourceVersion.
 * Nobody changes an object once it has been passed in or out.
 */
export interface Storage {
  /** The latest revision. No write can later appear at or below it. */
  revision(): Promise<number>;
  get(key: string): Promise<UnknownObject | undefined>;
  /** Objects as they were at a revision, in the order of their keys. Rejects with `Compacted`. */
  list(range: Range): Promise<Page>;
  /**
   * Stores an object, or removes it if that is `undefined`, provided that the key is still at the
   * resourceVersion `expected` (absent, if that is `undefined`). Otherwise it resolves with nothing.
   */
  write(
    key: string,
    expected: string | undefined,
    object: UnknownObject | undefined,
  ): Promise<Change | undefined>;
  /** Reports each change after a revision, in order, until aborted. Rejects with `Compacted`. */
  watch(after: number, listener: ChangeListener, signal: AbortSignal): Promise<void>;
}

/** Gets the next changes, if any, and the revision up to which it has now seen all. */
export type ChangeListener = (changes: readonly Change[], revision: number) => void;

/** One write. `before` is absent on a creation, and `after` on a removal. */
export interface Change {
  readonly revision: number;
  readonly key: string;
  readonly before: UnknownObject | undefined;
  readonly after: UnknownObject | undefined;
}

/** Up to `limit` objects whose keys come `after` one. An empty namespace means all. */
export interface Range {
  readonly namespace: string;
  readonly revision: number;
  readonly after: string;
  readonly limit: number;
}

/** The objects of a range. `remaining` counts those beyond it, where that is cheap. */
export interface Page {
  readonly objects: readonly UnknownObject[];
  readonly more: boolean;
  readonly remaining?: number;
}

/** A storage no longer has the history that was asked for. */
export class Compacted extends Error {
  constructor(revision: number, oldest: number) {
    super(`too old resource version: ${revision} (${oldest})`);
  }
}

/** An object with a resourceVersion. */
export function atRevision(object: UnknownObject, revision: number): UnknownObject {
  return { ...object, metadata: { ...object.metadata, resourceVersion: String(revision) } };
}
