import type { ByType } from "../by-type.js";
import { appsDefaults } from "./apps.js";
import { autoscalingDefaults } from "./autoscaling.js";
import { batchDefaults } from "./batch.js";
import { clusterDefaults } from "./cluster.js";
import type { TypeDefaults } from "./defaults.js";
import { extensionDefaults } from "./extensions.js";
import { networkingDefaults } from "./networking.js";
import { podDefaults } from "./pods.js";
import { policyDefaults } from "./policy.js";
import { storageDefaults } from "./storage.js";

/** What the server fills in as it decodes a built-in kind, beyond the defaults in its schema. */
export const builtInDefaults: ByType<TypeDefaults> = new Map(
  [
    appsDefaults,
    autoscalingDefaults,
    batchDefaults,
    clusterDefaults,
    extensionDefaults,
    networkingDefaults,
    podDefaults,
    policyDefaults,
    storageDefaults,
  ].flat(),
);
