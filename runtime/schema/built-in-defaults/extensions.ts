import type { Fields } from "../../util/json.js";
import { defaultsOf } from "./defaults.js";

const MATCHING = { matchPolicy: "Equivalent", namespaceSelector: {}, objectSelector: {} };
const WEBHOOK = { ...MATCHING, failurePolicy: "Fail", timeoutSeconds: 10 };
const ANY_SCOPE = { always: { scope: "*" } };
const HTTPS = { always: { port: 443 } };

const ONE_DEVICE = {
  always: { allocationMode: "ExactCount" },
  sometimes: { count: (self: Fields) => (self.allocationMode === "ExactCount" ? 1 : undefined) },
};

/** The defaults of the kinds that extend a cluster: with admission, APIs or devices. */
export const extensionDefaults = [
  defaultsOf("admissionregistration.v1", {
    MatchResources: { always: MATCHING },
    MutatingWebhook: { always: { ...WEBHOOK, reinvocationPolicy: "Never" } },
    NamedRuleWithOperations: ANY_SCOPE,
    RuleWithOperations: ANY_SCOPE,
    ServiceReference: HTTPS,
    ValidatingAdmissionPolicySpec: { always: { failurePolicy: "Fail" } },
    ValidatingWebhook: { always: WEBHOOK },
  }),
  defaultsOf("io.k8s.kube-aggregator.pkg.apis.apiregistration.v1", { ServiceReference: HTTPS }),
  defaultsOf("resource.v1", { DeviceSubRequest: ONE_DEVICE, ExactDeviceRequest: ONE_DEVICE }),
].flat();
