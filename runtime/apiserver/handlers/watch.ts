import type { UnknownObject } from "../../meta/object.js";
import { stringifyJson } from "../../meta/encode.js";
import { stringifyFinal } from "../../schema/json.js";
import { onAbort } from "../../util/signals.js";
import type { Call } from "../api.js";
import { isOn } from "../request.js";
import { StatusError } from "../status.js";
import { atRevision, type StorageListener, CompactedError } from "../storage/storage.js";
import type { Render } from "./forms.js";
import { checkListOptions, integerOption, latestRevision, revisionOption } from "./list-options.js";
import { select } from "./read.js";
import { type Selection, selectionOf } from "./selection.js";
import { Stream } from "./stream.js";

const BOOKMARK_INTERVAL_MS = 60_000;

/** A watcher that falls this far behind is cut off. It resumes from the last event that it was sent. */
const MAX_BACKLOG = 16 * 2 ** 20;

/** Once all watchers together are this far behind, each gets only the smaller allowance. */
const MAX_SHARED_BACKLOG = 128 * 2 ** 20;
const SMALL_BACKLOG = 64 * 2 ** 10;

/** One open watch. */
export class Watch {
  readonly stream: Stream;
  readonly #call: Call;
  readonly #render: Render;
  readonly #selects: Selection;
  /** The latest revision that the watcher has been told of. */
  #told = 0;
  /** The revision up to which storage has reported all changes. It is 0 during the initial events. */
  #reached = 0;
  /** The initial events do not count: they are in no order that could be resumed. */
  #maxBacklog = MAX_BACKLOG;

  constructor(call: Call, render: Render) {
    this.stream = new Stream(call.api.backlog);
    this.#call = call;
    this.#render = render;
    this.#selects = selectionOf(call);
  }

  /** Sends the initial events, and then follows storage. Rejects with what is answered in place of a stream. */
  async start(): Promise<void> {
    const call = this.#call;
    const { api, kind, query } = call;
    checkListOptions(call);
    const timeoutMs = integerOption(call, "timeoutSeconds") * 1000;
    const from = (this.#told = revisionOption(call));
    const lists = query.has("sendInitialEvents") ? isOn(query, "sendInitialEvents") : from === 0;
    this.stream.failOn(call.http.signal);
    const unlink = onAbort(api.catalog.lifetimeOf(kind), () => this.stream.end());
    onAbort(this.stream.ended, unlink);
    const following = this.#follow(from, lists).catch((error: unknown) => this.#fail(error));
    if (!api.answersInParts) await following;
    this.#keepTime(timeoutMs > 0 ? timeoutMs : Infinity);
  }

  async #follow(from: number, lists: boolean): Promise<void> {
    const call = this.#call;
    const { api, kind } = call;
    const revision = from > 0 && !lists ? from : await latestRevision(call, from);
    if (lists) {
      for await (const { items } of select(call, this.#selects, revision)) {
        for (const object of items) this.#send("ADDED", object);
        if (api.answersInParts) await this.stream.drained();
        if (this.stream.ended.aborted) return;
      }
      this.bookmark(revision, { "k8s.io/initial-events-end": "true" });
    }
    this.#reached = revision;
    this.#maxBacklog += this.stream.backlog;
    const following = api.storageOf(kind).watch(revision, this.#report, this.stream.ended);
    following.catch((error: unknown) => this.#fail(error));
  }

  get #isTooFarBehind(): boolean {
    const isCrowded = (this.#call.api.backlog?.length ?? 0) > MAX_SHARED_BACKLOG;
    return this.stream.backlog > (isCrowded ? SMALL_BACKLOG : this.#maxBacklog);
  }

  /** Tells the watcher how far it has come, if it asked for bookmarks. */
  bookmark(revision = this.#reached, annotations?: Record<string, string>): void {
    if (revision === 0 || !isOn(this.#call.query, "allowWatchBookmarks")) return;
    const metadata = { resourceVersion: String(revision), ...(annotations && { annotations }) };
    try {
      this.#send("BOOKMARK", { ...this.#call.kind.type.zero, metadata });
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Ends the watch. Clients back off from one that ends without a word, so it repeats its position. */
  drop(): void {
    if (this.#reached > 0) this.bookmark(this.#told);
    this.#end();
  }

  /** A client that resumed from one of the initial events would never hear of the rest. */
  #end(): void {
    if (this.#reached > 0) return this.stream.end();
    this.#fail(new StatusError(410, "Expired", "the watch ended before its initial events did"));
  }

  readonly #report: StorageListener = (changes, reached) => {
    const selected = (stored: UnknownObject | undefined): UnknownObject | undefined => {
      const object = stored && this.#call.api.catalog.read(stored);
      return object && this.#selects(object) ? object : undefined;
    };
    try {
      for (const change of changes) {
        if (this.#isTooFarBehind) return this.stream.end();
        const [before, after] = [selected(change.before), selected(change.after)];
        if (after) this.#send(before ? "MODIFIED" : "ADDED", after);
        else if (before) this.#send("DELETED", atRevision(before, change.revision));
      }
      this.#reached = reached;
    } catch (error) {
      this.#fail(error);
    }
  };

  #send(type: string, given: UnknownObject): void {
    this.#told = Math.max(this.#told, Number(given.metadata.resourceVersion));
    const object = this.#render(this.#call.kind.convert(given));
    this.stream.write(`{"type":"${type}","object":${stringifyFinal(object)}}\n`);
  }

  /** Once the stream has begun, a failure is its last event. */
  #fail(cause: unknown): void {
    const error =
      cause instanceof CompactedError ? new StatusError(410, "Expired", cause.message) : cause;
    if (!(error instanceof StatusError)) return this.stream.fail(error);
    this.stream.write(`${stringifyJson({ type: "ERROR", object: error.status })}\n`);
    this.stream.end();
  }

  #keepTime(timeoutMs: number): void {
    // A watch that a test forgot must not keep its process alive; one that is about to end may.
    let timer: NodeJS.Timeout;
    const wait = (left: number): void => {
      timer = setTimeout(
        () => {
          if (left > BOOKMARK_INTERVAL_MS) wait(left - BOOKMARK_INTERVAL_MS);
          this.bookmark();
          if (left <= BOOKMARK_INTERVAL_MS) this.#end();
        },
        Math.min(left, BOOKMARK_INTERVAL_MS),
      );
      if (timeoutMs >= BOOKMARK_INTERVAL_MS) timer.unref();
    };
    wait(timeoutMs);
    onAbort(this.stream.ended, () => clearTimeout(timer));
  }
}
