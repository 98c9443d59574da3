import { generationChanged, hasLabels, TerminalError } from "kubeloom/controller";
import { configMaps, namespaces, secrets } from "kubeloom/kubernetes/core/v1";
import { describe, expect, test } from "vitest";
import { delay, eventually, gate, mapping, mappings, noting, onFake } from "./support.js";

const NEVER = { initialMs: 600_000, maxMs: 600_000 };

describe("what triggers a reconcile", () => {
  test("reconcile gets the latest object, frozen, and nothing once it is gone", async () => {
    const { manager, server, client, settle } = onFake();
    const [ports, busy] = [[], gate()];
    manager.controller(mappings).reconcile(async (object) => {
      ports.push(Object.isFrozen(object.spec) && object.spec.port);
      await busy;
    });
    void settle();
    await client.create(mapping("a"));
    await eventually(() => expect(ports).toEqual([80]));
    for (const port of [81, 82]) await client.patch("a", { spec: { port } });
    const { lister } = manager.cache.informer(mappings);
    await eventually(() => expect(lister.list()[0].spec.port).toBe(82));
    busy.open();
    await server.quiet();
    await client.delete("a");
    await server.quiet();
    expect(ports).toEqual([80, 82]);
  });

  test("reconcileKey also hears of the deletion", async () => {
    const { manager, server, client, settle } = onFake();
    const calls = [];
    manager.controller(mappings).reconcileKey(async (key, { get }) => {
      calls.push([key, (await get(mappings, "a")) !== undefined]);
    });
    await client.create(mapping("a"));
    await settle();
    await client.delete("a");
    await server.quiet();
    expect(calls).toEqual([
      ["default/a", true],
      ["default/a", false],
    ]);
  });

  test.for([
    { owner: "its controller", reference: {}, calls: ["a"] },
    {
      owner: "its controller at another version",
      reference: { apiVersion: "gateway.example.com/v9" },
      calls: ["a"],
    },
    { owner: "no mere owner", reference: { controller: false }, calls: [] },
    {
      owner: "no namesake in another group",
      reference: { apiVersion: "other.example.com/v1" },
      calls: [],
    },
  ])("a child's change reaches $owner", async (row) => {
    const { manager, server, client, core, settle } = onFake();
    const [calls, note] = noting();
    manager.controller(mappings).owns(configMaps).reconcile(note);
    const { apiVersion, kind, metadata } = await client.create(mapping("a"));
    await settle();
    calls.length = 0;
    const reference = {
      apiVersion,
      kind,
      name: "a",
      uid: metadata.uid,
      controller: true,
      ...row.reference,
    };
    await core
      .configMaps("default")
      .create({ metadata: { name: "x", ownerReferences: [reference] } });
    await server.quiet();
    expect(calls).toEqual(row.calls);
  });

  test("a cluster-scoped owner hears of its namespaced children, and lists them", async () => {
    const { manager, server, core, settle } = onFake();
    let owned;
    manager
      .controller(namespaces, { labelSelector: "managed" })
      .owns(configMaps)
      .reconcile(async ({ metadata }, { applyOwned, listOwned }) => {
        await applyOwned(configMaps, { metadata: { name: "x", namespace: metadata.name } });
        owned = await listOwned(configMaps);
      });
    await core.namespaces().create({ metadata: { name: "team", labels: { managed: "" } } });
    await core.configMaps("team").create({ metadata: { name: "unowned" } });
    await settle();
    await core.configMaps("team").delete("x");
    await server.quiet();
    expect(owned).toEqual([await core.configMaps("team").get("x")]);
  });

  test.for([
    { way: "watches", map: ({ metadata }) => `default/${metadata.labels.for}` },
    {
      way: "watches",
      map: async ({ metadata }) => [
        { metadata: { namespace: "default", name: metadata.labels.for } },
      ],
    },
    {
      way: "watchesMetadata",
      map: ({ metadata, data }) => (data ? undefined : `default/${metadata.labels.for}`),
    },
  ])("$way maps both the old state and the new", async ({ way, map }) => {
    const { manager, server, client, core, settle } = onFake();
    const [calls, note] = noting();
    manager.controller(mappings)[way](configMaps, map).reconcile(note);
    for (const name of "abc") await client.create(mapping(name));
    await core
      .configMaps("default")
      .create({ metadata: { name: "x", labels: { for: "a" } }, data: { k: "v" } });
    await settle();
    calls.length = 0;
    await core.configMaps("default").patch("x", { metadata: { labels: { for: "b" } } });
    await server.quiet();
    expect(calls).toEqual(["a", "b"]);
  });

  test("a source feeds keys, and a key of the wrong shape is reported", async () => {
    const { manager, server, client, logs, settle } = onFake();
    const [calls, note] = noting();
    let feed;
    manager
      .controller(mappings, { namespace: "default" })
      .source((enqueue) => (feed = enqueue))
      .reconcile(note);
    await client.create(mapping("a"));
    await settle();
    feed(["default/a", "default/missing", "unwatched/a", "a"]);
    await server.quiet();
    expect(calls).toEqual(["a", "a"]);
    expect(logs.map(({ err }) => err.message)).toEqual([expect.stringContaining("NAMESPACE/NAME")]);
  });

  test("a predicate filters changes, and one that throws lets them through", async () => {
    const { manager, server, client, logs, settle } = onFake();
    const [[filtered, first], [all, second]] = [noting(), noting()];
    manager.controller(mappings, { predicate: generationChanged }).reconcile(first);
    manager.controller(mappings, { predicate: ({ object }) => object.no.field }).reconcile(second);
    await client.create(mapping("a"));
    await settle();
    for (const patch of [{ metadata: { labels: { a: "b" } } }, { spec: { port: 81 } }]) {
      await client.patch("a", patch);
      await server.quiet();
    }
    expect([filtered.length, all.length]).toEqual([2, 3]);
    expect(logs[0]).toMatchObject({ controller: "mapping-2", key: "default/a" });
  });

  test("a controller hears another's status write over the same connection", async () => {
    const { manager, connection, client, settle } = onFake();
    const [seen, written] = [[], gate()];
    manager.controller(mappings, { name: "reader" }).reconcile(async ({ status }) => {
      seen.push(status);
      await written;
    });
    manager.controller(mappings, { name: "writer" }).reconcile(async () => {
      await connection.client(mappings, "default").patchStatus("a", { status: { conditions: [] } });
      written.open();
    });
    await client.create(mapping("a"));
    await settle();
    expect(seen).toEqual([undefined, { conditions: [] }]);
  });

  test("its own edit of the object triggers another reconcile", async () => {
    const { manager, client, settle } = onFake();
    const ports = [];
    manager.controller(mappings).reconcile(async ({ spec }, { connection }) => {
      ports.push(spec.port);
      await connection.client(mappings, "default").patch("a", { spec: { port: 81 } });
    });
    await client.create(mapping("a"));
    await settle();
    expect(ports).toEqual([80, 81]);
  });

  test("fresh changes go ahead of the initial list, which still gets its turn", async () => {
    const { manager, client, start } = onFake();
    const [calls, held] = [[], gate()];
    manager
      .controller(mappings, { concurrency: 1 })
      .reconcile(({ metadata }) => (calls.push(metadata.name), held));
    for (let index = 0; index < 20; index++) await client.create(mapping(`old${index}`));
    void start();
    await eventually(() => expect(calls).toHaveLength(1));
    for (let index = 0; index < 20; index++) await client.create(mapping(`new${index}`));
    const { lister } = manager.cache.informer(mappings);
    await eventually(() => expect(lister.list()).toHaveLength(40));
    held.open();
    await eventually(() => expect(calls).toHaveLength(40));
    expect(calls.slice(1, 11).filter((name) => name.startsWith("new"))).toHaveLength(8);
  });

  test("resyncMs reconciles everything again, past a generation predicate", async () => {
    const { manager, client, settle } = onFake({ cache: { resyncMs: 1000 } });
    const [calls, note] = noting();
    manager.controller(mappings, { predicate: generationChanged }).reconcile(note);
    await client.create(mapping("a"));
    await settle();
    await eventually(() => expect(calls.length).toBeGreaterThan(1));
  });
});

