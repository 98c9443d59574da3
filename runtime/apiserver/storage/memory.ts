import { once } from "node:events";
import type { UnknownObject } from "../../meta/object.js";
import { stringifyFinal } from "../../schema/json.js";
import { compareText } from "../../util/text.js";
import { unexplained } from "../status.js";
import { atRevision, type Change, Compacted, type Storage } from "./storage.js";

/** A write to one of the tables. */
export interface TableChange extends Change {
  readonly table: string;
}

type Snapshot = readonly (readonly [key: string, object: UnknownObject])[];

/** At this many changes or bytes of JSON, the older half is compacted, so that a long run's memory is bounded. */
const MAX_HISTORY = 100_000;
const MAX_HISTORY_BYTES = 64 * 2 ** 20;

/** etcd's default limit on a request. */
const MAX_OBJECT_BYTES = 1.5 * 2 ** 20;

/** A snapshot of so few objects is made again, rather than displacing that of a long list. */
const CHEAP_SNAPSHOT = 100;

const namespaceOf = (key: string): string => key.slice(0, Math.max(key.indexOf("/"), 0));

/** The part of etcd: tables of objects, with one history of their writes. */
export class MemoryStore {
  /** By table, namespace and key, so that work in one namespace costs nothing for the others. */
  readonly #tables = new Map<string, Map<string, Map<string, UnknownObject>>>();
  /** Each is called after a write, and with nothing after a compaction. */
  readonly listeners = new Set<(change?: TableChange) => void>();
  /** Every change after `#compacted`, with no gaps. */
  #history: TableChange[] = [];
  #compacted = 1;
  /** The size of the object that each change wrote, and their sum. */
  #sizes: number[] = [];
  #bytes = 0;
  /** Each page of a list asks for the same snapshot. */
  #lastSnapshot: { id: string; entries: Snapshot } | undefined;

  get revision(): number {
    return this.#compacted + this.#history.length;
  }

  /** One table, as a `Storage`. */
  storage(table: string): Storage {
    return {
      revision: async () => this.revision,
      get: async (key) => this.get(table, key),
      write: async (key, expected, object) => this.write(table, key, expected, object),
      list: async ({ namespace, revision, after, limit }) => {
        const entries = this.snapshot(table, namespace, revision);
        const start = indexAfter(entries, after);
        const objects = entries.slice(start, start + limit).map(([, object]) => object);
        const remaining = entries.length - start - objects.length;
        return { objects, more: remaining > 0, remaining };
      },
      watch: async (after, listener, signal) => {
        const report = (change?: TableChange): void =>
          listener(
            change?.table === table && change.revision > after ? [change] : [],
            this.revision,
          );
        listener(this.#changesSince(table, after), this.revision);
        this.listeners.add(report);
        if (!signal.aborted) await once(signal, "abort");
        this.listeners.delete(report);
      },
    };
  }

  get(table: string, key: string): UnknownObject | undefined {
    return this.#tables.get(table)?.get(namespaceOf(key))?.get(key);
  }

  /** A namespace's objects, in one group for each table that has any. */
  contentOf(namespace: string): ReadonlyMap<string, UnknownObject>[] {
    return [...this.#tables.values()].flatMap((table) => table.get(namespace) ?? []);
  }

  /** As a `Storage` writes, but at once. */
  write(
    table: string,
    ...[key, expected, object]: Parameters<Storage["write"]>
  ): Change | undefined {
    const namespace = namespaceOf(key);
    const homes = this.#tables.get(table) ?? new Map<string, Map<string, UnknownObject>>();
    const objects = homes.get(namespace) ?? new Map<string, UnknownObject>();
    const before = objects.get(key);
    if (before?.metadata.resourceVersion !== expected) return undefined;
    const revision = this.revision + 1;
    const after = object && atRevision(object, revision);
    const size = after ? Buffer.byteLength(stringifyFinal(after)) : 0;
    if (size > MAX_OBJECT_BYTES) throw unexplained("etcdserver: request is too large");

    setOrDelete(objects, key, after);
    setOrDelete(homes, namespace, objects.size > 0 ? objects : undefined);
    this.#tables.set(table, homes);
    const change = { revision, table, key, before, after };
    this.#remember(change, size);
    for (const listener of this.listeners) listener(change);
    return change;
  }

  /** A table, or one namespace of it, as it was at a revision, in the order of its keys. */
  snapshot(table: string, namespace = "", revision = this.revision): Snapshot {
    const id = `${table} ${namespace} ${revision} ${this.#compacted}`;
    if (this.#lastSnapshot?.id === id) return this.#lastSnapshot.entries;
    const homes = this.#tables.get(table);
    const objects = new Map<string, UnknownObject>();
    for (const home of namespace ? [homes?.get(namespace)] : (homes?.values() ?? [])) {
      home?.forEach((object, key) => objects.set(key, object));
    }
    for (const { key, before } of this.#changesSince(table, revision).reverse()) {
      if (!namespace || namespaceOf(key) === namespace) setOrDelete(objects, key, before);
    }
    const entries = [...objects].sort(([a], [b]) => compareText(a, b));
    if (entries.length > CHEAP_SNAPSHOT) this.#lastSnapshot = { id, entries };
    return entries;
  }

  /** Moves on by one revision and forgets all before it, so that every known one has expired. */
  compact(): void {
    this.#compacted = this.revision + 1;
    this.#history = [];
    this.#sizes = [];
    this.#bytes = 0;
    for (const listener of this.listeners) listener();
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

  #changesSince(table: string, revision: number): Change[] {
    if (revision < this.#compacted) throw new Compacted(revision, this.#compacted);
    return this.#history.slice(revision - this.#compacted).filter((each) => each.table === table);
  }
}

function indexAfter(entries: Snapshot, key: string): number {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((entries[middle]?.[0] ?? "") <= key) low = middle + 1;
    else high = middle;
  }
  return low;
}

function setOrDelete<T>(map: Map<string, T>, key: string, value: T | undefined): void {
  if (value) map.set(key, value);
  else map.delete(key);
}
