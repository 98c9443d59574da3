import type { InformerCache } from "../../../cache/informer-cache.js";
import type { SharedInformer } from "../../../cache/shared-informer.js";
import { joinKey } from "../../../meta/keys.js";
import type { Resource } from "../../../meta/resource.js";
import { abortable, LinkedAbort } from "../../../util/signals.js";
import { Expectation, later, type Place, type Sighting } from "./expectation.js";
import { isSameResource, watchesNamespace } from "./scopes.js";

/** How long after a write its event is waited for, where the server can be asked instead. */
const PATIENCE_MS = 1000;

/** The same for a lister, which has nowhere else to turn. */
const LISTER_PATIENCE_MS = 5000;

const EVERYWHERE = "/";

/** What one informer has yet to show, by place. */
interface Backlog {
  readonly byPlace: Map<string, Expectation>;
  sweepAt: number;
}

/** Knows what a Manager's reconciles have written or seen, and which of it each informer has yet to show. */
export class Freshness {
  readonly #cache: InformerCache;
  readonly #halt: AbortSignal;
  readonly #backlogs = new WeakMap<SharedInformer, Backlog>();

  /** Its requests end when `halt` aborts. */
  constructor(cache: InformerCache, halt: AbortSignal) {
    this.#cache = cache;
    this.#halt = halt;
  }

  /** Notes what the server said of an object. With no sighting, anything may have happened there. */
  expect(resource: Resource, place: Place, seen?: Sighting): void {
    for (const informer of this.#cache.informers as SharedInformer[]) {
      if (
        isSameResource(informer.resource, resource) &&
        watchesNamespace(informer, place.namespace)
      )
        this.#add(informer, place, seen, idOf(place.namespace, place.name));
    }
  }

  /**
   * Takes none of some informers' lists on trust until the server has confirmed them. A read of one object
   * needs no such care: its absence is always confirmed, and its event is on the way.
   */
  doubtLists(informers: readonly SharedInformer[]): void {
    for (const informer of informers)
      for (const namespace of informer.namespaces ?? [undefined])
        this.#add(informer, { namespace }, undefined, `lists of ${namespace}`);
  }

  /**
   * Waits briefly until every informer shows what the server has now, whoever wrote it. One that
   * does not by then is not read from until it does.
   */
  async catchUp(): Promise<void> {
    const confirm = async (informer: SharedInformer, namespace?: string): Promise<void> => {
      const now = new Expectation(informer, { namespace });
      const waiting = informer.hasSynced && this.#wait(informer, [now], PATIENCE_MS, this.#halt);
      if (await waiting) return;
      const { byPlace } = this.#backlogOf(informer);
      // A doubt that is there already may be later than this one's request.
      if (byPlace.has(idOf(namespace))) this.#add(informer, now.place, undefined, idOf(namespace));
      else byPlace.set(idOf(namespace), now);
    };
    // A kind that is not served cannot be listed, and is listed anew when it comes.
    const served = (this.#cache.informers as SharedInformer[]).filter(({ isServed }) => isServed);
    const confirming = served.flatMap((informer) =>
      (informer.namespaces ?? [undefined]).map((namespace) => confirm(informer, namespace)),
    );
    // They reject only with `halt`.
    await Promise.allSettled(confirming);
  }

  /** The latest version of an object that an informer holds or is about to. */
  versionOf(informer: SharedInformer, { namespace, name = "" }: Place): string | undefined {
    const cached = informer.peek(joinKey(namespace, name))?.metadata.resourceVersion;
    const expected = this.#backlogs.get(informer)?.byPlace.get(idOf(namespace, name))?.version;
    return expected === undefined ? cached : later(expected, cached);
  }

  /** Whether an informer shows all that is known of a place. It waits for that briefly. */
  shows(informer: SharedInformer, place: Place, signal: AbortSignal): true | Promise<boolean> {
    const pending = this.#pending(informer, place);
    return pending.length === 0 || this.#wait(informer, pending, PATIENCE_MS, signal);
  }

  /**
   * Waits for the informers whose listers are in users' hands. For each one that is still behind,
   * it gives the test of whether it has caught up since.
   */
  async listersBehind(
    signal: AbortSignal,
    patienceMs = LISTER_PATIENCE_MS,
  ): Promise<Map<SharedInformer, () => boolean>> {
    const behind = new Map<SharedInformer, () => boolean>();
    for (const informer of this.#cache.handedOut) {
      const pending = this.#pending(informer, {});
      if (pending.length > 0 && !(await this.#wait(informer, pending, patienceMs, signal)))
        behind.set(informer, () => pending.every((each) => each.isMet()));
    }
    return behind;
  }

  #add(informer: SharedInformer, place: Place, seen: Sighting | undefined, id: string): void {
    const backlog = this.#backlogOf(informer);
    const { byPlace } = backlog;
    if (byPlace.size >= backlog.sweepAt)
      backlog.sweepAt = 64 + 2 * this.#pending(informer, {}).length;
    byPlace.set(id, new Expectation(informer, place, seen, byPlace.get(id)));
  }

  #backlogOf(informer: SharedInformer): Backlog {
    const backlog = this.#backlogs.get(informer) ?? { byPlace: new Map(), sweepAt: 0 };
    this.#backlogs.set(informer, backlog);
    return backlog;
  }

  /** What bears on a place and is not met. What is met is forgotten. */
  #pending(informer: SharedInformer, { namespace, name }: Place): Expectation[] {
    const byPlace = this.#backlogs.get(informer)?.byPlace;
    if (!byPlace?.size) return [];
    const ids =
      name === undefined ? byPlace.keys() : [EVERYWHERE, idOf(namespace), idOf(namespace, name)];
    const pending: Expectation[] = [];
    for (const id of ids) {
      const each = byPlace.get(id);
      if (!each) continue;
      const within = each.place.namespace;
      if (each.isMet()) byPlace.delete(id);
      else if (namespace ? !within || within === namespace : !informer.isShutOutOf(within))
        pending.push(each);
    }
    return pending;
  }

  async #wait(
    informer: SharedInformer,
    pending: readonly Expectation[],
    patienceMs: number,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { connection } = this.#cache;
    const oldest = pending.reduce((a, b) => (a.since <= b.since ? a : b));
    const latest = pending.reduce((since, each) => Math.max(since, each.since), 0);
    if (pending.some(({ place }) => informer.isFailingIn(place.namespace))) return false;
    // One that is overdue says that the watch lags, so that waiting would only slow every reconcile.
    if (oldest.certain && performance.now() - oldest.since >= patienceMs) {
      void oldest.ask(connection, this.#halt);
      return false;
    }
    const waitMs = oldest.certain ? latest + patienceMs - performance.now() : patienceMs;
    const over = new LinkedAbort(signal).abortAfter(waitMs, "overdue");
    try {
      for (const each of pending) {
        if (!each.certain && !each.isMet())
          await abortable(each.ask(connection, this.#halt), over.signal);
        if (!each.certain && !each.isMet()) return false;
        const isOver = (): boolean => each.isMet() || informer.isFailingIn(each.place.namespace);
        await informer.until(isOver, over.signal);
      }
    } catch {
      signal.throwIfAborted();
    } finally {
      over.unlink();
    }
    return pending.every((each) => each.isMet());
  }
}

function idOf(namespace = "", name = ""): string {
  return `${namespace}/${name}`;
}
