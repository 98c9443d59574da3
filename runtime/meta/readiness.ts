import { getField, isObject } from "../util/json.js";
import type { Condition } from "./object.js";
import {
  conditionOf,
  explain,
  failed,
  type Observed,
  progressing,
  type Readiness,
  READY,
  RULES,
} from "./readiness-rules.js";
import { groupOf, type Resource } from "./resource.js";

export type { Readiness };

/** The least that `readiness` needs. Any object from a client or a cache has it. */
export interface Judged {
  /** With `kind`, chooses the rules to judge by. */
  readonly apiVersion: string;
  /** Such as `Deployment`. */
  readonly kind: string;
  /** Read for its generation and its time of deletion. */
  readonly metadata?: object | undefined;
}

/**
 * Whether an object has become what its spec asks for. It knows the built-in kinds, and reads the
 * `Ready`, `Reconciling` and `Stalled` conditions of any other. An object with nothing to report is ready.
 */
export function readiness<T extends Judged>(object: T): Readiness {
  const observed = observe(object);
  const { deletionTimestamp, generation, finalizers } = observed.metadata;
  if (deletionTimestamp) {
    const held = finalizers?.length ? `, and waits for ${finalizers.join(", ")}` : "";
    return { state: "Terminating", message: `It is being deleted${held}` };
  }

  const rule = getField(RULES, `${groupOf(object.apiVersion)}/${object.kind}`);
  const isOld = (seen: unknown): boolean => typeof seen === "number" && seen < (generation ?? 0);
  const unseen = progressing(`Waiting for its controller to see generation ${generation}`);
  if (isOld(observed.status.observedGeneration ?? (rule?.reportsGeneration && 0))) {
    // The controller of disruption budgets leaves the generation alone when it fails.
    const failure = observed.conditions.find(({ reason }) => reason === "SyncFailed");
    return failure ? progressing(`${unseen.message}. ${explain(failure)}`) : unseen;
  }

  const stalled = conditionOf(observed, "Stalled", "True");
  if (stalled) return isOld(stalled.observedGeneration) ? unseen : failed(explain(stalled));
  const reconciling = conditionOf(observed, "Reconciling", "True");
  if (reconciling) return progressing(`Waiting while it is ${explain(reconciling)}`);
  if (rule) return rule.judge(observed);

  const summary = summaryOf(observed);
  // With no summary, the newest condition tells how far the controller has come.
  const dated = (summary ? [summary] : observed.conditions).filter(
    (each) => each.observedGeneration !== undefined,
  );
  if (dated.length > 0 && dated.every((each) => isOld(each.observedGeneration))) return unseen;
  return !summary || summary.status === "True"
    ? READY
    : progressing(`Waiting for the condition ${explain(summary)}`);
}

/** Whether a custom resource can have a status and has none yet, which `readiness` cannot tell from having nothing to report. */
export function awaitsStatus({ subresources }: Resource, object: object): boolean {
  return !!subresources?.includes("status") && !("status" in object);
}

/** An object's conditions, if none of them sums up the others. `readiness` passes over their statuses. */
export function conditionsWithoutSummary(object: Judged): readonly Partial<Condition>[] {
  const observed = observe(object);
  return summaryOf(observed) ? [] : observed.conditions;
}

function summaryOf(observed: Observed): Partial<Condition> | undefined {
  return conditionOf(observed, "Ready") ?? conditionOf(observed, "Available");
}

/** A custom resource may hold anything under these names. */
function observe(object: Judged & { spec?: unknown; status?: unknown }): Observed {
  if (typeof object?.apiVersion !== "string" || typeof object.kind !== "string")
    throw new TypeError("readiness needs an object with its apiVersion and kind");
  const status = isObject(object.status) ? object.status : {};
  const conditions = Array.isArray(status.conditions) ? status.conditions.filter(isObject) : [];
  const spec = isObject(object.spec) ? object.spec : {};
  return { metadata: object.metadata ?? {}, spec, status, conditions };
}
