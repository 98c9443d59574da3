import type { Manager, Reconciler } from "kubeloom/controller";
import * as api from "../generated/example.com/v1/index.js";

/** Declares what the controller watches and writes. Its RBAC rules follow from this. */
export function setup(manager: Manager): void {
  manager.controller(api.widgets).reconcile(reconcile);
}

/** Runs when the object changes. A throw is retried with backoff. */
const reconcile: Reconciler<typeof api.widgets> = (widget, context) => {
  context.recordEvent("Normal", "Reconciled", `Saw generation ${widget.metadata.generation}`);
};
