import type { SharedInformer } from "../../../cache/shared-informer.js";
import type { AddedCluster } from "../../clusters/added-cluster.js";
import { ALL_CLUSTERS } from "../../clusters/cluster.js";
import type { ClusterListener, Clusters } from "../../clusters/clusters.js";
import { ClusterUnavailableError } from "../../errors.js";
import { Link, type LinkSetting } from "./link.js";
import { SlowWaits } from "./slow-waits.js";

/** What a reconcile has depended on: a cluster by its name, or which clusters there are. */
type Dependency = string | typeof ALL_CLUSTERS;

/** The reconcile that asks. */
interface Asking {
  readonly key: string;
  readonly ended: boolean;
}

/** A controller's links to the added clusters, and which of its objects depend on which. */
export class Links implements ClusterListener {
  readonly waits: SlowWaits;
  readonly #clusters: Clusters;
  readonly #setting: LinkSetting;
  readonly #retry: (key: string) => void;
  readonly #links = new Map<string, Link>();
  /** What the latest reconcile of each key asked for. */
  readonly #dependencies = new Map<string, Set<Dependency>>();
  #stopListening: (() => void) | undefined;

  /** `retry` gets each key whose cluster has come, gone or recovered. */
  constructor(
    clusters: Clusters,
    workers: number,
    setting: LinkSetting,
    retry: (key: string) => void,
  ) {
    this.waits = new SlowWaits(workers);
    this.#clusters = clusters;
    this.#setting = setting;
    this.#retry = retry;
  }

  get isEmpty(): boolean {
    return this.#links.size === 0;
  }

  start(): void {
    this.#stopListening = this.#clusters.listen(this);
  }

  async end(): Promise<void> {
    this.#stopListening?.();
    const links = [...this.#links.values()];
    this.#links.clear();
    await Promise.all(links.map((link) => link.end()));
  }

  find(name: string): Link | undefined {
    return this.#links.get(name);
  }

  /** The link that a reconcile asks for. */
  use(run: Asking, name: string): Link {
    this.#note(run, name);
    const link = this.#links.get(name);
    if (link) return link;
    throw new ClusterUnavailableError(name, "no cluster of that name has been added");
  }

  /** The names that a reconcile asks for. */
  names(run: Asking): string[] {
    this.#note(run, ALL_CLUSTERS);
    return [...this.#clusters.byName.keys()].sort();
  }

  /** A key is about to be reconciled anew, or needs no more reconciles. */
  forget(key: string): void {
    if (this.#dependencies.size > 0) this.#dependencies.delete(key);
  }

  /** See `Freshness.listersBehind`. */
  async listersBehind(signal: AbortSignal): Promise<[SharedInformer, () => boolean][]> {
    const listed = [...this.#clusters.byName.values()].filter(
      ({ cache }) => cache.handedOut.size > 0,
    );
    const behind = await Promise.all(
      // Every reconcile comes through here, whether or not it has to do with a cluster that is down.
      listed.map(({ freshness, error }) => freshness.listersBehind(signal, error && 0)),
    );
    return behind.flatMap((each) => [...each]);
  }

  onAdded(cluster: AddedCluster): void {
    const { name } = cluster;
    this.#links.set(name, new Link(cluster, this.#setting, () => this.#retryUsersOf(name)));
    this.#retryUsersOf(name, ALL_CLUSTERS);
  }

  onRenewed({ name }: AddedCluster): void {
    this.#retryUsersOf(name);
  }

  onRemoved({ name }: AddedCluster): void {
    void this.#links.get(name)?.end();
    this.#links.delete(name);
    this.#retryUsersOf(name, ALL_CLUSTERS);
  }

  #note({ key, ended }: Asking, dependency: Dependency): void {
    if (!ended)
      this.#dependencies.set(
        key,
        (this.#dependencies.get(key) ?? new Set<Dependency>()).add(dependency),
      );
  }

  #retryUsersOf(...changed: Dependency[]): void {
    for (const [key, used] of this.#dependencies)
      if (changed.some((each) => used.has(each))) this.#retry(key);
  }
}