describe("how a reconcile ends", () => {
  test("a throw is logged with the controller and object, and retried with growing delays", async () => {
    const { manager, client, logs, start } = onFake();
    const done = gate();
    manager.controller(mappings).reconcile(() => {
      if (logs.length < 3) throw new Error("broken");
      done.open();
    });
    await client.create(mapping("a"));
    void start();
    await done;
    expect(logs.map(({ retryInMs }) => retryInMs)).toEqual([5, 10, 20]);
    expect(logs[0]).toMatchObject({
      level: "error",
      controller: "mapping",
      namespace: "default",
      name: "a",
    });
  });

  test.for([
    {
      failure: "a terminal error",
      error: new TerminalError("no"),
      backoff: { initialMs: 1, maxMs: 1 },
    },
    { failure: "a backoff", error: new Error("no"), backoff: NEVER },
  ])(
    "after $failure, its own child writes trigger nothing, and an edit does",
    async ({ error, backoff }) => {
      const { manager, server, client, settle } = onFake();
      let calls = 0;
      manager
        .controller(mappings, { backoff })
        .owns(configMaps)
        .reconcile(async (_, { applyOwned }) => {
          await applyOwned(configMaps, {
            metadata: { name: "x" },
            data: { call: String(++calls) },
          });
          throw error;
        });
      await client.create(mapping("a"));
      await settle();
      await delay(30);
      expect(calls).toBe(1);
      await client.patch("a", { spec: { port: 81 } });
      await server.quiet();
      expect(calls).toBe(2);
    },
  );

  test("a requeue that is no delay is a failure", async () => {
    const { manager, client, logs, settle } = onFake();
    manager.controller(mappings, { backoff: NEVER }).reconcile(() => ({ requeueAfterMs: NaN }));
    await client.create(mapping("a"));
    await settle();
    expect(logs[0].err.message).toContain("requeueAfterMs");
  });

  test("concurrency is reached, and never passed", async () => {
    const { manager, client, settle } = onFake();
    let [running, most] = [0, 0];
    manager.controller(mappings, { concurrency: 3 }).reconcile(async () => {
      most = Math.max(most, ++running);
      await delay(2);
      running--;
    });
    for (const name of "abcdefgh") await client.create(mapping(name));
    await settle();
    expect(most).toBe(3);
  });

  test("one that ignores its timeout frees the worker, keeps its key, and cannot write", async () => {
    const { manager, client, logs, start } = onFake();
    const [calls, stuck] = [[], gate()];
    let late;
    manager
      .controller(mappings, { timeoutMs: 20, concurrency: 1 })
      .reconcile(async ({ metadata }, context) => {
        if (calls.push(metadata.name) > 1) return;
        await stuck;
        late = [
          context.signal.reason,
          await context.applyStatus({ conditions: [] }).catch((error) => error),
        ];
      });
    for (const name of "ab") await client.create(mapping(name));
    void start();
    await eventually(() => expect(calls).toEqual(["a", "b"]));
    await client.patch("a", { spec: { port: 81 } });
    await client.create(mapping("c"));
    await eventually(() => expect(calls).toEqual(["a", "b", "c"]));
    stuck.open();
    await eventually(() => expect(calls.slice(0, 4)).toEqual(["a", "b", "c", "a"]));
    expect(late).toMatchObject([{ name: "TimeoutError" }, { name: "TimeoutError" }]);
    expect(logs[0]).toMatchObject({
      level: "error",
      message: "The reconcile timed out",
      name: "a",
    });
  });
});

