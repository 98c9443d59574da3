import { type ListenOptions, runOperator } from "kubeloom/controller";
import { WebhookServer } from "kubeloom/webhook";
import { operator, webhooks } from "./operator.js";

// The Deployment and `npm run dev` set these. Without them, no port is opened.
const { HEALTH_PORT, METRICS_PORT, WEBHOOK_PORT, WEBHOOK_CERT_DIR, BIND_ADDRESS } = process.env;

const listenOn = (port: string | undefined): ListenOptions | undefined =>
  port ? { port: Number(port), host: BIND_ADDRESS } : undefined;

await runOperator({
  ...operator,
  health: listenOn(HEALTH_PORT),
  metrics: listenOn(METRICS_PORT),
  setup(manager) {
    if (WEBHOOK_CERT_DIR) {
      const options = { ...listenOn(WEBHOOK_PORT ?? "9443"), certDir: WEBHOOK_CERT_DIR };
      manager.add(new WebhookServer(webhooks, options));
    }
    return operator.setup(manager);
  },
});
