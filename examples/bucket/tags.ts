import { createHash } from "node:crypto";
import { type Cached, keyOf } from "kubeloom";
import type { Bucket } from "../../generated/bucket/s3.example.com/v1/index.js";
import type { Tags } from "./store.js";

/** The UID of the Bucket that a bucket belongs to. */
export const OWNER = "s3.example.com/owner";
/** That Bucket's namespace and name, for people who find a bucket that was kept. */
const OBJECT = "s3.example.com/object";
/** Which tags came from the spec. It is written in the same call as they are, so it is never stale. */
const KEYS = "s3.example.com/keys";

/** Short enough that twenty fit in a tag's value. */
const digest = (key: string): string => createHash("sha256").update(key).digest("hex").slice(0, 11);

/** The tags that a bucket should have: the spec's, the operator's, and those that others added. */
export function desiredTags(bucket: Cached<Bucket>, actual: Tags): Tags {
  const fromSpec = new Set(actual.get(KEYS)?.split(" "));
  const others = [...actual].filter(([key]) => key !== KEYS && !fromSpec.has(digest(key)));
  const wanted = Object.entries(bucket.spec.tags ?? {});
  const digests = wanted.map(([key]) => digest(key)).toSorted();
  const tags = new Map([...others, ...wanted]);
  if (digests.length > 0) tags.set(KEYS, digests.join(" "));
  return ownedTags(bucket, tags);
}

/** These tags, and those that say whose bucket it is. */
export function ownedTags(bucket: Cached<Bucket>, tags: Tags): Tags {
  return new Map(tags).set(OWNER, bucket.metadata.uid).set(OBJECT, keyOf(bucket));
}
