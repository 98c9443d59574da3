import { type Backoff, backoffMs, jitter, TokenBucket } from "../util/backoff.js";
import { LinkedAbort, sleep, startTimer, timeoutError } from "../util/signals.js";
import { isNewerVersion } from "../meta/versions.js";
import type { Stored } from "../meta/views.js";
import { ConnectionError } from "../transport/connection-error.js";
import { isApiError, isExpired } from "../transport/api-error.js";
import type { Collection, StreamEvent } from "../client/collection.js";
import type { Snapshot } from "./mirror.js";
import type { WatchEvent } from "../client/options.js";
import { StreamingList } from "./streaming-list.js";
import { RENEW, WatchTerm } from "./watch-term.js";

/** Takes what a reflector reads. */
export interface ReflectorSink {
  /** A list begins. One that is not committed is abandoned. */
  beginSnapshot(): Snapshot;
  /** A list was committed. */
  onListed(): void;
  apply(event: WatchEvent<Stored>): void;
  /** A watch has opened or has delivered something. Reading waits for a promise that it returns. */
  onContact(): Promise<void> | undefined;
  /** An attempt failed and will be repeated, unless this throws. `relist` says that the next one lists. */
  onError(error: unknown, relist: boolean): void;
}

/** A watch that stays open this long has proved the server healthy. */
const STEADY_MS = 8000;

/** Bounds attempts whatever the server does. One attempt is up to three requests, besides further pages. */
const ATTEMPT_RATE = { perSecond: 1.5, burst: 2 };

/** Doublings per failure. Growing by half each time, the last wait stays well short of the outage. */
const GROWTH = 0.6;

const MAX_RETRY_AFTER_MS = 5 * 60_000;

/** A resourceVersion at which the server fails this many times running is given up for a list. */
const FAILURES_UNTIL_RELIST = 3;

/**
 * Lists a collection and then watches it, for as long as the signal allows. It resumes where it
 * can, and lists again where it must, so its sink misses no state.
 */
export class Reflector {
  /** Everything up to this version has reached the sink. */
  resourceVersion: string | undefined;
  readonly #collection: Collection;
  readonly #sink: ReflectorSink;
  #mustList: boolean;
  #streaming: "try" | "skip once" | "never" = "try";
  #failures = 0;
  #failuresAtVersion = 0;
  #expiries = 0;
  #unverified = false;

  constructor(collection: Collection, sink: ReflectorSink, resourceVersion?: string) {
    this.#collection = collection;
    this.#sink = sink;
    this.resourceVersion = resourceVersion;
    this.#mustList = resourceVersion === undefined;
  }

  /** Resolves once `signal` has aborted and the work has stopped. It rejects with what `onError` throws. */
  async run(signal: AbortSignal): Promise<void> {
    const attempts = new TokenBucket(ATTEMPT_RATE);
    while (!signal.aborted) {
      let waitMs = 0;
      try {
        await this.#attempt(signal);
      } catch (error) {
        if (signal.aborted) return;
        waitMs = this.#recover(error);
      }
      waitMs = Math.max(waitMs, attempts.reserve());
      if (waitMs === 0) continue;
      // A test that drops a watch waits for it to resume, but not for one that keeps failing.
      const end =
        this.#failures <= 1
          ? this.#collection.connection.track("a watch that is resuming")
          : undefined;
      await sleep(waitMs, signal).catch(() => {});
      end?.();
    }
  }

  async #attempt(signal: AbortSignal): Promise<void> {
    if (this.#mustList && this.#streaming === "try") {
      try {
        return await this.#watch(signal, new StreamingList(this.#sink.beginSnapshot()));
      } catch (error) {
        if (!this.#mustList || signal.aborted || !this.#fallsBack(error)) throw error;
      }
    }
    if (this.#mustList) await this.#listByPages(signal);
    await this.#watch(signal, undefined);
  }

  /** Whether a paged list should follow at once on a streaming list that failed. */
  #fallsBack(error: unknown): boolean {
    if (error instanceof ConnectionError) {
      // A proxy that cuts long responses would cut every streaming list.
      if (error.mayHaveArrived) this.#streaming = "skip once";
      return false;
    }
    if (isApiError(error) && [401, 403, 404, 429].includes(error.code)) return false;
    this.#streaming =
      isApiError(error) && error.code < 500 && !isExpired(error) ? "never" : "skip once";
    return true;
  }

  async #listByPages(signal: AbortSignal): Promise<void> {
    let snapshot: Snapshot | undefined;
    const version = await this.#collection.snapshot(
      { signal },
      () => (snapshot = this.#sink.beginSnapshot()).add,
    );
    if (!version)
      throw new Error("The server's list has no resourceVersion, so it cannot be watched");
    if (this.#streaming === "skip once") this.#streaming = "try";
    await this.#commit(snapshot as Snapshot, version);
  }

