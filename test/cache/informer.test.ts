import { ALL_NAMESPACES, clone, connect, dropManagedFields, InformerCache } from "kubeloom";
import { Clientset, SharedInformerFactory } from "kubeloom/kubernetes";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { packedFieldsOf } from "../../runtime/cache/managed-fields.js";
import { newNamespace } from "../support/cluster.js";
import { describeWithPlane } from "../support/control-plane.js";
import { gadgetKind } from "../support/gadgets.js";
import { recordingLogger, replayer } from "../support/recorders.js";

const gadget = gadgetKind();
const namesOf = (objects) =>
  objects
    .map(({ metadata }) => metadata.name)
    .sort()
    .join("");
const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

describeWithPlane("informers on a real apiserver", { crds: [gadget.crd] }, (plane) => {
  let connection, logger, watches, namespace, maps, factory;
  const make = (name, labels, where = namespace) =>
    plane.connection
      .client(configMaps, where)
      .create({ metadata: { name, labels }, data: { text: "the same in every object" } });
  const synced = (pair) => (void factory.start(), factory.waitForCacheSync().then(() => pair));

  beforeEach(async () => {
    [logger, watches] = [recordingLogger(), []];
    const middleware = [(request, next) => (watches.push(request.path), next(request))];
    connection = await connect({ kubeconfig: plane.kubeconfigPath, logger, middleware });
    namespace = await newNamespace(plane.connection);
    maps = new Clientset(plane.connection).coreV1.configMaps(namespace);
    factory = new SharedInformerFactory(connection, { namespace });
  });
  afterEach(() => connection.close());

  test("a lister throws before the first sync, and on a lookup that could never succeed", async () => {
    const { lister } = factory.core.v1.configMaps();
    expect(() => lister.list()).toThrow("it was not started");
    await make("a");
    await synced();
    expect(lister.namespace(namespace).get("a")).toBe(lister.getByKey(`${namespace}/a`));
    expect(lister.namespace(namespace).get("absent")).toBeUndefined();
    expect(() => lister.getByKey("a")).toThrow("are namespaced");
    expect(() => lister.namespace("default")).toThrow('does not watch namespace "default"');
  });

  test("handlers hear the initial list and then each change, after the cache has it", async () => {
    await make("a");
    const { informer, lister } = factory.core.v1.configMaps();
    const heard = [];
    informer.addEventHandler({
      onAdd: (map, initial) => heard.push(["add", map.metadata.name, initial]),
      onUpdate: (old, map) =>
        heard.push([
          "update",
          old.data.n,
          map.data.n,
          lister.namespace(namespace).get("b") === map,
        ]),
      onDelete: (map) => heard.push(["delete", map.data.n, lister.list().length]),
    });
    await synced();
    await make("b");
    await maps.patch("b", { data: { n: "1" } });
    await eventually(() => expect(heard).toHaveLength(3));
    await maps.delete("b");
    await eventually(() =>
      expect(heard).toEqual([
        ["add", "a", true],
        ["add", "b", false],
        ["update", undefined, "1", true],
        ["delete", "1", 1],
      ]),
    );
  });

  test("cached objects are frozen and share equal parts, and a clone can be edited and written", async () => {
    await Promise.all([make("a"), make("b")]);
    const [a, b] = (await synced(factory.core.v1.configMaps())).lister.list();
    expect(() => (a.data.text = "other")).toThrow(TypeError);
    expect(a.data).toBe(b.data);
    const copy = clone(a);
    copy.data.text = "other";
    expect((await maps.update(copy)).data.text).toBe("other");
  });

  test("a __proto__ key stays data in the cache", async () => {
    const gadgets = plane.connection.client(gadget.resource, namespace);
    const specs = ['{"other":1}', '{"__proto__":{}}', '{"__proto__":{"a":1}}'];
    for (const [index, spec] of specs.entries())
      await gadgets.create({ metadata: { name: `g${index}` }, spec: JSON.parse(spec) });
    const { lister } = await synced(factory.cache.informer(gadget.resource));
    expect(lister.list().map(({ spec }) => JSON.stringify(spec))).toEqual(specs);
  });

  test("factories share a watch for equal options, and a late informer starts itself", async () => {
    const first = await synced(factory.core.v1.configMaps({ labelSelector: { app: "x" } }));
    const other = new SharedInformerFactory(factory.cache);
    expect(other.core.v1.configMaps({ labelSelector: "app == x" }).informer).toBe(first.informer);
    const late = other.core.v1.namespaces();
    await factory.waitForCacheSync();
    expect([late.lister.get(namespace).kind, watches.length]).toEqual(["Namespace", 2]);
  });

  test("objects enter and leave a selector", async () => {
    const { informer } = await synced(factory.core.v1.configMaps({ labelSelector: "app=x" }));
    const replay = replayer();
    informer.addEventHandler(replay);
    await make("a");
    for (const app of ["x", "y", "x"]) await maps.patch("a", { metadata: { labels: { app } } });
    await eventually(() => expect(replay.events).toEqual(["add a", "delete a", "add a"]));
  });

  test("several namespaces make one cache", async () => {
    const [second, third] = [
      await newNamespace(plane.connection),
      await newNamespace(plane.connection),
    ];
    await Promise.all([make("a"), make("b", {}, second), make("c", {}, third)]);
    const { lister } = await synced(factory.core.v1.configMaps({ namespace: [namespace, second] }));
    await make("d", {}, second);
    await eventually(() =>
      expect([namesOf(lister.list()), namesOf(lister.namespace(second).list())]).toEqual([
        "abd",
        "bd",
      ]),
    );
    const everywhere = await synced(factory.core.v1.configMaps({ namespace: ALL_NAMESPACES }));
    expect(namesOf(everywhere.lister.namespace(third).list())).toBe("c");
    expect(() => factory.core.v1.configMaps({ namespace: "" })).toThrow(
      "The namespace of a ConfigMap cannot be",
    );
  });

  test("selectors and indexes follow changes, and a failing index function harms nothing else", async () => {
    await Promise.all([make("a", { team: "x", on: "1" }), make("b", { team: "y" }), make("c")]);
    const { informer, lister } = await synced(factory.core.v1.configMaps());
    const byLabel = informer.addIndex((map) => Object.keys(map.metadata.labels));
    const state = () =>
      [
        lister.list("team in (x,y,x)"),
        lister.namespace(namespace).list({ team: "x" }),
        lister.list("!on"),
        byLabel.get("on"),
      ].map(namesOf);
    expect(state()).toEqual(["ab", "a", "bc", "a"]);
    expect(logger.lines).toMatchObject([{ level: "error", key: `${namespace}/c` }]);
    await maps.patch("b", { metadata: { labels: { team: "x", new: "1" } } });
    await maps.delete("a");
    await eventually(() => expect(state()).toEqual(["b", "b", "bc", ""]));
    expect(byLabel.values().sort()).toEqual(["new", "team"]);
  });

  test("an object without its managedFields can be updated without losing them", async () => {
    await maps.apply({ metadata: { name: "a" }, data: { k: "1" } }, { fieldManager: "owner" });
    const [cached] = (
      await synced(factory.core.v1.configMaps({ transform: dropManagedFields }))
    ).lister.list();
    expect(cached.metadata).not.toHaveProperty("managedFields");
    const updated = await maps.update({ ...cached, data: { ...cached.data, more: "2" } });
    expect(updated.metadata.managedFields.map(({ manager }) => manager)).toContain("owner");
  });

  test("the server's managedFields are cached unparsed, and read as a list gives them", async () => {
    await Promise.all([make("a", { team: "x" }), make("b", { tier: "y" })]);
    const { lister } = await synced(factory.core.v1.configMaps());
    await maps.patch("b", { data: { more: "1" } }, { fieldManager: "<é>" });
    await eventually(() => expect(lister.namespace(namespace).get("b").data.more).toBe("1"));
    const cached = ["a", "b"].map((name) => lister.namespace(namespace).get(name));
    expect(cached.map(({ metadata }) => packedFieldsOf(metadata)?.length)).toEqual([1, 2]);
    expect(cached).toStrictEqual((await maps.list()).items);
  });

  test("a transform cannot lose an object, by throwing or by stripping its identity", async () => {
    const made = await Promise.all([make("a"), make("b")]);
    const transform = (map) =>
      map.metadata.name === "a"
        ? JSON.parse("{")
        : { metadata: {}, data: Object.freeze({ list: [] }) };
    const { lister } = await synced(factory.core.v1.configMaps({ transform }));
    expect(lister.list().map(({ metadata }) => metadata.uid)).toEqual(
      made.map(({ metadata }) => metadata.uid),
    );
    expect(logger.lines).toMatchObject([{ level: "error", key: `${namespace}/a` }]);
  });

  test("a field that a transform sets to undefined is gone, and not filled from a neighbour", async () => {
    await Promise.all([make("a", { team: "x" }), make("b", { noise: "1" })]);
    const transform = ({ metadata: { labels } }) => void (labels.noise &&= undefined);
    const { lister } = await synced(factory.core.v1.configMaps({ transform }));
    expect(lister.list().map(({ metadata }) => metadata.labels)).toStrictEqual([{ team: "x" }, {}]);
  });

  test("a transform that returns what `delete` does keeps the rest of the object", async () => {
    const { data } = await make("a", { team: "x" });
    const transform = (map) => delete map.metadata.labels;
    const { lister } = await synced(factory.core.v1.configMaps({ transform }));
    expect(lister.list().map((map) => [map.data, map.metadata.labels])).toEqual([
      [data, undefined],
    ]);
  });

  test("a transform that throws after adding a frozen part stalls nothing", async () => {
    await Promise.all([make("a"), make("b")]);
    const transform = (map) => {
      map.data = Object.freeze({ name: map.metadata.name, text: map.data.text });
      throw new Error("half way");
    };
    const { informer, lister } = factory.core.v1.configMaps({ transform });
    void factory.start();
    await eventually(() => expect(informer.hasSynced || informer.health.errors > 0).toBe(true));
    expect(namesOf(lister.list())).toBe("ab");
  });

  test("a metadata-only cache keeps the real kind", async () => {
    const first = await make("a");
    const { lister } = await synced(factory.cache.metadataInformer(configMaps));
    const second = await make("b");
    await eventually(() =>
      expect(lister.list()).toEqual(
        [first, second].map(({ metadata }) => ({ apiVersion: "v1", kind: "ConfigMap", metadata })),
      ),
    );
  });

  test("an async handler is called in order, has synced only when it is through, and can be removed", async () => {
    await Promise.all([make("a"), make("b")]);
    const { informer } = await synced(factory.core.v1.configMaps());
    const calls = [];
    const registration = informer.addEventHandler({
      onAdd: () => new Promise((finish) => calls.push(finish)),
    });
    await expect(registration.waitForSync({ timeoutMs: 50 })).rejects.toThrow(
      "a handler is still busy",
    );
    expect(calls).toHaveLength(1);
    calls[0]();
    await eventually(() => expect(calls).toHaveLength(2));
    expect(registration.hasSynced).toBe(false);
    calls[1]();
    await registration.waitForSync();
    registration.remove();
    const witness = replayer();
    informer.addEventHandler(witness);
    await make("c");
    await eventually(() => expect(witness.events).toHaveLength(3));
    expect(calls).toHaveLength(2);
  });

  test("a resync replays the cache with no request, to the handlers that want it", async () => {
    await make("a");
    const { informer } = await synced(
      new SharedInformerFactory(factory.cache, { resyncMs: 1 }).core.v1.configMaps(),
    );
    const [wanted, unwanted] = [vi.fn(), vi.fn()];
    informer.addEventHandler({ onUpdate: wanted });
    informer.addEventHandler({ onUpdate: unwanted }, { resyncMs: 0 });
    await eventually(() => expect(wanted).toHaveBeenCalled());
    const [previous, current] = wanted.mock.calls[0];
    expect([previous === current, unwanted.mock.calls.length, watches.length]).toEqual([
      true,
      0,
      1,
    ]);
  });

  test("a shared cache runs until the last who started it lets go", async () => {
    const [first, last] = [new AbortController(), new AbortController()];
    const { informer, lister } = factory.core.v1.configMaps();
    const other = new SharedInformerFactory(factory.cache);
    const held = [factory.start(first.signal), other.start(last.signal)];
    first.abort();
    await held[0];
    await make("a");
    await eventually(() => expect(namesOf(lister.list())).toBe("a"));
    last.abort();
    await Promise.all([held[1], factory.start()]);
    expect(informer.health.connected).toBe(false);
  });

  test("start resolves only when a running handler has ended", async () => {
    await make("a");
    const cache = new InformerCache(connection, { namespace });
    const abort = new AbortController();
    let ended = false;
    cache.informer(configMaps).informer.addEventHandler({
      async onAdd() {
        abort.abort();
        await new Promise((resolve) => setTimeout(resolve, 50));
        ended = true;
      },
    });
    await cache.start(abort.signal);
    expect([ended, cache.informers[0].health.connected]).toEqual([true, false]);
    await expect(cache.informer(gadget.resource).informer.waitForSync()).rejects.toThrow(
      "has stopped",
    );
  });
});
