import type { Cached } from "kubeloom";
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

/** Whether an existing bucket, which has these tags, is this object's to change and delete. */
export async function owns(
  bucket: Cached<Bucket>,
  remote: RemoteBucket,
  tags: Tags,
): Promise<boolean> {
  if (tags.has(OWNER)) return tags.get(OWNER) === bucket.metadata.uid;
  // Creating and tagging are two calls, so an untagged bucket may be ours. But the name is
  // published only after both. From then on anyone could have made it again, and only the tag counts.
  const unpublished = remote.name === ownName(bucket) && remote.name !== bucket.spec.bucketName;
  return unpublished && (await remote.isEmpty());
}
