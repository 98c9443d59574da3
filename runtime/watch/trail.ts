import { keyOf } from "../meta/keys.js";
import { isNewerVersion } from "../meta/versions.js";
import type { StreamEvent, WatchSource } from "./source.js";

/** The last change that a watch delivered. */
interface Change {
  readonly key: string;
  readonly uid: string;
  readonly deleted: boolean;
}

/** What a watch that keeps no objects knows of the server's history: its last change, and that none followed. */
export class Trail {
  /** The version of the last change, or else the one at which the watch began. */
  readonly #since: string;
  readonly #last: Change | undefined;

  constructor(since: string, last?: Change) {
    this.#since = since;
    this.#last = last;
  }

  /** The trail that ends with an event. */
  static of({ type, object }: StreamEvent): Trail {
    const { resourceVersion, uid } = object.metadata;
    return new Trail(resourceVersion, { key: keyOf(object), uid, deleted: type === "DELETED" });
  }

  /** The key of an object whose state at `version`, which the watch had reached, belies the trail. */
  async contradiction(
    source: WatchSource,
    version: string,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const last = this.#last;
    if (!last && version === this.#since) return undefined;
    let skipped: string | undefined;
    let found: { uid: string; resourceVersion: string } | undefined;
    const at = { resourceVersion: version, resourceVersionMatch: "Exact", signal } as const;
    const listed = await source.metadataOnly().snapshot(at, () => (object) => {
      const key = keyOf(object);
      if (key === last?.key) found = object.metadata;
      if (isNewerVersion(object.metadata.resourceVersion, this.#since)) skipped = key;
    });
    // An extension server may keep no history, and answer with the present.
    if (listed !== version) return undefined;
    if (skipped !== undefined || !last) return skipped;
    const isAsDelivered = last.deleted
      ? found === undefined
      : found?.uid === last.uid && found.resourceVersion === this.#since;
    return isAsDelivered ? undefined : last.key;
  }
}
