import type { Connection } from "../client/connection.js";
import type { UnknownObject } from "../meta/object.js";
import { ConnectionError } from "../transport/connection-error.js";
import { isApiError } from "../transport/api-error.js";
import { inParallel } from "../util/parallel.js";
import { Applier } from "./applier.js";
import { ApplySet, type Leftover } from "./apply-set.js";
import { changeOf } from "./diff.js";
import type { Sourced } from "./load.js";
import type { ApplyManifestsOptions } from "./options.js";
import { CRD, inStages } from "./order.js";
import { ApplyError, type ManifestChange, type Failure, failureOf, nameOf } from "./outcome.js";
import { clientOf, type Member, plan } from "./plan.js";
import { waitUntilDiscovered, waitUntilReady } from "./waiting.js";

const WRITES_AT_ONCE = 16;
const DEFAULT_TIMEOUT_MS = 5 * 60_000;

/** One call of `applyManifests`. Each step begins only if all before it went well. */
export class Run {
  readonly #connection: Connection;
  readonly #options: ApplyManifestsOptions;
  readonly #namespace: string;
  readonly #timeoutMs: number;
  readonly #set: ApplySet | undefined;
  readonly #applied = new Map<Member, ManifestChange>();
  readonly #pruned: ManifestChange[] = [];
  readonly #tried = new Set<Member>();
  readonly #failures: Failure[] = [];
  #members: readonly Member[] = [];

  constructor(connection: Connection, options: ApplyManifestsOptions) {
    const { applySet } = options;
    this.#connection = connection;
    this.#options = options;
    this.#namespace = options.namespace ?? connection.namespace;
    this.#timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#set =
      applySet === undefined ? undefined : new ApplySet(connection, applySet, this.#namespace);
  }

  async run(manifests: readonly Sourced[]): Promise<ManifestChange[]> {
    const { members, failures } = await plan(this.#connection, manifests, this.#namespace);
    const { fieldManager, dryRun, force, fieldValidation = "Strict", signal, wait } = this.#options;
    const distinct = [...new Set((this.#members = members))];
    this.#check(failures);
    const write = { fieldManager, dryRun, force, fieldValidation, signal };
    const applier = new Applier(this.#connection, distinct, write, this.#set);

    await this.#withSet((set) => set.open(distinct));
    // The record of the set lives in its namespace, so it cannot come before that.
    const isHome = ({ groupKind, object }: Member): boolean =>
      !!this.#set && groupKind === "Namespace" && object.metadata.name === this.#namespace;
    await this.#apply(applier, distinct.filter(isHome));
    if (!dryRun) await this.#withSet((set) => set.widen(distinct));
    for (const stage of inStages(distinct.filter((each) => !isHome(each))))
      await this.#apply(applier, stage);
    this.#check();

    // Until the new pods are ready, the old ones may need what is to be pruned.
    if (wait && !dryRun)
      await this.#wait(distinct.filter(({ object }) => wait === true || wait(object)));
    await this.#withSet((set) => this.#prune(set, distinct));
    return this.#changes();
  }

  async #apply(applier: Applier, stage: readonly Member[]): Promise<void> {
    let isCutOff = false;
    await inParallel(stage, WRITES_AT_ONCE, async (member) => {
      if (isCutOff) return;
      this.#tried.add(member);
      try {
        this.#applied.set(member, await applier.apply(member));
      } catch (error) {
        this.#failures.push(failureOf(member.object, error, member.place()));
        isCutOff ||= this.#endsRun(error);
      }
    });
    // A dry run can do no harm by going on, and so finds every fault at once.
    if (this.#options.dryRun && !isCutOff) return;
    this.#check();

    const crds = stage.filter(({ groupKind }) => groupKind === CRD);
    await this.#wait(crds);
    const undiscovered = await waitUntilDiscovered(this.#connection, crds, this.#timeoutMs).catch(
      (error: unknown) => crds.map(({ object, place }) => failureOf(object, error, place())),
    );
    this.#check(undiscovered);
  }

  async #wait(members: readonly Member[]): Promise<void> {
    this.#check(await waitUntilReady(this.#connection, members, this.#applied, this.#timeoutMs));
  }

  async #prune(set: ApplySet, members: readonly Member[]): Promise<void> {
    const { fieldManager, dryRun } = this.#options;
    const applied = Array.from(this.#applied.values(), ({ object }) => object);
    const leftovers = await set.leftovers(applied, fieldManager);
    const isHolder = set.holdersOf(members);
    const holders = leftovers.filter(isHolder);
    for (const { object } of holders) {
      const fields = { object: nameOf(object) };
      this.#connection.logger.warn(
        fields,
        "Not pruned, since the ApplySet still has objects in it",
      );
    }
    for (const stage of inStages(leftovers.filter((each) => !isHolder(each))).reverse()) {
      await inParallel(stage, WRITES_AT_ONCE, (leftover) => this.#delete(leftover));
      if (this.#failures.length > 0) return;
    }
    if (!dryRun) await set.narrow([...members, ...holders]);
  }

  async #delete(leftover: Leftover): Promise<void> {
    const { object, resource } = leftover;
    const { name = "", uid } = object.metadata;
    try {
      await clientOf(this.#connection, leftover).delete(name, {
        preconditions: { uid },
        // Without it, a Job would leave its pods behind.
        propagationPolicy: "Background",
        dryRun: this.#options.dryRun,
      });
      this.#pruned.push(await changeOf(resource, object, undefined));
    } catch (error) {
      if (this.#endsRun(error)) throw error;
      // It is gone already, or another object has its name now.
      if (!isApiError(error, "NotFound", "Conflict")) this.#failures.push(failureOf(object, error));
    }
  }

  /** Whether every other object would meet the same error, perhaps each after a long wait. */
  #endsRun(error: unknown): boolean {
    const isUnanswered = error instanceof ConnectionError || error instanceof DOMException;
    return isUnanswered || isApiError(error, "Unauthorized") || !!this.#options.signal?.aborted;
  }

  async #withSet(step: (set: ApplySet) => Promise<void>): Promise<void> {
    const set = this.#set;
    if (!set) return;
    await step(set).catch((error: unknown) => {
      this.#failures.push(failureOf(set.parent, error, `The ApplySet in ${nameOf(set.parent)}`));
    });
    this.#check();
  }

  /** Ends the run if anything has failed. */
  #check(more: readonly Failure[] = []): void {
    const { signal, dryRun } = this.#options;
    signal?.throwIfAborted();
    const failures = [...this.#failures, ...more];
    if (failures.length === 0) return;
    const untried = new Set(this.#members.filter((member) => !this.#tried.has(member)));
    const skipped = Array.from(untried, ({ object }): UnknownObject => object);
    const outcome = { changes: this.#changes(), failures, skipped };
    throw new ApplyError(outcome, { dryRun, prunes: !!this.#set });
  }

  #changes(): ManifestChange[] {
    return [...this.#members.flatMap((member) => this.#applied.get(member) ?? []), ...this.#pruned];
  }
}
