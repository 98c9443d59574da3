import type { Registry } from "prom-client";
import type { CacheOptions } from "../../cache/informer-cache.js";
import type { LeaderElectionOptions } from "../leader/elector.js";
import type { ControllerTuning } from "../reconcile/plan.js";

/** Where an HTTP endpoint listens. */
export interface ListenOptions {
  /** 0 picks a free one, which `manager.ports` then gives. */
  port: number;
  /** Every interface by default, as the kubelet and Prometheus need. */
  host?: string | undefined;
}

/** Options of a `Manager`. */
export interface ManagerOptions {
  /** Names the operator: its field manager, its Events' source, its Lease and its roles. */
  name: string;
  /** Runs controllers on one replica at a time. Off by default. */
  leaderElection?: boolean | Partial<LeaderElectionOptions> | undefined;
  /** The defaults of every informer. Its `namespace` also narrows the RBAC rules. */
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
