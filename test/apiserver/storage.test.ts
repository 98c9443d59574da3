import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { CompactedError, memoryStorage, storageTests } from "kubeloom/apiserver";
import { describe, expect, test, vi } from "vitest";
import { SortedKeys } from "../../runtime/apiserver/storage/sorted-keys.js";

/** The tests of a memory storage, some of whose methods are replaced. */
const testsOf = (changes = (_storage) => ({}), options = {}) =>
  storageTests(() => {
    const storage = memoryStorage();
    return { storage: { ...storage, ...changes(storage) }, compact: storage.compact };
  }, options);

describe("memoryStorage", () => {
  for (const { name, run } of testsOf()) test(name, run);

  test("ends a page of large objects at a few megabytes", async () => {
    const storage = memoryStorage();
    const data = "x".repeat(2 ** 20);
    for (const name of "abcdef") await storage.write(name, undefined, { metadata: { name }, data });
    const range = { namespace: "", revision: await storage.revision(), after: "", limit: 500 };
    const { objects, ...rest } = await storage.list(range);
    expect([objects.length, rest]).toEqual([4, { more: true, remaining: 2 }]);
  });

  test("has expired every version from before a restart", async () => {
    const before = memoryStorage();
    const revision = await before.write("a", undefined, { metadata: { name: "a" } });
    using _ = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 1);
    const watching = memoryStorage().watch(revision, () => {}, AbortSignal.abort());
    await expect(watching).rejects.toThrow(CompactedError);
  });
});

test("storageTests pass a storage that reads at once, and takes time to write", async () => {
  const slow = (storage) => ({ write: (...given) => turn().then(() => storage.write(...given)) });
  for (const { run } of testsOf(slow)) await expect(run()).resolves.toBeUndefined();
});

test.for([
  {
    fault: "ignores the expected revision",
    rule: "writes only if",
    changes: (storage) => ({
      write: async (key, _, object) =>
        storage.write(
          key,
          Number((await storage.get(key))?.metadata.resourceVersion) || undefined,
          object,
        ),
    }),
  },
  {
    fault: "rounds an int64",
    rule: "keeps any JSON",
    changes: (storage) => ({
      get: async (key) =>
        JSON.parse(
          JSON.stringify(await storage.get(key), (_, v) => (typeof v === "bigint" ? Number(v) : v)),
        ),
    }),
  },
  {
    fault: "lists only the present",
    rule: "lists as things were",
    changes: (storage) => ({
      list: async (range) => storage.list({ ...range, revision: await storage.revision() }),
    }),
  },
  {
    fault: "sorts by a locale",
    rule: "lists in the byte order",
    changes: (storage) => ({
      async list(range) {
        const page = await storage.list(range);
        const word = ({ metadata }) => (metadata.namespace + metadata.name).replace(/\W/g, "");
        return {
          ...page,
          objects: page.objects.toSorted((a, b) => word(a).localeCompare(word(b))),
        };
      },
    }),
  },
  {
    fault: "shows a revision before its write has committed",
    rule: "lets no write appear",
    changes(storage) {
      const uncommitted = new Set();
      return {
        async write(...given) {
          const revision = await storage.write(...given);
          uncommitted.add(String(revision));
          await turn();
          uncommitted.delete(String(revision));
          return revision;
        },
        async list(range) {
          const { objects } = await storage.list({ ...range, limit: 500 });
          const visible = objects.filter((each) => !uncommitted.has(each.metadata.resourceVersion));
          await turn();
          return { objects: visible.slice(0, range.limit), more: visible.length > range.limit };
        },
      };
    },
  },
  {
    fault: "skips what it has compacted",
    rule: "refuses what it has compacted",
    changes: (storage) => ({
      watch: (after, ...rest) =>
        storage
          .watch(after, ...rest)
          .catch(async () => storage.watch(await storage.revision(), ...rest)),
    }),
  },
  {
    fault: "drops removals from a watch",
    rule: "reports past and later",
    changes: (storage) => ({
      watch: (after, listener, signal) =>
        storage.watch(
          after,
          (all, at) =>
            listener(
              all.filter((c) => c.after),
              at,
            ),
          signal,
        ),
    }),
  },
])("storageTests fail a storage that $fault", async ({ rule, changes }) => {
  const { run } = testsOf(changes, { timeoutMs: 100 }).find(({ name }) => name.startsWith(rule));
  await expect(run()).rejects.toMatchObject({
    name: expect.stringMatching(/^(Assertion|Timeout)/),
  });
});

test("sorted keys agree with a sorted list, across many runs", () => {
  const toggles = fc.array(fc.nat(3000).map(String), { minLength: 2500, maxLength: 4000 });
  const property = fc.property(toggles, fc.nat(3000).map(String), (given, from) => {
    const [keys, model] = [new SortedKeys(), new Set<string>()];
    // The second round empties whole runs.
    for (const key of [...given, ...given.filter((each) => each < "2")]) {
      keys[model.has(key) ? "delete" : "add"](key);
      if (!model.delete(key)) model.add(key);
    }
    const later = [...model].sort().filter((key) => key > from);
    expect([...keys.after(from)]).toEqual(later);
    expect(keys.countUpTo(from)).toBe(model.size - later.length);
  });
  fc.assert(property, { seed: 1, numRuns: 10, endOnFailure: true });
});