  async #commit(snapshot: Snapshot, version: string): Promise<void> {
    await snapshot.commit();
    this.resourceVersion = version;
    this.#mustList = this.#unverified = false;
    this.#failuresAtVersion = 0;
    this.#sink.onListed();
  }

  /** One watch request, which opens with a streaming list if it is given one to fill. */
  async #watch(outer: AbortSignal, list: StreamingList | undefined): Promise<void> {
    const { connection } = this.#collection;
    const abort = new LinkedAbort(outer);
    const term = new WatchTerm(abort, list ? undefined : connection.silenceLimitMs);
    const { timeoutSeconds } = term;
    const from = list ? StreamingList.query : { resourceVersion: this.resourceVersion };
    const began = performance.now();
    let heard = false;
    let stopSteadyTimer: (() => void) | undefined;

    const goLive = (): Promise<void> | undefined => {
      stopSteadyTimer = startTimer(STEADY_MS, () => this.#onSteady(abort));
      return this.#sink.onContact();
    };
    const finishList = async (
      { snapshot, following }: StreamingList,
      version: string,
    ): Promise<void> => {
      await this.#commit(snapshot, version);
      list = undefined;
      if (connection.silenceLimitMs) term.shorten(connection.silenceLimitMs);
      for (const event of following) this.#deliver(event);
      await goLive();
    };

    try {
      await this.#collection.watchOnce({ ...from, timeoutSeconds }, abort.signal, {
        onOpen: () => {
          if (list)
            list.waitForMarker(() =>
              abort.abort(timeoutError("The streaming list has no end marker")),
            );
          else void goLive();
        },
        onEvent: (event) => {
          heard = true;
          if (list) list.take(event);
          else this.#deliver(event);
        },
        onChunk: () => {
          if (!list) return this.#sink.onContact();
          return list.version === undefined ? undefined : finishList(list, list.version);
        },
      });
    } catch (error) {
      if (error !== RENEW) throw error;
    } finally {
      term.stop();
      list?.stopWaiting();
      stopSteadyTimer?.();
      abort.unlink();
    }
    if (list) throw new Error("The streaming list ended before its end marker");
    if (!heard && performance.now() - began < 1000)
      throw new Error("The watch closed at once, with no event");
  }

  #deliver(event: StreamEvent): void {
    this.resourceVersion = event.object.metadata.resourceVersion;
    if (event.type === "BOOKMARK") return;
    this.#failures = this.#failuresAtVersion = this.#expiries = 0;
    this.#unverified = false;
    this.#sink.apply(event);
  }

  /**
   * A server restored from a backup accepts a watch at a version that it has yet to reach, and says
   * nothing. So a watch that is silent after an outage is checked against the current version.
   */
  #onSteady(watch: AbortController): void {
    this.#failures = this.#failuresAtVersion = this.#expiries = 0;
    if (!this.#unverified) return;
    const ours = this.resourceVersion ?? "";
    this.#collection.currentVersion(watch.signal).then(
      (theirs) => {
        this.#unverified = false;
        if (!isNewerVersion(ours, theirs)) return;
        this.#mustList = true;
        watch.abort(new Error(`The server went back from resourceVersion ${ours} to ${theirs}`));
      },
      // It stays unverified, and the next watch checks again.
      () => {},
    );
  }

  /** Decides how to go on after a failure, and returns how long to wait first. */
  #recover(error: unknown): number {
    const code = isApiError(error) ? error.code : undefined;
    const unreachable =
      error instanceof ConnectionError || [401, 403, 429, 502, 503].includes(code ?? 0);
    if (unreachable) this.#unverified = true;
    else if (isStale(error) || ++this.#failuresAtVersion >= FAILURES_UNTIL_RELIST)
      this.#mustList = true;
    this.#sink.onError(error, this.#mustList);
    const failures = this.#failures++;
    // A first expiry says nothing of the server's health, and is usual at the end of an outage.
    if (isExpired(error) && this.#expiries++ === 0) return 0;
    const asked = isApiError(error) ? (error.status.details?.retryAfterSeconds ?? 0) : 0;
    const ownMs = backoffMs(backoffFor(error, failures), failures * GROWTH);
    return jitter(Math.max(Math.min(asked * 1000, MAX_RETRY_AFTER_MS), ownMs), 0.5);
  }
}

/** Whether the server cannot serve the version to resume from. After a 404, a reinstalled CRD starts anew. */
function isStale(error: unknown): boolean {
  if (!isApiError(error)) return false;
  const tooLarge = error.status.details?.causes?.some(
    ({ reason }) => reason === "ResourceVersionTooLarge",
  );
  return error.code === 410 || error.code === 404 || tooLarge === true;
}

/** The less a failed attempt costs the server, the sooner it is repeated. */
function backoffFor(error: unknown, failures: number): Backoff {
  // A rotated token tends to arrive within moments of the old one's revocation.
  if (isApiError(error, "Unauthorized") && failures < 60) return { initialMs: 400, maxMs: 1000 };
  const cheap =
    error instanceof ConnectionError || isApiError(error, "Unauthorized", "Forbidden", "NotFound");
  return { initialMs: 500, maxMs: cheap ? 4000 : 20_000 };
}
