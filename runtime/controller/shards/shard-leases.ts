import { createHash } from "node:crypto";
import { InformerCache } from "../../cache/informer-cache.js";
import type { SharedInformer } from "../../cache/shared-informer.js";
import type { Connection } from "../../client/connection.js";
import { ResourceClient } from "../../client/resource-client.js";
import type { Stored } from "../../meta/views.js";
import { isApiError } from "../../transport/api-error.js";
import { isObject } from "../../util/json.js";
import { type LeaderElectionOptions, LeaderElector, type LeaseRole } from "../leader/elector.js";
import { annotated, type Lease, leases, readAnnotation } from "../leader/lease.js";

/** The keys, by controller, that a shard's last holder left undone and no cache would bring up. */
export type Handover = Readonly<Record<string, readonly string[]>>;

const LABEL = "kubeloom.dev/shards-of";
const HANDOVER = "kubeloom.dev/unfinished";

/** The server allows an object 256 KiB of annotations. */
const MAX_HANDOVER_BYTES = 200_000;

const DELETE_MS = 2000;

/** The Leases of an election's shards and of its leader, behind one watch. */
export class ShardLeases {
  readonly informer: SharedInformer;
  readonly #connection: Connection;
  readonly #options: LeaderElectionOptions & { namespace: string };
  readonly #label: string;
  readonly #electors = new Map<string, LeaderElector>();
  /** The handover on each Lease that has one, so that each is passed on once. */
  readonly #handovers = new Map<string, string>();
  #hasDeletedVacant = false;
  #isPolling = false;
  readonly #onHandover: (handover: Handover) => void;

  /** `options` are those of the main Lease, with this replica's own identity. */
  constructor(
    connection: Connection,
    options: LeaderElectionOptions & { namespace: string },
    onHandover: (handover: Handover) => void,
  ) {
    const { name, namespace } = options;
    this.#connection = connection;
    this.#options = options;
    this.#onHandover = onHandover;
    // A Lease's name may be longer than a label's value.
    this.#label = name.length <= 63 ? name : createHash("sha224").update(name).digest("hex");
    const labelSelector = { [LABEL]: this.#label };
    this.informer = new InformerCache(connection).shared(leases, { namespace, labelSelector });
  }

  /** The elector of the leader's Lease. */
  leader(): LeaderElector {
    return this.#elector("leader", this.#options, {});
  }

  /** The elector of one shard's Lease. `unfinished` is asked when it is released. */
  shard(index: number, unfinished: () => Handover, onSeen: () => void): LeaderElector {
    const releasing = (next: Lease): Lease => annotated(next, HANDOVER, this.#pack(unfinished()));
    const options = { ...this.#options, onNewLeader: undefined };
    return this.#elector(index, options, { silent: true, releasing, onSeen });
  }

  /** Tells the electors of every Lease, now and until the informer stops. */
  async follow(signal: AbortSignal): Promise<void> {
    const registration = this.informer.addEventHandler({
      onAdd: (lease) => this.#hear(lease),
      onUpdate: (_, lease) => this.#hear(lease),
      onDelete: (lease) => this.#hear(lease, true),
    });
    await registration.waitForSync({ signal });
  }

  /** Lists the Leases if their watch is down, as it still is for a while after an outage. */
  async pollIfUnwatched(signal: AbortSignal): Promise<void> {
    if (this.#isPolling || this.informer.health.connected) return;
    this.#isPolling = true;
    const client = new ResourceClient(this.#connection, leases, this.#options.namespace);
    const { labelSelector } = this.informer.scope;
    // The informer reports its own trouble with the server, which is the same trouble.
    const list = await client.list({ labelSelector, signal }).catch(() => undefined);
    this.#isPolling = false;
    for (const lease of list?.items ?? []) this.#hear(lease);
  }

  /** Deletes the Leases that a larger number of shards has left. Call it only while holding the main Lease. */
  async deleteOutdated(): Promise<void> {
    const prefix = `${this.#options.name}-shard-`;
    const all = this.informer.lister.list() as Stored<Lease>[];
    await this.#delete(
      all.filter(({ metadata: { name } }) => name.startsWith(prefix) && !this.#electors.has(name)),
    );
  }

  /** Deletes, once, the Leases that say nothing, since no replica with shards may come to use them again. */
  async deleteVacant(): Promise<void> {
    if (this.#hasDeletedVacant) return;
    this.#hasDeletedVacant = true;
    const known = [...this.#electors.values()].flatMap(({ tenancy }) => tenancy.current ?? []);
    await this.#delete(
      known.filter(
        ({ spec, metadata }) => !spec?.holderIdentity && !metadata.annotations?.[HANDOVER],
      ),
    );
  }

  #elector(
    suffix: string | number,
    options: LeaderElectionOptions,
    role: LeaseRole,
  ): LeaderElector {
    const name = `${options.name}-shard-${suffix}`;
    const elector = new LeaderElector(this.#connection, { ...options, name });
    const claiming = (next: Lease): Lease => {
      // This write erases the handover. Heard before or not, it is now this replica's to pass on.
      this.#handovers.delete(name);
      this.#unpack(next);
      const labels = { ...next.metadata?.labels, [LABEL]: this.#label };
      return annotated({ ...next, metadata: { ...next.metadata, labels } }, HANDOVER, undefined);
    };
    elector.role = { ...role, sharesWatch: true, claiming };
    this.#electors.set(name, elector);
    return elector;
  }

  #hear(lease: Stored<Lease>, deleted = false): void {
    this.#electors.get(lease.metadata.name)?.hear(lease, deleted);
    if (deleted) this.#handovers.delete(lease.metadata.name);
    else this.#unpack(lease);
  }

  #pack(handover: Handover): string | undefined {
    if (Object.keys(handover).length === 0) return undefined;
    const text = JSON.stringify(handover);
    if (Buffer.byteLength(text) <= MAX_HANDOVER_BYTES) return text;
    this.#connection.logger.warn(
      { controllers: Object.keys(handover) },
      "A shard has too many unfinished keys without an object to list on its Lease, so its next holder reconciles only those that it has heard of itself",
    );
    return undefined;
  }

  #unpack(lease: Lease): void {
    const { name = "", annotations } = lease.metadata ?? {};
    const text = annotations?.[HANDOVER];
    if (text === undefined) return void this.#handovers.delete(name);
    if (text === this.#handovers.get(name)) return;
    this.#handovers.set(name, text);
    const handover = readAnnotation(lease, HANDOVER);
    if (isHandover(handover)) this.#onHandover(handover);
  }

  /** The preconditions spare a Lease that someone has taken meanwhile. */
  async #delete(unused: readonly Stored<Lease>[]): Promise<void> {
    const client = new ResourceClient(this.#connection, leases, this.#options.namespace);
    const deletions = unused.map(({ metadata: { name, uid, resourceVersion } }) =>
      client
        .delete(name, { preconditions: { uid, resourceVersion }, timeoutMs: DELETE_MS })
        .catch((error: unknown) => {
          if (!isApiError(error, "NotFound", "Conflict")) throw error;
        }),
    );
    await Promise.all(deletions).catch((err: unknown) =>
      this.#connection.logger.warn({ err }, "An unused Lease of a shard could not be deleted"),
    );
  }
}

function isHandover(value: unknown): value is Handover {
  const isKeys = (keys: unknown): boolean =>
    Array.isArray(keys) && keys.every((key) => typeof key === "string");
  return isObject(value) && Object.values(value).every(isKeys);
}
