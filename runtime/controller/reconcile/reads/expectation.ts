import type { SharedInformer } from "../../../cache/shared-informer.js";
import type { Connection } from "../../../client/connection.js";
import { ResourceClient } from "../../../client/resource-client.js";
import { joinKey, keyOf } from "../../../meta/keys.js";
import { ALL_NAMESPACES } from "../../../meta/resource.js";
import { formatFieldSelector } from "../../../meta/selectors.js";
import { isNewerVersion } from "../../../meta/versions.js";
import type { Cached } from "../../../meta/views.js";
import { selectsLabels } from "./scopes.js";

/** One object, a namespace's objects, or all objects of a kind. */
export interface Place {
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

/** What the server said of an object. Where it said nothing of use, there is no sighting. */
export type Sighting =
  | { readonly state: "gone"; readonly uid: string }
  | {
      readonly state: "stored";
      readonly version: string;
      /** Absent where the answer is not the object itself, as a Scale is not. */
      readonly metadata: Cached["metadata"] | undefined;
    };

/** The server is asked about one expectation at most this often. */
const ASK_EVERY_MS = 1000;

/** How one informer will look once it has caught up with something that happened at one place. */
export class Expectation {
  readonly place: Place;
  readonly since: number = performance.now();
  /** The latest version that the object is known to have had. */
  readonly version: string | undefined;
  /** False while only the server can tell whether an event will come. */
  certain: boolean;
  readonly #informer: SharedInformer;
  /** A version that the informer is sure to reach. */
  #floor: string | undefined;
  #holds: () => boolean;
  #asking: Promise<void> | undefined;
  #askedAt = -Infinity;

  /** It stands for `earlier` too, because "the object is gone" also holds before its creation is seen. */
  constructor(informer: SharedInformer, place: Place, seen?: Sighting, earlier?: Expectation) {
    const kept = (): Cached | undefined =>
      informer.peek(joinKey(place.namespace, place.name ?? ""));
    this.place = place;
    this.#informer = informer;
    this.#floor = earlier && earlier.#floor;
    this.certain = seen !== undefined && (earlier?.certain ?? true);
    if (seen?.state !== "stored") {
      this.#holds = () => this.certain && kept()?.metadata.uid !== seen?.uid;
      return;
    }
    const version = (this.version = later(seen.version, earlier?.version));
    const selected = seen.metadata && selectsLabels(informer, seen.metadata.labels);
    const { labelSelector, fieldSelector } = informer.scope;
    this.#holds = () =>
      this.#hasReached(version) || (selected === false && this.certain && !kept());
    if (selected === false) return;
    this.certain = !fieldSelector && (selected ?? !labelSelector);
    if (this.certain) this.#floor = later(seen.version, this.#floor);
  }

  isMet(): boolean {
    const { namespace } = this.place;
    // Should the namespace come back, its list will be later than all that happened until now.
    if (namespace !== undefined && !this.#informer.covers(namespace)) return true;
    return this.#informer.hasSyncedIn(namespace) && this.#hasReached(this.#floor) && this.#holds();
  }

  /** Replaces what is expected with what the server has now. It never rejects. */
  ask(connection: Connection, signal: AbortSignal): Promise<void> {
    if (!this.#asking && performance.now() - this.#askedAt >= ASK_EVERY_MS) {
      this.#asking = this.#compare(connection, signal)
        // The informer reports its own trouble with the server, which is the same trouble.
        .catch(() => {})
        .then(() => {
          this.#asking = undefined;
          this.#askedAt = performance.now();
        });
    }
    return this.#asking ?? Promise.resolve();
  }

  /** Lists through the informer's own selectors, which needs no further permission. */
  async #compare(connection: Connection, signal: AbortSignal): Promise<void> {
    const informer = this.#informer;
    const { namespace, name } = this.place;
    const { labelSelector, fieldSelector } = informer.scope;
    const byName = name === undefined ? "" : formatFieldSelector({ "metadata.name": name });
    const client = new ResourceClient(connection, informer.resource, namespace ?? ALL_NAMESPACES);
    const { items, metadata } = await client.listMetadata({
      labelSelector,
      fieldSelector: [fieldSelector, byName].filter(Boolean).join(),
      signal,
    });
    const listed = new Set(items.map(keyOf));
    const keys = name === undefined ? informer.keysIn(namespace) : [joinKey(namespace, name)];
    const stale = [...keys].filter((key) => !listed.has(key));
    this.#floor = items.reduce<string | undefined>(
      (floor, item) => later(item.metadata.resourceVersion, floor),
      undefined,
    );
    this.#holds = () =>
      this.#hasReached(metadata.resourceVersion) || !stale.some((key) => informer.peek(key));
    this.certain = true;
  }

  #hasReached(version: string | undefined): boolean {
    const reached = this.#informer.resourceVersionIn(this.place.namespace) ?? "0";
    return version === undefined || !isNewerVersion(version, reached);
  }
}

/** The later of two versions of one resource. */
export function later(version: string, other: string | undefined): string {
  return other !== undefined && isNewerVersion(other, version) ? other : version;
}
