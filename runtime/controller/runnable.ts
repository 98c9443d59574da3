import type { Registry } from "prom-client";
import type { Connection } from "../client/connection.js";
import type { Logger } from "../util/logger.js";

/** What a Manager lends to a `Runnable` while it runs. */
export interface RunContext {
  /** Where the task reports. */
  readonly logger: Logger;
  /** The Manager's connection. */
  readonly connection?: Connection | undefined;
  /** The registry behind `/metrics`. It is absent when metrics are off. */
  readonly registry: Registry | undefined;
}

/** A task that lives as long as its Manager, such as a server or a poller. */
export interface Runnable {
  /** Names it in logs and in `/readyz`. */
  readonly name?: string | undefined;
  /** Whether it runs only on the leader. True by default, unless it is `early`. */
  readonly needsLeadership?: boolean | undefined;
  /**
   * Starts it before the caches and stops it after everything else, on every replica. A webhook
   * server needs that, because the apiserver calls it to answer the Manager's own requests.
   */
  readonly early?: boolean | undefined;
  /** Works until `signal` aborts. It may finish sooner; a rejection stops the Manager. */
  run(signal: AbortSignal, context: RunContext): Promise<void>;
  /** Whether it can serve. While this is false, `/readyz` fails. */
  isReady?(): boolean;
}
