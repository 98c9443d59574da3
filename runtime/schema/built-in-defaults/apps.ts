import type { Fields } from "../../util/json.js";
import { defaultsOf, type TypeDefaults } from "./defaults.js";

/** The annotation in which the server counts the changes to a DaemonSet's template. */
export const TEMPLATE_GENERATION = "deprecated.daemonset.template.generation";

const rolling = (rollingUpdate: Fields): TypeDefaults => ({
  always: { type: "RollingUpdate" },
  adjust(strategy) {
    if (strategy.type === "RollingUpdate")
      strategy.rollingUpdate = { ...rollingUpdate, ...(strategy.rollingUpdate as Fields) };
  },
});

/** The defaults of `apps/v1`. */
export const appsDefaults = defaultsOf("apps.v1", {
  DaemonSet: {
    adjust(daemonSet) {
      const metadata = daemonSet.metadata as Fields;
      metadata.annotations = { [TEMPLATE_GENERATION]: "0", ...(metadata.annotations as Fields) };
    },
  },
  DaemonSetSpec: { always: { revisionHistoryLimit: 10 } },
  DaemonSetUpdateStrategy: rolling({ maxSurge: 0, maxUnavailable: 1 }),
  RollingUpdateDaemonSet: { always: { maxSurge: 0, maxUnavailable: 0 } },

  DeploymentSpec: {
    always: { progressDeadlineSeconds: 600, replicas: 1, revisionHistoryLimit: 10 },
  },
  DeploymentStrategy: rolling({ maxSurge: "25%", maxUnavailable: "25%" }),

  ReplicaSetSpec: { always: { replicas: 1 } },

  StatefulSetSpec: {
    always: {
      persistentVolumeClaimRetentionPolicy: {},
      podManagementPolicy: "OrderedReady",
      replicas: 1,
      revisionHistoryLimit: 10,
    },
    adjust({ volumeClaimTemplates = [] }) {
      for (const claim of volumeClaimTemplates as Fields[])
        Object.assign(claim, { apiVersion: "v1", kind: "PersistentVolumeClaim" });
    },
  },
  StatefulSetPersistentVolumeClaimRetentionPolicy: {
    always: { whenDeleted: "Retain", whenScaled: "Retain" },
  },
  StatefulSetUpdateStrategy: {
    // Unlike the others, it gets a `rollingUpdate` only along with its type.
    always: {
      type(strategy) {
        strategy.rollingUpdate ??= {};
        return "RollingUpdate";
      },
    },
  },
  RollingUpdateStatefulSetStrategy: { always: { partition: 0 } },
});
