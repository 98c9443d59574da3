import type { Registry } from "prom-client";
import type { CacheOptions } from "../../cache/informer-cache.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import type { OwnCertificate } from "../certificate/own-certificate.js";
import { checkPositive } from "../errors.js";
import { ELECTION_OPTIONS, type LeaderElectionOptions } from "../leader/elector.js";
import { type ControllerTuning, TUNING_OPTIONS } from "../reconcile/plan.js";

/** Where an HTTP endpoint listens. */
export interface ListenOptions {
  /** 0 picks a free one, which `manager.ports` then gives. */
  port: number;
  /** Every interface by default, as the kubelet and Prometheus need. */
  host?: string | undefined;
}

/** A Manager's `metrics`. */
export interface MetricsOptions extends ListenOptions {
  /** Your own registry, to which the Manager adds its series. */
  registry?: Registry | undefined;
  /** Serves them over TLS, and only to callers whom the cluster lets `get` the path `/metrics`. */
  secure?: boolean | undefined;
  /** The folder of `tls.crt` and `tls.key`, in place of the Manager's `certificate`. */
  certDir?: string | undefined;
}

/** A Manager's `leaderElection`. */
export interface ManagerElectionOptions extends Partial<LeaderElectionOptions> {
  /** Divides the objects into this many shards, up to 256, and has every replica work on its share. */
  shards?: number | undefined;
}

/** Options of a `Manager`. */
export interface ManagerOptions {
  /** Names the operator: its field manager, its Events' source, its Lease and its roles. */
  name: string;
  /** Runs controllers on one replica at a time or, with `shards`, each object on one. Off by default. */
  leaderElection?: boolean | ManagerElectionOptions | undefined;
  /** The defaults of every informer. Its `namespace` or `namespaceSelector` also narrows the RBAC rules. */
  cache?: CacheOptions | undefined;
  /** Serves `/healthz` and `/readyz`. Off by default. */
  health?: ListenOptions | undefined;
  /** Serves `/metrics`, from your own `registry` if you give one. Off by default. */
  metrics?: MetricsOptions | undefined;
  /** A certificate to issue and renew, for secure metrics and for any server that is given it. */
  certificate?: OwnCertificate | undefined;
  /** False records no Events, and leaves them out of the RBAC rules. */
  events?: boolean | undefined;
  /** Settings by controller name, which replace those in the code. */
  controllers?: Readonly<Record<string, ControllerTuning>> | undefined;
  /** How long the first lists may take before `run` rejects. Two minutes by default. */
  cacheSyncTimeoutMs?: number | undefined;
  /** How long work may take to end after a stop. 25,000 by default, within a pod's usual 30 s. */
  shutdownTimeoutMs?: number | undefined;
}

const MANAGER_OPTIONS: OptionNames<ManagerOptions & { setup: unknown }> = {
  name: true,
  leaderElection: true,
  cache: true,
  health: true,
  metrics: true,
  certificate: true,
  events: true,
  controllers: true,
  cacheSyncTimeoutMs: true,
  shutdownTimeoutMs: true,
  // An `Operator` is given to a Manager whole.
  setup: true,
};
const LISTEN_OPTIONS: OptionNames<ListenOptions> = { port: true, host: true };

/** Refuses what a Manager cannot use. The cache and the elector check the values of their own options. */
export function checkManagerOptions(options: ManagerOptions): void {
  checkOptions<ManagerOptions>("Manager", options, MANAGER_OPTIONS);
  const { name, leaderElection, health, metrics, controllers = {} } = options;
  if (!name) throw new TypeError("A Manager needs a name");
  checkPositive("cacheSyncTimeoutMs", options.cacheSyncTimeoutMs);
  checkPositive("shutdownTimeoutMs", options.shutdownTimeoutMs);
  // The text "false", as from an environment variable, would turn it on.
  if (leaderElection && leaderElection !== true && typeof leaderElection !== "object")
    throw new TypeError("A Manager's leaderElection must be true, false or an object");
  if (leaderElection && leaderElection !== true)
    checkOptions("Manager's leaderElection", leaderElection, { ...ELECTION_OPTIONS, shards: true });
  if (health) checkOptions("Manager's health", health, LISTEN_OPTIONS);
  if (metrics) checkMetrics(metrics, options);
  for (const [controller, tuning] of Object.entries(controllers))
    checkOptions(`Manager's controllers.${controller}`, tuning, TUNING_OPTIONS);
}

function checkMetrics(metrics: MetricsOptions, { certificate, health }: ManagerOptions): void {
  const known = { ...LISTEN_OPTIONS, registry: true, secure: true, certDir: true } as const;
  checkOptions("Manager's metrics", metrics, known);
  const { secure, certDir, port } = metrics;
  if (secure === undefined && certDir)
    throw new TypeError("A Manager's metrics.certDir is used only with metrics.secure");
  if (secure && !certDir && !certificate)
    throw new TypeError("Secure metrics need a certDir, or the Manager's certificate");
  if (secure && port !== 0 && port === health?.port)
    throw new TypeError(`Secure metrics cannot share port ${port} with the probes`);
}
