import type { ByType } from "../../../../schema/by-type.js";
import type { TypeRules } from "../../../../schema/rules/rules.js";
import { admissionRules } from "./admission.js";
import { appsRules } from "./apps.js";
import { autoscalingRules } from "./autoscaling.js";
import { batchRules } from "./batch.js";
import { claimRules } from "./claims.js";
import { clusterRules } from "./cluster.js";
import { configurationRules } from "./configuration.js";
import { deviceRules } from "./devices.js";
import { flowControlRules } from "./flow-control.js";
import { networkingRules } from "./networking.js";
import { podRules } from "./pods/index.js";
import { policyRules } from "./policy.js";
import { rbacRules } from "./rbac.js";
import { serviceRules } from "./services.js";
import { storageRules } from "./storage.js";

/** What the server asks of the content of built-in kinds. */
export const builtInRules: ByType<TypeRules> = new Map(
  [
    admissionRules,
    appsRules,
    autoscalingRules,
    batchRules,
    claimRules,
    clusterRules,
    configurationRules,
    deviceRules,
    flowControlRules,
    networkingRules,
    podRules,
    policyRules,
    rbacRules,
    serviceRules,
    storageRules,
  ].flat(),
);
