import { keyOf } from "../meta/keys.js";
import { deepEqual } from "../util/json.js";
import { nextTurn, Pacer } from "../util/pacing.js";
import type { Stored } from "../meta/views.js";
import type { WatchEvent } from "../meta/object.js";

/** Hears how a mirror changed, after it has. */
export interface MirrorListener {
  /** Turns a parsed object into the one to keep. It must keep its name, namespace, uid and resourceVersion. */
  prepare(object: Stored, previous: Stored | undefined): Stored;
  onPut(key: string, previous: Stored | undefined, current: Stored): void;
  /** `last` is the server's final state of the object, or `kept` again where the deletion was missed. */
  onDelete(key: string, kept: Stored, last: Stored): void;
}

/** A list that is being read. Nothing changes until it is committed. */
export interface Snapshot {
  add(object: Stored): void;
  commit(): Promise<void>;
}

/** Keeps a map equal to the server's objects, and turns lists and events alike into changes. */
export class Mirror {
  readonly #objects: Map<string, Stored>;
  readonly #listener: MirrorListener;
  readonly #ownKeys: () => Iterable<string>;

  /** A list deletes only among `ownKeys`, and leaves the map's other objects to other mirrors. */
  constructor(
    objects: Map<string, Stored>,
    listener: MirrorListener,
    ownKeys = (): Iterable<string> => objects.keys(),
  ) {
    this.#objects = objects;
    this.#listener = listener;
    this.#ownKeys = ownKeys;
  }

  apply({ type, object }: WatchEvent<Stored>): void {
    const key = keyOf(object);
    const kept = this.#objects.get(key);
    if (type !== "DELETED") return this.#put(key, kept, this.#prepare(object, kept));
    if (!kept) return;
    const isSameObject = kept.metadata.uid === object.metadata.uid;
    this.#delete(key, kept, isSameObject ? this.#listener.prepare(object, kept) : kept);
  }

  beginSnapshot(): Snapshot {
    const listed = new Map<string, Stored>();
    return {
      add: (object) => {
        const key = keyOf(object);
        listed.set(key, this.#prepare(object, this.#objects.get(key)));
      },
      commit: async () => {
        const pacer = new Pacer();
        for (const key of this.#ownKeys()) {
          const kept = listed.has(key) ? undefined : this.#objects.get(key);
          if (kept) this.#delete(key, kept, kept);
          if (pacer.due()) await nextTurn();
        }
        for (const [key, object] of listed) {
          this.#put(key, this.#objects.get(key), object);
          if (pacer.due()) await nextTurn();
        }
        listed.clear();
      },
    };
  }

  /** Its own objects as they are now, by key. */
  held(): Map<string, Stored> {
    const held = new Map<string, Stored>();
    for (const key of this.#ownKeys()) held.set(key, this.#objects.get(key) as Stored);
    return held;
  }

  /** Whether a parsed object is the one that was kept. */
  isSame(object: Stored, kept: Stored): boolean {
    return this.#prepare(object, kept) === kept;
  }

  #prepare(object: Stored, kept: Stored | undefined): Stored {
    const prepared = this.#listener.prepare(object, kept);
    // The version alone does not tell: a server restored from a backup gives it out a second time.
    const sameVersion = kept?.metadata.resourceVersion === prepared.metadata.resourceVersion;
    return sameVersion && deepEqual(prepared, kept) ? kept : prepared;
  }

  #put(key: string, kept: Stored | undefined, object: Stored): void {
    if (kept === object) return;
    // The same name with another uid is another object: its predecessor's deletion was missed.
    const recreated = kept !== undefined && kept.metadata.uid !== object.metadata.uid;
    if (recreated) this.#delete(key, kept, kept);
    this.#objects.set(key, object);
    this.#listener.onPut(key, recreated ? undefined : kept, object);
  }

  #delete(key: string, kept: Stored, last: Stored): void {
    this.#objects.delete(key);
    this.#listener.onDelete(key, kept, last);
  }
}
