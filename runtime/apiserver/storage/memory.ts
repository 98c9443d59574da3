import type { UnknownObject } from "../../meta/object.js";
import { stringifyFinal } from "../../schema/json.js";
import { aborted } from "../../util/signals.js";
import { unexplained } from "../status.js";
import { SortedKeys } from "./sorted-keys.js";
import {
  atRevision,
  CompactedError,
  type Storage,
  type StorageChange,
  type StoragePage,
  type StorageRange,
} from "./storage.js";

/** A write to one of the tables. */
export interface TableChange extends StorageChange {
  readonly table: string;
}

/** A `Storage` in the memory of this process. */
export interface MemoryStorage extends Storage {
  /** @internal Tells `kubeloom manifests` that replicas would not share it. */
  readonly isInMemory: true;
  /** Forgets all history now. Otherwise the older half goes at 100,000 changes or 64 MiB of them. */
  compact(): void;
}

/** A storage for a single replica, which starts empty each time. */
export function memoryStorage(): MemoryStorage {
  // From the clock, so that a client that outlives a restart finds its version expired, and lists again.
  const store = new MemoryStore({ firstRevision: Date.now() * 1000, maxObjectBytes: Infinity });
  return { ...store.storage(""), isInMemory: true, compact: () => store.compact() };
}

type Entry = readonly [key: string, object: UnknownObject];

interface Table {
  readonly objects: Map<string, UnknownObject>;
  readonly keys: SortedKeys;
}

/** At this many changes or bytes of JSON, the older half is compacted, so that a long run's memory is bounded. */
const MAX_HISTORY = 100_000;
const MAX_HISTORY_BYTES = 64 * 2 ** 20;

/** etcd's default limit on a request. */
const ETCD_OBJECT_BYTES = 1.5 * 2 ** 20;

/** A page ends once its large objects come to this much. A full page of the others is no larger. */
const PAGE_BYTES = 4 * 2 ** 20;
const LARGE_BYTES = 8 * 2 ** 10;

/** It sorts after every character of a name. */
const LAST = "\uffff";

/** The part of etcd: tables of objects, with one history of their writes. */
export class MemoryStore {
  readonly #tables = new Map<string, Table>();
  readonly #maxObjectBytes: number;
  /** Each is called after a write, and with nothing after a compaction. */
  readonly listeners = new Set<(change?: TableChange) => void>();
  /** Every change after `#compacted`, with no gaps. */
  #history: TableChange[] = [];
  #compacted: number;
  /** The size of the object that each change wrote, and their sum. */
  #sizes: number[] = [];
  #bytes = 0;
  readonly #largeSizes = new WeakMap<UnknownObject, number>();

  constructor({ firstRevision = 1, maxObjectBytes = ETCD_OBJECT_BYTES } = {}) {
    this.#compacted = firstRevision;
    this.#maxObjectBytes = maxObjectBytes;
  }

  get revision(): number {
    return this.#compacted + this.#history.length;
  }

