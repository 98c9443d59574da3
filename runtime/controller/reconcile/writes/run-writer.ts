import type { SharedInformer } from "../../../cache/shared-informer.js";
import type { SendWrite, Write, Writer } from "../../../client/write.js";
import { joinKey } from "../../../meta/keys.js";
import { qualifiedName, type Resource } from "../../../meta/resource.js";
import type { Status } from "../../../meta/status.js";
import type { Stored } from "../../../meta/views.js";
import { isApiError } from "../../../transport/api-error.js";
import { ConnectionError } from "../../../transport/connection-error.js";
import { nextTurn } from "../../../util/pacing.js";
import type { Recent } from "../../../util/recent.js";
import { inCluster } from "../kind-and-key.js";
import type { Sighting } from "../reads/expectation.js";
import type { Freshness } from "../reads/freshness.js";
import { isSameResource, watchesNamespace } from "../reads/scopes.js";
import type { StrayChildren } from "../reads/strays.js";
import type { GeneratedNames } from "./generated-names.js";
import { requiredVersion, requiringVersion } from "./precondition.js";

/** A write that the server answered. */
export interface Written extends Pick<Write, "verb" | "resource" | "subresource"> {
  readonly key: string;
  readonly cluster: string | undefined;
  readonly uid: string | undefined;
  /** The version that it was made on, where a precondition proves that. */
  readonly from: string | undefined;
  /** The version that it was answered with. */
  readonly to: string | undefined;
  /** Whether its body, or the subresource, shows that it is meant to write status alone. */
  readonly aimsAtStatus: boolean;
}

/** What the writes of one controller's reconciles share. */
export interface WriteSetting {
  /** The added cluster that they go to, if not to the Manager's own. */
  readonly cluster?: string;
  readonly fieldManager: string;
  /** The informers whose events trigger the controller. */
  readonly watched: readonly SharedInformer[];
  readonly freshness: Freshness;
  readonly strays: StrayChildren;
  readonly names: GeneratedNames;
  /** What the Manager's reconciles have just written, by `versionId`. */
  readonly ownVersions: Recent<true>;
  /** The parts, by `partOf`, that reconcilers have written with verbs other than apply. */
  readonly updatedParts: Set<string>;
}

const UPDATES: ReadonlySet<Write["verb"]> = new Set(["create", "update", "patch"]);

/** What a write can be answered with. */
type Answer = Partial<Stored> & Pick<Status, "details">;

/** Names a kind's objects, or their status. */
export function partOf(resource: Resource, subresource: string | undefined): string {
  return `${qualifiedName(resource)}/${subresource ?? ""}`;
}

/** Names one version of an object or, with none, its deletion. */
export function versionId(kind: string, key: string, version: string | undefined): string {
  // Thousands are kept for a while. Joining gives one flat string, where a template keeps its parts.
  return [kind, key, version].join(" ");
}

/**
 * The path of every write that one reconcile makes. It names the write, adds a precondition that
 * will prove what the write did, sends it, and tells the reads what to expect.
 */
export class RunWriter implements Writer {
  readonly written: Written[];
  readonly #key: string;
  readonly #setting: WriteSetting;
  readonly #signal: () => AbortSignal;
  /** The latest write to each object that is not over. */
  readonly #inFlight: Map<string, Promise<void>>;
  /** The writer of the same reconcile in the Manager's own cluster, unless this is it. */
  readonly #home: RunWriter | undefined;
  #closed = false;

  constructor(key: string, setting: WriteSetting, signal: () => AbortSignal, home?: RunWriter) {
    this.written = home ? home.written : [];
    this.#inFlight = home ? home.#inFlight : new Map();
    this.#home = home;
    this.#key = key;
    this.#setting = setting;
    this.#signal = signal;
  }

  get signal(): AbortSignal {
    return this.#signal();
  }

  get fieldManager(): string {
    return this.#setting.fieldManager;
  }

  get isWriting(): boolean {
    return this.#inFlight.size > 0;
  }

