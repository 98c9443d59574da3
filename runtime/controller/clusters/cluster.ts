import type { CacheOptions, InformerCache } from "../../cache/informer-cache.js";
import type { Connection } from "../../client/connection.js";
import type { EventRecorder } from "../events/recorder.js";

/** Stands for every cluster that was added to the Manager, or will be. */
export const ALL_CLUSTERS: unique symbol = Symbol.for("kubeloom.ALL_CLUSTERS");

/** Which clusters to watch. A name, or a cluster's, holds for whichever cluster has it, now or later. */
export type ClusterChoice = Cluster | string | typeof ALL_CLUSTERS;

/** Options of `manager.addCluster`. */
export interface ClusterOptions {
  /** The defaults of its informers. Those of the Manager's own cluster do not apply. */
  cache?: CacheOptions | undefined;
}

/** A cluster that a Manager works with besides its own. */
export interface Cluster {
  /** The name that it was added under. */
  readonly name: string;
  /** The connection that is in force. Its requests end when the cluster is removed. */
  readonly connection: Connection;
  /** Pass it to a `SharedInformerFactory` for typed listers. The Manager's start does not wait for them. */
  readonly cache: InformerCache;
  /** Records Events about its objects, in that cluster. */
  readonly events: EventRecorder;
  /** Why it cannot be used, while it is unreachable and once it is removed. */
  readonly error: Error | undefined;
  /** Goes on over another connection, as when credentials are replaced. No change is missed. */
  replace(connection: Connection): void;
  /** Ends its watches and requests, which is not the deletion of its objects. Closing its connection is up to you. */
  remove(): Promise<void>;
}
