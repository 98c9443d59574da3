import { type Apply, type Cached, isApiError } from "kubeloom";
import {
  condition,
  isConditionTrue,
  NotOwnedError,
  type Reconciler,
  TerminalError,
} from "kubeloom/controller";
import { type Service, services } from "kubeloom/kubernetes/core/v1";
import type { Mapping, mappings } from "../../generated/examples/gateway.example.com/v1/index.js";

/** Keeps a Mapping's Service as its spec says, and reports how that went. */
export const reconcile: Reconciler<typeof mappings> = async (mapping, context) => {
  const report = (status: boolean, reason: string, message: string): Promise<void> => {
    if (!status || !isConditionTrue(mapping, "Ready"))
      context.recordEvent(status ? "Normal" : "Warning", reason, message);
    const ready = condition(mapping, { type: "Ready", status, reason, message });
    return context.applyStatus({ conditions: [ready] });
  };

  try {
    await context.applyOwned(services, serviceOf(mapping));
  } catch (error) {
    if (error instanceof NotOwnedError) await report(false, "NameTaken", error.message);
    if (!isApiError(error, "Invalid")) throw error;
    await report(false, "InvalidService", error.status.message ?? error.message);
    throw new TerminalError(error.message);
  }
  await report(true, "ServiceApplied", `The Service routes ${mapping.spec.prefix}`);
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
