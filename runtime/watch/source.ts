import type { WatchEvent } from "../meta/object.js";
import type { Resource } from "../meta/resource.js";
import type { Stored } from "../meta/views.js";
import type { Logger } from "../util/logger.js";
import type { LinkedAbort } from "../util/signals.js";

/** A line of a watch, other than an error. A bookmark's object has little more than a resourceVersion. */
export type StreamEvent = WatchEvent<Stored> | { type: "BOOKMARK"; object: Stored };

/** Takes the events of one watch request. */
export interface StreamReader {
  onOpen(): void;
  onEvent(event: StreamEvent): void;
  /** Called after each chunk. Reading waits for a promise that it returns. */
  onChunk(): Promise<void> | undefined;
}

/** The objects that a reflector reads. The client's `Collection` is one, and says what each member does. */
export interface WatchSource {
  readonly resource: Resource;
  readonly client: {
    readonly logger: Logger;
    lifetime(signal: AbortSignal | undefined): LinkedAbort;
    readonly silenceLimitMs: number | undefined;
    track(work: string): () => void;
  };
  snapshot(
    options: { signal: AbortSignal; resourceVersion?: string; resourceVersionMatch?: "Exact" },
    begin: () => (object: Stored) => void,
  ): Promise<string>;
  watchOnce(query: WatchQuery, signal: AbortSignal, reader: StreamReader): Promise<void>;
  currentVersion(signal: AbortSignal): Promise<string>;
  find(like: Stored, version: string | undefined, signal: AbortSignal): Promise<Stored | undefined>;
  metadataOnly(): WatchSource;
}

/** Where a watch starts, and how long it lasts. */
export type WatchQuery = Readonly<Record<string, string | number | boolean | undefined>>;
