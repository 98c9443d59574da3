import { loadConfig, Manager, rbacManifests } from "kubeloom/controller";
import { customResourceDefinitions } from "kubeloom/kubernetes/apiextensions.k8s.io/v1";
import { configMaps, namespaces, nodes, secrets } from "kubeloom/kubernetes/core/v1";
import { FakeServer, startOperator } from "kubeloom/testing";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { Backlog } from "../../../runtime/cache/backlog.js";
import { gadgetKind } from "../../support/gadgets.js";
import { recordingLogger } from "../../support/recorders.js";
import { apps, schemas } from "../promises/scene.js";
import { delay, eventually, gate, manage, noting } from "../support.js";

const LOOPBACK = { port: 0, host: "127.0.0.1" };
const { resource: gadgets, crd } = gadgetKind();
const named = (name, labels) => ({ metadata: { name, labels } });
const none = () => {};
const team = { namespaceSelector: "team=a" };

function scene(options = {}, connectOptions = {}) {
  const server = new FakeServer({ schemas });
  const logger = recordingLogger();
  const admin = server.connect();
  const managed = manage(server.connect({ logger, ...connectOptions }), options);
  const { manager } = managed;
  return {
    ...managed,
    server,
    admin,
    complaints: () => logger.lines.filter(({ level }) => level !== "info"),
    start: () => (void managed.start(), manager.elected),
    cached: () => manager.cache.informers.map(({ resource }) => resource.plural),
    fetch: (endpoint, path) => fetch(`http://127.0.0.1:${manager.ports[endpoint]}${path}`),
    async quiet() {
      for (const informer of manager.cache.informers) informer.wake();
      await server.quiet({ timeoutMs: 30_000 });
    },
  };
}

