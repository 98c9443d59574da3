import type * as Prometheus from "prom-client";
import type { ObservedRequest } from "../../client/observer.js";
import { loadPrometheus, sharedFamily, TENFOLD_BUCKETS } from "../../util/metrics.js";
import type { QueueMetrics, WorkQueue } from "../../workqueue/work-queue.js";
import { type Claim, Labels } from "./metric-labels.js";

/** How a reconcile ended. `terminal` counts as an `error` too. */
export type ResultLabel = "success" | "requeue" | "requeue_after" | "error" | "terminal";

/** Hears what one controller and its queue do. */
export interface ControllerMetrics extends QueueMetrics {
  onResult(result: ResultLabel, durationMs: number): void;
  onTimeout(): void;
}

/** How many shards there are, and which of them this replica works on. */
interface ShardFigures {
  readonly count: number;
  readonly held: readonly number[];
}

/** What the gauges of one election read. */
interface Election {
  readonly isLeader: boolean;
  readonly shards: ShardFigures | undefined;
}

/** The Manager's metrics, under controller-runtime's and client-go's names. */
export interface Metrics {
  readonly registry: Prometheus.Registry;
  controller(name: string, concurrency: number, queue: () => WorkQueue): ControllerMetrics;
  /** A controller was stopped by itself, and its series go. */
  forget(controller: string): void;
  onRequest(request: ObservedRequest): void;
  leadership(lease: string, isLeader: () => boolean, shards?: ShardFigures): void;
  /** The Manager has stopped: its gauges fall to zero, and a successor of its name can continue its series. */
  release(): void;
}

/** What all the Managers on one registry report to. */
interface Family extends Pick<Metrics, "onRequest"> {
  controller(label: string, concurrency: number): ControllerMetrics;
  forget(label: string): void;
  readonly controllers: Labels<WorkQueue>;
  readonly elections: Labels<Election>;
}

// The buckets are Go's too, so that histograms of both can be summed.
const RECONCILE_BUCKETS = [
  0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1,
  1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
];
const REQUEST_BUCKETS = [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60];

const RESULT_LABELS = ["success", "error", "requeue", "requeue_after"];
const RESULTS = "controller_runtime_reconcile_total";

/** Loads prom-client, and gives one Manager's metrics in the given registry or a new one. */
export async function loadMetrics(
  given: Prometheus.Registry | undefined,
  manager: string,
  controllers: Iterable<string>,
): Promise<Metrics> {
  const prometheus = await loadPrometheus();
  const registry = given ?? new prometheus.Registry();
  const family = sharedFamily(registry, RESULTS, () => register(prometheus, registry));
  // Claimed now, so that labels follow the order in which Managers are run, not elected.
  const claims = new Map(
    [...controllers].map((name) => [name, family.controllers.claim(manager, name)]),
  );
  let election: Claim<Election> | undefined;
  return {
    registry,
    onRequest: family.onRequest,
    controller(name, concurrency, queue) {
      const claim = claims.get(name) ?? family.controllers.claim(manager, name);
      claims.set(name, claim);
      claim.report(queue);
      return family.controller(claim.label, concurrency);
    },
    forget(name) {
      const claim = claims.get(name);
      if (claims.delete(name) && claim) family.forget(claim.label);
    },
    leadership(lease, isLeader, shards) {
      election = family.elections.claim(manager, lease);
      election.report(() => ({ isLeader: isLeader(), shards }));
    },
    release: () => [...claims.values(), election].forEach((claim) => claim?.release()),
  };
}

