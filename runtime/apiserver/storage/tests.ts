import assert from "node:assert/strict";
import type { UnknownObject } from "../../meta/object.js";
import { checkOptions } from "../../util/options.js";
import { nextTurn } from "../../util/pacing.js";
import { isDeepStrictEqual } from "node:util";
import { CompactedError } from "./storage.js";
import { objectAt, type StorageUnderTest, Trial } from "./trial.js";

/** One rule of the `Storage` contract. `run` rejects if the storage breaks it. */
export interface StorageTest {
  /** The rule, as a test's title. */
  readonly name: string;
  /** Tries the rule on a new storage. */
  readonly run: () => Promise<void>;
}

/** Options of `storageTests`. */
export interface StorageTestOptions {
  /** How long a watch may take to report a change, or to end. 10 seconds by default. */
  readonly timeoutMs?: number | undefined;
}

const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

const keysOf = (objects: readonly UnknownObject[]): string[] =>
  objects.map(({ metadata }) => [metadata.namespace, metadata.name].filter(Boolean).join("/"));

const RULES: Readonly<Record<string, (trial: Trial) => Promise<void>>> = {
  async "starts empty, at a revision of 1 or more"(trial) {
    const revision = await trial.storage.revision();
    assert.ok(Number.isSafeInteger(revision) && revision >= 1, `the revision is ${revision}`);
    assert.equal(await trial.storage.get("a/a"), undefined);
    assert.deepEqual(await trial.listAll({ revision }), []);
  },

  async "gives each write a higher revision, which every replica reads at once"(trial) {
    let last = await trial.storage.revision();
    for (const content of [1, 2, undefined, 3]) {
      const revision = await trial.put("a/a", content);
      assert.ok(Number.isSafeInteger(revision) && revision > last, `${revision} follows ${last}`);
      assert.ok((await trial.replica.revision()) >= revision, "revision() is behind a write");
      assert.deepEqual(await trial.replica.get("a/a"), trial.changes.at(-1)?.after);
      last = revision;
    }
  },

  async "writes only if the key is as expected"(trial) {
    const refuses = async (what: string, expected?: number, content?: number): Promise<void> => {
      const object = content ? objectAt("a/a", content) : undefined;
      assert.equal(await trial.replica.write("a/a", expected, object), undefined, `it ${what}`);
      assert.deepEqual(await trial.storage.get("a/a"), trial.changes.at(-1)?.after);
    };
    const first = await trial.put("a/a", 1);
    await refuses("created a key that exists", undefined, 9);
    const second = await trial.put("a/a", 2);
    await refuses("updated from an old revision", first, 9);
    await refuses("removed from an old revision", first);
    const removal = await trial.put("a/a", undefined);
    await refuses("updated a removed key", second, 9);
    await refuses("updated from the revision of a removal", removal, 9);
    await refuses("removed a key twice", second);
  },

  async "lets one of several racing writes win"({ storage, replica }) {
    let expected: number | undefined;
    for (const removes of [false, false, true, false]) {
      const attempts = times(8, (i) =>
        (i % 2 ? replica : storage).write(
          "a/a",
          expected,
          removes ? undefined : objectAt("a/a", i),
        ),
      );
      const winners = (await Promise.all(attempts)).filter((each) => each !== undefined);
      assert.equal(winners.length, 1, `${winners.length} writes from one revision succeeded`);
      expected = removes ? undefined : winners[0];
    }
  },

  async "keeps any JSON exactly"(trial) {
    const watch = trial.watch(await trial.storage.revision());
    const revision = await trial.put("a/a", {
      int64: [9007199254740993n, -9223372036854775808n],
      numbers: [0.1, 1e-7, 1e300],
      text: "nul \u0000, quotes ' \" \\ $1 %s, \u2028 é 😀",
      empty: [null, "", [], {}],
      own: JSON.parse('{"__proto__":1,"":2}'),
      large: "x".repeat(2.5 * 2 ** 20),
    });
    const written = trial.changes[0]?.after;
    const [change] = await watch.until(revision);
    const [listed] = await trial.listAll({ revision });
    const read = { get: await trial.replica.get("a/a"), list: listed, watch: change?.after };
    // A difference would print megabytes.
    for (const [method, object] of Object.entries(read))
      assert.ok(
        isDeepStrictEqual(object, written),
        `${method} changed a bigint, a number, a NUL, a key or 2.5 MiB of text`,
      );
  },

  async "lists in the byte order of keys, in pages of any size"(trial) {
    const keys = ["ab/a", "a/b", "a/a-b", "a-b/z", "a/a.b", "a/a0", "a0/a", "a/a", "a/ab", "b/1"];
    for (const key of keys) await trial.put(key, 1);
    const revision = await trial.storage.revision();
    for (const limit of [1, 3, 10, 500])
      assert.deepEqual(keysOf(await trial.listAll({ revision, limit })), keys.toSorted());
    const rest = await trial.listAll({ revision, after: "a/aa" });
    assert.deepEqual(keysOf(rest), ["a/ab", "a/b", "a0/a", "ab/a", "b/1"]);
    assert.deepEqual(keysOf(await trial.listAll({ revision, after: "a0" })), [
      "a0/a",
      "ab/a",
      "b/1",
    ]);
  },

  async "lists one namespace, whose name is only text"(trial) {
    for (const key of ["a/a", "a/b", "a-b/a", "a0/a", "ab/a", "b/a"]) await trial.put(key, 1);
    const revision = await trial.storage.revision();
    const list = async (namespace: string, after = ""): Promise<string[]> =>
      keysOf(await trial.listAll({ namespace, revision, after, limit: 1 }));
    assert.deepEqual(await list("a"), ["a/a", "a/b"]);
    assert.deepEqual(await list("b", "a/a"), ["b/a"]);
    assert.deepEqual(await list("a", "b/a"), []);
    for (const namespace of ["c", "%", "_", "a'"]) assert.deepEqual(await list(namespace), []);
  },

  async "keeps objects that have no namespace"(trial) {
    for (const key of ["b", "a"]) await trial.put(key, 1);
    const revision = await trial.storage.revision();
    assert.deepEqual(await trial.listAll({ revision, limit: 1 }), trial.stateAt(revision));
  },

  async "lists as things were at any revision"(trial) {
    await trial.churn(40);
    for (const { revision } of trial.changes)
      assert.deepEqual(await trial.listAll({ revision, limit: 3 }), trial.stateAt(revision));
  },

  async "reports past and later changes of every replica, from any revision"(trial) {
    const start = await trial.storage.revision();
    await trial.churn(12);
    const starts = [start, ...trial.changes.filter((_, i) => i % 4 === 3).map((c) => c.revision)];
    const watches = starts.map((after) => ({ after, watch: trial.watch(after) }));
    const last = await trial.churn(12);
    for (const { after, watch } of watches)
      assert.deepEqual(await watch.until(last), trial.changesAfter(after));
  },

  async "says that a watch has caught up, and ends it when told"(trial) {
    const revision = await trial.put("a/a", 1);
    const watch = trial.watch(revision);
    assert.deepEqual(await watch.until(revision), []);
    await watch.stop();
    await trial.watch(revision).stop();
    await trial.watch(revision).until(await trial.put("a/a", 2));
    assert.deepEqual(watch.changes, [], "a watch reported a change after it had ended");
  },

  async "reports nothing early to a watch from a revision that is yet to come"(trial) {
    const start = await trial.storage.revision();
    const [early, usual] = [trial.watch(Number.MAX_SAFE_INTEGER), trial.watch(start)];
    await usual.until(await trial.churn(4));
    await early.stop();
    assert.deepEqual(early.changes, []);
  },

  // A sequence fails here: a write can take its number early, and commit after a later one was read.
  async "lets no write appear below a revision that has been read"(trial) {
    const start = await trial.storage.revision();
    const watch = trial.watch(start);
    const lists = new Map<number, UnknownObject[]>();
    let isWriting = true;
    const writes = Promise.all(times(8, (i) => trial.churn(25, `n${i}`)));
    const read = async (): Promise<void> => {
      while (isWriting && lists.size < 200) {
        const revision = await trial.replica.revision();
        const objects = await trial.listAll({ revision, limit: 20 });
        if (!lists.has(revision)) lists.set(revision, objects);
        // Reads that come from memory would otherwise leave no turn for writes that wait for a disk.
        await nextTurn();
      }
    };
    const [ends] = await Promise.all([writes.finally(() => (isWriting = false)), read()]);
    assert.deepEqual(await watch.until(Math.max(...ends)), trial.changesAfter(start));
    for (const [revision, objects] of lists) assert.deepEqual(objects, trial.stateAt(revision));
  },

  async "refuses what it has compacted, and keeps the present"(trial) {
    const old = await trial.churn(10);
    await trial.churn(10);
    await trial.compact();
    await assert.rejects(trial.listAll({ revision: old }), CompactedError);
    await assert.rejects(trial.watch(old).until(Infinity), CompactedError);
    const revision = await trial.replica.revision();
    assert.ok(revision >= (trial.changes.at(-1)?.revision ?? 0), "the revision went back");
    assert.deepEqual(await trial.listAll({ revision }), trial.stateAt(revision));
    const watch = trial.watch(revision);
    assert.deepEqual(await watch.until(await trial.churn(10)), trial.changesAfter(revision));
    assert.deepEqual(await trial.listAll({ revision }), trial.stateAt(revision));
  },

  async "keeps its revision when all that it had is removed and compacted"(trial) {
    await trial.put("a/a", 1);
    const removal = await trial.put("a/a", undefined);
    await trial.compact();
    assert.ok((await trial.replica.revision()) >= removal, "the revision went back");
    assert.ok((await trial.put("a/a", 2)) > removal, "a revision was used again");
  },

  async "never skips a change or an object while it compacts"(trial) {
    const unlessCompacted = (error: unknown): void => {
      if (!(error instanceof CompactedError)) throw error;
    };
    for (let round = 0; round < 10; round++) {
      const start = await trial.storage.revision();
      const last = await trial.churn(4);
      const compacting = round % 2 === 0 ? trial.compact() : undefined;
      const [changes, objects] = await Promise.all([
        trial.watch(start).until(last).catch(unlessCompacted),
        trial.listAll({ revision: start, limit: 2 }).catch(unlessCompacted),
        compacting ?? trial.compact(),
      ]);
      if (changes) assert.deepEqual(changes, trial.changesAfter(start));
      if (objects) assert.deepEqual(objects, trial.stateAt(start));
    }
  },
};

/**
 * The tests that a `Storage` must pass, for any test framework. Each calls `open` for an empty storage.
 *
 * ```ts
 * for (const { name, run } of storageTests(open)) test(name, run);
 * ```
 */
export function storageTests(
  open: () => StorageUnderTest | Promise<StorageUnderTest>,
  options: StorageTestOptions = {},
): StorageTest[] {
  checkOptions("storageTests", options, { timeoutMs: true });
  return Object.entries(RULES).map(([name, check]) => ({
    name,
    run: async () => {
      const trial = new Trial(await open(), options.timeoutMs ?? 10_000);
      await check(trial).finally(() => trial.close());
    },
  }));
}
