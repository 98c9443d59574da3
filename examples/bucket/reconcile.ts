import { isDeepStrictEqual } from "node:util";
import type { Cached } from "kubeloom";
import { condition, type ErrorHandler, type Reconciler } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { type Bucket, buckets } from "../../generated/bucket/s3.example.com/v1/index.js";
import { ownName, owns } from "./ownership.js";
import { type RemoteBucket, type Store, StoreError, type Tags } from "./store.js";
import { desiredTags, OWNER } from "./tags.js";

/** The store, and how often to look at it: S3 has no watch. */
export interface Options {
  readonly store: Store;
  readonly pollMs: number;
}

/** Makes the bucket, or repairs it, and says where it is. */
export function reconciler({ store, pollMs }: Options): Reconciler<typeof buckets> {
  return async (bucket, context) => {
    const { name, namespace, uid } = bucket.metadata;
    const remote = store.bucket(bucket.spec.bucketName ?? ownName(bucket), context.signal);
    const report = async (reason: string, message: string) => {
      await context.pruneOwned();
      await context.applyStatus(ready(bucket, reason, message));
      return { requeueAfterMs: pollMs };
    };

    let tags = await remote.tags();
    if (!tags && !bucket.spec.bucketName) {
      await remote.create();
      tags = await remote.tags();
    }
    if (!tags) return report("Missing", `S3 has no bucket ${remote.name}`);
    if (!(await owns(bucket, remote, tags))) {
      const remedy = `To hand it over, set its tag ${OWNER} to ${uid}`;
      return report("NotOwned", `The bucket ${remote.name} is not this object's. ${remedy}`);
    }

    await syncTags(bucket, remote, tags);
    if (!bucket.spec.bucketName) {
      // With the UID, the patch cannot reach a successor of the same name.
      const binding = { metadata: { uid }, spec: { bucketName: remote.name } };
      bucket = await context.connection.client(buckets, namespace).patch(name, binding);
    }

    const isVersioned = (await remote.versioning()) === "Enabled";
    if (isVersioned !== bucket.spec.versioning)
      await remote.setVersioning(bucket.spec.versioning ? "Enabled" : "Suspended");

    await context.applyOwned(configMaps, {
      metadata: { name: `${name}-bucket`, labels: managed },
      data: {
        BUCKET_NAME: remote.name,
        BUCKET_ENDPOINT: store.endpoint,
        BUCKET_REGION: store.region,
      },
    });
    return report("Available", "The bucket matches the spec");
  };
}

/** Keeps or deletes the bucket, as the policy says. */
export function cleaner({ store, pollMs }: Options): Reconciler<typeof buckets> {
  return async (bucket, context) => {
    const { name, namespace, uid } = bucket.metadata;
    const { bucketName = ownName(bucket), deletionPolicy } = bucket.spec;
    // A published bucket has its tags, so keeping it works during an outage too.
    if (deletionPolicy === "Retain" && bucket.spec.bucketName === ownName(bucket)) return undefined;

    // These differ if the spec names another bucket. One of its own may have been made before that.
    for (const candidate of new Set([ownName(bucket), bucketName])) {
      const remote = store.bucket(candidate, context.signal);
      const tags = await remote.tags();
      if (!tags) continue;
      if (!(await owns(bucket, remote, tags))) {
        context.recordEvent("Warning", "NotOwned", `Left the bucket ${candidate} as it is`);
      } else if (deletionPolicy === "Retain") {
        await syncTags(bucket, remote, tags);
      } else if (!(await remote.isEmpty())) {
        const remedy = "Empty it, or set deletionPolicy to Retain";
        const message = `The bucket ${candidate} holds objects or old versions. ${remedy}`;
        await context.applyStatus(ready(bucket, "NotEmpty", message));
        return { requeueAfterMs: pollMs };
      } else {
        // The policy may have changed while S3 answered, so ask the server and not the cache.
        const latest = await context.connection.client(buckets, namespace).get(name);
        if (latest.metadata.uid !== uid || latest.spec.deletionPolicy !== "Delete")
          return { requeueAfterMs: 0 };
        await remote.delete();
      }
    }
    return undefined;
  };
}

/** Shows a failure in the `Ready` condition. The ConfigMap stays. */
export const onError: ErrorHandler<typeof buckets> = (bucket, error, context) =>
  context.applyStatus(
    ready(bucket, error instanceof StoreError ? "S3Failed" : "Failed", error.message),
  );

/** The label of the ConfigMaps, which keeps all others out of the cache. */
export const managed = { "app.kubernetes.io/managed-by": "bucket" };

async function syncTags(bucket: Cached<Bucket>, remote: RemoteBucket, actual: Tags): Promise<void> {
  const desired = desiredTags(bucket, actual);
  if (!isDeepStrictEqual(desired, actual)) await remote.setTags(desired);
}

function ready(bucket: Cached<Bucket>, reason: string, message: string) {
  const status = reason === "Available";
  return { conditions: [condition(bucket, { type: "Ready", status, reason, message })] };
}
