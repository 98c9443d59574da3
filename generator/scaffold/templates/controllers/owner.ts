import { condition, type ErrorHandler, type Manager, type Reconciler } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import * as api from "../generated/example.com/v1/index.js";

const labels = { "app.kubernetes.io/managed-by": "my-operator" };

/** Declares what the controller watches and writes. Its RBAC rules follow from this. */
export function setup(manager: Manager): void {
  manager
    .controller(api.widgets)
    // The selector keeps the cluster's other ConfigMaps out of the cache.
    .owns(configMaps, { labelSelector: labels })
    .onError(onError)
    .reconcile(reconcile);
}

/** Runs when the object or its ConfigMap changes. A throw is retried with backoff. */
const reconcile: Reconciler<typeof api.widgets> = async (widget, context) => {
  await context.applyOwned(configMaps, {
    metadata: { name: `${widget.metadata.name}-my-kind`, labels },
    data: { message: widget.spec.message ?? "" },
  });
  await context.applyStatus({
    conditions: [condition(widget, { type: "Ready", status: true, reason: "Applied" })],
  });
};

/** Runs after a reconcile has thrown. */
const onError: ErrorHandler<typeof api.widgets> = (widget, { message }, context) =>
  context.applyStatus({
    conditions: [
      condition(widget, { type: "Ready", status: false, reason: "ApplyFailed", message }),
    ],
  });
