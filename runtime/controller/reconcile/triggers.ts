import type { Registration } from "../../cache/informer.js";
import { keyOf } from "../../meta/keys.js";
import type { Logger } from "../../util/logger.js";
import type { Change } from "../predicates.js";
import type { Targets, Watch } from "./plan.js";

/** Takes a key, the change behind it, and whether it can wait for fresher ones. */
export type Trigger = (key: string, change: Change, background: boolean) => void;

/** The keys of some targets. */
export function keysOf(targets: Targets): string[] {
  if (targets === undefined) return [];
  if (typeof targets === "string") return [targets];
  return [targets].flat().map((each) => (typeof each === "string" ? each : keyOf(each)));
}

/** Turns a watch's changes into keys, starting with every cached object. */
export function subscribe(
  { informer, predicate, map }: Watch,
  resyncMs: number | undefined,
  logger: Logger,
  trigger: Trigger,
): Registration {
  const passes = (change: Change): boolean => {
    try {
      return predicate?.(change) ?? true;
    } catch (err) {
      const fields = { kind: informer.resource.kind, key: keyOf(change.object), err };
      logger.error(fields, "A predicate failed, so the change is let through");
      return true;
    }
  };

  const handle = (change: Change, background: boolean): Promise<unknown> | undefined => {
    if (!passes(change)) return undefined;
    const report = (err: unknown): void => {
      const fields = { kind: informer.resource.kind, key: keyOf(change.object), err };
      logger.error(fields, "A mapping function failed, so this change triggers nothing");
    };
    const send = (targets: Targets): void => {
      for (const key of keysOf(targets)) trigger(key, change, background);
    };
    let pending: Promise<unknown> | undefined;
    // What the object used to point at has to hear that it no longer does.
    for (const object of "previous" in change
      ? [change.previous, change.object]
      : [change.object]) {
      try {
        const targets = map(object);
        if (!(targets instanceof Promise)) send(targets);
        else pending = Promise.all([pending, targets.then(send).catch(report)]);
      } catch (error) {
        report(error);
      }
    }
    return pending;
  };

  return informer.addEventHandler(
    {
      onAdd: (object, initial) => handle({ type: "create", object }, initial),
      onUpdate: (previous, object) =>
        previous === object
          ? handle({ type: "resync", object }, true)
          : handle({ type: "update", previous, object }, false),
      onDelete: (object) => handle({ type: "delete", object }, false),
    },
    { resyncMs },
  );
}
