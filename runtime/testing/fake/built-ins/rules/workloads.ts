import type { LabelSelector } from "../../../../meta/object.js";
import { type Labels, meetsAll, parseSelector } from "../../../../meta/selectors.js";
import { forbidden } from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import type { Check } from "../../../../schema/rules/rules.js";
import { alwaysOneOf } from "./pods/common.js";

/** Whether a selector picks some labels, or nothing if it is malformed. An absent one picks none. */
export function selects(selector: Field, labels: unknown): boolean | undefined {
  if (!selector.isSet) return false;
  if (
    selector.at("matchExpressions").items.some((each) => /^[GL]t$/.test(each.at("operator").text))
  )
    return undefined;
  try {
    return meetsAll(parseSelector(selector.value as LabelSelector), labels as Labels);
  } catch {
    return undefined;
  }
}

/** A workload's selector picks the pods of its template. */
export const selectsOwnPods: Check = (spec) => {
  const labels = spec.at("template", "metadata", "labels");
  if (selects(spec.at("selector"), labels.value) === false)
    labels.invalid("`selector` does not match template `labels`");
};

/** The pods of a kind that keeps them running never end by themselves. */
export function runsForever(kind: string): Check {
  return (spec) => {
    const pod = spec.at("template", "spec");
    if (!pod.isSet) return;
    alwaysOneOf("Always")(pod.at("restartPolicy"));
    forbidden(`activeDeadlineSeconds in ${kind} is not Supported`)(pod.at("activeDeadlineSeconds"));
  };
}
