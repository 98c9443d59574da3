import type { Manager, Operator } from "kubeloom/controller";
import { Webhooks } from "kubeloom/webhook";
import * as controllers from "./controllers/index.js";
import * as handlers from "./webhooks/index.js";

/** `npm run codegen` derives the RBAC rules from what this declares. */
export const operator: Operator = {
  // The Deployment and its ServiceAccount have the same name.
  name: "my-operator",
  leaderElection: true,
  setup(manager) {
    for (const setup of Object.values<(manager: Manager) => void>(controllers)) setup(manager);
  },
};

/** `npm run codegen` derives the Services, the certificates and their roles from this. */
export const serving = {
  // Over TLS, and only to those whom the cluster allows to read them.
  secureMetrics: true,
  // With false, the operator issues and renews its webhooks' certificate itself.
  certManager: true,
};

/** `npm run codegen` derives the webhook configurations from what is registered here. */
export const webhooks = new Webhooks();
for (const register of Object.values<(webhooks: Webhooks) => void>(handlers)) register(webhooks);
