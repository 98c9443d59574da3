import type { UnknownObject } from "../../meta/object.js";

/**
 * Keeps the objects of one kind, by `namespace/name` or `name`. Several servers may share it.
 *
 * Each write gets a revision: a safe integer above 0 and above those of all earlier writes, even
 * across restarts. There may be gaps. An object's `metadata.resourceVersion` is the revision that
 * wrote it. Objects are JSON that may hold a `bigint`, so use `stringifyJson` and `decodeJson` of
 * "kubeloom". Nobody changes one once it has been passed in or out. `storageTests` checks all this.
 */
export interface Storage {
  /** The latest revision, which is at least 1. No write can later appear at or below it. */
  revision(): Promise<number>;
  /** An object as the latest write left it. */
  get(key: string): Promise<UnknownObject | undefined>;
  /** Objects as they were at a revision, in the byte order of their keys. Rejects with `CompactedError`. */
  list(range: StorageRange): Promise<StoragePage>;
  /**
   * Stores an object, or removes the key if that is `undefined`, provided that the key is still at
   * the revision `expected` (absent, if that is `undefined`). Resolves with the new revision once
   * the write is durable, or with nothing if the key was not as expected.
   */
  write(
    key: string,
    expected: number | undefined,
    object: UnknownObject | undefined,
  ): Promise<number | undefined>;
  /**
   * Reports each change after a revision, whoever made it, once and in order. It resolves when
   * `signal` aborts, and rejects with `CompactedError` rather than skip a change. After any other
   * rejection the server calls it again. All watchers that are up to date share one call.
   */
  watch(after: number, listener: StorageListener, signal: AbortSignal): Promise<void>;
}

/**
 * Gets the next changes, in batches of a bounded size, and the revision up to which it has now
 * seen all. Call it on catching up even if there are no changes.
 */
export type StorageListener = (changes: readonly StorageChange[], revision: number) => void;

/** One write. `before` is absent on a creation, and `after` on a removal. */
export interface StorageChange {
  /** The revision that this write made. */
  readonly revision: number;
  /** The key that was written. */
  readonly key: string;
  /** What the key held until then. */
  readonly before: UnknownObject | undefined;
  /** What it holds since. */
  readonly after: UnknownObject | undefined;
}

/** What one page of a list covers. */
export interface StorageRange {
  /** Only the keys that start with this and a slash. Empty for all. */
  readonly namespace: string;
  /** Never later than the latest. Every page of a list asks for the same one. */
  readonly revision: number;
  /** Only the keys that sort after this text, which need not be a key. Empty for all. */
  readonly after: string;
  /** From 1 to 500. */
  readonly limit: number;
}

/** The first objects of a range. */
export interface StoragePage {
  /** Up to `limit` of them. To save memory it may be fewer, but at least one if there is `more`. */
  readonly objects: readonly UnknownObject[];
  /** Whether the range has objects beyond these. */
  readonly more: boolean;
  /** How many, if counting them is cheap. */
  readonly remaining?: number | undefined;
}

/** A storage no longer has the history that was asked for. Clients get a 410, and list again. */
export class CompactedError extends Error {
  override readonly name = "CompactedError";

  /** `oldest` is the earliest revision that can still be listed at and watched from. */
  constructor(revision: number, oldest: number) {
    super(`too old resource version: ${revision} (${oldest})`);
  }
}

/** A storage and its caller stamp the same write. One copy for both is turned into text only once. */
let latest: { object: UnknownObject; revision: number; stamped: UnknownObject } | undefined;

/** A copy of an object, with a revision as its `resourceVersion`. */
export function atRevision(object: UnknownObject, revision: number): UnknownObject {
  if (latest?.object !== object || latest.revision !== revision) {
    const metadata = { ...object.metadata, resourceVersion: String(revision) };
    latest = { object, revision, stamped: { ...object, metadata } };
  }
  return latest.stamped;
}
