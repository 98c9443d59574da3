import assert from "node:assert/strict";
import { joinKey, splitKey } from "../../meta/keys.js";
import type { UnknownObject } from "../../meta/object.js";
import { abortable, LinkedAbort } from "../../util/signals.js";
import { compareText } from "../../util/text.js";
import { atRevision, type Storage, type StorageChange, type StorageRange } from "./storage.js";

/** An empty storage, for one of `storageTests`. */
export interface StorageUnderTest {
  /** The storage to try. */
  readonly storage: Storage;
  /** The same data as another replica would open it. `storage` itself by default. */
  readonly replica?: Storage | undefined;
  /** Forgets, at once, all history before the latest revision. */
  compact(): void | Promise<void>;
  /** Called when the test has ended. */
  close?(): void | Promise<void>;
}

/** An object to store at a key. It has an outdated resourceVersion, as that of an update does. */
export function objectAt(key: string, content: unknown): UnknownObject {
  const { namespace, name } = splitKey(key);
  const metadata = { name, ...(namespace && { namespace }), resourceVersion: "1" };
  return { apiVersion: "test.example.com/v1", kind: "Sample", metadata, content };
}

/** One test's use of a storage, with a record of what that must now hold. */
export class Trial {
  readonly storage: Storage;
  readonly replica: Storage;
  readonly replicas: readonly Storage[];
  /** The writes so far, in the order of their revisions. */
  readonly changes: StorageChange[] = [];
  readonly #subject: StorageUnderTest;
  readonly #timeoutMs: number;
  readonly #watches: Recording[] = [];
  #seed = 1;

  constructor(subject: StorageUnderTest, timeoutMs: number) {
    this.#subject = subject;
    this.#timeoutMs = timeoutMs;
    this.storage = subject.storage;
    this.replica = subject.replica ?? subject.storage;
    this.replicas = [this.storage, this.replica];
  }

  /** Writes a key, or removes it if there is no content. Gives the revision. */
  async put(key: string, content: unknown, storage = this.storage): Promise<number> {
    const before = this.#current(key);
    const object = content === undefined ? undefined : objectAt(key, content);
    const expected = before && Number(before.metadata.resourceVersion);
    const revision = await storage.write(key, expected, object);
    assert.ok(revision !== undefined, `it refused to write ${key}, which was as expected`);
    this.changes.push({ revision, key, before, after: object && atRevision(object, revision) });
    this.changes.sort((a, b) => a.revision - b.revision);
    return revision;
  }

  /** Creates, updates and removes a few keys, through both replicas. Gives the last revision. */
  async churn(writes: number, namespace = "a"): Promise<number> {
    let revision = 0;
    for (let i = 0; i < writes; i++) {
      const random = (this.#seed = (this.#seed * 48271) % 2147483647);
      const key = `${namespace}/k${random % 7}`;
      const removes = random % 3 === 0 && this.#current(key);
      revision = await this.put(key, removes ? undefined : random, this.replicas[i % 2]);
    }
    return revision;
  }

  #current(key: string): UnknownObject | undefined {
    return this.changes.findLast((change) => change.key === key)?.after;
  }

  changesAfter(revision: number): StorageChange[] {
    return this.changes.filter((change) => change.revision > revision);
  }

  /** What a list at a revision must give. */
  stateAt(revision: number): UnknownObject[] {
    const past = this.changes.filter((change) => change.revision <= revision);
    const state = new Map(past.map(({ key, after }) => [key, after]));
    return [...state].sort(([a], [b]) => compareText(a, b)).flatMap(([, object]) => object ?? []);
  }

  /** Reads every page of a range, from each replica in turn. */
  async listAll(given: Partial<StorageRange> & { revision: number }): Promise<UnknownObject[]> {
    const range = { namespace: "", after: "", limit: 500, ...given };
    const all: UnknownObject[] = [];
    const totals = new Set<number>();
    for (let page = 0; ; page++) {
      const storage = page % 2 === 0 ? this.replica : this.storage;
      const { objects, more, remaining } = await storage.list({ ...range });
      assert.ok(objects.length <= range.limit, "a page has more objects than its limit");
      assert.ok(objects.length > 0 || (page === 0 && !more), "`more` was true, with none to come");
      all.push(...objects);
      if (remaining !== undefined) totals.add(all.length + remaining);
      if (!more) break;
      const { namespace, name = "" } = all.at(-1)?.metadata ?? {};
      const last = joinKey(namespace, name);
      assert.ok(last > range.after, `the page after ${range.after} ends with ${last}`);
      range.after = last;
    }
    for (const total of totals) assert.equal(total, all.length, "`remaining` was wrong");
    return all;
  }

  watch(after: number): Recording {
    const recording = new Recording(this.replica, after, this.#timeoutMs);
    this.#watches.push(recording);
    return recording;
  }

  async compact(): Promise<void> {
    await this.#subject.compact();
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#watches.map((watch) => watch.stop()));
    await this.#subject.close?.();
  }
}

/** What one call of `watch` reports. */
class Recording {
  readonly changes: StorageChange[] = [];
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;
  readonly #timeoutMs: number;
  #reached = 0;
  #fault: string | undefined;
  #onProgress = (): void => {};

  constructor(storage: Storage, from: number, timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
    const record = (changes: readonly StorageChange[], reached: number): void => {
      for (const { revision, key, before, after } of changes) {
        if (revision <= this.#reached || revision > reached)
          this.#fault ??= `revision ${revision} came in the batch from ${this.#reached} to ${reached}`;
        this.changes.push({ revision, key, before, after });
      }
      this.#reached = reached;
      this.#onProgress();
    };
    this.#running = storage.watch(from, record, this.#stopping.signal);
    // `until` and `stop` report it.
    this.#running.catch(() => {});
  }

  /** The changes so far, once the watch has come as far as a revision. */
  async until(revision: number): Promise<StorageChange[]> {
    const arrived = new Promise<void>((resolve) => {
      this.#onProgress = () => void (this.#reached >= revision && resolve());
      this.#onProgress();
    });
    const ended = this.#running.then(() => assert.fail("a watch ended before it was told to"));
    await this.#inTime(Promise.race([arrived, ended]), `reach revision ${revision}`);
    assert.ok(!this.#fault, this.#fault);
    return this.changes;
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#inTime(this.#running, "end");
  }

  #inTime(work: Promise<void>, what: string): Promise<void> {
    const message = `A watch did not ${what} within ${this.#timeoutMs} ms`;
    const deadline = new LinkedAbort().abortAfter(this.#timeoutMs, message);
    return abortable(work, deadline.signal).finally(() => deadline.unlink());
  }
}
