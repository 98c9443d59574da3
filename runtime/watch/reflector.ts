import type { WatchEvent } from "../meta/object.js";
import type { Stored } from "../meta/views.js";
import { isApiError, isExpired } from "../transport/api-error.js";
import { ConnectionError } from "../transport/connection-error.js";
import { TokenBucket } from "../util/backoff.js";
import { LinkedAbort, sleep, startTimer } from "../util/signals.js";
import { FailureStreak } from "./failure-streak.js";
import type { Mirror, Snapshot } from "./mirror.js";
import { RestoreCheck } from "./restore-check.js";
import type { StreamEvent, WatchSource } from "./source.js";
import { StreamingList } from "./streaming-list.js";
import { RENEW, WatchTerm } from "./watch-term.js";

/** Takes what a reflector reads. */
export interface ReflectorSink {
  /** Where it keeps the objects, if it does. */
  readonly mirror: Mirror | undefined;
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

/** What a reflector's next attempt does. */
type State =
  /** Opens a watch that begins with the existing objects. */
  | "streaming"
  /** Lists by pages, and then watches. */
  | "paging"
  /** Watches from its version. */
  | "watching";

/**
 * Lists a collection and then watches it, for as long as the signal allows. It resumes where it
 * can, and lists again where it must, so its sink misses no state.
 */
export class Reflector {
  /** Everything up to this version has reached the sink. */
  resourceVersion: string | undefined;
  readonly #source: WatchSource;
  readonly #sink: ReflectorSink;
  readonly #failures = new FailureStreak();
  #state: State;
  /** How a list begins: by pages, once the server has refused to stream one. */
  #listBy: "streaming" | "paging" = "streaming";

  constructor(source: WatchSource, sink: ReflectorSink, resourceVersion?: string) {
    this.#source = source;
    this.#sink = sink;
    this.resourceVersion = resourceVersion;
    this.#state = resourceVersion === undefined ? "streaming" : "watching";
  }

  /** Resolves once `signal` has aborted and the work has stopped. It rejects with what `onError` throws. */
  async run(signal: AbortSignal): Promise<void> {
    const attempts = new TokenBucket(ATTEMPT_RATE);
    const newCheck = (): RestoreCheck =>
      new RestoreCheck(this.#source, this.#sink.mirror, () => this.resourceVersion ?? "", signal);
    let check = newCheck();
    try {
      while (!signal.aborted) {
        let waitMs = 0;
        try {
          await this.#attempt(check);
        } catch (error) {
          if (signal.aborted) return;
          waitMs = this.#recover(error, check);
        }
        // A list leaves nothing from before it to be checked.
        if (this.#listing) check = await check.stop().then(newCheck);
        await this.#pause(Math.max(waitMs, attempts.reserve()), signal);
      }
    } finally {
      await check.stop();
    }
  }

  async #pause(ms: number, signal: AbortSignal): Promise<void> {
    if (ms === 0) return;
    // A test that drops a watch waits for it to resume, but not for one that keeps failing.
    const end = this.#failures.length <= 1 && this.#source.client.track("a watch that is resuming");
    await sleep(ms, signal).catch(() => {});
    if (end) end();
  }

  async #attempt(check: RestoreCheck): Promise<void> {
    const { signal } = check;
    if (this.#state === "streaming") {
      try {
        return await this.#watch(check, new StreamingList(this.#sink.beginSnapshot()));
      } catch (error) {
        if (!this.#listing || signal.aborted || !this.#fallsBack(error)) throw error;
      }
    }
    if (this.#state === "paging") await this.#listByPages(signal);
    await this.#watch(check, undefined);
  }

  /** Whether a paged list should follow at once on a streaming list that failed. */
  #fallsBack(error: unknown): boolean {
    if (error instanceof ConnectionError) {
      // A proxy that cuts long responses would cut every streaming list.
      if (error.mayHaveArrived) this.#state = "paging";
      return false;
    }
    if (isApiError(error) && [401, 403, 404, 429].includes(error.code)) return false;
    if (isApiError(error) && error.code < 500 && !isExpired(error)) this.#listBy = "paging";
    this.#state = "paging";
    return true;
  }

  async #listByPages(signal: AbortSignal): Promise<void> {
    let snapshot: Snapshot | undefined;
    const version = await this.#source.snapshot(
      { signal },
      () => (snapshot = this.#sink.beginSnapshot()).add,
    );
    if (!version)
      throw new Error("The server's list has no resourceVersion, so it cannot be watched");
    await this.#commit(snapshot as Snapshot, version);
  }

  async #commit(snapshot: Snapshot, version: string): Promise<void> {
    await snapshot.commit();
    this.resourceVersion = version;
    this.#state = "watching";
    this.#failures.onListed();
    this.#sink.onListed();
  }

  /** One watch request, which opens with a streaming list if it is given one to fill. */
  async #watch(check: RestoreCheck, list: StreamingList | undefined): Promise<void> {
    const { client } = this.#source;
    const abort = new LinkedAbort(check.signal);
    const term = new WatchTerm(abort, list ? undefined : client.silenceLimitMs);
    const { timeoutSeconds } = term;
    const from = list ? StreamingList.query : { resourceVersion: this.resourceVersion };
    const began = performance.now();
    let heard = false;
    let stopSteadyTimer: (() => void) | undefined;

    const goLive = (): Promise<void> | undefined => {
      stopSteadyTimer = startTimer(STEADY_MS, () => this.#failures.end());
      check.onResumed();
      return this.#sink.onContact();
    };
    const finishList = async ({ snapshot, following, version }: StreamingList): Promise<void> => {
      await this.#commit(snapshot, version as string);
      list = undefined;
      if (client.silenceLimitMs) term.shorten(client.silenceLimitMs);
      for (const event of following) this.#deliver(event, check);
      await goLive();
    };

    try {
      await this.#source.watchOnce({ ...from, timeoutSeconds }, abort.signal, {
        onOpen: () => (list ? list.waitForMarker(abort) : void goLive()),
        onEvent: (event) => {
          heard = true;
          if (list) list.take(event);
          else this.#deliver(event, check);
        },
        onChunk: () => {
          if (!list) return this.#sink.onContact();
          return list.version === undefined ? undefined : finishList(list);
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

  #deliver(event: StreamEvent, check: RestoreCheck): void {
    this.resourceVersion = event.object.metadata.resourceVersion;
    if (event.type === "BOOKMARK") return;
    this.#failures.end();
    check.onChange(event);
    this.#sink.apply(event);
  }

  /** Decides how to go on after a failure, and returns how long to wait first. */
  #recover(error: unknown, check: RestoreCheck): number {
    const { relist, waitMs } = this.#failures.add(error);
    if (!this.#listing && (relist || check.signal.aborted)) this.#state = this.#listBy;
    // A server that refuses a request was there to answer it.
    else if (!this.#listing && !(isApiError(error) && error.code < 500)) check.onOutage();
    this.#sink.onError(error, this.#listing);
    return waitMs;
  }

  get #listing(): boolean {
    return this.#state === "streaming" || this.#state === "paging";
  }
}
