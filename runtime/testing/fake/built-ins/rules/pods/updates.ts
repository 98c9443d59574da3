import type { Field } from "../../../../../schema/rules/field.js";
import type { Check } from "../../../../../schema/rules/rules.js";
import { deepEqual, type Fields } from "../../../../../util/json.js";
import { meansTheSame, without } from "./common.js";

const listOf = (value: unknown): Fields[] => (value ?? []) as Fields[];

const UPDATABLE =
  "`spec.containers[*].image`,`spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)";

/** A pod spec without what says which nodes it may run on. */
export function withoutPlacement(spec: Fields): Fields {
  const affinity = without(spec.affinity, "nodeAffinity");
  return { ...without(spec, "nodeSelector"), affinity };
}

function fixedPart(spec: Fields, isGated: boolean): Fields {
  const rest = without(spec, "activeDeadlineSeconds", "tolerations", "schedulingGates");
  for (const list of ["containers", "initContainers"])
    rest[list] = listOf(spec[list]).map((container) => without(container, "image"));
  return isGated ? withoutPlacement(rest) : rest;
}

/** While a pod waits at a gate, the choice of nodes may get narrower. */
function checkNarrowing(spec: Field): void {
  const selector = spec.at("nodeSelector");
  if (Object.keys(selector.old ?? {}).some((key) => selector.key(key).isChanged))
    selector.invalid("only additions to spec.nodeSelector are allowed (no mutations or deletions)");
  const terms = spec.at(
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
  );
  const { length } = listOf(terms.old);
  if (length > 0 && terms.items.length !== length)
    return terms.invalid("no additions/deletions to non-empty NodeSelectorTerms list are allowed");
  const extendsOld = ({ value, old }: Field): boolean =>
    deepEqual(listOf(value).slice(0, listOf(old).length), listOf(old));
  for (const term of terms.items) {
    if (!extendsOld(term.at("matchExpressions")) || !extendsOld(term.at("matchFields")))
      term.invalid("only additions are allowed (no mutations or deletions)");
  }
}

function checkEphemeral(list: Field): void {
  for (const old of listOf(list.old)) {
    const now = listOf(list.value).find(({ name }) => name === old.name);
    if (!deepEqual(now, old))
      list.forbidden(
        `existing ephemeral containers "${old.name}" may not be ${now ? "changed" : "removed\n"}`,
      );
  }
}

/** What an update may do to the spec of a pod. */
export const podSpecUpdate: Check = (spec) => {
  if (!spec.isChanged) return;
  if (spec.subresource === "ephemeralcontainers")
    return checkEphemeral(spec.at("ephemeralContainers"));
  for (const list of [spec.at("containers"), spec.at("initContainers")]) {
    if (list.items.length !== listOf(list.old).length)
      return list.forbidden("pod updates may not add or remove containers");
  }

  const deadline = spec.at("activeDeadlineSeconds");
  if (deadline.number < 0 || deadline.number >= 2 ** 31) return;
  if (deadline.number > Number(deadline.old))
    return deadline.invalid("must be less than or equal to previous value");
  if (deadline.old !== undefined && !deadline.isSet)
    deadline.invalid("must not update from a positive integer to nil value");

  const tolerations = spec.at("tolerations");
  const [now, before] = [tolerations.value, tolerations.old].map((list) =>
    listOf(list).map((each) => without(each, "tolerationSeconds")),
  );
  if (!before?.every((old) => now?.some((each) => deepEqual(each, old))))
    tolerations.forbidden("existing toleration can not be modified except its tolerationSeconds");

  const gates = listOf(spec.at("schedulingGates").old);
  for (const name of spec.at("schedulingGates").items.map((gate) => gate.at("name"))) {
    if (!gates.some((gate) => gate.name === name.value))
      name.forbidden(`only deletion is allowed, but found new scheduling gate '${name.text}'`);
  }
  const isGated = gates.length > 0;
  if (isGated) checkNarrowing(spec);
  if (
    !meansTheSame(fixedPart(spec.value as Fields, isGated), fixedPart(spec.old as Fields, isGated))
  )
    spec.forbidden(`pod updates may not change fields other than ${UPDATABLE}`);
};
