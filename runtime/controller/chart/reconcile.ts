import { ResourceClient } from "../../client/resource-client.js";
import { inStages } from "../../manifests/order.js";
import type { Condition, UnknownObject } from "../../meta/object.js";
import { qualifiedName, type Resource } from "../../meta/resource.js";
import { isSecret } from "../../meta/secret.js";
import type { Cached } from "../../meta/views.js";
import { isApiError } from "../../transport/api-error.js";
import { messageOf } from "../../util/errors.js";
import { inParallel } from "../../util/parallel.js";
import { condition } from "../conditions.js";
import type { ReconcileContext } from "../context.js";
import { NotOwnedError } from "../errors.js";
import { controllerOf, isControlledBy } from "../owners.js";
import { NO_OBJECTS_VERSION } from "../reconcile/writes/precondition.js";
import { secrets } from "../secrets.js";
import { type Admitted, admit } from "./bounds.js";
import type { Capabilities } from "./capabilities.js";
import { ChartError, redact } from "./errors.js";
import { isKept, type Marks } from "./marks.js";
import { nameOf } from "./objects.js";
import type { ChartOptions } from "./options.js";
import { type Earlier, NOTHING } from "./random/keep.js";
import { readyCondition } from "./ready.js";
import { recordIn, recordOf, type Release, type ReleaseRecord } from "./record.js";
import type { Renderer } from "./renderer.js";

/** A resource that stands for a release. */
export type Owner = Cached & {
  readonly spec?: unknown;
  readonly status?: { readonly release?: string; readonly conditions?: readonly Condition[] };
};

/** What all the reconciles of one chart share. */
export interface Chart {
  readonly options: ChartOptions;
  readonly marks: Marks;
  readonly renderer: Renderer;
  /** The operator's ServiceAccount. */
  readonly self: { readonly name: string; readonly namespace: string };
  /** Makes sure that changes to a kind's objects reconcile their releases. */
  follow(resource: Resource): void;
}

const REGENERATE = "kubeloom.dev/regenerate";
const WIDTH = 4;

/** One reconcile of one release. */
export class ReleaseRun {
  readonly #chart: Chart;
  readonly #owner: Owner;
  readonly #context: ReconcileContext;
  readonly #capabilities: Capabilities;
  readonly #name: string;
  readonly #namespace: string;

  constructor(chart: Chart, owner: Owner, context: ReconcileContext, capabilities: Capabilities) {
    this.#chart = chart;
    this.#owner = owner;
    this.#context = context;
    this.#capabilities = capabilities;
    this.#name = owner.metadata.name;
    this.#namespace = owner.metadata.namespace!;
  }

