/** A bucket's tags. */
export type Tags = ReadonlyMap<string, string>;

/** S3's two states of versioning. A bucket that was never versioned has neither. */
export type Versioning = "Enabled" | "Suspended";

/** The calls on one bucket, which need not exist. Each throws a `StoreError` when it fails. */
export interface RemoteBucket {
  readonly name: string;
  /** Gives `undefined` only when the server says that there is no such bucket. */
  tags(): Promise<Tags | undefined>;
  /** Replaces all of them. */
  setTags(tags: Tags): Promise<void>;
  versioning(): Promise<Versioning | undefined>;
  setVersioning(state: Versioning): Promise<void>;
  /** Whether it has no object, old version, delete marker or unfinished upload. */
  isEmpty(): Promise<boolean>;
  /** Success proves nothing about who made it: some servers accept a repeated create. */
  create(): Promise<void>;
  /** Some servers delete its objects too. */
  delete(): Promise<void>;
}

/** As much of S3 as the operator needs. */
export interface Store {
  readonly endpoint: string;
  readonly region: string;
  bucket(name: string, signal: AbortSignal): RemoteBucket;
}

/** A call that failed, or got no answer. Unless it was `refused`, it may still have taken effect. */
export class StoreError extends Error {
  override readonly name = "StoreError";
  /** S3's code, such as `AccessDenied`, or the network's, such as `ECONNREFUSED`. */
  readonly code: string;
  /** Whether S3 answered with a 4xx status. */
  readonly refused: boolean;

  constructor(attempt: string, code: string, status = 0) {
    super(`S3 could not ${attempt}: ${code}`);
    this.code = code;
    this.refused = status >= 400 && status < 500;
  }
}
