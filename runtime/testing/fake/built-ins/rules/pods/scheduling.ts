import { dnsLabel, dnsSubdomain, labelValue, qualifiedName } from "../../../../../meta/names.js";
import {
  alwaysNamed,
  atLeast,
  between,
  checkSetOperator,
  each,
  labelSelector,
  named,
  repeats,
  requiredBecause,
} from "../../../../../schema/rules/checks.js";
import type { Field } from "../../../../../schema/rules/field.js";
import { type Check, rulesOf, unchecked } from "../../../../../schema/rules/rules.js";
import { alwaysOneOf } from "./common.js";

const weight = between(1, 100, "must be in the range 1-100");

const nodeLabelRequirement: Check = (requirement) => {
  const [operator, values] = [requirement.at("operator"), requirement.at("values")];
  if (operator.text === "Gt" || operator.text === "Lt") {
    if (values.items.length !== 1)
      values.required("must be specified single value when `operator` is 'Lt' or 'Gt'");
  } else if (!checkSetOperator(requirement)) operator.invalid("not a valid selector operator");
  alwaysNamed(qualifiedName)(requirement.at("key"));
  // A preference may name any value.
  if (!requirement.parent.parent.path.endsWith(".preference")) each(named(labelValue))(values);
};

const nodeFieldRequirement: Check = (requirement) => {
  const [key, operator, values] = [
    requirement.at("key"),
    requirement.at("operator"),
    requirement.at("values"),
  ];
  if (operator.text !== "In" && operator.text !== "NotIn")
    operator.invalid("not a valid selector operator");
  else if (values.items.length !== 1)
    values.required(
      "must be only one value when `operator` is 'In' or 'NotIn' for node field selector",
    );
  if (key.text === "metadata.name") each(alwaysNamed(dnsSubdomain))(values);
  else key.invalid("not a valid field selector key");
};

/** The keys of a pod's own labels, which the server adds to the selector beside them. */
const labelKeys: Check = (keys) => {
  if (!keys.isSet) return;
  if (!keys.parent.at("labelSelector").isSet)
    return keys.forbidden("must not be specified when labelSelector is not set");
  each(alwaysNamed(qualifiedName))(keys);
};

/** A selector that has had a key added must not have had it already. */
const matchedOnce: Check = (keys) => {
  const selector = keys.parent.at("labelSelector");
  const names = keys.items.map(({ text }) => text);
  const seen = new Set(selector.at("matchLabels").keys);
  for (const { text } of selector.at("matchExpressions").items.map((each) => each.at("key"))) {
    if (names.includes(text) && seen.has(text))
      keys.parent
        .at(names.indexOf(text))
        .invalid("exists in both matchLabelKeys and labelSelector", text);
    seen.add(text);
  }
};

const toleration: Check = (toleration) => {
  const [key, operator, effect] = [
    toleration.at("key"),
    toleration.at("operator"),
    toleration.at("effect"),
  ];
  const value = operator.holding(toleration.at("value").text);
  if (!key.isSet && operator.text !== "Exists")
    operator.invalid(
      'operator must be Exists when `key` is empty, which means "match all values and all keys"',
      operator.text,
    );
  if (toleration.at("tolerationSeconds").isSet && effect.text !== "NoExecute")
    effect.invalid("effect must be 'NoExecute' when `tolerationSeconds` is set", effect.text);
  if (!operator.isSet || operator.text === "Equal") named(labelValue)(value);
  else if (operator.text === "Exists" && value.isSet)
    value.invalid("value must be empty when `operator` is 'Exists'");
};

/** A pod spec's `topologySpreadConstraints`. The server reports a repeat at the earlier one. */
export const spreadsOnce: Check = (list) => {
  const pairOf = (each: Field): Field =>
    each
      .at("{topologyKey, whenUnsatisfiable}")
      .holding(`{${each.at("topologyKey").text}, ${each.at("whenUnsatisfiable").text}}`);
  for (const pair of repeats(list.items.map(pairOf).reverse())) pair.duplicate();
};

/** The rules of where a pod may run. */
export const schedulingRules = rulesOf("core.v1", {
  NodeSelector: { nodeSelectorTerms: requiredBecause("must have at least one node selector term") },
  NodeSelectorTerm: {
    matchExpressions: [unchecked, each(nodeLabelRequirement)],
    matchFields: [unchecked, each(nodeFieldRequirement)],
  },
  PreferredSchedulingTerm: { weight },
  WeightedPodAffinityTerm: { weight },
  PodAffinityTerm: {
    labelSelector,
    namespaceSelector: labelSelector,
    namespaces: each((name) =>
      alwaysNamed(dnsLabel)(name.parent.named("namespace").holding(name.value)),
    ),
    topologyKey: [requiredBecause("can not be empty"), alwaysNamed(qualifiedName)],
    matchLabelKeys: [
      labelKeys,
      matchedOnce,
      each(
        (key) =>
          key.parent.parent.at("mismatchLabelKeys").items.some(({ text }) => text === key.text) &&
          key.invalid("exists in both matchLabelKeys and mismatchLabelKeys"),
      ),
    ],
    mismatchLabelKeys: labelKeys,
  },
  Toleration: { key: named(qualifiedName), $: toleration },
  TopologySpreadConstraint: {
    maxSkew: atLeast(1, "must be greater than zero"),
    topologyKey: requiredBecause("can not be empty"),
    whenUnsatisfiable: [unchecked, alwaysOneOf("DoNotSchedule", "ScheduleAnyway")],
    minDomains: [
      atLeast(1, "must be greater than zero"),
      (count) => {
        const { text } = count.parent.at("whenUnsatisfiable");
        if (count.isSet && text !== "DoNotSchedule")
          count.invalid(`can only use minDomains if whenUnsatisfiable=DoNotSchedule, not ${text}`);
      },
    ],
    labelSelector,
    matchLabelKeys: [labelKeys, matchedOnce],
  },
});
