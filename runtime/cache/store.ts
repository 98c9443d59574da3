import { getField } from "../util/json.js";
import { meetsAll, parseSelector, type Selector } from "../meta/selectors.js";
import type { Stored } from "../meta/views.js";

/** The values under which an index files an object. */
export type IndexValues = string | readonly string[] | undefined;

/** Label indexes are made on first use. Selectors on further keys scan instead. */
const MAX_LABEL_INDEXES = 32;

const NOTHING: ReadonlySet<string> = new Set();

/** The keys of objects, by values computed from them. */
export class KeyIndex {
  readonly #valuesOf: (object: Stored) => IndexValues;
  /** Many values have one key, which is held bare because a `Set` costs ten times as much. */
  readonly #keys = new Map<string, string | Set<string>>();

  constructor(valuesOf: (object: Stored) => IndexValues) {
    this.#valuesOf = valuesOf;
  }

  keys(value: string): ReadonlySet<string> {
    const found = this.#keys.get(value) ?? NOTHING;
    return typeof found === "string" ? new Set([found]) : found;
  }

  values(): string[] {
    return [...this.#keys.keys()];
  }

  move(key: string, previous: Stored | undefined, current: Stored | undefined): void {
    const before = previous && this.#valuesOf(previous);
    const after = current && this.#valuesOf(current);
    if (before === after) return;
    if (typeof before === "string") this.#remove(before, key);
    else before?.forEach((value) => this.#remove(value, key));
    if (typeof after === "string") this.#add(after, key);
    else after?.forEach((value) => this.#add(value, key));
  }

  #add(value: string, key: string): void {
    const found = this.#keys.get(value);
    if (typeof found === "object") found.add(key);
    else this.#keys.set(value, found === undefined ? key : new Set([found, key]));
  }

  #remove(value: string, key: string): void {
    const found = this.#keys.get(value);
    if (typeof found === "object" ? found.delete(key) && found.size === 0 : found === key)
      this.#keys.delete(value);
  }
}

/** An informer's objects, and the indexes that make the cost of a lookup follow its result. */
export class Store {
  readonly objects = new Map<string, Stored>();
  readonly #indexes: KeyIndex[] = [];
  readonly #byLabel = new Map<string, KeyIndex>();
  readonly #byNamespace = this.addIndex((object) => object.metadata.namespace);

  addIndex(valuesOf: (object: Stored) => IndexValues): KeyIndex {
    const index = new KeyIndex(valuesOf);
    for (const [key, object] of this.objects) index.move(key, undefined, object);
    this.#indexes.push(index);
    return index;
  }

  /** Brings the indexes in line with a change that was made to `objects`. */
  reindex(key: string, previous: Stored | undefined, current: Stored | undefined): void {
    for (const index of this.#indexes) index.move(key, previous, current);
  }

  /** The keys in a namespace, or all of them. */
  keysIn(namespace: string | undefined): Iterable<string> {
    return namespace === undefined ? this.objects.keys() : this.#byNamespace.keys(namespace);
  }

  /** The objects with these keys. */
  lookUp(keys: Iterable<string>): Stored[] {
    const found: Stored[] = [];
    for (const key of keys) {
      const object = this.objects.get(key);
      if (object) found.push(object);
    }
    return found;
  }

  /** Reads the smallest index entry that covers the query, and filters that. */
  select(namespace: string | undefined, selector: Selector | undefined): Stored[] {
    const requirements = selector === undefined ? [] : parseSelector(selector);
    let best = namespace === undefined ? undefined : [this.#byNamespace.keys(namespace)];
    for (const { key, operator, values } of requirements) {
      const index = operator === "In" ? this.#labelIndex(key) : undefined;
      const sets = index && [...new Set(values)].map((value) => index.keys(value));
      if (sets && (!best || sizeOf(sets) < sizeOf(best))) best = sets;
    }
    const candidates = best
      ? best.flatMap((keys) => this.lookUp(keys))
      : [...this.objects.values()];
    if (requirements.length === 0) return candidates;
    return candidates.filter(
      ({ metadata }) =>
        (namespace === undefined || metadata.namespace === namespace) &&
        meetsAll(requirements, metadata.labels),
    );
  }

  #labelIndex(label: string): KeyIndex | undefined {
    if (!this.#byLabel.has(label) && this.#byLabel.size < MAX_LABEL_INDEXES) {
      this.#byLabel.set(
        label,
        this.addIndex(({ metadata }) => getField(metadata.labels, label)),
      );
    }
    return this.#byLabel.get(label);
  }
}

function sizeOf(sets: ReadonlySet<string>[]): number {
  return sets.reduce((sum, { size }) => sum + size, 0);
}
