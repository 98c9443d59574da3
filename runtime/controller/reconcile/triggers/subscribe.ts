import type { Registration } from "../../../cache/informer.js";
import { keyOf } from "../../../meta/keys.js";
import type { Cached } from "../../../meta/views.js";
import { backoffMs } from "../../../util/backoff.js";
import type { Logger } from "../../../util/logger.js";
import { abortable, LinkedAbort, sleep, startTimer } from "../../../util/signals.js";
import type { Change } from "../../predicates.js";
import type { Targets, Watch } from "../plan.js";

/** Where a watch's changes go. */
export interface TriggerSink {
  readonly logger: Logger;
  /** Ends the retries of mapping functions. */
  readonly stop: AbortSignal;
  /** `initial` is true for an object that was there when the controller started. */
  onChange(key: string, change: Change, initial: boolean): void;
  /** Nobody can say whom a change concerns. */
  onUnmapped(): void;
}

const MAP_ATTEMPTS = 10;
const MAP_BACKOFF = { initialMs: 10, maxMs: 2000 };
const MAP_TIMEOUT_MS = 30_000;

/** How long later changes wait for a mapping function that has not answered. */
const MAP_TURN_MS = 1000;

/** The keys of some targets. */
export function keysOf(targets: Targets): string[] {
  if (targets === undefined) return [];
  if (typeof targets === "string") return [targets];
  return [targets].flat().map((each) => (typeof each === "string" ? each : keyOf(each)));
}

/** Whether a change is worth a reconcile. */
export function passes({ predicate }: Watch, change: Change, logger: Logger): boolean {
  try {
    return predicate?.(change) ?? true;
  } catch (err) {
    logger.error(about(change.object, err), "A predicate failed, so the change is let through");
    return true;
  }
}

function about(object: Cached, err: unknown): object {
  return { kind: object.kind, key: keyOf(object), err };
}

/** Turns a watch's changes into keys, starting with every cached object. */
export function subscribe(
  watch: Watch,
  resyncMs: number | undefined,
  sink: TriggerSink,
): Registration {
  const { informer, map, cluster } = watch;
  const { logger, stop } = sink;

  /** Gives a promise, which never rejects, only if the function is asynchronous. */
  const tryToMap = (
    object: Cached,
    send: (targets: Targets) => void,
    failures: number,
  ): Promise<void> | undefined => {
    const retry = (err: unknown): void => {
      if (stop.aborted) return;
      if (failures === 0)
        logger.error(about(object, err), "A mapping function failed, and will be retried");
      if (failures + 1 < MAP_ATTEMPTS) {
        const again = (): unknown => tryToMap(object, send, failures + 1);
        return void sleep(backoffMs(MAP_BACKOFF, failures), stop).then(again, () => {});
      }
      const message = "A mapping function keeps failing, so every object is reconciled";
      logger.error(about(object, err), message);
      sink.onUnmapped();
    };
    try {
      const targets = map(object, cluster ?? "");
      if (!(targets instanceof Promise)) return void send(targets);
      const over = new LinkedAbort(stop).abortAfter(MAP_TIMEOUT_MS, "It gave no answer in time");
      return abortable(targets, over.signal)
        .then(send)
        .catch(retry)
        .finally(() => over.unlink());
    } catch (error) {
      return void retry(error);
    }
  };

  const handle = (seen: Change, initial = false): Promise<void> | undefined => {
    const change = cluster === undefined ? seen : { ...seen, cluster };
    if (!passes(watch, change, logger)) return undefined;
    const send = (targets: Targets): void => {
      for (const key of keysOf(targets)) sink.onChange(key, change, initial);
    };
    // What the object used to point at has to hear that it no longer does.
    const before = "previous" in change ? tryToMap(change.previous, send, 0) : undefined;
    const after = tryToMap(change.object, send, 0);
    if (!before && !after) return undefined;
    return new Promise((resolve) => {
      const stopTimer = startTimer(MAP_TURN_MS, resolve);
      void Promise.all([before, after]).then(stopTimer).then(resolve);
    });
  };

  return informer.addEventHandler(
    {
      onAdd: (object, initial) => handle({ type: "create", object }, initial),
      onUpdate: (previous, object) =>
        handle(
          previous === object ? { type: "resync", object } : { type: "update", previous, object },
        ),
      onDelete: (object) => handle({ type: "delete", object }),
    },
    { resyncMs },
  );
}
