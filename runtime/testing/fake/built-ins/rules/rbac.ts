import { dnsSubdomain, pathSegment } from "../../../../meta/names.js";
import {
  each,
  labelSelector,
  named,
  oneOf,
  required,
  requiredBecause,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, rulesOf } from "../../../../schema/rules/rules.js";

const RBAC = "rbac.authorization.k8s.io";

const isClusterWide = (field: Field): boolean => field.root.at("kind").text.startsWith("Cluster");

function checkRule(rule: Field): void {
  const [groups, resources] = [rule.at("apiGroups"), rule.at("resources")];
  const urls = rule.at("nonResourceURLs");
  if (!urls.isSet) {
    requiredBecause("resource rules must supply at least one api group")(groups);
    requiredBecause("resource rules must supply at least one resource")(resources);
    return;
  }
  if (!isClusterWide(rule)) urls.invalid("namespaced rules cannot apply to non-resource URLs");
  if (groups.isSet || resources.isSet || rule.at("resourceNames").isSet)
    urls.invalid("rules cannot apply to both regular resources and non-resource URLs");
}

function checkSubject(subject: Field): void {
  const [kind, group] = [subject.at("kind"), subject.at("apiGroup")];
  if (kind.text === "User" || kind.text === "Group") oneOf(RBAC)(group);
  else if (kind.text !== "ServiceAccount") kind.unsupported(["ServiceAccount", "User", "Group"]);
  else {
    named(dnsSubdomain)(subject.at("name"));
    oneOf("")(group);
    if (isClusterWide(subject)) required(subject.at("namespace"));
  }
}

const roleKind: Check = (kind) => {
  const allowed = isClusterWide(kind) ? ["ClusterRole"] : ["Role", "ClusterRole"];
  if (!allowed.includes(kind.text)) kind.unsupported(allowed);
};

/** The rules of `rbac.authorization.k8s.io`. */
export const rbacRules = rulesOf("rbac.v1", {
  AggregationRule: {
    clusterRoleSelectors: [
      requiredBecause("at least one clusterRoleSelector required if aggregationRule is non-nil"),
      each(
        labelSelector,
        (selector) => selector.isFaulty && selector.invalid("invalid label selector.", null),
      ),
    ],
  },
  PolicyRule: { $: checkRule, verbs: requiredBecause("verbs must contain at least one value") },
  RoleRef: {
    $: (role) => role.isChanged && role.invalid("cannot change roleRef"),
    apiGroup: oneOf(RBAC),
    kind: roleKind,
    name: [required, named(pathSegment)],
  },
  Subject: { $: checkSubject, name: required },
});
