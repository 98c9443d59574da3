import { ConnectionError, retryOnConflict } from "kubeloom";
import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { describe, expect, test } from "vitest";
import { configMap, informOn, start } from "./support.js";

const seeded = () => start({ objects: [configMap("a"), configMap("b")] });

describe("actions", () => {
  test("say what was asked, and how it ended", async () => {
    const { server, maps, clientset } = start();
    await maps.create({ metadata: { name: "a" } });
    await maps.list({ labelSelector: "x=y" });
    await maps.apply({ metadata: { name: "a" }, data: { k: "v" } }, { fieldManager: "m" });
    await clientset.coreV1
      .nodes()
      .patchStatus("n", { status: {} })
      .catch(() => {});
    expect(server.actions).toMatchObject([
      { verb: "create", resource: "configmaps", namespace: "default", name: "a", code: 201 },
      { verb: "list", query: { labelSelector: "x=y" } },
      {
        verb: "patch",
        patchType: "apply",
        body: { data: { k: "v" } },
        query: { fieldManager: "m" },
      },
      {
        verb: "patch",
        group: "",
        version: "v1",
        resource: "nodes",
        subresource: "status",
        code: 404,
      },
    ]);
    expect(server.writes.map(({ verb }) => verb)).toEqual(["create", "patch", "patch"]);
    server.clearActions();
    expect(server.actions).toEqual([]);
  });
});

describe("reactors", () => {
  test("fail one request, and store nothing of it", async () => {
    const { server, maps } = seeded();
    const reactor = server.once({ verb: "update", resource: configMaps }).fail("Conflict");
    await retryOnConflict(async () => {
      const map = await maps.get("a");
      await maps.update({ ...map, data: { count: `${map.data?.count ?? ""}I` } });
    });
    expect(server.writes.map(({ code }) => code)).toEqual([409, 200]);
    expect([reactor.calls, (await maps.get("a")).data]).toEqual([1, { count: "I" }]);
  });

  test("fail every match until they are removed", async () => {
    const { server, maps } = seeded();
    const reactor = server.always({ name: "a" }).fail({ code: 403, message: "no" });
    for (const _ of [1, 2])
      await expect(maps.get("a")).rejects.toMatchObject({
        reason: "Forbidden",
        status: { message: "no" },
      });
    await maps.get("b");
    reactor.remove();
    await maps.get("a");
    expect(reactor.calls).toBe(2);
  });

  test.for([
    [{ resource: "configmaps", namespace: "default", subresource: "" }, 1],
    [{ resource: secrets }, 0],
    [{ resource: { ...configMaps, group: "other.io" } }, 0],
    [{ subresource: "status" }, 0],
    [{ patchType: "merge" }, 1],
    [{ patchType: "apply" }, 0],
    [({ body }) => body.data.k === "v", 1],
  ])("match %o %i times", async ([match, calls]) => {
    const { server, maps } = seeded();
    const reactor = server.always(match).reply(() => {});
    await maps.patch("a", { data: { k: "v" } });
    expect(reactor.calls).toBe(calls);
  });

  test("fail as a network does", async () => {
    const { server, maps } = seeded();
    const error = new ConnectionError("DELETE", new Error("reset"), true);
    server.once({ verb: "delete" }).fail(error);
    await expect(maps.delete("a")).rejects.toBe(error);
  });

  test("answer in the server's place, the newest first, even for what it cannot serve", async () => {
    const { server, maps, clientset } = seeded();
    server.always({ verb: "get" }).reply(configMap("older"));
    server.once({ verb: "get" }).reply(async ({ name }) => configMap(`not-${name}`));
    server
      .once({ resource: "selfsubjectreviews" })
      .reply({ status: { userInfo: { username: "me" } } });
    expect([(await maps.get("a")).metadata.name, (await maps.get("a")).metadata.name]).toEqual([
      "not-a",
      "older",
    ]);
    expect(
      (await clientset.authenticationV1.selfSubjectReviews().create({})).status.userInfo.username,
    ).toBe("me");
  });

  test("let another writer in first", async () => {
    const { server, maps } = seeded();
    server
      .once({ verb: "update" })
      .reply(async () => void (await maps.patch("a", { data: { k: "theirs" } })));
    await expect(maps.update(await maps.get("a"))).rejects.toMatchObject({ reason: "Conflict" });
  });

  test("hold a request until a promise resolves", async () => {
    const { server, maps } = seeded();
    let release;
    server.once({ verb: "delete" }).delay(new Promise((resolve) => (release = resolve)));
    const deleting = maps.delete("a");
    await server.quiet();
    expect(server.objects(configMaps)).toHaveLength(2);
    release();
    await deleting;
    expect(server.objects(configMaps)).toHaveLength(1);
  });

  test("give up a held request on its signal, its timeout, or a close", async () => {
    const { server, maps, connection } = seeded();
    server.always({}).delay(new Promise(() => {}));
    await expect(maps.delete("a", { signal: AbortSignal.timeout(1) })).rejects.toMatchObject({
      name: "TimeoutError",
    });
    await expect(maps.delete("a", { timeoutMs: 1 })).rejects.toThrow("no answer within 1 ms");
    const closing = expect(maps.delete("a")).rejects.toThrow("closed");
    await connection.close();
    await closing;
    expect(server.objects(configMaps)).toHaveLength(2);
  });

  test("refuse a match or a failure that makes no sense", () => {
    const { server } = start();
    expect(() => server.once({ kind: "Pod" })).toThrow('A match has no "kind"');
    expect(() => server.once({ verb: "apply" })).toThrow(/must be one of .*patch/);
    expect(() => server.once({ resource: "Pod" })).toThrow(/or a plural/);
    expect(() => server.once({}).fail("Oops")).toThrow(/needs a code, or one of/);
  });
});

describe("watches", () => {
  const opened = (server) =>
    server.actions
      .filter(({ verb }) => verb === "watch")
      .map(({ query }) => (query.sendInitialEvents ? "list" : "resume"));

  test("that are dropped resume where they were", async () => {
    const fake = seeded();
    const { events } = await informOn(fake);
    fake.server.dropWatches({ resource: secrets });
    fake.server.dropWatches({ resource: configMaps });
    fake.server.seed([configMap("c")]);
    await fake.server.quiet();
    expect([events, opened(fake.server)]).toEqual([["add c"], ["list", "resume"]]);
  });

  test("list again after a compaction, and find what they missed", async () => {
    const fake = seeded();
    const { server, maps } = fake;
    const { events } = await informOn(fake);
    let reconnect;
    server.once({ verb: "watch" }).delay(new Promise((resolve) => (reconnect = resolve)));
    server.dropWatches();
    await maps.delete("a");
    server.compact();
    reconnect();
    await server.quiet();
    expect([events, opened(server)]).toEqual([["delete a"], ["list", "resume", "list"]]);
  });

  test.for([
    [false, ["list", "resume", "list"]],
    [true, ["list", "resume"]],
  ])("outlive a compaction only with a bookmark (%s)", async ([bookmark, requests]) => {
    const fake = seeded();
    await informOn(fake);
    fake.server.compact();
    if (bookmark) fake.server.sendBookmarks();
    fake.server.dropWatches();
    await fake.server.quiet();
    expect(opened(fake.server)).toEqual(requests);
  });
});