describe("controllers that come and go", () => {
  test("one is added and stopped while the Manager runs, with its own informers and metrics", async () => {
    const { manager, admin, start, quiet, cached, fetch } = scene({ metrics: LOOPBACK });
    const metrics = async () => (await fetch("metrics", "/metrics")).text();
    manager.controller(configMaps).reconcile(none);
    await admin.client(apps, "default").create(named("a"));
    await start();
    for (let round = 0; round < 2; round++) {
      const [calls, reconcile] = noting();
      const late = manager.controller(apps).reconcile(reconcile).owns(configMaps).owns(secrets);
      await quiet();
      expect([calls, cached()]).toEqual([["a"], ["configmaps", "apps", "secrets"]]);
      expect(() => late.owns(nodes)).toThrow("has been started");
      expect(await metrics()).toContain('reconcile_total{controller="app",result="success"} 1');

      const informers = manager.cache.informers;
      await late.stop();
      await admin.client(apps, "default").patch("a", { spec: { round } });
      await quiet();
      expect([calls, cached()]).toEqual([["a"], ["configmaps"]]);
      expect(informers.map(({ health }) => health.connected)).toEqual([true, false, false]);
      expect(await metrics()).not.toContain('controller="app"');
    }
  });

  test("a stop waits for the reconcile in hand, and keeps the name taken until then", async () => {
    const { manager, admin, server, start } = scene();
    const [began, go] = [gate(), gate()];
    const controller = manager.controller(apps, { name: "x" }).reconcile(async (_, context) => {
      began.open(context.signal);
      await go;
      await context.applyOwned(configMaps, named("last"));
    });
    await admin.client(apps, "default").create(named("a"));
    await start();
    const signal = await began;
    const stopped = controller.stop();
    expect(signal.aborted).toBe(true);
    expect(() => manager.controller(apps, { name: "x" })).toThrow("named x already");
    go.open();
    await stopped;
    expect(server.objects(configMaps)).toHaveLength(1);
    expect(manager.isLeader).toBe(true);
  });

  test.for(["controller", "Manager"])(
    "what a reconcile left running cannot write once its %s has stopped",
    async (stopped) => {
      const { manager, admin, server, start, quiet, stop } = scene();
      const other = new FakeServer({ schemas });
      onTestFinished(() => other.close());
      manager.addCluster("east", other.connect());
      const kept = [];
      const controller = manager.controller(apps).reconcile((_, context) => {
        for (const { connection } of [context, context.cluster("east")])
          kept.push(connection.client(configMaps, "default"));
      });
      await admin.client(apps, "default").create(named("a"));
      await start();
      await quiet();
      for (const client of kept) await client.create(named("before"));
      await (stopped === "controller" ? controller.stop() : stop());
      for (const client of kept) await expect(client.create(named("after"))).rejects.toThrow();
      expect([server, other].map((each) => each.objects(configMaps).length)).toEqual([1, 1]);
    },
  );

  test.for([
    ["owns", (late) => late.owns(secrets, { namespace: [] })],
    ["watches", (late) => late.watches(secrets, none, { labelSelector: "a b c" })],
    ["finalizer", (late) => late.finalizer("nameless", none)],
  ])(
    "a late one whose %s throws does not run, and frees its name and informers",
    async ([, mistake]) => {
      const { manager, admin, start, quiet, cached } = scene();
      await admin.client(apps, "default").create(named("a"));
      await start();
      const [calls, reconcile] = noting();
      const declare = () => manager.controller(apps, { name: "late" }).reconcile(reconcile);
      expect(() => mistake(declare())).toThrow();
      await quiet();
      expect([calls, cached()]).toEqual([[], []]);
      declare();
      await quiet();
      expect(calls).toHaveLength(1);
    },
  );

  test("a late one whose kind is missing holds up nothing, and can be stopped", async () => {
    const { manager, start, quiet, cached, fetch } = scene({ health: LOOPBACK });
    await start();
    const late = manager.controller(gadgets).reconcile(none);
    await quiet();
    expect((await fetch("health", "/readyz")).status).toBe(200);
    await late.stop();
    expect(cached()).toEqual([]);
  });

  test("on a fake, a late one has only the rights that setup declared", async () => {
    const [calls, reconcile] = noting();
    const declare = (manager) => manager.controller(apps).reconcile(reconcile);
    const setup = (manager) => declare(manager).stop();
    const operator = { name: "late", controllers: { app: { concurrency: 1 } }, setup };
    const run = await startOperator(operator, { schemas, logger: recordingLogger() });
    onTestFinished(() => run.stop());
    await run.connection.client(apps, "default").create(named("a"));
    await run.quiet();
    expect(calls).toEqual([]);
    declare(run.manager);
    await run.quiet();
    expect(calls).toEqual(["a"]);
    run.manager.controller(secrets).reconcile(none);
    await expect(run.quiet()).rejects.toThrow(/Grant .*"secrets"/);
  });
});

