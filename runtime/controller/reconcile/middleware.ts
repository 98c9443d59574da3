import type { Logger } from "../../util/logger.js";
import type { Outcome, ReconcileResult } from "../context.js";
import type { Run } from "./run.js";
import { describeCause } from "./triggers/triggers.js";

/** One reconcile, as middleware sees it. */
export interface ReconcileRun {
  /** The controller's name. */
  readonly controller: string;
  /** `NAMESPACE/NAME`, or `NAME` for a cluster-scoped object. */
  readonly key: string;
  /** The `reconcileID` of its log lines. */
  readonly id: string;
  /** Why it runs, such as `start` or `update of Secret shop/password`. Commas join several causes. */
  readonly trigger: string;
  /** The context's logger. */
  readonly logger: Logger;
  /** The context's signal. */
  readonly signal: AbortSignal;
}

/** Wraps each reconcile. `next` does the work; returning nothing keeps its result. */
export type ReconcileMiddleware = (
  run: ReconcileRun,
  next: () => Promise<ReconcileResult | void>,
) => Outcome;

/** A run, as users may see it. */
export function describeRun(run: Run, controller: string): ReconcileRun {
  const { key, id, logger, causes } = run;
  return {
    controller,
    key,
    id,
    trigger: causes.map(describeCause).join(", "),
    logger,
    get signal() {
      return run.signal;
    },
  };
}

/** Does `work` inside each middleware in turn, the first outermost. */
export function throughMiddleware(
  middleware: readonly ReconcileMiddleware[],
  run: ReconcileRun,
  work: () => Promise<ReconcileResult | void>,
): Promise<ReconcileResult | void> {
  const chained = middleware.reduceRight<typeof work>(
    (inner, each) => () => wrap(each, run, inner),
    work,
  );
  return chained();
}

/** Whatever a middleware does with `next`, an object is never reconciled twice at once, and no requeue is lost. */
async function wrap(
  middleware: ReconcileMiddleware,
  run: ReconcileRun,
  inner: () => Promise<ReconcileResult | void>,
): Promise<ReconcileResult | void> {
  let begun: Promise<ReconcileResult | void> | undefined;
  let ended: { result?: ReconcileResult | void } | undefined;
  let isOpen = true;
  const next = (): Promise<ReconcileResult | void> => {
    if (!isOpen) throw new Error("A middleware may call next() once, and only before it returns");
    isOpen = false;
    begun = inner();
    begun.then(
      (result) => (ended = { result }),
      () => (ended = {}),
    );
    return begun;
  };
  try {
    const own = await middleware(run, next);
    // If it did not wait, it cannot have dealt with a failure.
    const result = ended ? ended.result : await begun;
    return own ?? result;
  } finally {
    isOpen = false;
    if (!ended) await begun?.catch(() => {});
  }
}
