import type { Fields } from "../../util/json.js";
import { valueAt } from "../json.js";
import { defaultsOf } from "./defaults.js";

const TCP = { always: { protocol: "TCP" } };

/** Whether a Service's spec lets traffic in from outside the cluster. */
export function isExposed({ type, externalIPs }: Fields): boolean {
  return type === "NodePort" || type === "LoadBalancer" || (type === "ClusterIP" && !!externalIPs);
}

/** The defaults of Services, their endpoints, and `networking.k8s.io`. */
export const networkingDefaults = [
  defaultsOf("core.v1", {
    Service: {
      adjust(service) {
        if (valueAt(service, ["spec", "type"]) !== "LoadBalancer") return;
        const points = valueAt(service, ["status", "loadBalancer", "ingress"]) ?? [];
        for (const point of points as Fields[]) if (point.ip) point.ipMode ??= "VIP";
      },
    },
    ServiceSpec: {
      always: { type: "ClusterIP", sessionAffinity: "None" },
      sometimes: {
        allocateLoadBalancerNodePorts: ({ type }) => type === "LoadBalancer" || undefined,
        externalTrafficPolicy: (spec) => (isExposed(spec) ? "Cluster" : undefined),
        internalTrafficPolicy: ({ type }) => (type === "ExternalName" ? undefined : "Cluster"),
      },
      adjust(spec) {
        const timeoutSeconds = valueAt(spec.sessionAffinityConfig, ["clientIP", "timeoutSeconds"]);
        if (spec.sessionAffinity === "None") delete spec.sessionAffinityConfig;
        if (spec.sessionAffinity === "ClientIP")
          spec.sessionAffinityConfig = { clientIP: { timeoutSeconds: timeoutSeconds ?? 10_800 } };
      },
    },
    ServicePort: { adjust: (port) => void (port.targetPort ||= port.port) },
    EndpointPort: TCP,
  }),
  defaultsOf("discovery.v1", { EndpointPort: { always: { name: "", protocol: "TCP" } } }),
  defaultsOf("networking.v1", {
    IngressClassParametersReference: { always: { scope: "Cluster" } },
    NetworkPolicyPort: TCP,
    NetworkPolicySpec: {
      always: { policyTypes: ({ egress }) => (egress ? ["Ingress", "Egress"] : ["Ingress"]) },
    },
  }),
].flat();