function register(
  { Counter, Gauge, Histogram, collectDefaultMetrics }: Omit<typeof Prometheus, "default">,
  registry: Prometheus.Registry,
): Family {
  const registers = [registry];
  if (!registry.getSingleMetric("process_cpu_seconds_total"))
    collectDefaultMetrics({ register: registry });

  const counter = (name: string, help: string, labelNames: string[]): Prometheus.Counter =>
    new Counter({ name, help, labelNames, registers });
  const gauge = (name: string, help: string, labelNames: string[]): Prometheus.Gauge =>
    new Gauge({ name, help, labelNames, registers });
  const histogram = (
    name: string,
    help: string,
    labelNames: string[],
    buckets: number[],
  ): Prometheus.Histogram => new Histogram({ name, help, labelNames, buckets, registers });

  const controllers = new Labels<WorkQueue>();
  const queueGauge = (
    name: string,
    help: string,
    labelNames: string[],
    read: (queue: WorkQueue) => number,
  ): Prometheus.Gauge =>
    new Gauge({
      name,
      help,
      labelNames,
      registers,
      collect() {
        this.reset();
        for (const [controller, queue] of controllers.read())
          this.labels(...labelNames.map(() => controller)).set(queue ? read(queue) : 0);
      },
    });
  const ages = (queue: WorkQueue): number[] =>
    [...queue.working.values()].map((since) => (performance.now() - since) / 1000);

  const own = ["controller"];
  const queued = ["name", "controller"];
  const results = counter(RESULTS, "Reconciles, by result", [...own, "result"]);
  const errors = counter("controller_runtime_reconcile_errors_total", "Failed reconciles", own);
  const terminal = counter(
    "controller_runtime_terminal_reconcile_errors_total",
    "Failed reconciles that are not retried",
    own,
  );
  const timeouts = counter(
    "controller_runtime_reconcile_timeouts_total",
    "Reconciles that timed out",
    own,
  );
  const panics = counter(
    "controller_runtime_reconcile_panics_total",
    "Always 0, as a reconcile that throws counts as an error. Dashboards made for Go expect it",
    own,
  );
  const times = histogram(
    "controller_runtime_reconcile_time_seconds",
    "How long reconciles take",
    own,
    RECONCILE_BUCKETS,
  );
  const workers = gauge(
    "controller_runtime_max_concurrent_reconciles",
    "How many reconciles may run at once",
    own,
  );
  queueGauge(
    "controller_runtime_active_workers",
    "Reconciles that are running",
    own,
    (queue) => queue.working.size,
  );

  const adds = counter("workqueue_adds_total", "Keys that were queued", queued);
  const retries = counter(
    "workqueue_retries_total",
    "Keys that were queued with a delay, after a failure or on request",
    queued,
  );
  const waits = histogram(
    "workqueue_queue_duration_seconds",
    "How long keys wait",
    queued,
    TENFOLD_BUCKETS,
  );
  const works = histogram(
    "workqueue_work_duration_seconds",
    "How long keys are worked on",
    queued,
    TENFOLD_BUCKETS,
  );
  queueGauge("workqueue_depth", "Keys that wait", queued, (queue) => queue.length);
  queueGauge(
    "workqueue_unfinished_work_seconds",
    "The summed age of the work in progress",
    queued,
    (queue) => ages(queue).reduce((sum, age) => sum + age, 0),
  );
  queueGauge(
    "workqueue_longest_running_processor_seconds",
    "The age of the oldest work in progress",
    queued,
    (queue) => Math.max(0, ...ages(queue)),
  );

  const requests = counter("rest_client_requests_total", "Requests to the apiserver", [
    "code",
    "method",
    "host",
  ]);
  const latencies = histogram(
    "rest_client_request_duration_seconds",
    "How long the apiserver takes to answer",
    ["verb", "host"],
    REQUEST_BUCKETS,
  );

  const elections = new Labels<Election>();
  new Gauge({
    name: "leader_election_master_status",
    help: "1 on the leader, 0 on a standby",
    labelNames: ["name"],
    registers,
    collect() {
      for (const [name, election] of elections.read())
        this.set({ name }, election?.isLeader ? 1 : 0);
    },
  });
  const shardGauge = (
    name: string,
    help: string,
    read: (shards: ShardFigures) => number,
  ): unknown =>
    new Gauge({
      name,
      help,
      labelNames: ["name"],
      registers,
      collect() {
        this.reset();
        for (const [name, election] of elections.read())
          if (election?.shards) this.set({ name }, read(election.shards));
      },
    });
  shardGauge(
    "kubeloom_shards",
    "How many shards the objects are divided into",
    ({ count }) => count,
  );
  shardGauge(
    "kubeloom_shards_held",
    "The shards that this replica works on",
    ({ held }) => held.length,
  );

  /** `zero` would erase what an earlier Manager counted. */
  const started = new Set<string>();
  let lastRequest: ObservedRequest | undefined;
  return {
    controllers,
    elections,
    onRequest(request) {
      // Managers that share a connection hear of each of its requests in turn.
      if (request === lastRequest) return;
      const { method, host, status, durationMs } = (lastRequest = request);
      requests.inc({ code: status ?? "<error>", method, host });
      latencies.observe({ verb: method, host }, durationMs / 1000);
    },
    forget(controller) {
      controllers.forget(controller);
      started.delete(controller);
      for (const result of RESULT_LABELS) results.remove({ controller, result });
      for (const each of [errors, terminal, panics, timeouts, times, workers])
        each.remove({ controller });
      for (const each of [adds, retries, waits, works])
        each.remove({ name: controller, controller });
    },
    controller(controller, concurrency) {
      const labels = { controller };
      const queueLabels = { name: controller, controller };
      workers.set(labels, concurrency);
      // A series that starts at zero has a rate from its first increment on.
      for (const result of RESULT_LABELS) results.inc({ controller, result }, 0);
      for (const each of [errors, terminal, panics, timeouts]) each.inc(labels, 0);
      for (const each of [adds, retries]) each.inc(queueLabels, 0);
      if (!started.has(controller)) for (const each of [waits, works]) each.zero(queueLabels);
      started.add(controller);
      return {
        onAdd: () => adds.inc(queueLabels),
        onRetry: () => retries.inc(queueLabels),
        onStart: (waitedMs) => waits.observe(queueLabels, waitedMs / 1000),
        onDone: (workedMs) => works.observe(queueLabels, workedMs / 1000),
        onTimeout: () => timeouts.inc(labels),
        onResult(label, durationMs) {
          const result = label === "terminal" ? "error" : label;
          results.inc({ controller, result });
          times.observe(labels, durationMs / 1000);
          if (result === "error") errors.inc(labels);
          if (label === "terminal") terminal.inc(labels);
        },
      };
    },
  };
}
