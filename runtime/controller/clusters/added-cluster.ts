import type { InformerCache } from "../../cache/informer-cache.js";
import { Connection } from "../../client/connection.js";
import { messageOf } from "../../util/errors.js";
import { type Logger, withFields } from "../../util/logger.js";
import { checkOptions } from "../../util/options.js";
import { LinkedAbort } from "../../util/signals.js";
import { ClusterUnavailableError } from "../errors.js";
import type { EventRecorder } from "../events/recorder.js";
import { ClusterState, type Oversight } from "../manager/cluster.js";
import type { Freshness } from "../reconcile/reads/freshness.js";
import type { Cluster, ClusterOptions } from "./cluster.js";
import { Reachability } from "./reachability.js";

/** What a cluster needs of the Manager that it was added to. */
export interface ClusterHost {
  /** The source that Events name. */
  readonly component: string;
  readonly recordsEvents: boolean;
  readonly logger: Logger;
  /** What failed there may work now. */
  onRenewed(cluster: AddedCluster): void;
  onRemoved(cluster: AddedCluster): void;
}

/** A cluster that was added to a Manager. Its cache outlives any one connection to it. */
export class AddedCluster implements Cluster {
  readonly name: string;
  readonly #host: ClusterHost;
  readonly #logger: Logger;
  readonly #state: ClusterState;
  readonly #removed = new AbortController();
  #available = new AbortController();
  #reachability!: Reachability;
  #oversight: Oversight | undefined;
  #endOversight: (() => void) | undefined;
  #lifetime: AbortSignal | undefined;
  #running: Promise<void> | undefined;

  constructor(name: string, connection: Connection, options: ClusterOptions, host: ClusterHost) {
    checkOptions("addCluster()", options, { cache: true });
    this.name = name;
    this.#host = host;
    this.#logger = withFields(host.logger, { cluster: name });
    this.#state = new ClusterState(this.#watchOver(connection), host.component, options.cache);
    this.cache.logTo(this.#logger);
  }

  get connection(): Connection {
    return this.#state.connection;
  }

  get cache(): InformerCache {
    return this.#state.cache;
  }

  get events(): EventRecorder {
    return this.#state.events;
  }

  get freshness(): Freshness {
    return this.#state.freshness;
  }

  get error(): Error | undefined {
    return this.available.reason as Error | undefined;
  }

  /** Aborts when it is found unreachable, so that no worker waits for it, and when it is removed. */
  get available(): AbortSignal {
    return this.#available.signal;
  }

  replace(given: Connection): void {
    this.#removed.signal.throwIfAborted();
    const former = this.#reachability;
    const connection = this.#watchOver(given);
    former.end();
    this.#state.reconnect(connection);
    this.oversee(this.#oversight);
    this.#renew();
  }

  async remove(): Promise<void> {
    if (!this.#removed.signal.aborted) {
      const error = new ClusterUnavailableError(this.name, "it was removed");
      this.#available.abort(error);
      // An earlier abort would hide this reason.
      this.#available = this.#removed;
      this.#removed.abort(error);
      this.oversee(undefined);
      this.#host.onRemoved(this);
    }
    await this.#running;
  }

  /** Ties the clients and listers that users made to their reconciles or, given nothing, unties them. */
  oversee(oversight: Oversight | undefined): void {
    this.#endOversight?.();
    this.#oversight = oversight;
    this.#endOversight = oversight && this.#state.oversee(oversight, this.name);
  }

  /** Resolves once `signal` has aborted or it was removed, and its work has stopped. */
  run(signal: AbortSignal): Promise<void> {
    const lifetime = new LinkedAbort(signal, this.#removed.signal);
    this.#lifetime = lifetime.signal;
    this.#reachability.start(lifetime.signal);
    const sending = this.#host.recordsEvents ? this.events.run(lifetime.signal) : undefined;
    const work = Promise.all([this.cache.run(lifetime.signal), sending]);
    return (this.#running = work.then(() => lifetime.unlink()));
  }

  /** The connection as this cluster uses it. */
  #watchOver(connection: Connection): Connection {
    if (!(connection instanceof Connection))
      throw new TypeError(`Cluster ${this.name} needs a connection, such as await connect() gives`);
    this.#reachability = new Reachability(connection, {
      onLost: (cause) => {
        const error = new ClusterUnavailableError(this.name, messageOf(cause), { cause });
        this.#logger.warn({}, error.message);
        this.#available.abort(error);
      },
      onBack: () => {
        this.#logger.info({}, `Cluster ${this.name} answers again`);
        this.#renew();
      },
    });
    if (this.#lifetime) this.#reachability.start(this.#lifetime);
    const middleware = [this.#reachability.middleware];
    return connection.with({ middleware, signal: this.#removed.signal });
  }

  #renew(): void {
    if (this.available.aborted) this.#available = new AbortController();
    this.#host.onRenewed(this);
  }
}
