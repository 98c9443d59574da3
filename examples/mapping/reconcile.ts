import { type Apply, type Cached, isApiError } from "kubeloom";
import {
  condition,
  type ErrorHandler,
  isConditionTrue,
  NotOwnedError,
  type Reconciler,
} from "kubeloom/controller";
import { type Service, services } from "kubeloom/kubernetes/core/v1";
import type { Mapping, mappings } from "../../generated/examples/gateway.example.com/v1/index.js";

/** Keeps a Mapping's Service as its spec says. */
export const reconcile: Reconciler<typeof mappings> = async (mapping, context) => {
  await context.applyOwned(services, serviceOf(mapping));
  const [reason, message] = ["ServiceApplied", `The Service routes ${mapping.spec.prefix}`];
  if (!isConditionTrue(mapping, "Ready")) context.recordEvent("Normal", reason, message);
  const ready = condition(mapping, { type: "Ready", status: true, reason, message });
  await context.applyStatus({ conditions: [ready] });
};

/** Says in the `Ready` condition why a reconcile failed. */
export const onError: ErrorHandler<typeof mappings> = (mapping, error, context) => {
  const refusal = isApiError(error, "Invalid") ? "InvalidService" : "Failed";
  const reason = error instanceof NotOwnedError ? "NameTaken" : refusal;
  const { message } = error;
  const ready = condition(mapping, { type: "Ready", status: false, reason, message });
  return context.applyStatus({ conditions: [ready] });
};

function serviceOf({ metadata, spec }: Cached<Mapping>): Apply<Service> {
  return {
    metadata: {
      name: metadata.name,
      annotations: {
        "gateway.example.com/prefix": spec.prefix,
        "gateway.example.com/rewrite": spec.rewrite,
      },
    },
    spec: {
      clusterIP: "None",
      selector: spec.selector,
      ports: [{ name: "http", port: spec.port, targetPort: spec.port }],
    },
  };
}
