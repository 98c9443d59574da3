import type { UnknownObject } from "../../meta/object.js";
import { StatusError } from "../status.js";
import { stringify, stringifyFinal } from "../../schema/json.js";
import { atRevision, type Change } from "../storage/memory.js";
import type { Render } from "./accept.js";
import { checkListOptions, checkReached, integerOption, revisionOption } from "./list-options.js";
import { type Call, isOn } from "./request.js";
import { type Selection, selectionOf } from "./selection.js";
import { Stream } from "./stream.js";

const BOOKMARK_INTERVAL_MS = 60_000;

/** One open watch. */
export class Watch {
  readonly stream = new Stream();
  readonly #call: Call;
  readonly #render: Render;
  readonly #selects: Selection;
  readonly #bookmarks: boolean;
  /** The latest revision that the watcher has been told of. */
  #told: number;

  /** Throws what the server answers before the stream begins. */
  constructor(call: Call, render: Render) {
    const { query, cluster } = call;
    this.#call = call;
    this.#render = render;
    this.#selects = selectionOf(call);
    this.#bookmarks = isOn(query, "allowWatchBookmarks");
    checkListOptions(call);
    const timeoutMs = integerOption(call, "timeoutSeconds") * 1000;
    const from = revisionOption(call);
    this.#told = from;

    this.stream.onEnd(
      cluster.store.subscribe((change) => {
        if (change.revision > from) this.#guarded(() => this.#report(change));
      }),
    );
    this.#keepTime(timeoutMs > 0 ? timeoutMs : Infinity);
    this.#guarded(() => this.#catchUp(from));
  }

  /** Tells the watcher how far it has come, if it asked for bookmarks. */
  bookmark(
    revision = this.#call.cluster.store.revision,
    annotations?: Record<string, string>,
  ): void {
    if (!this.#bookmarks) return;
    const metadata = { resourceVersion: String(revision), ...(annotations && { annotations }) };
    this.#guarded(() => this.#send("BOOKMARK", { ...this.#call.kind.type.zero, metadata }));
  }

  /** Ends the watch. Clients back off from one that ends without a word, so it repeats its position. */
  drop(): void {
    if (this.#told > 0) this.bookmark(this.#told);
    this.stream.end();
  }

  #catchUp(from: number): void {
    const { query, kind, cluster, namespace } = this.#call;
    const { store } = cluster;
    if (query.has("sendInitialEvents") ? isOn(query, "sendInitialEvents") : from === 0) {
      checkReached(this.#call, from);
      for (const [, object] of store.snapshot(kind.table, namespace)) {
        if (this.#selects(object)) this.#send("ADDED", object);
      }
      this.bookmark(store.revision, { "k8s.io/initial-events-end": "true" });
    } else if (from >= store.oldestRevision) {
      for (const change of store.changesSince(from)) this.#report(change);
    } else if (from > 0) {
      throw new StatusError(
        410,
        "Expired",
        `too old resource version: ${from} (${store.oldestRevision})`,
      );
    }
  }

  #report({ table, revision, before, after }: Change): void {
    if (table !== this.#call.kind.table) return;
    const was = before && this.#selects(before);
    if (after && this.#selects(after)) this.#send(was ? "MODIFIED" : "ADDED", after);
    else if (was) this.#send("DELETED", atRevision(before, revision));
  }

  #send(type: string, stored: UnknownObject): void {
    this.#told = Math.max(this.#told, Number(stored.metadata.resourceVersion));
    const object = this.#render(this.#call.kind.convert(stored));
    this.stream.write(`{"type":"${type}","object":${stringifyFinal(object)}}\n`);
  }

  /** Once the stream has begun, a failure is its last event. */
  #guarded(work: () => void): void {
    try {
      work();
    } catch (error) {
      if (!(error instanceof StatusError)) throw error;
      this.stream.write(`${stringify({ type: "ERROR", object: error.status })}\n`);
      this.stream.end();
    }
  }

  #keepTime(timeoutMs: number): void {
    // A watch that a test forgot must not keep its process alive; one that is about to end may.
    let timer: NodeJS.Timeout;
    const wait = (left: number): void => {
      timer = setTimeout(
        () => {
          if (left > BOOKMARK_INTERVAL_MS) wait(left - BOOKMARK_INTERVAL_MS);
          this.bookmark();
          if (left <= BOOKMARK_INTERVAL_MS) this.stream.end();
        },
        Math.min(left, BOOKMARK_INTERVAL_MS),
      );
      if (timeoutMs >= BOOKMARK_INTERVAL_MS) timer.unref();
    };
    wait(timeoutMs);
    this.stream.onEnd(() => clearTimeout(timer));
  }
}
