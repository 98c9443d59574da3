import { immutable, labelSelector, nonNegative } from "../../../../schema/rules/checks.js";
import { rulesOf } from "../../../../schema/rules/rules.js";

/** The rules of `apps/v1`. */
export const appsRules = rulesOf("apps.v1", {
  DaemonSetSpec: { selector: [labelSelector, immutable] },
  DeploymentSpec: { replicas: nonNegative, selector: [labelSelector, immutable] },
  ReplicaSetSpec: { replicas: nonNegative, selector: [labelSelector, immutable] },
  StatefulSetSpec: { replicas: nonNegative },
});
