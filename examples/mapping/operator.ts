import type { Operator } from "kubeloom/controller";
import { services } from "kubeloom/kubernetes/core/v1";
import { mappings } from "../../generated/examples/gateway.example.com/v1/index.js";
import { onError, reconcile } from "./reconcile.js";

/** Gives each Mapping a Service. Its RBAC follows from this. */
export const operator: Operator = {
  name: "mapping",
  leaderElection: true,
  setup(manager) {
    manager
      .controller(mappings, { concurrency: 16 })
      .owns(services)
      .onError(onError)
      .reconcile(reconcile);
  },
};
