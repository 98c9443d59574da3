import type { Logger } from "../util/logger.js";
import { aborted, LinkedAbort } from "../util/signals.js";
import type { Mirror } from "../watch/mirror.js";
import type { WatchSource } from "../watch/source.js";
import type { InformerHealth } from "./informer.js";
import { NamespaceWatch, type WatchHost } from "./namespace-watch.js";
import type { NamespaceFollower, SelectedNamespaces } from "./selected-namespaces.js";

/** What the watches need of their informer. */
export interface WatchSetHost {
  readonly logger: Logger;
  /** Whether the server may lack the kind. */
  readonly optional: boolean;
  sourceOf(namespace: string | undefined): WatchSource;
  mirrorOf(namespace: string | undefined): Mirror;
  onListBegun(): void;
  /** A watch has listed, failed, left, or moved on to a later resourceVersion. */
  onProgress(): void;
  onServedChange(): void;
  /** A namespace that goes on existing is no longer watched. Its objects are still cached. */
  onLeaving(namespace: string): void;
  /** Takes the objects of a namespace out of the cache. Unless it was `deleted`, they still exist. */
  drop(namespace: string, deleted: boolean): void;
}

/** An informer's watches: one for all namespaces, or one for each of those that are named or selected. */
export class WatchSet implements NamespaceFollower, WatchHost {
  readonly logger: Logger;
  readonly optional: boolean;
  readonly selection: SelectedNamespaces | undefined;
  /** Whether the server has listed the kind, and has not denied having it since. */
  isServed = false;
  readonly #host: WatchSetHost;
  readonly #watches = new Map<string | undefined, NamespaceWatch>();
  readonly #stops = new Map<string | undefined, (deleted: boolean) => void>();
  /** The end of each namespace's latest watch, which the next one there waits for. */
  readonly #ends = new Map<string | undefined, Promise<void>>();
  readonly #tally = { errors: 0, relists: 0 };
  #signal: AbortSignal | undefined;

  constructor(where: readonly string[] | SelectedNamespaces | undefined, host: WatchSetHost) {
    this.#host = host;
    this.logger = host.logger;
    this.optional = host.optional;
    if (where && "follow" in where) this.selection = where;
    else for (const namespace of where ?? [undefined]) this.#add(namespace);
  }

  /** The namespaces that it answers for, or `undefined` for all. */
  get namespaces(): string[] | undefined {
    if (this.#watches.has(undefined)) return undefined;
    return this.#admitted().map(({ namespace }) => namespace as string);
  }

  get health(): Pick<InformerHealth, "connected" | "lastContact" | "error" | "errors" | "relists"> {
    const watches = this.#admitted();
    const lastContact = watches.reduce((at, each) => Math.min(at, each.lastContact), Infinity);
    return {
      connected: this.#signal?.aborted === false && watches.every((watch) => watch.connected),
      lastContact: lastContact > 0 && lastContact < Infinity ? new Date(lastContact) : undefined,
      error: watches.find((watch) => watch.error)?.error,
      ...this.#tally,
    };
  }

  /** The watch that covers a namespace. */
  of(namespace: string | undefined): NamespaceWatch | undefined {
    return this.#watches.get(undefined) ?? this.#watches.get(namespace);
  }

  /** Whether a test holds for the watch that covers a namespace or, given none, for every admitted one. */
  holdsIn(namespace: string | undefined, test: (watch: NamespaceWatch) => boolean): boolean {
    const covering = this.of(namespace);
    if (covering || namespace !== undefined) return !covering || test(covering);
    for (const watch of this.#watches.values()) if (!watch.isShutOut && !test(watch)) return false;
    return true;
  }

  /** Resolves once `signal` has aborted and the watches have closed. */
  async run(signal: AbortSignal): Promise<void> {
    this.#signal = signal;
    for (const watch of this.#watches.values()) this.#start(watch, signal);
    const unfollow = this.selection?.follow(this);
    await aborted(signal);
    unfollow?.();
    await Promise.all(this.#ends.values());
  }

  /** Has each watch list again, from the source that the host gives now. */
  restart(): void {
    for (const [namespace, watch] of this.#watches) watch.restart(this.#host.sourceOf(namespace));
  }

  /** Has the watches that wait for a CRD or a RoleBinding try again now. */
  wake(): void {
    for (const watch of this.#watches.values()) watch.wake();
  }

  onJoin(namespace: string): void {
    this.#start(this.#add(namespace), this.#signal as AbortSignal);
  }

  onLeave(namespace: string, deleted: boolean): void {
    const wasAbsent = this.#watches.get(namespace)?.isServed === false;
    this.#watches.delete(namespace);
    if (!deleted) this.#host.onLeaving(namespace);
    this.#stops.get(namespace)?.(deleted);
    this.#stops.delete(namespace);
    this.onServedChange(wasAbsent);
    this.onProgress();
  }

  onAdmitted(namespace: string): void {
    const watch = this.#watches.get(namespace);
    if (watch?.isShutOut) watch.wake();
  }

  onSynced(): void {
    this.onProgress();
  }

  onListBegun(): void {
    this.#host.onListBegun();
  }

  onProgress(): void {
    this.#host.onProgress();
  }

  count(what: "errors" | "relists"): void {
    this.#tally[what]++;
  }

  /** One watch is enough to find out that a kind has come. */
  isScout(watch: NamespaceWatch): boolean {
    for (const each of this.#watches.values()) if (each.isServed === false) return each === watch;
    return false;
  }

  onServedChange(wasAbsent: boolean): void {
    if (!this.optional) return;
    const watches = [...this.#watches.values()];
    const absent = watches.filter(({ isServed }) => isServed === false);
    const isListed = watches.some((watch) => watch.isServed);
    // The scout has found the kind, or needs a successor.
    if (wasAbsent) for (const watch of isListed ? absent : absent.slice(0, 1)) watch.wake();
    const isServed = isListed && absent.length === 0;
    if (isServed === this.isServed) return;
    this.isServed = isServed;
    this.#host.onServedChange();
  }

  #admitted(): NamespaceWatch[] {
    return [...this.#watches.values()].filter((watch) => !watch.isShutOut);
  }

  #add(namespace: string | undefined): NamespaceWatch {
    const host = this.#host;
    const watch = new NamespaceWatch(
      host.sourceOf(namespace),
      namespace,
      host.mirrorOf(namespace),
      this,
    );
    this.#watches.set(namespace, watch);
    return watch;
  }

  #start(watch: NamespaceWatch, signal: AbortSignal): void {
    const { namespace } = watch;
    const stopping = new LinkedAbort(signal);
    const earlier = this.#ends.get(namespace);
    let left: { deleted: boolean } | undefined;
    this.#stops.set(namespace, (deleted) => ((left = { deleted }), stopping.abort()));
    const run = async (): Promise<void> => {
      if (earlier) await earlier;
      await watch.run(stopping.signal);
      stopping.unlink();
      // Only now can nothing more arrive from it.
      if (left) this.#host.drop(namespace as string, left.deleted);
      if (this.#ends.get(namespace) === end) this.#ends.delete(namespace);
    };
    const end: Promise<void> = run();
    this.#ends.set(namespace, end);
  }
}