  async run(): Promise<void> {
    const { options, marks, self } = this.#chart;
    const { status } = this.#owner;
    // Outside a cluster, `default` is only what a kubeconfig falls back on.
    if (
      this.#namespace === self.namespace &&
      self.namespace !== "default" &&
      !options.allowOwnNamespace
    )
      throw new ChartError("Refused", "A release may not be in the operator's own namespace");

    const stored = recordIn(await this.#member(secrets, marks.recordName(this.#name)));
    // Whoever can write Secrets can write a record, but not the status that vouches for it.
    const trusted = stored?.digest === status?.release ? stored : undefined;
    const record = await this.#wanted(stored, trusted).catch(async (error: unknown) => {
      // Values that cannot be used leave the last release running, and in repair.
      if (trusted && error instanceof ChartError)
        await this.#apply(trusted).catch((cause: unknown) =>
          this.#context.logger.warn({}, `Cannot repair the last release: ${messageOf(cause)}`),
        );
      throw error;
    });
    const children = await this.#apply(record);
    await this.#prune();
    const ready = condition(this.#owner, readyCondition(children, record.release.skipped));
    await this.#context.applyStatus({ release: record.digest, conditions: [ready] } as never);
  }

  /** The record for the current values. Helm runs only if the trusted one is for others. */
  async #wanted(stored?: ReleaseRecord, trusted?: ReleaseRecord): Promise<ReleaseRecord> {
    const { renderer } = this.#chart;
    const { kubeVersion, apiVersions } = this.#capabilities;
    const values = this.#owner.spec ?? {};
    const input = {
      name: this.#name,
      namespace: this.#namespace,
      values,
      kubeVersion,
      apiVersions,
    };
    const inputs = renderer.digestOf(input);
    const capabilities = this.#capabilities.digest;
    // Taking the annotation away asks for nothing.
    const last = stored?.release.regenerate;
    const regenerate = this.#owner.metadata.annotations?.[REGENERATE] ?? last ?? "";
    const hasSameValues = trusted?.release.inputs === inputs;
    if (hasSameValues && trusted.release.capabilities === capabilities && last === regenerate)
      return trusted;

    const startsAnew = (last ?? regenerate) !== regenerate;
    const attempt = JSON.stringify([inputs, capabilities, regenerate, stored?.digest]);
    return renderer.unlessFailed(input, attempt, async () => {
      const rendering = await renderer.render(
        input,
        async (objects) => (startsAnew ? NOTHING : this.#earlier(objects, stored, trusted)),
        this.#context.signal,
      );
      this.#admit(rendering.objects);
      return recordOf({ ...rendering, inputs, capabilities, regenerate });
    });
  }

  /** The record, and from the cluster what it lacks: it may be lost, or Helm may have made the release. */
  async #earlier(
    wanted: readonly UnknownObject[],
    stored?: ReleaseRecord,
    trusted?: ReleaseRecord,
  ): Promise<Earlier> {
    const { objects, given } = trusted?.release ?? NOTHING;
    const known = new Set(objects.map(nameOf));
    const live: UnknownObject[] = [];
    for (const { resource, object } of this.#admit(wanted)) {
      if (known.has(nameOf(object))) continue;
      const found = await this.#member(resource, object.metadata.name!);
      if (found) live.push(found as UnknownObject);
    }
    const { draws, standIns } = stored?.release ?? NOTHING;
    return { objects, standIns, live, draws, given, isTrusted: trusted !== undefined };
  }

  #admit(objects: readonly UnknownObject[]): Admitted[] {
    const { options, marks, self } = this.#chart;
    return admit(objects, {
      namespace: this.#namespace,
      declared: [...options.kinds, ...(options.optionalKinds ?? [])],
      served: this.#capabilities.resources,
      recordName: marks.recordName(this.#name),
      account: this.#namespace === self.namespace ? self.name : undefined,
    });
  }

  /** An object, if it belongs to this release. A value may name any other, which is neither read nor taken. */
  async #member(resource: Resource, name: string): Promise<Cached | undefined> {
    this.#chart.follow(resource);
    const live = await this.#context.get(resource, name);
    if (!live || isControlledBy(live, this.#owner)) return live;
    return this.#chart.marks.isOf(live, this.#name) ? live : undefined;
  }

  /** The record goes first, so that no password is in use before it is stored. */
  async #apply({ release, data, digest }: ReleaseRecord): Promise<Cached[]> {
    const admitted = this.#admit(release.objects);
    const metadata = { name: this.#chart.marks.recordName(this.#name) };
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata,
      type: "kubeloom.dev/release",
      data: { release: data },
    };
    await this.#write({ resource: secrets, groupKind: "Secret", object: secret }, release);
    const { status } = this.#owner;
    if (status?.release !== digest) {
      const applying = {
        type: "Ready",
        status: false,
        reason: "Progressing",
        message: "Applying the release",
      };
      await this.#context.applyStatus({
        release: digest,
        conditions: [condition(this.#owner, applying)],
      } as never);
    }
    const children = new Map<Admitted, Cached>();
    for (const stage of inStages(admitted))
      await inParallel(stage, WIDTH, async (each) =>
        children.set(each, await this.#write(each, release)),
      );
    return admitted.map((each) => children.get(each)!);
  }

  async #write({ resource, groupKind, object }: Admitted, release: Release): Promise<Cached> {
    const marked = this.#chart.marks.mark(object, this.#name);
    try {
      const live = await this.#member(resource, object.metadata.name!);
      if (isKept(object)) return await this.#writeUnowned(resource, marked, live);
      const options = { adopt: live !== undefined, recreate: groupKind === "Job.batch" };
      return await this.#context.applyOwned(resource, marked as never, options);
    } catch (error) {
      if (!isApiError(error)) throw error;
      const made = [
        release.draws.map(({ value }) => value),
        release.standIns.map(({ inUse }) => inUse),
      ];
      const hidden = [this.#owner.spec, made, isSecret(object) && object.data];
      const message = `${nameOf(object)}: ${redact(error.status.message ?? error.reason, hidden)}`;
      throw new ChartError("ApplyFailed", message, { isPassing: true });
    }
  }

  /** With no owner, an object is neither pruned nor collected. */
  async #writeUnowned(resource: Resource, object: UnknownObject, live?: Cached): Promise<Cached> {
    const client = new ResourceClient(this.#context.connection, resource, this.#namespace);
    const isTaken = live
      ? controllerOf(live) && !isControlledBy(live, this.#owner)
      : await client.find(object.metadata.name!);
    if (isTaken)
      throw new NotOwnedError(`${nameOf(object)} exists, and is not part of this release`);
    const guard = live ? { uid: live.metadata.uid } : { resourceVersion: NO_OBJECTS_VERSION };
    const metadata = { ...object.metadata, ...guard };
    return client.apply({ ...object, metadata } as never, {
      fieldManager: this.#context.connection.fieldManager!,
      force: true,
    });
  }

  async #prune(): Promise<void> {
    const { kinds, optionalKinds = [] } = this.#chart.options;
    const served = optionalKinds.flatMap((kind) => {
      const versions = this.#capabilities.resources.filter(
        (each) => qualifiedName(each) === qualifiedName(kind),
      );
      return versions.some(({ version }) => version === kind.version)
        ? [kind]
        : versions.slice(0, 1);
    });
    const namespaced = served.filter(({ scope }) => scope === "Namespaced");
    await this.#context.pruneOwned(...kinds, ...namespaced, secrets);
  }
}
