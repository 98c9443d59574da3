import { dnsLabel, dnsSubdomain } from "../../../../meta/names.js";
import {
  atLeast,
  between,
  each,
  forbidden,
  named,
  required,
  requiredBecause,
  when,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, rulesOf } from "../../../../schema/rules/rules.js";
import { textsOf, wildcardAlone } from "./common.js";
import { alwaysOneOf } from "./pods/common.js";

const VERBS = "create delete deletecollection get list patch proxy update watch".split(" ");

const verbs: Check[] = [
  requiredBecause("verbs must contain at least one value"),
  wildcardAlone("verbs"),
  (list) => {
    const all = textsOf(list);
    if (!all.includes("*") && all.some((verb) => !VERBS.includes(verb))) list.unsupported(VERBS);
  },
];

/** A union: `type` names the one member that is there. */
function union(type: string, members: Readonly<Record<string, string>>): Check {
  return (field) => {
    const { text } = field.at(type);
    alwaysOneOf(...Object.keys(members))(field.at(type));
    for (const [value, name] of Object.hasOwn(members, text) ? Object.entries(members) : []) {
      if (!name) continue;
      if (value !== text) forbidden(`must be nil unless ${type} is ${value}`)(field.at(name));
      else if (name !== "exempt")
        requiredBecause(`is required when ${type} is ${value}`)(field.at(name));
    }
  };
}

function checkHand(queuing: Field): void {
  const [hand, { number: queues }] = [queuing.at("handSize"), queuing.at("queues")];
  if (hand.number > queues) hand.invalid(`should not be greater than queues (${queues})`);
  if (Math.log2(queues) * hand.number > 60)
    hand.invalid(
      `required entropy bits of deckSize ${queues} and handSize ${hand.number} should not be greater than 60`,
    );
}

const positive = atLeast(1, "must be positive");
const shares = {
  lendablePercent: between(0, 100),
  nominalConcurrencyShares: atLeast(0, "must be a non-negative integer"),
};

/** The rules of `flowcontrol.apiserver.k8s.io`. */
export const flowControlRules = rulesOf("flowcontrol.v1", {
  FlowSchemaSpec: {
    matchingPrecedence: (field) =>
      between(field.root.at("metadata", "name").text === "exempt" ? 1 : 2, 10_000)(field),
  },
  FlowDistinguisherMethod: { type: alwaysOneOf("ByNamespace", "ByUser") },
  PriorityLevelConfigurationReference: {
    name: [requiredBecause("must reference a priority level"), named(dnsSubdomain)],
  },
  PolicyRulesWithSubjects: {
    $: (rule) =>
      !rule.at("resourceRules").isSet &&
      !rule.at("nonResourceRules").isSet &&
      rule.required("at least one of resourceRules and nonResourceRules has to be non-empty"),
    subjects: requiredBecause("subjects must contain at least one value"),
  },
  Subject: { $: union("kind", { Group: "group", ServiceAccount: "serviceAccount", User: "user" }) },
  GroupSubject: { name: required },
  ServiceAccountSubject: {
    name: [required, when(({ text }) => text !== "*", named(dnsSubdomain))],
    namespace: [requiredBecause("must specify namespace for service account"), named(dnsLabel)],
  },
  UserSubject: { name: required },
  NonResourcePolicyRule: {
    nonResourceURLs: [
      requiredBecause("nonResourceURLs must contain at least one value"),
      wildcardAlone("non-resource URLs"),
      each((url) => /^[/*]/.test(url.text) || url.invalid("must start with slash")),
    ],
    verbs,
  },
  ResourcePolicyRule: {
    apiGroups: [
      requiredBecause("resource rules must supply at least one api group"),
      wildcardAlone("api groups"),
    ],
    namespaces: [
      when(
        ({ parent }) => !parent.at("clusterScope").value,
        requiredBecause(
          "resource rules that are not cluster scoped must supply at least one namespace",
        ),
      ),
      wildcardAlone("namespaces"),
      each(
        (name) => name.text === "*" || dnsLabel(name.text).forEach((fault) => name.invalid(fault)),
      ),
    ],
    resources: [
      requiredBecause("resource rules must supply at least one resource"),
      wildcardAlone("resources"),
    ],
    verbs,
  },
  PriorityLevelConfigurationSpec: { $: union("type", { Exempt: "exempt", Limited: "limited" }) },
  ExemptPriorityLevelConfiguration: shares,
  LimitedPriorityLevelConfiguration: {
    ...shares,
    borrowingLimitPercent: atLeast(0, "if specified, must be a non-negative integer"),
  },
  LimitResponse: { $: union("type", { Queue: "queuing", Reject: "" }) },
  QueuingConfiguration: {
    $: checkHand,
    handSize: positive,
    queueLengthLimit: positive,
    queues: positive,
  },
});
