import { readFileSync } from "node:fs";
import { CompactedError, storageTests } from "kubeloom/apiserver";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { describeUnless } from "../../../test/support/control-plane.js";
import { noPostgres, startPostgres } from "../../../test/support/postgres.js";
import { recordingLogger } from "../../../test/support/recorders.js";
import { compactor } from "./compactor.js";
import { openPool } from "./pool.js";
import { PostgresStorage } from "./storage.js";

describeUnless(noPostgres, "the storage on a real PostgreSQL", () => {
  let postgres, pools;
  let kinds = 0;
  beforeAll(async () => {
    postgres = await startPostgres();
    const url = await postgres.newDatabase();
    pools = [openPool(url, recordingLogger()), openPool(url, recordingLogger())];
  });
  afterAll(async () => {
    await Promise.all(pools.map((pool) => pool.end()));
    await postgres.stop();
  });

  function open() {
    const kind = `kind's ${++kinds}`;
    const [storage, replica] = pools.map((pool) => new PostgresStorage(pool, kind));
    return {
      kind,
      storage,
      replica,
      compact: async () => storage.compact(await storage.revision()),
    };
  }

  async function ownDatabase() {
    const pool = openPool(await postgres.newDatabase(), recordingLogger());
    onTestFinished(() => pool.end());
    return pool;
  }

  const all = { namespace: "", after: "", limit: 500 };
  const object = (name, content) => ({ metadata: { namespace: "a", name }, content });

  for (const { name, run } of storageTests(open, { timeoutMs: 60_000 })) test(name, run);

  test("reads large objects a few at a time, and misses none", async () => {
    const { storage } = open();
    const start = await storage.revision();
    for (const name of "abcde")
      await storage.write(`a/${name}`, undefined, object(name, "x".repeat(3 * 2 ** 20)));
    const revision = await storage.revision();
    const page = await storage.list({ ...all, revision });
    expect([page.objects.length, page.more]).toEqual([2, true]);

    const [batches, stopping] = [[], new AbortController()];
    const listener = (changes, reached) => {
      batches.push(changes.map(({ key }) => key).join());
      if (reached === revision) stopping.abort();
    };
    await storage.watch(start, listener, stopping.signal);
    expect(batches).toEqual(["a/a,a/b", "a/c,a/d", "a/e"]);
  });

  test("compaction frees every old version, however many", async () => {
    const { kind, storage, compact } = open();
    let revision;
    for (let i = 0; i < 1100; i++) revision = await storage.write("a/a", revision, object("a", i));
    await compact();
    const { rows } = await pools[0].query("SELECT body FROM kube_versions WHERE kind = $1", [kind]);
    expect(rows.map(({ body }) => JSON.parse(body).content)).toEqual([1099]);
  });

  test("the compactor keeps the history of its last round, and outlives a failure", async () => {
    const { storage } = open();
    const [logger, stopping] = [recordingLogger(), new AbortController()];
    const compact = storage.compact.bind(storage);
    const revisions = [await storage.write("a/a", undefined, object("a", 0))];
    storage.compact = async (revision) => {
      revisions.push(await storage.write("a/a", revisions.at(-1), object("a", 1)));
      if (revisions.length === 2) throw new Error("down");
      await compact(revision);
      if (revisions.length === 4) stopping.abort();
    };
    await compactor(storage, 1).run(stopping.signal, { logger });
    await expect(storage.list({ ...all, revision: revisions[1] })).rejects.toThrow(CompactedError);
    expect((await storage.list({ ...all, revision: revisions[2] })).objects).toHaveLength(1);
    expect(logger.lines).toMatchObject([{ level: "warn" }]);
  });

  test("a key that no text column can hold is simply absent", async () => {
    expect(await open().storage.get("a/\0")).toBeUndefined();
  });

  test("replicas that start together make the tables once", async () => {
    const pool = await ownDatabase();
    const starts = Array.from({ length: 6 }, () => new PostgresStorage(pool, "kind").revision());
    expect(await Promise.all(starts)).toEqual([1, 1, 1, 1, 1, 1]);
  });

  test("opens a database of layout 1 whole", async () => {
    const pool = await ownDatabase();
    await pool.query(readFileSync(new URL("../fixtures/layout-1.sql", import.meta.url), "utf8"));
    const storage = new PostgresStorage(pool, "scanreports.reports.example.com");
    const scanners = async (revision) =>
      (await storage.list({ ...all, revision })).objects.map(
        ({ metadata, spec }) => `${metadata.name} ${metadata.resourceVersion} ${spec.scanner}`,
      );
    expect(await scanners(await storage.revision())).toEqual(["web 4 second"]);
    expect(await scanners(3)).toEqual(["db 3 first", "web 2 first"]);
    await expect(scanners(1)).rejects.toThrow(CompactedError);
    expect(await storage.write("shop/web", 4, undefined)).toBe(6);
  });

  test("the README's step after a restore expires every earlier version, and loses nothing", async () => {
    const pool = await ownDatabase();
    const storage = new PostgresStorage(pool, "kind");
    const old = await storage.write("a/a", undefined, object("a", 1));
    const readme = readFileSync(new URL("../README.md", import.meta.url), "utf8");
    await pool.query(/```sql(.*?)```/s.exec(readme)[1]);
    const ahead = storage.watch(old + 1000, () => {}, new AbortController().signal);
    await expect(ahead).rejects.toThrow(CompactedError);
    const revision = await storage.write("a/a", old, object("a", 2));
    expect((await storage.list({ ...all, revision })).objects).toMatchObject([{ content: 2 }]);
  });

  test("refuses a layout from a later release, and changes nothing", async () => {
    const pool = await ownDatabase();
    await pool.query("CREATE TABLE kube_layout AS SELECT 99 AS version");
    const attempt = new PostgresStorage(pool, "kind").revision();
    await expect(attempt).rejects.toThrow("has layout 99, and this release knows layouts up to 1");
    const { rows } = await pool.query("SELECT to_regclass('kube_versions') AS made");
    expect(rows).toEqual([{ made: null }]);
  });
});