describe("optional kinds", () => {
  test("startOperator runs without the CRD, and quiet() sees it come and go", async () => {
    const setup = (manager) =>
      manager
        .controller(apps)
        .owns(gadgets, { optional: true })
        .reconcile(async (_, { serves, applyOwned, applyStatus, pruneOwned }) => {
          if (serves(gadgets)) await applyOwned(gadgets, named("g"));
          await pruneOwned();
          await applyStatus({ free: { served: serves(gadgets) } });
        });
    const run = await startOperator({ name: "optional", setup }, { schemas });
    onTestFinished(() => run.stop());
    const crds = run.connection.client(customResourceDefinitions);
    const served = async () => (await run.quiet(), run.server.objects(apps)[0].status.free.served);
    await run.connection.client(apps, "default").create(named("a"));
    expect(await served()).toBe(false);
    await crds.create(crd);
    expect([await served(), run.server.objects(gadgets).length]).toEqual([true, 1]);

    // Someone else's finalizer keeps the CRD terminating, and watched.
    const theirs = run.connection.client(gadgets, "default");
    await theirs.create({ metadata: { name: "theirs", finalizers: ["example.com/hold"] } });
    await crds.delete(crd.metadata.name);
    expect(await served()).toBe(false);
    await theirs.patch("theirs", { metadata: { finalizers: null } });
    expect(await served()).toBe(false);
    await crds.create(crd);
    expect(await served()).toBe(true);
  });

  test("a controller's own kind is not cleaned up when it is no longer served, and a missed deletion arrives later", async () => {
    const { manager, admin, start, quiet, fetch, complaints } = scene({ health: LOOPBACK });
    const crds = admin.client(customResourceDefinitions);
    const versions = (served) => [
      { ...crd.spec.versions[0], served },
      { ...crd.spec.versions[0], name: "v2", storage: false },
    ];
    const serve = (served) =>
      crds.patch(crd.metadata.name, { spec: { versions: versions(served) } });
    const seen = [];
    let enqueue;
    manager
      .controller(gadgets, { optional: true })
      .source((given) => (enqueue = given))
      .reconcileKey(
        async (key, { get }) => void seen.push([key, !!(await get(gadgets, key.slice(8)))]),
      );
    await start();
    await crds.create(crd);
    for (const name of "ab") await admin.client(gadgets, "default").create(named(name));
    await quiet();
    await serve(false);
    await eventually(() => expect(manager.cache.informers[0].isServed).toBe(false));
    seen.length = 0;
    enqueue(["default/a", "default/b"]);
    await admin.client({ ...gadgets, version: "v2" }, "default").delete("a");
    await quiet();
    expect(seen).toEqual([]);
    expect((await fetch("health", "/readyz")).status).toBe(200);
    await serve(true);
    await quiet();
    expect(Object.fromEntries(seen)).toEqual({ "default/a": false, "default/b": true });
    expect(complaints()).toEqual([]);
  });

  test("one that cannot be watched holds up no start, shows in the log, and is not pruned", async () => {
    const { manager, admin, server, start, quiet, complaints } = scene();
    await admin.client(customResourceDefinitions).create(crd);
    server.always({ resource: gadgets }).fail("Forbidden");
    const told = [];
    manager
      .controller(apps)
      .owns(gadgets, { optional: true })
      .reconcile(
        async (_, { serves, pruneOwned }) => void told.push(serves(gadgets), await pruneOwned()),
      );
    await admin.client(apps, "default").create(named("a"));
    await start();
    await quiet();
    expect(told).toEqual([false, []]);
    expect(complaints()).toMatchObject([{ message: expect.stringContaining("Grant") }]);
  });

  test("of many namespaces, one asks for a kind that is absent", async () => {
    const { manager, admin, server, start, quiet } = scene({
      cache: { namespace: [..."abcdefgh"] },
    });
    manager.controller(apps).reads(gadgets, { optional: true }).reconcile(none);
    await start();
    server.clearActions();
    await eventually(() => expect(server.actions.length).toBeGreaterThan(1));
    expect(new Set(server.actions.map(({ namespace }) => namespace)).size).toBeLessThanOrEqual(2);
    await admin.client(customResourceDefinitions).create(crd);
    await eventually(() => expect(manager.cache.informers[1].isServed).toBe(true));
    await quiet();
  });

  test("serves() refuses a kind that was not declared", async () => {
    const { manager, admin, start } = scene();
    const asked = gate();
    manager.controller(apps).reconcile((_, { serves }) => asked.open([serves]));
    await admin.client(apps, "default").create(named("a"));
    await start();
    const [serves] = await asked;
    expect(serves(apps)).toBe(true);
    expect(() => serves(gadgets)).toThrow("optional: true");
  });
});

