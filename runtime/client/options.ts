import type { Leaf } from "../util/json.js";
import type { DeepReadonly } from "../meta/views.js";
import type { Traits } from "../meta/resource.js";
import type { FieldSelector, Selector } from "../meta/selectors.js";

/** What every request takes. */
export interface RequestOptions {
  /** Cancels the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
  /** How long each request may take. The connection's `timeoutMs` by default. */
  timeoutMs?: number | undefined;
}

/** Options of `get`. */
export interface GetOptions extends RequestOptions {
  /** Accept a cached answer that is at least this new. */
  resourceVersion?: string | undefined;
}

/** Narrows a collection. */
export interface Selection<Path extends string = string> {
  /** Only objects whose labels match. */
  labelSelector?: Selector | undefined;
  /** Only objects whose fields match. The server supports a few paths for each kind. */
  fieldSelector?: FieldSelector<Path> | undefined;
}

/** Options of `list` and `iterate`. */
export interface ListOptions<Path extends string = string> extends GetOptions, Selection<Path> {
  /** How many objects one request fetches. 500 by default. */
  pageSize?: number | undefined;
  /** How `resourceVersion` is read. */
  resourceVersionMatch?: "NotOlderThan" | "Exact" | undefined;
}

/** Options of `listPage`. */
export interface PageOptions<Path extends string = string> extends RequestOptions, Selection<Path> {
  /** The most objects to return. 500 by default. */
  limit?: number | undefined;
  /** The `metadata.continue` of the page before. Give the same selectors as for that page. */
  continue?: string | undefined;
}

/** What `watch({ synced: true })` yields once, after the objects that existed when it began. */
export interface SyncedEvent {
  /** Tells it from a change. */
  type: "SYNCED";
  /** Never present. */
  object?: undefined;
}

/** Options of `watch`. */
export interface WatchOptions<Path extends string = string> extends Selection<Path> {
  /** Ends the iteration, without an error. */
  signal?: AbortSignal | undefined;
  /** Report only changes after this version. Without it, existing objects come first, as `ADDED`. */
  resourceVersion?: string | undefined;
}

/** Options of `waitFor`, `waitForReady` and `waitForDeletion`. */
export interface WaitOptions {
  /** Aborting it ends the wait with its reason. */
  signal?: AbortSignal | undefined;
  /** When to give up with a `WaitError` named `TimeoutError`. Five minutes by default; `Infinity` for never. */
  timeoutMs?: number | undefined;
}

/** Options of `create` and `update`. */
export interface WriteOptions extends RequestOptions {
  /** Run every check, and store nothing. */
  dryRun?: boolean | undefined;
  /** Who owns the fields written. The connection's `fieldManager` by default. */
  fieldManager?: string | undefined;
  /** What the server does about unknown fields. By default it drops them with a warning, which is logged. */
  fieldValidation?: "Strict" | "Warn" | "Ignore" | undefined;
}

/** Options of `apply`. */
export interface ApplyOptions extends WriteOptions {
  /**
   * Who owns the fields applied. Fields that it applied before and now leaves out are removed.
   * The connection's `fieldManager` by default; one of the two is needed.
   */
  fieldManager?: string | undefined;
  /** Take over fields that another manager owns, rather than fail with `Conflict`. */
  force?: boolean | undefined;
}

/** Options of `delete`. */
export interface DeleteOptions extends RequestOptions {
  /** Run every check, and delete nothing. */
  dryRun?: boolean | undefined;
  /** Fail with `Conflict` unless the object still has these values. */
  preconditions?: { uid?: string | undefined; resourceVersion?: string | undefined } | undefined;
  /** What happens to the objects that it owns. */
  propagationPolicy?: "Background" | "Foreground" | "Orphan" | undefined;
  /** How long the object has to stop. Zero deletes it at once. */
  gracePeriodSeconds?: number | undefined;
}

/** A JSON merge patch: `null` removes a field, and a list replaces the whole list. */
export type MergePatch<T> = T extends Leaf
  ? T | (number extends T ? bigint : never)
  : T extends readonly unknown[]
    ? DeepReadonly<T>
    : T extends object
      ? { readonly [K in keyof T]?: MergePatch<T[K]> | null | undefined }
      : T;

/** The directives of a strategic merge patch. */
interface Directives {
  readonly $patch?: "merge" | "replace" | "delete";
  readonly $retainKeys?: readonly string[];
  readonly [order: `$setElementOrder/${string}`]: readonly unknown[];
  readonly [removal: `$deleteFromPrimitiveList/${string}`]: readonly unknown[];
}

/** A strategic merge patch, for built-in kinds: lists with a merge key are merged item by item. */
export type StrategicPatch<T> = T extends Leaf
  ? MergePatch<T>
  : T extends readonly (infer Item)[]
    ? readonly StrategicPatch<Item>[]
    : string extends keyof T
      ? MergePatch<T>
      : { readonly [K in keyof T]?: StrategicPatch<T[K]> | null | undefined } & Directives;

/** One step of a JSON Patch. Paths are JSON Pointers. */
export type JsonPatchOperation =
  | { readonly op: "add" | "replace" | "test"; readonly path: string; readonly value: unknown }
  | { readonly op: "remove"; readonly path: string }
  | { readonly op: "move" | "copy"; readonly path: string; readonly from: string };

/** The kinds of patch. */
export type PatchType = "merge" | "json" | "strategic";

/** What a patch of each kind looks like. */
export type Patch<T, Type extends PatchType> = Type extends "json"
  ? readonly JsonPatchOperation[]
  : Type extends "strategic"
    ? StrategicPatch<T>
    : MergePatch<T>;

/** Options of `patch`. */
export interface PatchOptions<Type extends PatchType = PatchType> extends WriteOptions {
  /** `merge` by default. */
  type?: Type | undefined;
}

/** The paths that a resource's field selectors take. */
export type FieldPath<X extends Traits> =
  | "metadata.name"
  | "metadata.namespace"
  | (X extends { fields: infer F extends string } ? F : never);

/** The kinds of patch that a resource takes. */
export type PatchTypeOf<X extends Traits> =
  "merge" | "json" | (X extends { strategicMerge: true } ? "strategic" : never);