describe("a finalizer", () => {
  const OURS = "example.com/ours";

  test("stays until its clean-up has succeeded, whatever the predicate", async () => {
    const { manager, client, settle } = onFake();
    const [calls, note] = noting();
    const outcomes = [
      () => Promise.reject(new Error("down")),
      () => ({ requeueAfterMs: 1 }),
      () => {},
    ];
    manager
      .controller(mappings, { predicate: hasLabels("on") })
      .finalizer(OURS, async () => {
        calls.push((await client.get("a")).metadata.finalizers);
        return outcomes.shift()();
      })
      .reconcile(note);
    await client.create(mapping("a", { labels: { on: "" } }));
    await settle();
    expect(calls).toEqual(["a"]);
    await client.patch("a", { metadata: { labels: null } });
    await eventually(() => expect(calls).toEqual(["a", "a"]));
    await client.delete("a");
    await client.waitForDeletion("a");
    expect(calls.slice(2)).toEqual([[OURS], [OURS], [OURS]]);
  });

  test("that cannot be added keeps the reconciler from running", async () => {
    const { manager, server, client, logs, settle } = onFake();
    const [calls, note] = noting();
    manager
      .controller(mappings, { backoff: NEVER })
      .finalizer(OURS, () => {})
      .reconcile(note);
    server.always({ verb: "patch" }).fail("Forbidden");
    await client.create(mapping("a"));
    await settle();
    expect([calls, logs[0].err.reason]).toEqual([[], "Forbidden"]);
  });

  test("of several run in order, and none on an object that was being deleted already", async () => {
    const { manager, server, client, settle } = onFake();
    const calls = [];
    const builder = manager
      .controller(mappings)
      .reconcile(({ metadata }) => void calls.push(metadata.name));
    for (const step of "12") builder.finalizer(`example.com/${step}`, () => void calls.push(step));
    await client.create(mapping("late", { finalizers: ["example.com/theirs"] }));
    await client.delete("late");
    await client.create(mapping("a"));
    await settle();
    await client.delete("a");
    await server.quiet();
    expect(calls).toEqual(["a", "1", "2"]);
    expect(server.objects(mappings)).toMatchObject([
      { metadata: { finalizers: ["example.com/theirs"] } },
    ]);
  });

  test("stays when a shutdown cuts its clean-up short", async () => {
    const { manager, client, start, stop } = onFake();
    const began = gate();
    manager.controller(mappings).finalizer(OURS, (_, { signal }) => {
      began.open();
      return new Promise((resolve) => signal.addEventListener("abort", () => resolve()));
    });
    await client.create(mapping("a", { finalizers: [OURS] }));
    await client.delete("a");
    void start();
    await began;
    await stop();
    expect((await client.get("a")).metadata.finalizers).toEqual([OURS]);
  });
});