describe("selected namespaces", () => {
  const everything = [{ verbs: ["*"], apiGroups: ["*"], resources: ["*"] }];
  const seesNamespaces = {
    verbs: ["get", "list", "watch"],
    apiGroups: [""],
    resources: ["namespaces"],
  };

  test("one that lacks its RoleBinding holds up nothing, is not read as empty, and joins when that comes", async () => {
    const rules = [seesNamespaces, { namespace: "bound", rules: everything }];
    const { manager, admin, start, fetch, complaints } = scene(
      { cache: team, health: LOOPBACK },
      { rules },
    );
    const { lister } = manager.cache.informer(configMaps);
    const seen = {};
    manager.controller(apps).reconcile(async ({ metadata: { namespace } }, { list }) => {
      seen[namespace] = [lister.namespace(namespace).list().length, (await list(apps)).length];
    });
    for (const name of ["bound", "unbound"]) {
      await admin.client(namespaces).create(named(name, { team: "a" }));
      await admin.client(apps, name).create(named("a"));
      await admin.client(configMaps, name).create(named("a"));
    }
    await start();
    await eventually(() => expect(seen).toEqual({ bound: [1, 1] }));
    expect(() => lister.namespace("unbound")).toThrow('a Role in namespace "unbound"');
    expect((await fetch("health", "/readyz")).status).toBe(200);
    rules.push({ namespace: "unbound", rules: everything });
    await eventually(() => expect(seen.unbound).toEqual([1, 2]));
    expect(complaints()).toEqual([]);
  });

  test("the objects of a deleted namespace are deleted, even if their own events come too late", async () => {
    const rules = [seesNamespaces, { namespace: "doomed", rules: everything }];
    let isMuted = false;
    const mute = async (request, next) => {
      const response = await next(request);
      if (request.resource !== "apps" || !request.stream) return response;
      async function* body() {
        for await (const chunk of response.body) if (!isMuted) yield chunk;
      }
      return { ...response, body: body() };
    };
    const { manager, admin, start, quiet, complaints } = scene(
      { cache: team },
      { rules, middleware: [mute] },
    );
    const { lister } = manager.cache.informer(apps);
    const seen = [];
    manager.controller(apps).reconcileKey(async (key, { get }) => {
      seen.push([!!lister.getByKey(key), !!(await get(apps, "a"))]);
    });
    await admin.client(namespaces).create(named("doomed", { team: "a" }));
    await admin.client(apps, "doomed").create(named("a"));
    await start();
    await quiet();
    isMuted = true;
    rules.pop();
    await admin.client(namespaces).delete("doomed");
    await quiet();
    expect(seen).toEqual([
      [true, true],
      [false, false],
    ]);
    expect(complaints()).toEqual([]);
  });

  test("a cluster-scoped owner's children in a namespace that left are neither pruned nor taken for deleted", async () => {
    const { manager, admin, server, start, quiet, complaints } = scene({ cache: team });
    const counts = [];
    manager
      .controller(nodes)
      .owns(configMaps)
      .reconcile(async ({ metadata }, { applyOwned, listOwned, pruneOwned }) => {
        if (!metadata.labels)
          await applyOwned(configMaps, { metadata: { name: "a", namespace: "team" } });
        await pruneOwned();
        counts.push((await listOwned(configMaps)).length);
      });
    const touch = async (step) => (
      await admin.client(nodes).patch("a", named("a", { step })),
      quiet()
    );
    await admin.client(namespaces).create(named("team", { team: "a" }));
    await admin.client(nodes).create(named("a"));
    await start();
    await quiet();
    await admin.client(namespaces).patch("team", named("team", { team: "b" }));
    await quiet();
    await touch("left");
    expect([counts.at(-1), server.objects(configMaps).length]).toEqual([1, 1]);
    await admin.client(namespaces).delete("team");
    await quiet();
    await touch("deleted");
    expect([counts.at(-1), complaints()]).toEqual([0, []]);
  });

  test.for([1, 2, 3])(
    "whatever joins, leaves and changes, handlers end with the selected objects (seed %i)",
    async (seed) => {
      const random = (n) => (seed = (seed * 48_271) % 2_147_483_647) % n;
      const { manager, admin, server, start, quiet } = scene({ cache: team });
      const [held, deleted, faults] = [new Set(), new Set(), []];
      manager.cache.informer(configMaps).informer.addEventHandler({
        onAdd: ({ metadata: { uid } }) => (held.has(uid) ? faults.push(uid) : held.add(uid)),
        onLeave: ({ metadata: { uid } }) => held.delete(uid) || faults.push(uid),
        onDelete: ({ metadata: { uid } }) =>
          (held.delete(uid) && deleted.has(uid)) || faults.push(uid),
      });
      for (const name of "abc") await admin.client(namespaces).create(named(name));
      await start();
      for (let step = 0; step < 150; step++) {
        const [namespace, name] = ["abc"[random(3)], "xyz"[random(3)]];
        const maps = admin.client(configMaps, namespace);
        const found = await maps.find(name);
        if (random(2))
          await admin
            .client(namespaces)
            .patch(namespace, named(namespace, { team: "ab"[random(2)] }));
        else if (found) await (deleted.add(found.metadata.uid), maps.delete(name));
        else await maps.create(named(name));
        if (random(10) === 0) await delay(1);
      }
      await quiet();
      const selected = server
        .objects(namespaces)
        .filter(({ metadata }) => metadata.labels.team === "a");
      const wanted = server
        .objects(configMaps)
        .filter(({ metadata }) =>
          selected.some((each) => each.metadata.name === metadata.namespace),
        );
      expect([held, faults]).toEqual([new Set(wanted.map(({ metadata }) => metadata.uid)), []]);
    },
  );

  test("a handler that is far behind still hears of a deletion that follows a return", () => {
    const backlog = new Backlog(recordingLogger());
    for (const type of ["leave", "add", "delete"])
      backlog.push({ type, object: named("a") }, -Infinity);
    expect([backlog.shift().type, backlog.shift()]).toEqual(["delete", undefined]);
  });

  test("with a finalizer, the one added right is to the operator's own RoleBinding, and the fake needs none", async () => {
    const setup = (manager) =>
      void manager.controller(configMaps).finalizer("example.com/clean", none);
    const operator = { name: "op", cache: team, setup };
    const { rules } = (await rbacManifests(operator, { namespace: "ops" })).at(-1);
    expect(rules.filter(({ resources }) => resources[0] === "rolebindings")).toMatchObject([
      { resourceNames: ["op-namespace"], verbs: ["get", "list", "patch", "watch"] },
    ]);
    const run = await startOperator(operator, { schemas });
    onTestFinished(() => run.stop());
    await run.connection.client(namespaces).create(named("team", { team: "a" }));
    await run.connection.client(configMaps, "team").create(named("a"));
    await run.quiet();
    await run.connection.client(namespaces).delete("team");
    await run.quiet();
    expect(await run.connection.client(namespaces).find("team")).toBeUndefined();
  });

  test("the rules for them are a ClusterRole that is left for each namespace to bind", async () => {
    const setup = (manager) =>
      manager.controller(configMaps).owns(secrets).reads(nodes).reconcile(none);
    const manifests = await rbacManifests({ name: "op", cache: team, setup }, { namespace: "ops" });
    expect(
      manifests.map(({ kind, metadata, rules = [] }) => [
        kind,
        metadata.name,
        ...rules.flatMap(({ resources }) => resources),
      ]),
    ).toEqual([
      ["ServiceAccount", "op"],
      ["ClusterRole", "op", "namespaces", "nodes"],
      ["ClusterRoleBinding", "op"],
      ["ClusterRole", "op-namespace", "configmaps", "configmaps/finalizers", "events", "secrets"],
    ]);
  });

  test("a selector in the config file replaces the namespace in the code, and both at once are refused", async () => {
    const folder = await mkdtemp(join(tmpdir(), "kubeloom-"));
    onTestFinished(() => rm(folder, { recursive: true }));
    await writeFile(join(folder, "config.yaml"), "cache: { namespaceSelector: team=a }");
    const { cache } = await loadConfig(join(folder, "config.yaml"), {
      name: "op",
      cache: { namespace: "a", resyncMs: 0 },
    });
    expect(cache).toEqual({ ...team, resyncMs: 0 });
    const both = { name: "op", cache: { ...team, namespace: "a" } };
    expect(() => new Manager(new FakeServer({ schemas }).connect(), both)).toThrow("not both");
  });
});
