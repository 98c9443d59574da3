import type { Fields } from "../../util/json.js";
import { defaultsOf } from "./defaults.js";
import { roundResources } from "./pods.js";

const RBAC = "rbac.authorization.k8s.io";
const roundLimits = roundResources(
  "default",
  "defaultRequest",
  "max",
  "maxLimitRequestRatio",
  "min",
);

/** A container's default limit is its maximum, and its default request that limit or its minimum. */
function deriveLimits(item: Fields): void {
  const derive = (name: string, ...sources: string[]): void => {
    const merged: Fields = Object.assign({}, ...[...sources, name].map((each) => item[each]));
    if (Object.keys(merged).length > 0) item[name] = merged;
  };
  if (item.type === "Container") {
    derive("default", "max");
    derive("defaultRequest", "min", "default");
  }
  roundLimits(item);
}

/** The defaults of the kinds that say who may do what, how much, and how soon. */
export const policyDefaults = [
  defaultsOf("core.v1", {
    LimitRangeItem: { adjust: deriveLimits },
    ResourceQuotaSpec: { adjust: roundResources("hard") },
  }),
  defaultsOf("rbac.v1", {
    RoleRef: { always: { apiGroup: RBAC } },
    Subject: {
      sometimes: {
        apiGroup: ({ kind }) => (kind === "User" || kind === "Group" ? RBAC : undefined),
      },
    },
  }),
  defaultsOf("scheduling.v1", {
    PriorityClass: { always: { preemptionPolicy: "PreemptLowerPriority" } },
  }),
  defaultsOf("flowcontrol.v1", {
    ExemptPriorityLevelConfiguration: {
      always: { lendablePercent: 0, nominalConcurrencyShares: 0 },
    },
    FlowSchemaSpec: { adjust: (spec) => void (spec.matchingPrecedence ||= 1000) },
    LimitedPriorityLevelConfiguration: {
      always: { lendablePercent: 0, nominalConcurrencyShares: 30 },
    },
    QueuingConfiguration: {
      adjust(queuing) {
        queuing.handSize ||= 8;
        queuing.queueLengthLimit ||= 50;
        queuing.queues ||= 64;
      },
    },
  }),
].flat();
