import type { Registry } from "prom-client";
import type { CertificateFiles } from "./certificates.js";

/** How a review ended. A handler that threw or timed out has `failed`. */
export type Outcome = "allowed" | "denied" | "converted" | "failed";

/** Counts a request to a webhook. Returns the function to call when it is answered. */
export type Meter = (path: string) => (code: number, outcome: Outcome | undefined) => void;

/** Registers controller-runtime's webhook metrics, and one for outcomes, which it lacks. */
export async function createMeter(registry: Registry, files: CertificateFiles): Promise<Meter> {
  const { Counter, Gauge, Histogram } = await import("prom-client");
  const about = <Label extends string>(name: string, help: string, ...labelNames: Label[]) => {
    // A server that runs again starts its counts afresh.
    registry.removeSingleMetric(name);
    return { name, help, labelNames, registers: [registry] };
  };

  const prefix = "controller_runtime_webhook";
  const requests = new Counter(
    about(`${prefix}_requests_total`, "Requests, by HTTP status.", "webhook", "code"),
  );
  const inFlight = new Gauge(
    about(`${prefix}_requests_in_flight`, "Requests that are being served.", "webhook"),
  );
  const latency = new Histogram(
    about(`${prefix}_latency_seconds`, "The time from a request to its answer.", "webhook"),
  );
  const reviews = new Counter(
    about("kubeloom_webhook_reviews_total", "Reviews, by outcome.", "webhook", "outcome"),
  );
  for (const [count, name, help] of [
    ["total", "certwatcher_read_certificate_total", "Reads of a changed certificate."],
    ["failed", "certwatcher_read_certificate_errors_total", "Reads of an unusable certificate."],
  ] as const) {
    const counter = new Counter({
      ...about(name, help),
      collect(): void {
        counter.reset();
        counter.inc(files.reads[count]);
      },
    });
  }

  return (webhook) => {
    const labels = { webhook };
    const started = performance.now();
    inFlight.inc(labels);
    return (code, outcome) => {
      inFlight.dec(labels);
      latency.observe(labels, (performance.now() - started) / 1000);
      requests.inc({ webhook, code });
      if (outcome) reviews.inc({ webhook, outcome });
    };
  };
}