  /** The path of the same reconcile's writes to an added cluster. */
  into(setting: WriteSetting): RunWriter {
    return new RunWriter(this.#key, setting, this.#signal, this);
  }

  async write(given: Write, send: SendWrite): Promise<unknown> {
    const { cluster, fieldManager, names, updatedParts } = this.#setting;
    if (!given.fieldManager || given.fieldManager === fieldManager) {
      if (UPDATES.has(given.verb)) updatedParts.add(partOf(given.resource, given.subresource));
      if (!given.fieldManager) given = { ...given, fieldManager };
    }
    if ((this.#home ?? this).#closed || given.dryRun) return send(given);

    const write = names.name(this.#key, given);
    const { resource, namespace, name } = write;
    // Writes to one object take turns, so that each knows the version that it follows.
    const id = inCluster(
      `${qualifiedName(resource)} ${namespace} ${name ?? crypto.randomUUID()}`,
      cluster,
    );
    const before = this.#inFlight.get(id);
    let end = (): void => {};
    const turn = new Promise<void>((resolve) => (end = resolve));
    this.#inFlight.set(id, turn);
    try {
      if (before) await before;
      return await this.#sendGuarded(write, send);
    } catch (error) {
      if (mayHaveHappened(error)) names.keep(this.#key, given, name);
      // A name that is taken may be an earlier create's, which the cache has yet to show.
      if (mayHaveHappened(error) || isApiError(error, "AlreadyExists"))
        this.#setting.freshness.expect(resource, { namespace, name });
      throw error;
    } finally {
      if (this.#inFlight.get(id) === turn) this.#inFlight.delete(id);
      end();
    }
  }

  /** Waits for writes that the reconcile did not await, as when one part of a `Promise.all` failed. */
  async drain(): Promise<void> {
    while (this.isWriting) {
      await Promise.all(this.#inFlight.values());
      // The code that made them may go on to further ones.
      await nextTurn();
    }
  }

  /** Later writes, by work that the reconcile left running, are no longer its own. */
  close(): void {
    this.#closed = true;
    this.written.length = 0;
  }

  /**
   * A patch that changes nothing is answered with the version of someone else's write. Only a
   * precondition tells the two apart, so one is added, and dropped again if it does not hold.
   */
  async #sendGuarded(write: Write, send: SendWrite): Promise<unknown> {
    const required = requiredVersion(write);
    const known = required === undefined ? this.#knownVersion(write) : undefined;
    if (known !== undefined) {
      try {
        return this.#record(write, known, await send(requiringVersion(write, known)));
      } catch (error) {
        if (!isApiError(error, "Conflict")) throw error;
      }
    }
    return this.#record(write, required, await send(write));
  }

  /** The version of the object that a patch or an apply is for, if its event would come back here. */
  #knownVersion(write: Write): string | undefined {
    const { verb, resource, subresource = "status" } = write;
    if ((verb !== "patch" && verb !== "apply") || !["status", "scale"].includes(subresource))
      return undefined;
    for (const informer of this.#setting.watched) {
      if (!isSameResource(informer.resource, resource)) continue;
      if (!watchesNamespace(informer, write.namespace)) continue;
      const version = this.#setting.freshness.versionOf(informer, write);
      if (version !== undefined) return version;
    }
    return undefined;
  }

  #record(write: Write, from: string | undefined, result: unknown): unknown {
    const { verb, resource, namespace, subresource, body } = write;
    const answer = (result ?? {}) as Answer;
    const name = write.name ?? answer.metadata?.name;
    // A review is created and never stored.
    if (name === undefined && verb === "create") return result;
    const seen = name === undefined ? undefined : sightingIn(write, answer);
    this.#setting.freshness.expect(resource, { namespace, name }, seen);
    if (seen?.state === "stored" && seen.metadata)
      this.#setting.strays.notice(resource, answer as Stored);
    const key = joinKey(namespace, name ?? "*");
    const to = seen?.state === "stored" ? seen.version : undefined;
    const { cluster, ownVersions } = this.#setting;
    if (to !== from || !to)
      ownVersions.set(versionId(resource.kind, inCluster(key, cluster), to), true);
    this.written.push({
      verb,
      resource,
      subresource,
      key,
      cluster,
      uid: answer.metadata?.uid,
      from: subresource && verb === "create" ? undefined : from,
      to,
      aimsAtStatus: subresource === "status" || ("status" in body && !("spec" in body)),
    });
    return result;
  }
}

function mayHaveHappened(error: unknown): boolean {
  if (error instanceof ConnectionError) return error.mayHaveArrived;
  return !isApiError(error) || error.code >= 500 || error.code === 408;
}

function sightingIn({ verb, resource }: Write, answer: Answer): Sighting | undefined {
  const { metadata } = answer;
  const deleting = metadata?.deletionTimestamp !== undefined;
  const lingers = deleting && (metadata.finalizers?.length || metadata.deletionGracePeriodSeconds);
  if ((verb === "delete" || deleting) && !lingers) {
    const uid = metadata?.uid ?? answer.details?.uid;
    return uid === undefined ? undefined : { state: "gone", uid };
  }
  if (!metadata?.resourceVersion) return undefined;
  const own = answer.kind === resource.kind ? metadata : undefined;
  return { state: "stored", version: metadata.resourceVersion, metadata: own };
}
