import { Fifo } from "../util/fifo.js";
import { clone } from "../util/json.js";
import type { WatchEvent } from "../meta/object.js";
import { qualifiedName } from "../meta/resource.js";
import { onAbort } from "../util/signals.js";
import type { Stored } from "../meta/views.js";
import { isApiError, isExpired } from "../transport/api-error.js";
import { Mirror } from "./mirror.js";
import { Reflector, type ReflectorSink } from "./reflector.js";
import type { WatchSource } from "./source.js";

/** Marks the end of a list among the events. A watch from a version opens with it, as it has no list. */
export const LISTED = Symbol("listed");

type Change = WatchEvent<Stored> | typeof LISTED;

/** Yields changes across reconnections, read no faster than they are taken, until the signal aborts. */
export async function* changes(
  source: WatchSource,
  signal: AbortSignal | undefined,
  from?: string,
): AsyncGenerator<Change, void, undefined> {
  // A watch from "0" opens with existing objects in no order of version, so it could not be resumed.
  const resourceVersion = from && from !== "0" ? from : undefined;
  const waiting = new Fifo<Change>();
  let wakeConsumer = (): void => {};
  let wakeReflector = (): void => {};
  let outcome: { error?: unknown } | undefined;
  const push = (change: Change): void => {
    waiting.push(change);
    wakeConsumer();
  };
  if (resourceVersion) push(LISTED);
  // With a starting version the earlier state is unknown, so a list could not tell what was missed.
  const mirror = resourceVersion
    ? undefined
    : new Mirror(new Map(), {
        prepare: (object) => object,
        onPut: (_key, previous, object) =>
          push({ type: previous ? "MODIFIED" : "ADDED", object: clone(object) }),
        onDelete: (_key, _kept, object) => push({ type: "DELETED", object }),
      });
  const sink: ReflectorSink = {
    mirror,
    beginSnapshot: () => (mirror as Mirror).beginSnapshot(),
    onListed: () => push(LISTED),
    apply: (event) => (mirror ? mirror.apply(event) : push(event)),
    onContact: () =>
      waiting.length === 0 || lifetime.signal.aborted
        ? undefined
        : new Promise((resolve) => (wakeReflector = resolve)),
    onError: (error, relist) => {
      const refused =
        isApiError(error) && error.code < 500 && error.code !== 429 && !isExpired(error);
      if (refused || (relist && !mirror)) throw error;
      if (isExpired(error)) return;
      source.client.logger.warn(
        { resource: qualifiedName(source.resource), err: error },
        "A watch failed, and will be resumed",
      );
    },
  };
  const lifetime = source.client.lifetime(signal);
  onAbort(lifetime.signal, () => wakeReflector());
  const running = new Reflector(source, sink, resourceVersion)
    .run(lifetime.signal)
    .then(
      // Only the caller's own signal is a quiet end. A closed connection must not pass for one.
      () => (outcome = signal?.aborted ? {} : { error: lifetime.signal.reason }),
      (error: unknown) => (outcome = { error }),
    )
    .then(() => wakeConsumer());
  try {
    while (!signal?.aborted) {
      const change = waiting.shift();
      if (change) yield change;
      else if (outcome) throw outcome.error;
      else {
        wakeReflector();
        await new Promise<void>((resolve) => (wakeConsumer = resolve));
      }
    }
  } finally {
    lifetime.abort();
    lifetime.unlink();
    await running;
  }
}

/** Yields the state of a collection of one object, at first and after each change. */
export async function* states(
  source: WatchSource,
  signal: AbortSignal,
): AsyncGenerator<Stored | undefined, void, undefined> {
  let known = false;
  for await (const change of changes(source, signal)) {
    if (change !== LISTED) yield change.type === "DELETED" ? undefined : change.object;
    else if (!known) yield undefined;
    known = true;
  }
}
