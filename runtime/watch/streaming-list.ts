import { startTimer, timeoutError } from "../util/signals.js";
import type { StreamEvent } from "./source.js";
import type { Snapshot } from "./mirror.js";

const END_MARKER = "k8s.io/initial-events-end";

/** A server that does not know streaming lists goes silent instead of sending the marker. */
const SILENCE_MS = 10_000;

/** The opening of a watch that stands in for a list: existing objects as ADDED, then a marked bookmark. */
export class StreamingList {
  /** What asks for one. Bookmarks must be allowed too. */
  static readonly query = { sendInitialEvents: true, resourceVersionMatch: "NotOlderThan" };

  readonly snapshot: Snapshot;
  /** The list's resourceVersion, once its end marker has come. */
  version: string | undefined;
  /** Live events that came behind the marker, and must wait for the commit. */
  readonly following: StreamEvent[] = [];
  #heard = false;
  #stopTimer: (() => void) | undefined;

  constructor(snapshot: Snapshot) {
    this.snapshot = snapshot;
  }

  /** Aborts `watch` if the stream falls silent before the marker, until `stopWaiting`. */
  waitForMarker(watch: AbortController): void {
    this.#heard = false;
    this.#stopTimer = startTimer(SILENCE_MS, () =>
      this.#heard
        ? this.waitForMarker(watch)
        : watch.abort(timeoutError("The streaming list has no end marker")),
    );
  }

  stopWaiting(): void {
    this.#stopTimer?.();
  }

  take(event: StreamEvent): void {
    const { metadata } = event.object;
    this.#heard = true;
    if (this.version !== undefined) {
      this.following.push(event);
    } else if (event.type === "ADDED") {
      this.snapshot.add(event.object);
    } else if (event.type !== "BOOKMARK") {
      throw new Error("The server ignored the request for a streaming list");
    } else if (metadata.annotations?.[END_MARKER] === "true") {
      this.version = metadata.resourceVersion;
      this.stopWaiting();
    }
  }
}
