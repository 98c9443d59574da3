import type { Registry } from "prom-client";
import type { CertificateFiles } from "./certificates.js";

/** How a review ended. A handler that threw or timed out has `failed`. */
export type Outcome = "allowed" | "denied" | "converted" | "failed";

/** Counts a request to a webhook. Returns the function to call when it is answered. */
export type Meter = (path: string) => (code: number, outcome: Outcome | undefined) => void;

interface About {
  name: string;
  help: string;
  labelNames: string[];
  registers: Registry[];
}

interface Tally {
  inFlight: number;
  readonly code: Map<number, number>;
  readonly outcome: Map<Outcome, number>;
}

function increment<Key>(counts: Map<Key, number>, key: Key): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}

/** Registers controller-runtime's webhook metrics, and one for outcomes, which it lacks. */
export async function createMeter(registry: Registry, files: CertificateFiles): Promise<Meter> {
  const { Counter, Gauge, Histogram } = await import("prom-client");
  const about = (name: string, help: string, ...labelNames: string[]): About => {
    // Another server may have used this registry before.
    registry.removeSingleMetric(name);
    return { name, help, labelNames, registers: [registry] };
  };
  const tallies = new Map<string, Tally>();

  // prom-client checks and hashes labels at each update, so counts reach it only when it is scraped.
  function collected(
    Metric: typeof Counter | typeof Gauge,
    options: About,
    values: () => (readonly [labels: Record<string, string | number>, value: number])[],
  ): void {
    const metric = new Metric({
      ...options,
      collect(): void {
        metric.reset();
        for (const [labels, value] of values()) metric.inc(labels, value);
      },
    });
  }
  const countsBy = (label: "code" | "outcome") => () =>
    [...tallies].flatMap(([webhook, tally]) =>
      [...tally[label]].map(([key, count]) => [{ webhook, [label]: key }, count] as const),
    );

  const prefix = "controller_runtime_webhook";
  const certificate = "certwatcher_read_certificate";
  collected(
    Counter,
    about(`${prefix}_requests_total`, "Requests, by HTTP status.", "webhook", "code"),
    countsBy("code"),
  );
  collected(
    Counter,
    about("kubeloom_webhook_reviews_total", "Reviews, by outcome.", "webhook", "outcome"),
    countsBy("outcome"),
  );
  collected(Gauge, about(`${prefix}_requests_in_flight`, "Requests being served.", "webhook"), () =>
    [...tallies].map(([webhook, { inFlight }]) => [{ webhook }, inFlight]),
  );
  collected(Counter, about(`${certificate}_total`, "Reads of a changed certificate."), () => [
    [{}, files.reads.total],
  ]);
  collected(Counter, about(`${certificate}_errors_total`, "Reads of an unusable one."), () => [
    [{}, files.reads.failed],
  ]);
  const latency = new Histogram(
    about(`${prefix}_latency_seconds`, "The time from a request to its answer.", "webhook"),
  );

  return (webhook) => {
    let tally = tallies.get(webhook);
    if (!tally)
      tallies.set(webhook, (tally = { inFlight: 0, code: new Map(), outcome: new Map() }));
    const started = performance.now();
    tally.inFlight++;
    return (code, outcome) => {
      tally.inFlight--;
      latency.observe({ webhook }, (performance.now() - started) / 1000);
      increment(tally.code, code);
      if (outcome) increment(tally.outcome, outcome);
    };
  };
}
