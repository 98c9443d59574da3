import { compareText } from "../../util/text.js";
import type { UnknownObject } from "../../meta/object.js";

/** One write. `before` is absent on a creation, and `after` on a removal. */
export interface Change {
  readonly revision: number;
  readonly table: string;
  readonly key: string;
  readonly before: UnknownObject | undefined;
  readonly after: UnknownObject | undefined;
}

/** A table's objects at one revision, in the order of their keys. */
export type Snapshot = readonly (readonly [key: string, object: UnknownObject])[];

/** At this many changes, the older half is compacted, so that a long run's memory is bounded. */
const MAX_HISTORY = 100_000;

/** A snapshot of so few objects is made again, rather than displacing that of a long list. */
const CHEAP_SNAPSHOT = 100;

const namespaceOf = (key: string): string => key.slice(0, Math.max(key.indexOf("/"), 0));

/** An object with a resourceVersion. */
export function atRevision(object: UnknownObject, revision: number): UnknownObject {
  return { ...object, metadata: { ...object.metadata, resourceVersion: String(revision) } };
}

/** The part of etcd: objects, which never change once stored, and the history of their writes. */
export class Store {
  /** By table, namespace and key, so that work in one namespace costs nothing for the others. */
  readonly #tables = new Map<string, Map<string, Map<string, UnknownObject>>>();
  readonly #listeners = new Set<(change: Change) => void>();
  /** Every change after `#compacted`, with no gaps. */
  #history: Change[] = [];
  #compacted = 1;
  /** Each page of a list asks for the same snapshot. */
  #lastSnapshot: { id: string; entries: Snapshot } | undefined;

  get revision(): number {
    return this.#compacted + this.#history.length;
  }

  /** The oldest revision that can still be read or watched from. */
  get oldestRevision(): number {
    return this.#compacted;
  }

  get(table: string, key: string): UnknownObject | undefined {
    return this.#tables.get(table)?.get(namespaceOf(key))?.get(key);
  }

  /** A namespace's objects, in one group for each table that has any. */
  contentOf(namespace: string): ReadonlyMap<string, UnknownObject>[] {
    return [...this.#tables.values()].flatMap((table) => table.get(namespace) ?? []);
  }

  /** Stores an object, whose resourceVersion must be the next revision. */
  put(table: string, key: string, object: UnknownObject): void {
    this.#write(table, key, object);
  }

  remove(table: string, key: string): void {
    this.#write(table, key, undefined);
  }

  #write(table: string, key: string, after: UnknownObject | undefined): void {
    const namespace = namespaceOf(key);
    const homes = this.#tables.get(table) ?? new Map<string, Map<string, UnknownObject>>();
    const objects = homes.get(namespace) ?? new Map<string, UnknownObject>();
    const change = { revision: this.revision + 1, table, key, before: objects.get(key), after };
    setOrDelete(objects, key, after);
    setOrDelete(homes, namespace, objects.size > 0 ? objects : undefined);
    this.#tables.set(table, homes);
    if (this.#history.push(change) === MAX_HISTORY) {
      this.#history = this.#history.slice(MAX_HISTORY / 2);
      this.#compacted += MAX_HISTORY / 2;
    }
    for (const listener of this.#listeners) listener(change);
  }

  /** The changes after a revision that has not been compacted. */
  changesSince(revision: number): Change[] {
    return this.#history.slice(revision - this.#compacted);
  }

  /** A table, or one namespace of it, as it was at a revision that has not been compacted. */
  snapshot(table: string, namespace = "", revision = this.revision): Snapshot {
    const id = `${table} ${namespace} ${revision}`;
    if (this.#lastSnapshot?.id === id) return this.#lastSnapshot.entries;
    const homes = this.#tables.get(table);
    const objects = new Map<string, UnknownObject>();
    for (const home of namespace ? [homes?.get(namespace)] : (homes?.values() ?? [])) {
      home?.forEach((object, key) => objects.set(key, object));
    }
    for (const { table: changed, key, before } of this.changesSince(revision).reverse()) {
      if (changed === table && (!namespace || namespaceOf(key) === namespace))
        setOrDelete(objects, key, before);
    }
    const entries = [...objects].sort(([a], [b]) => compareText(a, b));
    if (entries.length > CHEAP_SNAPSHOT) this.#lastSnapshot = { id, entries };
    return entries;
  }

  /** Calls `listener` after each write. Returns the function that stops that. */
  subscribe(listener: (change: Change) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Moves on by one revision and forgets all before it, so that every known one has expired. */
  compact(): void {
    this.#compacted = this.revision + 1;
    this.#history = [];
  }
}

function setOrDelete<T>(map: Map<string, T>, key: string, value: T | undefined): void {
  if (value) map.set(key, value);
  else map.delete(key);
}
