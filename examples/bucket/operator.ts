import type { Operator } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { buckets } from "../../generated/bucket/s3.example.com/v1/index.js";
import { cleaner, managed, onError, type Options, reconciler } from "./reconcile.js";

/** The Manager's options. */
export const identity = { name: "bucket", leaderElection: true };

/** Keeps a bucket in the store for each Bucket. Its RBAC follows from this. */
export function bucketOperator(options: Options): Operator {
  // After an outage of any length, each Bucket is tried again within one poll.
  const backoff = { initialMs: Math.min(500, options.pollMs), maxMs: options.pollMs };
  return {
    ...identity,
    setup(manager) {
      manager
        .controller(buckets, { backoff, timeoutMs: 120_000 })
        .owns(configMaps, { labelSelector: managed })
        .allow(buckets, ["patch"])
        .finalizer("s3.example.com/bucket", cleaner(options))
        .onError(onError)
        .reconcile(reconciler(options));
    },
  };
}
