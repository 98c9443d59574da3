import type { SharedInformer } from "../../../cache/shared-informer.js";
import type { Cached } from "../../../meta/views.js";
import { controllerKey, controllerOf } from "../../owners.js";
import { selectsNamespaces } from "./scopes.js";

/** Remembers where cluster-scoped owners had children when those namespaces were no longer selected. */
export class DepartedChildren {
  /** Namespaces, by their owner's uid. */
  readonly #byOwner = new Map<string, Set<string>>();

  /** Keeps track until the result is called. */
  follow(owners: SharedInformer, owned: readonly SharedInformer[]): () => void {
    const leaving = owned.filter(selectsNamespaces);
    if (owners.resource.scope !== "Cluster" || leaving.length === 0) return () => {};
    const stops = leaving.map((informer) =>
      informer.onLeaving((namespace) => {
        for (const key of informer.keysIn(namespace))
          this.#note(owners, informer.peek(key) as Cached, namespace);
      }),
    );
    const { remove } = owners.addEventHandler({
      onDelete: ({ metadata }) => this.#byOwner.delete(metadata.uid),
    });
    return () => [...stops, remove].forEach((stop) => stop());
  }

  namespacesOf({ metadata }: Cached): string[] {
    return [...(this.#byOwner.get(metadata.uid) ?? [])];
  }

  /** The namespace has been deleted, with all that was in it. */
  forget({ metadata }: Cached, namespace: string): void {
    this.#byOwner.get(metadata.uid)?.delete(namespace);
  }

  #note(owners: SharedInformer, child: Cached, namespace: string): void {
    const uid = owners.peek(controllerKey(child, owners.resource) ?? "")?.metadata.uid;
    if (uid !== undefined && uid === controllerOf(child)?.uid)
      this.#byOwner.set(uid, (this.#byOwner.get(uid) ?? new Set<string>()).add(namespace));
  }
}
