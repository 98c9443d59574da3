import type { Registration } from "../../cache/informer.js";
import { type CacheOptions, InformerCache } from "../../cache/informer-cache.js";
import { dropManagedFields } from "../../cache/object-preparer.js";
import { connect } from "../../client/connect.js";
import { Connection } from "../../client/connection.js";
import { checksum } from "../../meta/checksum.js";
import { keyOf } from "../../meta/keys.js";
import { parseSelector, type Selector } from "../../meta/selectors.js";
import type { Cached } from "../../meta/views.js";
import { messageOf } from "../../util/errors.js";
import { getField } from "../../util/json.js";
import type { Logger } from "../../util/logger.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import { sleep } from "../../util/signals.js";
import { secrets } from "../secrets.js";
import type { Cluster, ClusterOptions } from "./cluster.js";
import type { Clusters } from "./clusters.js";

/** Options of `manager.addClustersFromSecrets`. */
export interface ClusterSecretsOptions
  extends ClusterOptions, Pick<CacheOptions, "namespaceSelector"> {
  /** Which Secrets hold kubeconfigs. */
  labelSelector: Selector;
  /** Where they are. The operator's own namespace by default, since whoever can write one adds a cluster. */
  namespace?: CacheOptions["namespace"];
  /** The key of the kubeconfig in each. `kubeconfig` by default. */
  key?: string | undefined;
  /** Makes the connection, or refuses by throwing. By default it is `connect({ kubeconfigText })`. */
  connect?:
    ((kubeconfigText: string, secret: Cached) => Connection | Promise<Connection>) | undefined;
}

const OPTIONS: OptionNames<ClusterSecretsOptions> = {
  labelSelector: true,
  namespace: true,
  namespaceSelector: true,
  key: true,
  connect: true,
  cache: true,
};

/** How long a replaced connection stays open, for the requests that are under way on it. */
const DRAIN_MS = 60_000;

interface Entry {
  readonly cluster: Cluster;
  readonly digest: string;
  readonly connection: Connection;
}

/** Keeps one cluster for each of some Secrets, under the Secret's key. */
export class KubeconfigSecrets {
  /** Has synced once the Secrets that were there at the start are clusters. */
  readonly registration: Registration;
  readonly #clusters: Clusters;
  readonly #options: ClusterSecretsOptions;
  readonly #logger: Logger;
  readonly #entries = new Map<string, Entry>();
  readonly #closing = new Set<Promise<void>>();
  readonly #ended = new AbortController();

  constructor(home: InformerCache, clusters: Clusters, options: ClusterSecretsOptions) {
    checkOptions("addClustersFromSecrets()", options, OPTIONS);
    const { labelSelector = "", namespaceSelector } = options;
    const own = namespaceSelector === undefined ? home.connection.namespace : undefined;
    if (parseSelector(labelSelector).length === 0)
      throw new TypeError(
        "addClustersFromSecrets() needs a labelSelector, or every Secret would be a cluster",
      );
    // A mistake in these would otherwise show only with the first Secret.
    void new InformerCache(home.connection, options.cache);
    this.#clusters = clusters;
    this.#options = options;
    this.#logger = home.connection.logger;
    const scope: CacheOptions = {
      namespace: options.namespace ?? own,
      namespaceSelector,
      labelSelector,
      fieldSelector: "",
      transform: dropManagedFields,
    };
    this.registration = new InformerCache(home, scope).shared(secrets).addEventHandler({
      onAdd: (secret) => this.#put(secret),
      onUpdate: (_, secret) => this.#put(secret),
      onDelete: (secret) => this.#remove(secret),
      onLeave: (secret) => this.#remove(secret),
    });
  }

  /** Closes the connections that it made. */
  async close(): Promise<void> {
    this.#ended.abort();
    for (const { connection } of this.#entries.values()) this.#close(connection);
    await Promise.all(this.#closing);
  }

  async #put(secret: Cached): Promise<void> {
    const { key = "kubeconfig", cache } = this.#options;
    const name = keyOf(secret);
    const encoded = getField((secret as { data?: Record<string, string> }).data, key);
    const digest = checksum(encoded ?? null);
    const former = this.#entries.get(name);
    if (former?.digest === digest) return;
    const connection = await this.#connect(secret, encoded).catch((cause: unknown) => {
      const why = `Secret ${name} has no usable kubeconfig under "${key}": ${messageOf(cause)}`;
      this.#logger.error({ cluster: name }, why);
      return refusing(new Error(why), this.#logger);
    });
    // The user may have removed it by hand.
    const kept = former?.cluster === this.#clusters.byName.get(name) ? former?.cluster : undefined;
    try {
      if (this.#ended.signal.aborted) return this.#close(connection);
      kept?.replace(connection);
      const cluster = kept ?? this.#clusters.add(name, connection, { cache });
      this.#entries.set(name, { cluster, digest, connection });
    } catch (error) {
      this.#close(connection);
      throw error;
    }
    if (former) this.#close(former.connection, sleep(DRAIN_MS, this.#ended.signal));
  }

  async #connect(secret: Cached, encoded: string | undefined): Promise<Connection> {
    if (!encoded) throw new Error("there is no such key, or it is empty");
    const kubeconfigText = Buffer.from(encoded, "base64").toString();
    const own = this.#options.connect;
    return own ? own(kubeconfigText, secret) : connect({ kubeconfigText, logger: this.#logger });
  }

  #remove(secret: Cached): void {
    const entry = this.#entries.get(keyOf(secret));
    this.#entries.delete(keyOf(secret));
    if (entry) this.#close(entry.connection, entry.cluster.remove());
  }

  #close(connection: Connection, after: Promise<void> = Promise.resolve()): void {
    const closing = after
      .catch(() => {})
      .then(() => connection.close())
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}

/** A cluster with a faulty kubeconfig is one that cannot be reached, and not one that has gone. */
function refusing(error: Error, logger: Logger): Connection {
  const transport = {
    host: "none",
    send: () => Promise.reject(error),
    close: () => Promise.resolve(),
  };
  return new Connection(transport, { logger });
}
