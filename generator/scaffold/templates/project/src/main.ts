import { type ListenOptions, OwnCertificate, runOperator } from "kubeloom/controller";
import { WebhookServer } from "kubeloom/webhook";
import { operator, serving, webhooks } from "./operator.js";

// The Deployment and `npm run dev` set these. Without them, no port is opened.
const { HEALTH_PORT, METRICS_PORT, WEBHOOK_PORT, WEBHOOK_CERT_DIR, BIND_ADDRESS } = process.env;
const { CERTIFICATE_SECRET, METRICS_SERVICE, WEBHOOK_SERVICE, WEBHOOK_CONFIGURATION } = process.env;

const listenOn = (port: string | undefined): ListenOptions | undefined =>
  port ? { port: Number(port), host: BIND_ADDRESS } : undefined;

// It serves the metrics and, unless cert-manager or something else mounts another, the webhooks.
const certificate = new OwnCertificate({
  secret: CERTIFICATE_SECRET,
  services: [METRICS_SERVICE, WEBHOOK_SERVICE].filter((name) => name !== undefined),
  ...(WEBHOOK_SERVICE && { webhooks, webhookConfiguration: WEBHOOK_CONFIGURATION }),
});
const metrics = listenOn(METRICS_PORT);

await runOperator({
  ...operator,
  health: listenOn(HEALTH_PORT),
  metrics: metrics && { ...metrics, secure: serving.secureMetrics },
  certificate: CERTIFICATE_SECRET || (metrics && serving.secureMetrics) ? certificate : undefined,
  setup(manager) {
    if (WEBHOOK_CERT_DIR || WEBHOOK_SERVICE) {
      const tls = WEBHOOK_CERT_DIR ? { certDir: WEBHOOK_CERT_DIR } : { certificate };
      manager.add(new WebhookServer(webhooks, { ...listenOn(WEBHOOK_PORT ?? "9443"), ...tls }));
    }
    return operator.setup(manager);
  },
});
