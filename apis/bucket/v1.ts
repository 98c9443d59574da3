import type { Condition } from "kubeloom";

/**
 * One S3 bucket, and a ConfigMap that says where it is.
 * @group s3.example.com
 * @version v1
 * @subresource status
 * @printcolumn name=Bucket jsonPath=.spec.bucketName
 * @printcolumn name=Ready jsonPath=.status.conditions[?(@.type=="Ready")].status
 * @printcolumn name=Reason jsonPath=.status.conditions[?(@.type=="Ready")].reason
 * @printcolumn name=Age jsonPath=.metadata.creationTimestamp
 */
export interface Bucket {
  metadata: {
    /**
     * Its start becomes part of the bucket's name.
     * @pattern ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
     * @maxLength 63
     */
    name: string;
  };
  spec: BucketSpec;
  status?: BucketStatus;
}

/** What the bucket should be like. */
export interface BucketSpec {
  /**
   * The bucket's name in S3. Leave it out: the operator sets it once it has made the bucket.
   * A bucket that is named here is used only if its tag `s3.example.com/owner` is this object's UID.
   * @pattern ^[a-z0-9][-.a-z0-9]{1,61}[a-z0-9]$
   * @maxLength 63
   * @immutable
   */
  bucketName?: string;
  /**
   * Whether S3 keeps each version of an object. Turning it off suspends it, and keeps old versions.
   * @default false
   */
  versioning?: boolean;
  /**
   * Tags for the bucket. Those that others add stay.
   * @maxProperties 20
   * @values:maxLength 256
   * @values:pattern ^[\p{L}\p{N} _.:/=+@-]*$
   * @rule self.all(key, key.matches(r"^[\p{L}\p{N} _.:/=+@-]{1,128}$")) message="a tag's key has 1 to 128 letters, digits, spaces and _.:/=+@-"
   * @rule self.all(key, !key.startsWith("aws:") && !key.startsWith("s3.example.com/")) message="keys that start with aws: or s3.example.com/ are reserved"
   */
  tags?: Record<string, string>;
  /**
   * What deleting this object does. `Retain` keeps the bucket. `Delete` deletes it once it is empty.
   * @default "Retain"
   */
  deletionPolicy?: "Retain" | "Delete";
}

/** What the operator last saw. */
export interface BucketStatus {
  /**
   * `Ready` is true while the bucket is this object's and matches the spec.
   * `Creating` is there while a lost bucket is being made again.
   * @listType map
   * @listMapKey type
   */
  conditions?: Condition[];
}
