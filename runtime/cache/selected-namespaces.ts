import type { Connection } from "../client/connection.js";
import { ResourceClient } from "../client/resource-client.js";
import type { UnknownObject } from "../meta/object.js";
import type { Resource } from "../meta/resource.js";
import type { Stored } from "../meta/views.js";
import { Recent } from "../util/recent.js";
import type { Informer, Registration } from "./informer.js";

/** The resource of namespaces. */
export const namespaces: Resource<UnknownObject, "Cluster"> = {
  group: "",
  version: "v1",
  kind: "Namespace",
  plural: "namespaces",
  scope: "Cluster",
};

/** Hears which namespaces to watch. */
export interface NamespaceFollower {
  onJoin(namespace: string): void;
  /** Unless it was `deleted`, its objects go on existing. */
  onLeave(namespace: string, deleted: boolean): void;
  /** Some watch was let into a namespace, so its RoleBinding has arrived. */
  onAdmitted(namespace: string): void;
  onSynced(): void;
}

/** How long a deleted namespace still reads as empty, for the work that its deletions set off. */
const DELETED_MS = 10 * 60_000;

const CONFIRM_MS = 5000;

/** The namespaces that match a selector. All informers over them hear of a change in the same turn. */
export class SelectedNamespaces {
  hasSynced = false;
  readonly #names = new Set<string>();
  readonly #deleted = new Recent<boolean>(DELETED_MS);
  readonly #followers = new Set<NamespaceFollower>();
  readonly #link: { readonly connection: Connection };
  readonly #registration: Registration;

  /** `informer` holds the namespaces that match. */
  constructor(informer: Informer<Stored>, link: { readonly connection: Connection }) {
    this.#link = link;
    this.#registration = informer.addEventHandler({
      onAdd: ({ metadata }) => this.#join(metadata.name),
      onDelete: (namespace) => this.#leave(namespace),
    });
    void this.#announceSync();
  }

  /** Tells of the present namespaces, and of changes until the result is called. */
  follow(follower: NamespaceFollower): () => void {
    this.#followers.add(follower);
    for (const name of this.#names) follower.onJoin(name);
    if (this.hasSynced) follower.onSynced();
    return () => void this.#followers.delete(follower);
  }

  admit(namespace: string): void {
    for (const follower of this.#followers) follower.onAdmitted(namespace);
  }

  wasDeleted(namespace: string): boolean {
    return this.#deleted.get(namespace) ?? false;
  }

  async #announceSync(): Promise<void> {
    try {
      await this.#registration.waitForSync({ timeoutMs: Infinity });
    } catch {
      // The informer has stopped, and so do the followers.
      return;
    }
    this.hasSynced = true;
    for (const follower of this.#followers) follower.onSynced();
  }

  #join(name: string): void {
    this.#names.add(name);
    if (this.wasDeleted(name)) this.#deleted.set(name, false);
    for (const follower of this.#followers) follower.onJoin(name);
  }

  /** A watch reports a lost label as it does a deletion. Only the server's word makes it one. */
  async #leave({ metadata: { name, uid } }: Stored): Promise<void> {
    const deleted = await new ResourceClient(this.#link.connection, namespaces, undefined)
      .find(name, { timeoutMs: CONFIRM_MS })
      .then(
        (now) => now?.metadata.uid !== uid,
        () => false,
      );
    this.#names.delete(name);
    if (deleted) this.#deleted.set(name, true);
    for (const follower of this.#followers) follower.onLeave(name, deleted);
  }
}
