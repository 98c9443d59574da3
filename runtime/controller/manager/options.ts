import type { Registry } from "prom-client";
import type { CacheOptions } from "../../cache/informer-cache.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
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
  metrics?: (ListenOptions & { registry?: Registry | undefined }) | undefined;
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
  if (metrics) checkOptions("Manager's metrics", metrics, { ...LISTEN_OPTIONS, registry: true });
  for (const [controller, tuning] of Object.entries(controllers))
    checkOptions(`Manager's controllers.${controller}`, tuning, TUNING_OPTIONS);
}
