import type * as Prometheus from "prom-client";
import { loadPrometheus, sharedFamily, TENFOLD_BUCKETS } from "../util/metrics.js";

/** How a review ended. A handler that threw or timed out has `failed`. */
export type Outcome = "allowed" | "denied" | "converted" | "failed";

/** What is counted of an answer. */
export interface Counted {
  readonly code: number;
  /** Present on the answer to a review. */
  readonly outcome?: Outcome;
  /** An admission handler threw, which is what Go counts as a panic. */
  readonly threw?: boolean;
}

/** Counts a request to a webhook. Returns the function to call when it is answered. */
export type Meter = (path: string) => (answer: Counted) => void;

interface Tally {
  inFlight: number;
  readonly code: Map<number, number>;
  readonly outcome: Map<Outcome, number>;
}

/** What all the servers on one registry count. */
interface Family {
  readonly tallies: Map<string, Tally>;
  readonly latency: Prometheus.Histogram;
  readonly panics: Prometheus.Counter;
}

const PREFIX = "controller_runtime_webhook";
const REQUESTS = `${PREFIX}_requests_total`;

/** Reports one server under controller-runtime's names, with one more for outcomes, which it lacks. */
export async function createMeter(
  registry: Prometheus.Registry,
  paths: Iterable<string>,
): Promise<Meter> {
  const prometheus = await loadPrometheus();
  const family = sharedFamily(registry, REQUESTS, () => register(prometheus, registry));
  const { tallies, latency, panics } = family;

  function tallyOf(path: string): Tally {
    let tally = tallies.get(path);
    if (!tally) {
      // A series that starts at zero has a rate from its first increment on.
      const code = new Map([200, 500].map((each) => [each, 0]));
      tallies.set(path, (tally = { inFlight: 0, code, outcome: new Map() }));
    }
    return tally;
  }
  for (const path of paths) tallyOf(path);

  return (webhook) => {
    const tally = tallyOf(webhook);
    const started = performance.now();
    tally.inFlight++;
    return ({ code, outcome, threw }) => {
      tally.inFlight--;
      latency.observe({ webhook }, (performance.now() - started) / 1000);
      increment(tally.code, code);
      if (outcome) increment(tally.outcome, outcome);
      if (threw) panics.inc();
    };
  };
}

function increment<Key>(counts: Map<Key, number>, key: Key): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}

function register(
  { Counter, Gauge, Histogram }: Omit<typeof Prometheus, "default">,
  registry: Prometheus.Registry,
): Family {
  const tallies: Family["tallies"] = new Map();
  const about = (
    name: string,
    help: string,
    ...labelNames: string[]
  ): Prometheus.CounterConfiguration<string> => ({ name, help, labelNames, registers: [registry] });

  // prom-client checks and hashes labels at each update, so counts reach it only when it is scraped.
  function collected(
    Metric: typeof Counter | typeof Gauge,
    options: Prometheus.CounterConfiguration<string>,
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

  collected(
    Counter,
    about(REQUESTS, "Requests, by HTTP status.", "webhook", "code"),
    countsBy("code"),
  );
  collected(
    Counter,
    about("kubeloom_webhook_reviews_total", "Reviews, by outcome.", "webhook", "outcome"),
    countsBy("outcome"),
  );
  collected(Gauge, about(`${PREFIX}_requests_in_flight`, "Requests being served.", "webhook"), () =>
    [...tallies].map(([webhook, { inFlight }]) => [{ webhook }, inFlight]),
  );
  const latency = new Histogram({
    name: `${PREFIX}_latency_seconds`,
    help: "The time from a request to its answer.",
    labelNames: ["webhook"],
    buckets: TENFOLD_BUCKETS,
    registers: [registry],
  });
  const panics = new Counter(about(`${PREFIX}_panics_total`, "Admission handlers that threw."));
  return { tallies, latency, panics };
}
