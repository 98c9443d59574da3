import type { Connection } from "../../client/connection.js";
import { aborted } from "../../util/signals.js";
import type { Oversight } from "../manager/cluster.js";
import { AddedCluster, type ClusterHost } from "./added-cluster.js";
import type { ClusterOptions } from "./cluster.js";

/** Hears how a Manager's clusters change. */
export interface ClusterListener extends Pick<ClusterHost, "onRenewed" | "onRemoved"> {
  onAdded(cluster: AddedCluster): void;
}

/** The clusters that were added to a Manager. They run on every replica, for as long as its caches do. */
export class Clusters {
  readonly #byName = new Map<string, AddedCluster>();
  readonly #listeners = new Set<ClusterListener>();
  readonly #running = new Set<Promise<void>>();
  readonly #host: ClusterHost;
  #oversight: Oversight | undefined;
  #signal: AbortSignal | undefined;

  constructor(setting: Pick<ClusterHost, "component" | "recordsEvents" | "logger">) {
    this.#host = {
      ...setting,
      onRenewed: (cluster) => this.#listeners.forEach((each) => each.onRenewed(cluster)),
      onRemoved: (cluster) => {
        this.#byName.delete(cluster.name);
        for (const listener of this.#listeners) listener.onRemoved(cluster);
      },
    };
  }

  get byName(): ReadonlyMap<string, AddedCluster> {
    return this.#byName;
  }

  add(name: string, connection: Connection, options: ClusterOptions): AddedCluster {
    if (typeof name !== "string" || name === "") throw new TypeError("A cluster needs a name");
    if (this.#byName.has(name))
      throw new TypeError(
        `There is a cluster named ${name} already: give the new connection to its replace()`,
      );
    const cluster = new AddedCluster(name, connection, options, this.#host);
    this.#byName.set(name, cluster);
    cluster.oversee(this.#oversight);
    this.#start(cluster);
    for (const listener of this.#listeners) listener.onAdded(cluster);
    return cluster;
  }

  /** Tells of the present clusters, and of changes until the result is called. */
  listen(listener: ClusterListener): () => void {
    this.#listeners.add(listener);
    for (const cluster of this.#byName.values()) listener.onAdded(cluster);
    return () => void this.#listeners.delete(listener);
  }

  /** See `AddedCluster.oversee`. It holds for later clusters too. */
  oversee(oversight: Oversight | undefined): void {
    this.#oversight = oversight;
    for (const cluster of this.#byName.values()) cluster.oversee(oversight);
  }

  /** Resolves once `signal` has aborted and the work of every cluster has stopped. */
  async run(signal: AbortSignal): Promise<void> {
    this.#signal = signal;
    for (const cluster of this.#byName.values()) this.#start(cluster);
    await aborted(signal);
    await Promise.all(this.#running);
  }

  #start(cluster: AddedCluster): void {
    if (!this.#signal) return;
    const running = cluster.run(this.#signal).finally(() => this.#running.delete(running));
    this.#running.add(running);
  }
}
