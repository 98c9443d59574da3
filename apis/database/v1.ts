import type { Condition } from "kubeloom";

/**
 * One PostgreSQL server, with its volume, its password and its Service.
 * @group db.example.com
 * @version v1
 * @shortName db
 * @subresource status
 * @printcolumn name=Ready jsonPath=.status.conditions[?(@.type=="Ready")].status
 * @printcolumn name=Reason jsonPath=.status.conditions[?(@.type=="Ready")].reason
 * @printcolumn name=Age jsonPath=.metadata.creationTimestamp
 */
export interface Database {
  metadata: {
    /**
     * It names a Service, and with a suffix labels pods.
     * @pattern ^[a-z]([-a-z0-9]*[a-z0-9])?$
     * @maxLength 52
     */
    name: string;
  };
  spec: DatabaseSpec;
  status?: DatabaseStatus;
}

/** What to run. */
export interface DatabaseSpec {
  /**
   * The server's image.
   * @minLength 1
   * @maxLength 512
   */
  image: string;
  /**
   * The size of its volume, such as `10Gi`.
   * @pattern ^[1-9][0-9]{0,5}[MGT]i$
   * @maxLength 8
   * @immutable
   */
  storage: string;
  /**
   * The entries of `postgresql.conf`. A change restarts the server.
   * @maxProperties 200
   * @rule self.all(key, key.matches("^[a-z_][a-z0-9_.]*$")) message="a setting's name has only a-z, 0-9, _ and ."
   */
  settings?: Record<string, string>;
  /**
   * Whether a disruption budget keeps the server from being evicted.
   * @default true
   */
  disruptionBudget?: boolean;
  /** A program to run once the server is ready, and again whenever this field changes. */
  migration?: Migration;
}

/** A program that gets `PGHOST`, `PGUSER` and `PGPASSWORD`. */
export interface Migration {
  /** @minLength 1 @maxLength 512 */
  image: string;
  /** @maxItems 100 */
  command?: string[];
}

/** What the controller last saw. */
export interface DatabaseStatus {
  /** The Secret whose key `password` is that of the user `postgres`. */
  secretName?: string;
  /**
   * `Ready` is true once the server runs and its migration has finished.
   * @listType map
   * @listMapKey type
   */
  conditions?: Condition[];
}
