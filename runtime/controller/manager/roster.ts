import type { Plan } from "../reconcile/plan.js";

/** Runs one controller until `stopped` aborts or the term ends, and resolves when its work has ended. */
export type Launch = (plan: Plan, stopped: AbortSignal) => Promise<void>;

interface Entry {
  readonly plan: Plan;
  readonly stopping: AbortController;
  /** Whether its declaration is over. */
  sealed: boolean;
  running?: Promise<void> | undefined;
  stopped?: Promise<void>;
}

/** A Manager's controllers, which can be added and stopped at any time. */
export class Roster {
  readonly #entries = new Map<string, Entry>();
  #launch: Launch | undefined;

  get plans(): Plan[] {
    return [...this.#entries.values()].map(({ plan }) => plan);
  }

  /** A name is taken until its controller has ended, so that a successor never works beside it. */
  has(name: string): boolean {
    return this.#entries.has(name);
  }

  add(plan: Plan): void {
    this.#entries.set(plan.name, { plan, stopping: new AbortController(), sealed: false });
  }

  /** Whether more can be declared of a controller. */
  isOpen(plan: Plan): boolean {
    return this.#entryOf(plan)?.sealed === false;
  }

  /** Ends a controller's declaration. It runs as soon as this replica may work. */
  seal(plan: Plan): void {
    const entry = this.#entryOf(plan);
    if (!entry || entry.sealed) return;
    entry.sealed = true;
    this.#start(entry);
  }

  /** Runs every controller with `launch`, later ones too. */
  runEach(launch: Launch): void {
    this.#launch = launch;
    for (const entry of this.#entries.values()) if (entry.sealed) this.#start(entry);
  }

  /** Resolves when a controller's work has ended, and the informers that only it used have stopped. */
  async stop(plan: Plan): Promise<void> {
    const entry = this.#entryOf(plan);
    if (entry) await (entry.stopped ??= this.#stop(entry));
  }

  async #stop(entry: Entry): Promise<void> {
    entry.sealed = true;
    entry.stopping.abort();
    if (entry.running) await entry.running;
    this.#entries.delete(entry.plan.name);
    await entry.plan.cache.release();
  }

  #start(entry: Entry): void {
    const { signal } = entry.stopping;
    if (!signal.aborted) entry.running = this.#launch?.(entry.plan, signal);
  }

  #entryOf(plan: Plan): Entry | undefined {
    const entry = this.#entries.get(plan.name);
    return entry?.plan === plan ? entry : undefined;
  }
}
