import { isDeepStrictEqual } from "node:util";
import type { Cached } from "kubeloom";
import { condition, type ErrorHandler, type Reconciler } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { type Bucket, buckets } from "../../generated/bucket/s3.example.com/v1/index.js";
import { creating, isCreating, ownName, owns } from "./ownership.js";
import { type Store, StoreError } from "./store.js";
import { desiredTags, OWNER, ownedTags } from "./tags.js";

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
    const report = async (status: ReturnType<typeof ready>) => {
      await context.pruneOwned();
      await context.applyStatus(status);
      return { requeueAfterMs: pollMs };
    };
    const missing = ready(bucket, "Missing", `S3 has no bucket ${remote.name}`);

    let tags = await remote.tags();
    const isLost = !tags && bucket.spec.bucketName === ownName(bucket);
    if (isLost) {
      // The name is known by now. Without this record, a crash would leave a bucket that anyone could have made.
      await context.applyStatus({ conditions: [...missing.conditions, creating(bucket)] });
      context.recordEvent("Warning", "Lost", `${remote.name} is gone. Making an empty one`);
    }
    if (!tags && remote.name === ownName(bucket)) {
      await remote.create().catch(async (error: unknown) => {
        // A bucket that appears after a refusal is someone else's.
        if (isLost && error instanceof StoreError && error.refused)
          await context.applyStatus(missing);
        throw error;
      });
      tags = await remote.tags();
    }
    if (!tags) return report(missing);
    if (!(await owns(bucket, remote, tags, isLost))) {
      const remedy = `To hand it over, set its tag ${OWNER} to ${uid}`;
      const message = `The bucket ${remote.name} is not this object's. ${remedy}`;
      return report(ready(bucket, "NotOwned", message));
    }

    // The owner tag goes first and alone, because S3 may refuse the spec's tags.
    if (!tags.has(OWNER)) await remote.setTags((tags = ownedTags(bucket, tags)));
    if (isLost || isCreating(bucket)) await context.applyStatus(missing);
    if (!bucket.spec.bucketName) {
      // With the UID, the patch cannot reach a successor of the same name.
      const binding = { metadata: { uid }, spec: { bucketName: remote.name } };
      bucket = await context.connection.client(buckets, namespace).patch(name, binding);
    }

    const isVersioned = (await remote.versioning()) === "Enabled";
    if (isVersioned !== bucket.spec.versioning)
      await remote.setVersioning(bucket.spec.versioning ? "Enabled" : "Suspended");
    const desired = desiredTags(bucket, tags);
    if (!isDeepStrictEqual(desired, tags)) await remote.setTags(desired);

    await context.applyOwned(configMaps, {
      metadata: { name: `${name}-bucket`, labels: managed },
      data: {
        BUCKET_NAME: remote.name,
        BUCKET_ENDPOINT: store.endpoint,
        BUCKET_REGION: store.region,
      },
    });
    return report(ready(bucket, "Available", "The bucket matches the spec"));
  };
}

/** Keeps or deletes the bucket, as the policy says. */
export function cleaner({ store, pollMs }: Options): Reconciler<typeof buckets> {
  return async (bucket, context) => {
    const { name, namespace, uid } = bucket.metadata;
    const { bucketName = ownName(bucket), deletionPolicy } = bucket.spec;
    const keeps = deletionPolicy === "Retain";
    // A published bucket has its tags, so keeping it works during an outage too.
    if (keeps && bucket.spec.bucketName === ownName(bucket) && !isCreating(bucket))
      return undefined;

    // The spec may name another bucket, and one of its own may have been made before that.
    // Keeping that other one takes no call, so a name that S3 refuses cannot hold up the deletion.
    for (const candidate of new Set(keeps ? [ownName(bucket)] : [ownName(bucket), bucketName])) {
      const remote = store.bucket(candidate, context.signal);
      const tags = await remote.tags();
      if (!tags) continue;
      if (!(await owns(bucket, remote, tags))) {
        context.recordEvent("Warning", "NotOwned", `Left the bucket ${candidate} as it is`);
      } else if (keeps) {
        if (!tags.has(OWNER)) await remote.setTags(ownedTags(bucket, tags));
      } else if (!(await remote.isEmpty())) {
        const remedy = "Empty it, or set deletionPolicy to Retain";
        const message = `The bucket ${candidate} holds objects, old versions or uploads. ${remedy}`;
        await context.applyStatus(ready(bucket, "NotEmpty", message));
        return { requeueAfterMs: pollMs };
      } else {
        // The policy may have changed while S3 answered, so ask the server and not the cache.
        const latest = await context.connection.client(buckets, namespace).get(name);
        const isWanted = latest.metadata.uid === uid && latest.spec.deletionPolicy === "Delete";
        // That answer can take long, and some servers delete what has been written meanwhile.
        if (!isWanted || !(await remote.isEmpty())) return { requeueAfterMs: 0 };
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

function ready(bucket: Cached<Bucket>, reason: string, message: string) {
  const status = reason === "Available";
  return { conditions: [condition(bucket, { type: "Ready", status, reason, message })] };
}
