import type { Manager, Operator } from "kubeloom/controller";
import { cronJobs } from "kubeloom/kubernetes/batch/v1";
import { WebhookServer } from "kubeloom/webhook";
import { cronTabs } from "../../generated/examples/stable.example.com/v1/index.js";
import { onError, reconcile } from "./reconcile.js";
import { webhooks } from "./webhooks.js";

/** Gives each CronTab a CronJob. */
export function addController(manager: Manager): void {
  manager.controller(cronTabs).owns(cronJobs).onError(onError).reconcile(reconcile);
}

/** The controller on the leader, and the webhooks on every replica. Its RBAC follows from this. */
export const operator: Operator = {
  name: "crontab",
  leaderElection: true,
  setup(manager) {
    const {
      WEBHOOK_CERT_DIR: certDir = "/etc/webhook",
      WEBHOOK_HOST: host,
      WEBHOOK_PORT = 9443,
    } = process.env;
    addController(manager);
    manager.add(new WebhookServer(webhooks, { certDir, host, port: Number(WEBHOOK_PORT) }));
  },
};