describe("the context", () => {
  async function inReconcile(act, prepare = () => {}) {
    const fake = onFake();
    const outcome = gate();
    await prepare(fake);
    fake.manager.controller(mappings).reconcile(async (_, context) => {
      outcome.open(await act(context).catch((error) => error));
    });
    await fake.client.create(mapping("a"));
    void fake.start();
    return outcome;
  }

  test.for([
    { fault: "own namespace", resource: configMaps, metadata: { name: "x", namespace: "other" } },
    { fault: "own namespace", resource: namespaces, metadata: { name: "x" } },
    { fault: "metadata.name", resource: configMaps, metadata: { generateName: "x" } },
  ])("applyOwned refuses $metadata for good", async ({ fault, resource, metadata }) => {
    const error = await inReconcile(({ applyOwned }) => applyOwned(resource, { metadata }));
    expect(error).toBeInstanceOf(TerminalError);
    expect(error.message).toContain(fault);
  });

  test("applyOwned works twice running on a kind that is not watched", async () => {
    const child = await inReconcile(async ({ applyOwned }) => {
      await applyOwned(configMaps, { metadata: { name: "x" }, data: { a: "1" } });
      return applyOwned(configMaps, { metadata: { name: "x" }, data: { b: "2" } });
    });
    expect(child.data).toEqual({ b: "2" });
  });

  test("a read of an undeclared kind starts its informer", async () => {
    const found = await inReconcile(
      ({ get }) => get(secrets, "x"),
      ({ core }) => core.secrets("default").create({ metadata: { name: "x" } }),
    );
    expect(found.metadata.name).toBe("x");
  });

  test("a read that RBAC forbids fails at once, with the rule to grant", async () => {
    const error = await inReconcile(
      ({ list }) => list(secrets),
      ({ server }) => server.always({ resource: secrets }).fail("Forbidden"),
    );
    expect(error.message).toContain('resources: ["secrets"]');
  });
});