  /** One table, as a `Storage`. */
  storage(table: string): Storage {
    return {
      revision: async () => this.revision,
      get: async (key) => this.get(table, key),
      write: async (key, expected, object) => this.write(table, key, expected, object),
      list: async (range) => this.#page(table, range),
      watch: async (after, listener, signal) => {
        const report = (change?: TableChange): void =>
          listener(
            change?.table === table && change.revision > after ? [change] : [],
            this.revision,
          );
        listener(this.#changesSince(table, after), this.revision);
        this.listeners.add(report);
        await aborted(signal);
        this.listeners.delete(report);
      },
    };
  }

  get(table: string, key: string): UnknownObject | undefined {
    return this.#tables.get(table)?.objects.get(key);
  }

  /** A namespace's objects, of every table. Nothing may be written while they are read. */
  *contentOf(namespace: string): Generator<UnknownObject, void> {
    for (const table of this.#tables.keys())
      for (const [, object] of this.#entries(table, namespace)) yield object;
  }

  /** As a `Storage` writes, but at once. */
  write(
    table: string,
    ...[key, expected, object]: Parameters<Storage["write"]>
  ): number | undefined {
    const before = this.get(table, key);
    if ((before && Number(before.metadata.resourceVersion)) !== expected) return undefined;
    const revision = this.revision + 1;
    const after = object && atRevision(object, revision);
    const size = after ? Buffer.byteLength(stringifyFinal(after)) : 0;
    if (size > this.#maxObjectBytes) throw unexplained("etcdserver: request is too large");
    if (after && size > LARGE_BYTES) this.#largeSizes.set(after, size);

    let home = this.#tables.get(table);
    if (!home) this.#tables.set(table, (home = { objects: new Map(), keys: new SortedKeys() }));
    if (after) home.objects.set(key, after);
    else if (home.objects.delete(key)) home.keys.delete(key);
    if (after && !before) home.keys.add(key);
    const change = { revision, table, key, before, after };
    this.#remember(change, size);
    for (const listener of this.listeners) listener(change);
    return revision;
  }

  /** A table, or one namespace of it, in the order of its keys. */
  snapshot(table: string, namespace = ""): Entry[] {
    return this.#tables.has(table) ? [...this.#entries(table, namespace)] : [];
  }

  *#entries(table: string, namespace: string): Generator<Entry, void> {
    const { keys, objects } = this.#tables.get(table) as Table;
    const prefix = namespace && `${namespace}/`;
    for (const key of keys.after(prefix)) {
      if (!key.startsWith(prefix)) return;
      yield [key, objects.get(key) as UnknownObject];
    }
  }

  /** Moves on by one revision and forgets all before it, so that every known one has expired. */
  compact(): void {
    this.#compacted = this.revision + 1;
    this.#history = [];
    this.#sizes = [];
    this.#bytes = 0;
    for (const listener of this.listeners) listener();
  }

  /** Reads today's keys in order, and undoes what has changed since the revision. */
  #page(table: string, { namespace, revision, after, limit }: StorageRange): StoragePage {
    const changes = this.#changesSince(table, revision);
    const home = this.#tables.get(table);
    const prefix = namespace && `${namespace}/`;
    const [low, high] = [after > prefix ? after : prefix, prefix + LAST];
    if (!home || low >= high) return { objects: [], more: false, remaining: 0 };

    const earlier = new Map<string, UnknownObject | undefined>();
    for (const { key, before } of changes)
      if (key > low && key < high && !earlier.has(key)) earlier.set(key, before);
    let total = home.keys.countUpTo(high) - home.keys.countUpTo(low);
    for (const [key, object] of earlier)
      total += Number(Boolean(object)) - Number(home.objects.has(key));
    const removed = [...earlier.keys()].filter((key) => !home.objects.has(key)).sort();

    const objects: UnknownObject[] = [];
    const present = home.keys.after(low);
    let bytes = 0;
    const hasRoom = (): boolean => objects.length < Math.min(limit, total) && bytes < PAGE_BYTES;
    for (let next = present.next().value, i = 0; hasRoom();) {
      const gone = removed[i];
      const key = (gone !== undefined && (next === undefined || gone < next) ? gone : next) ?? "";
      if (key === gone) i++;
      else next = present.next().value;
      const object = earlier.has(key) ? earlier.get(key) : home.objects.get(key);
      if (!object) continue;
      objects.push(object);
      bytes += this.#largeSizes.get(object) ?? 0;
    }
    return { objects, more: total > objects.length, remaining: total - objects.length };
  }

  #remember(change: TableChange, size: number): void {
    this.#sizes.push(size);
    this.#bytes += size;
    if (this.#history.push(change) < MAX_HISTORY && this.#bytes < MAX_HISTORY_BYTES) return;
    const half = Math.floor(this.#history.length / 2);
    this.#history.splice(0, half);
    for (const each of this.#sizes.splice(0, half)) this.#bytes -= each;
    this.#compacted += half;
  }

  #changesSince(table: string, revision: number): TableChange[] {
    if (revision < this.#compacted) throw new CompactedError(revision, this.#compacted);
    return this.#history.slice(revision - this.#compacted).filter((each) => each.table === table);
  }
}
