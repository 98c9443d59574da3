import type { InformerCache } from "../../cache/informer-cache.js";
import type { SharedInformer } from "../../cache/shared-informer.js";
import type { Backoff } from "../../util/backoff.js";
import type { Named } from "../../meta/keys.js";
import type { Cached } from "../../meta/views.js";
import type { OptionNames } from "../../util/options.js";
import type { ALL_CLUSTERS } from "../clusters/cluster.js";
import type { KeyContext, Outcome, ReconcileContext } from "../context.js";
import type { Predicate } from "../predicates.js";

/** An object to reconcile: its key, or the object itself. */
export type Target = string | Named;

/** What a mapping function gives. */
export type Targets = Target | readonly Target[] | undefined;

/** Reports what to reconcile from outside the cluster, until `signal` aborts. A rejection stops the Manager. */
export type Source = (enqueue: (targets: Targets) => void, signal: AbortSignal) => unknown;

/** How hard a controller works. */
export interface ControllerTuning {
  /** How many objects are reconciled at once. 10 by default. */
  concurrency?: number | undefined;
  /** When a reconcile is aborted and counts as failed. Ten minutes by default; `Infinity` for never. */
  timeoutMs?: number | undefined;
  /** The delay before a retry. By default 5 ms, doubling up to 1,000 s. */
  backoff?: Backoff | undefined;
}

/** @internal */
export const TUNING_OPTIONS: OptionNames<ControllerTuning> = {
  concurrency: true,
  timeoutMs: true,
  backoff: true,
};

/** An informer whose changes lead to reconciles. */
export interface Watch {
  readonly informer: SharedInformer;
  readonly predicate: Predicate | undefined;
  readonly map: (object: Cached, cluster: string) => Targets | Promise<Targets>;
  /** The added cluster that the informer is of. */
  readonly cluster?: string;
}

/** A kind that is watched or read in added clusters, each of which gets an informer when it comes. */
export interface KindElsewhere {
  readonly cluster: string | typeof ALL_CLUSTERS;
  informerIn(cache: InformerCache): SharedInformer;
  /** Absent if it is only read. */
  readonly trigger: Pick<Watch, "predicate" | "map"> | undefined;
}

/** A reconciler or a clean-up. */
export type ObjectHandler = (object: Cached, context: ReconcileContext) => Outcome;

/** All that was declared of one controller. */
export interface Plan {
  readonly name: string;
  readonly tuning: ControllerTuning;
  /** Keeps the informers that it uses, until it is stopped. */
  readonly cache: InformerCache;
  readonly primary: Watch;
  readonly watches: Watch[];
  /** The informers behind cached reads, in order of preference. */
  readonly reads: SharedInformer[];
  /** The informers of its children. */
  readonly owned: SharedInformer[];
  readonly elsewhere: KindElsewhere[];
  readonly sources: Source[];
  readonly finalizers: Map<string, ObjectHandler>;
  onError?: (object: Cached, error: Error, context: ReconcileContext) => void | Promise<void>;
  reconcile?: ObjectHandler;
  reconcileKey?: (key: string, context: KeyContext) => Outcome;
}

/** The informers that a controller declared, in order of preference for reads. */
export function informersOf({ primary, reads, watches }: Plan): SharedInformer[] {
  return [...new Set([primary.informer, ...reads, ...watches.map(({ informer }) => informer)])];
}
