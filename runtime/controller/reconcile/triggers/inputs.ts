import type { Registration } from "../../../cache/informer.js";
import type { InformerCache } from "../../../cache/informer-cache.js";
import type { SharedInformer } from "../../../cache/shared-informer.js";
import { keyOf } from "../../../meta/keys.js";
import type { Cached } from "../../../meta/views.js";
import { jitter } from "../../../util/backoff.js";
import type { Logger } from "../../../util/logger.js";
import { startTimer } from "../../../util/signals.js";
import { controllerKey } from "../../owners.js";
import type { Change } from "../../predicates.js";
import { isBeingCollected } from "../finalizers.js";
import type { Plan, Watch } from "../plan.js";
import { isSelected } from "../reads/scopes.js";
import type { ServedKinds } from "../reads/served-kinds.js";
import { type StrayChildren, unselected } from "../reads/strays.js";
import type { Steps } from "../steps.js";
import { keysOf, passes, subscribe, type TriggerSink } from "./subscribe.js";
import type { Triggers } from "./triggers.js";

/** Nine to eleven hours. */
const defaultResyncMs = (): number => jitter(9 * 3_600_000, 2 / 9);

/** Changes that cannot be mapped reconcile every object at most this often. */
const SWEEP_EVERY_MS = 30_000;

/** What a controller's inputs are connected to. */
export interface InputWiring {
  readonly plan: Plan;
  readonly cache: InformerCache;
  readonly steps: Steps;
  readonly kinds: ServedKinds;
  readonly strays: StrayChildren;
  readonly triggers: Triggers;
  readonly logger: Logger;
  readonly stop: AbortSignal;
  readonly resyncMs: number | undefined;
}

/** Everything that a controller listens to: its watches, its sources, and what their selectors leave out. */
export class Inputs implements TriggerSink {
  readonly logger: Logger;
  readonly stop: AbortSignal;
  readonly #wiring: InputWiring;
  readonly #primary: Watch;
  readonly #registrations: Registration[] = [];
  #leftLast: string | undefined;
  #sweptAt = -Infinity;
  #cancelSweep: (() => void) | undefined;

  constructor(wiring: InputWiring) {
    this.#wiring = wiring;
    this.logger = wiring.logger;
    this.stop = wiring.stop;
    const { primary } = wiring.plan;
    const predicate = primary.predicate && wiring.steps.finalizers.heededBy(primary.predicate);
    this.#primary = { ...primary, predicate };
  }

  /** Resolves when the sources have ended. `fail` hears of one that failed. */
  async start(fail: (error: unknown) => void): Promise<void> {
    const { plan, steps, triggers, resyncMs } = this.#wiring;
    const { finalizers, notebook } = steps;
    const { informer } = plan.primary;
    const noteCollection = (object: Cached): void => {
      if (isBeingCollected(object)) notebook.open(object).collected = true;
    };
    this.#registrations.push(
      informer.addEventHandler({
        onAdd: noteCollection,
        onUpdate: (_, object) => noteCollection(object),
        onDelete: (object) => notebook.forget(object),
        onLeave: (object) => this.#onLeave(object),
      }),
    );
    this.#wiring.kinds.start();
    this.#subscribe(this.#primary, resyncMs ?? defaultResyncMs());
    for (const watch of plan.watches) this.#subscribe(watch, resyncMs);
    for (const each of plan.owned) this.#watchAwaited(each);
    if (steps.unselected) {
      this.#subscribe({
        informer: steps.unselected,
        predicate: ({ type, object }) =>
          type !== "delete" && finalizers.holdUp(object) && !isSelected(informer, object),
        map: keyOf,
      });
    }
    const feeding = plan.sources.map(async (source) => {
      try {
        await source(
          (targets) => keysOf(targets).forEach((key) => triggers.add(key, "source")),
          this.stop,
        );
      } catch (error) {
        if (!this.stop.aborted) fail(error);
      }
    });
    await Promise.all(feeding);
  }

  /** Whether a controller that started now would reconcile a key for the sake of its cached object. */
  startsWith(key: string): boolean {
    const object = this.#primary.informer.peek(key);
    return !!object && passes(this.#primary, { type: "create", object }, this.logger);
  }

  /** From now on, also hears of the children that an informer's selectors leave out. */
  watchStrays(informer: SharedInformer): void {
    if (this.stop.aborted) return;
    const { plan, cache } = this.#wiring;
    const owners = plan.primary.informer;
    // Operators that split a kind between them by selector see each other's children here.
    const map = (child: Cached): string | undefined => {
      const key = isSelected(informer, child) ? undefined : controllerKey(child, owners.resource);
      return key !== undefined && owners.peek(key) ? key : undefined;
    };
    this.#subscribe({ informer: unselected(cache, informer), predicate: undefined, map });
    this.#watchAwaited(unselected(cache, informer));
  }

  #watchAwaited(informer: SharedInformer): void {
    const map = (object: Cached): string[] => this.#wiring.strays.takeAwaiting(object);
    this.#subscribe({ informer, predicate: undefined, map });
  }

  onChange(key: string, change: Change, initial: boolean): void {
    const { triggers } = this.#wiring;
    if (initial || change.type === "resync") triggers.add(key, initial ? "start" : "resync");
    else triggers.onChange(key, change);
  }

  onUnmapped(): void {
    const { plan, triggers } = this.#wiring;
    this.#cancelSweep ??= startTimer(this.#sweptAt + SWEEP_EVERY_MS - performance.now(), () => {
      this.#sweptAt = performance.now();
      this.#cancelSweep = undefined;
      for (const object of cachedIn(plan.primary.informer))
        if (passes(plan.primary, { type: "resync", object }, this.logger))
          triggers.add(keyOf(object), "resync");
    });
  }

  /** Reconciles what a controller that started now would, since what the cluster serves has changed. */
  reconcileAll(): void {
    const { plan, steps, triggers } = this.#wiring;
    const { finalizers, unselected } = steps;
    for (const key of plan.primary.informer.keysIn(undefined))
      if (this.startsWith(key)) triggers.retry(key);
    for (const object of unselected ? cachedIn(unselected) : [])
      if (finalizers.holdUp(object)) triggers.retry(keyOf(object));
  }

  #onLeave(object: Cached): void {
    const { plan, steps } = this.#wiring;
    const { namespace, finalizers = [] } = object.metadata;
    steps.notebook.forget(object);
    if (namespace === this.#leftLast || !finalizers.some((name) => plan.finalizers.has(name)))
      return;
    this.#leftLast = namespace;
    this.logger.warn(
      { namespace },
      `Namespace ${namespace} is no longer selected. Its objects keep their finalizers, so their deletion will wait until it is selected again`,
    );
  }

  end(): void {
    this.#cancelSweep?.();
    this.#wiring.kinds.end();
    for (const registration of this.#registrations) registration.remove();
  }

  #subscribe(watch: Watch, resyncMs?: number): void {
    this.#registrations.push(subscribe(watch, resyncMs, this));
  }
}

/** Unlike a lister, it does not mind an optional kind that was never served. */
function cachedIn(informer: SharedInformer): Cached[] {
  return Array.from(informer.keysIn(undefined), (key) => informer.peek(key) as Cached);
}
