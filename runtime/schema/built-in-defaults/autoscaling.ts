import type { Fields } from "../../util/json.js";
import { valueAt } from "../json.js";
import { defaultsOf } from "./defaults.js";

const CPU = { name: "cpu", target: { type: "Utilization", averageUtilization: 80 } };

const policy = (type: string, value: number): Fields => ({ type, value, periodSeconds: 15 });

/** The defaults of `autoscaling`. */
export const autoscalingDefaults = [
  defaultsOf("autoscaling.v1", {
    HorizontalPodAutoscaler: {
      adjust(scaler) {
        if (
          !valueAt(scaler, ["metadata", "annotations", "autoscaling.alpha.kubernetes.io/metrics"])
        )
          (scaler.spec as Fields).targetCPUUtilizationPercentage ??= CPU.target.averageUtilization;
      },
    },
    HorizontalPodAutoscalerSpec: { always: { minReplicas: 1 } },
  }),
  defaultsOf("autoscaling.v2", {
    HorizontalPodAutoscalerSpec: {
      always: { minReplicas: 1, metrics: [{ type: "Resource", resource: CPU }] },
    },
    HorizontalPodAutoscalerBehavior: {
      adjust(behavior) {
        behavior.scaleUp = {
          policies: [policy("Pods", 4), policy("Percent", 100)],
          stabilizationWindowSeconds: 0,
          ...(behavior.scaleUp as Fields),
        };
        behavior.scaleDown = {
          policies: [policy("Percent", 100)],
          ...(behavior.scaleDown as Fields),
        };
      },
    },
    HPAScalingRules: { always: { selectPolicy: "Max" } },
  }),
].flat();
