import type { RequestOptions } from "../../client/options.js";
import type { ResourceClient } from "../../client/resource-client.js";
import { isNewerVersion } from "../../meta/versions.js";
import type { Stored } from "../../meta/views.js";
import { deepEqual } from "../../util/json.js";
import type { Lease, LeaseWrite } from "./lease.js";

/** One Lease as this process knows it, from answers and from a watch. */
export class ObservedLease {
  /** What was last read, written or heard. */
  current: Stored<Lease> | undefined;
  /** Whom it names, or named when it was deleted. Empty for nobody. */
  holder = "";
  /** When the holder's time is up, by this process's monotonic clock. */
  expiresAt = 0;
  readonly #client: ResourceClient<Lease>;
  readonly #name: string;
  readonly #defaultDurationMs: number;
  readonly #onSeen: () => void;

  constructor(
    client: ResourceClient<Lease>,
    name: string,
    defaultDurationMs: number,
    onSeen: () => void,
  ) {
    this.#client = client;
    this.#name = name;
    this.#defaultDurationMs = defaultDurationMs;
    this.#onSeen = onSeen;
  }

  read(options: RequestOptions): Promise<void> {
    return this.#learn(this.#client.find(this.#name, options));
  }

  /** A whole `lease` fails unless the Lease is still at its version, or absent if it has none. */
  write(lease: LeaseWrite, options: RequestOptions): Promise<void> {
    if (Array.isArray(lease))
      return this.#learn(this.#client.patch(this.#name, lease, { ...options, type: "json" }));
    const verb = lease.metadata?.resourceVersion ? "update" : "create";
    return this.#learn(this.#client[verb](lease as Stored<Lease>, options));
  }

  /** Takes in a watch's event, unless an answer has overtaken it. */
  hear(lease: Stored<Lease>, deleted: boolean): void {
    if (!this.#isPast(lease)) this.#see(deleted ? undefined : lease);
  }

  /** An answer is believed even if its version is lower, as after a restore, unless an event overtook it. */
  async #learn(request: Promise<Stored<Lease> | undefined>): Promise<void> {
    const before = this.current;
    const lease = await request;
    if (this.current === before || (lease && !this.#isPast(lease))) this.#see(lease);
  }

  #isPast({ metadata }: Stored<Lease>): boolean {
    return isNewerVersion(this.current?.metadata.resourceVersion ?? "0", metadata.resourceVersion);
  }

  /** The times in the record are by another machine's clock, so only a change to it counts. */
  #see(lease: Stored<Lease> | undefined): void {
    const before = this.current;
    this.current = lease;
    if (!deepEqual(before?.spec, lease?.spec)) {
      // The holder of a Lease that was deleted works on, and has its usual time to make a new one.
      const { holderIdentity = "", leaseDurationSeconds: seconds } = (lease ?? before)?.spec ?? {};
      const durationMs = seconds ? seconds * 1000 : this.#defaultDurationMs;
      this.holder = holderIdentity;
      this.expiresAt = holderIdentity ? performance.now() + durationMs : 0;
    }
    this.#onSeen();
  }
}
