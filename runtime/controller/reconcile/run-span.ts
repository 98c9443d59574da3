import { typeOfError } from "../../util/errors.js";
import { onAbort } from "../../util/signals.js";
import { loadTracing, markFailed } from "../../util/tracing.js";
import type { ResultLabel } from "../manager/metrics.js";
import { describeRun } from "./middleware.js";
import { partsOf, type Run } from "./run.js";

/** Makes a reconcile the root of a trace of its own. */
export async function inRunSpan(
  run: Run,
  controller: string,
  attempt: () => Promise<ResultLabel | undefined>,
): Promise<ResultLabel | undefined> {
  const tracing = await loadTracing();
  const { id, trigger } = describeRun(run, controller);
  const { namespace, name } = partsOf(run.key);
  const attributes = {
    "kubeloom.controller": controller,
    "kubeloom.object.kind": run.controller.resource.kind,
    "kubeloom.object.name": name,
    "k8s.namespace.name": namespace,
    "kubeloom.reconcile.id": id,
    "kubeloom.reconcile.trigger": trigger,
  };
  const options = { root: true, attributes };
  return tracing.tracer.startActiveSpan(`reconcile ${controller}`, options, async (span) => {
    const end = (outcome: ResultLabel | undefined, failure: Run["failure"]): void => {
      if (!span.isRecording()) return;
      if (failure) markFailed(tracing, span, typeOfError(failure.error));
      span.setAttribute("kubeloom.reconcile.outcome", outcome ?? "interrupted").end();
    };
    // A span is exported when it ends, and a reconcile that hangs is the one most worth seeing.
    const unlink = onAbort(run.deadline, () =>
      run.timedOut ? end("error", { error: run.deadline.reason }) : end(undefined, undefined),
    );
    let outcome: ResultLabel | undefined;
    try {
      return (outcome = await attempt());
    } finally {
      unlink();
      end(outcome, run.failure);
    }
  });
}
