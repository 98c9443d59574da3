import type { Registry } from "prom-client";
import { loadPrometheus, sharedFamily } from "../../util/metrics.js";

/** What a request is counted under. All but `verb` are empty unless it names something that is served. */
export type RequestLabels = Record<(typeof LABELS)[number], string>;

/** Counts a request. Returns the function to call with its status when it has ended. */
export type Meter = (labels: RequestLabels) => (code: number) => void;

const LABELS = ["verb", "group", "version", "resource", "subresource"] as const;
const REQUESTS = "apiserver_request_total";
const SECONDS = [0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.5, 2, 3, 5, 10, 20, 30, 60];

/** Reports requests under the names that Kubernetes' own servers use. */
export async function createMeter(registry: Registry): Promise<Meter> {
  const { Counter, Gauge, Histogram } = await loadPrometheus();
  return sharedFamily<Meter>(registry, REQUESTS, () => {
    const common = { labelNames: LABELS, registers: [registry] };
    const requests = new Counter({
      ...common,
      name: REQUESTS,
      help: "Requests that have ended, by HTTP status.",
      labelNames: [...LABELS, "code"],
    });
    const duration = new Histogram({
      ...common,
      name: "apiserver_request_duration_seconds",
      help: "The time from a request to the end of its answer, watches aside.",
      buckets: SECONDS,
    });
    const watches = new Gauge({
      ...common,
      name: "apiserver_longrunning_requests",
      help: "Open watches.",
    });
    const inFlight = new Gauge({
      name: "apiserver_current_inflight_requests",
      help: "Requests being served, watches aside.",
      registers: [registry],
    });
    return (labels) => {
      const isWatch = labels.verb === "WATCH";
      const open = isWatch ? watches.labels(labels) : inFlight;
      const stopTimer = isWatch ? undefined : duration.startTimer(labels);
      open.inc();
      return (code) => {
        open.dec();
        stopTimer?.();
        requests.inc({ ...labels, code });
      };
    };
  });
}
