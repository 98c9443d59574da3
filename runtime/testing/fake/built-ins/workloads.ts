import type { Strategy } from "../../../apiserver/kinds/strategy.js";
import { labelValue } from "../../../meta/names.js";
import type { UnknownObject } from "../../../meta/object.js";
import { TEMPLATE_GENERATION } from "../../../schema/built-in-defaults/apps.js";
import { valueAt, withValueAt } from "../../../schema/json.js";
import { deepEqual, type Fields } from "../../../util/json.js";
import { withoutGated } from "./pod-preparation.js";
import { jobLabels } from "./rules/batch.js";

type Prepare = NonNullable<Strategy["prepare"]>;

const TEMPLATE = ["spec", "template"];

/** Prepares a kind whose pod template is at a path. */
export function prepareTemplateAt(...path: string[]): Prepare {
  return (object) => withoutGated(object, [...path, "spec"]);
}

/** Prepares a kind whose spec has a pod template. */
export const prepareWorkload: Prepare = prepareTemplateAt(...TEMPLATE);

/** `maxUnavailable` is behind a feature gate. */
export const prepareStatefulSet: Prepare = (set, old) =>
  withValueAt(
    prepareWorkload(set, old),
    ["spec", "updateStrategy", "rollingUpdate", "maxUnavailable"],
    undefined,
  );

/** Counts the templates that a DaemonSet has had. */
export const prepareDaemonSet: Prepare = (given, old) => {
  const set = prepareWorkload(given, old);
  const path = ["metadata", "annotations", TEMPLATE_GENERATION];
  const count = Number(valueAt(old ?? set, path)) || 0;
  const isNew = old ? !deepEqual(valueAt(set, TEMPLATE), valueAt(old, TEMPLATE)) : count < 1;
  return withValueAt(set, path, String(isNew ? Math.max(count, 0) + 1 : count));
};

/** Gives a new Job a selector that picks only its own pods. */
export const prepareJob: Prepare = (given, old) => {
  let job: UnknownObject = prepareWorkload(given, old);
  if (old || valueAt(job, ["spec", "manualSelector"])) return job;
  const { name = "", uid = "", labels } = job.metadata;
  const add = (path: string[], entries: Fields): Fields => {
    const all = { ...entries, ...(valueAt(job, path) as Fields) };
    job = withValueAt(job, path, all);
    return all;
  };
  const podLabels = [...TEMPLATE, "metadata", "labels"];
  // One with no labels at all gets them only once it is stored, so no fault is found in them.
  const isLabelledLikePods = labels
    ? labels === valueAt(job, podLabels)
    : labelValue.pattern.test(name);
  const all = add(podLabels, jobLabels(name, uid));
  add(["spec", "selector", "matchLabels"], { "batch.kubernetes.io/controller-uid": uid });
  return isLabelledLikePods ? withValueAt(job, ["metadata", "labels"], all) : job;
};
