import type { Cached, Condition } from "kubeloom";
import { condition, findCondition } from "kubeloom/controller";
import type { Bucket } from "../../generated/bucket/s3.example.com/v1/index.js";
import type { RemoteBucket, Tags } from "./store.js";
import { OWNER } from "./tags.js";

/**
 * The one name under which a bucket is ever made for this object. The apiserver chooses the UID,
 * so no copy has the same name, and a crash cannot lose it.
 */
export function ownName({ metadata: { name, uid } }: Cached<Bucket>): string {
  return `k8s-${name.slice(0, 26)}-${uid.replaceAll("-", "")}`;
}

/** The condition that an object has from just before its lost bucket is made again until that is tagged. */
export function creating(bucket: Cached<Bucket>): Condition {
  const message = "The bucket is gone, and an empty one is being made";
  return condition(bucket, { type: "Creating", status: true, reason: "Lost", message });
}

/** Whether an earlier reconcile left that condition. */
export function isCreating(bucket: Cached<Bucket>): boolean {
  return findCondition(bucket, "Creating") !== undefined;
}

/** Whether an existing bucket, which has these tags, is this object's to change and delete. */
export async function owns(
  bucket: Cached<Bucket>,
  remote: RemoteBucket,
  tags: Tags,
  justCreated = false,
): Promise<boolean> {
  if (tags.has(OWNER)) return tags.get(OWNER) === bucket.metadata.uid;
  // Creating and tagging are two calls, so an untagged bucket may be ours, but only between the two.
  const isPublished = remote.name === bucket.spec.bucketName;
  const isUnfinished = !isPublished || justCreated || isCreating(bucket);
  return remote.name === ownName(bucket) && isUnfinished && (await remote.isEmpty());
}
