import { configMaps, namespaces } from "kubeloom/kubernetes/core/v1";
import { expect, onTestFinished, test } from "vitest";
import { replayer } from "../../support/recorders.js";
import { apps, newScene } from "../promises/scene.js";
import { eventually, gate } from "../support.js";

/** A scene whose namespace can be given the label that its operator selects. */
async function withSelector(connect, setup) {
  const scene = await newScene(connect);
  const admin = await connect();
  onTestFinished(() => admin.close());
  const { namespace } = scene;
  const cache = { namespace: undefined, namespaceSelector: `team=${namespace}` };
  const { manager } = await scene.operate(setup, { cache });
  const { informer } = manager.cache.informer(apps);
  const label = (team) =>
    admin.client(namespaces).patch(namespace, { metadata: { labels: { team } } });
  return {
    ...scene,
    manager,
    join: () => label(namespace),
    leave: async () => {
      await label(null);
      await eventually(() => expect(informer.health.size).toBe(0));
    },
  };
}

/** Namespaces that are selected by label, on any server. */
export function selectedNamespaces(connect) {
  test("a namespace that leaves is not the deletion of its objects, and is caught up with on its return", async () => {
    const [keys, cleaned, left] = [[], [], []];
    const handler = replayer();
    let lister;
    const scene = await withSelector(connect, (manager) => {
      const cached = manager.cache.informer(apps);
      lister = cached.lister;
      cached.informer.addEventHandler({
        ...handler,
        onLeave: ({ metadata }) => left.push(metadata.name),
      });
      manager
        .controller(apps, { name: "keys" })
        .reconcileKey((key) => (keys.push(key), { requeueAfterMs: 20 }));
      manager
        .controller(apps)
        .owns(configMaps)
        .finalizer("example.com/clean", ({ metadata }) => void cleaned.push(metadata.name))
        .reconcile(async ({ metadata: { name } }, { applyOwned, pruneOwned }) => {
          await applyOwned(configMaps, { metadata: { name } });
          await pruneOwned();
        });
    });
    const { client, of, namespace, network, logs } = scene;
    for (const name of "ab") await client.create({ metadata: { name } });
    await scene.join();
    for (const name of "ab") await of(configMaps).waitFor(name, () => true);
    const kept = lister.namespace(namespace);

    await scene.leave();
    await scene.calm(100);
    keys.length = network.writes.length = 0;
    await client.delete("a");
    await of(configMaps).delete("b");
    await scene.calm(100);
    expect({ keys, cleaned, writes: network.writes }).toEqual({
      keys: [],
      cleaned: [],
      writes: [],
    });
    expect(left.sort()).toEqual(["a", "b"]);
    expect(handler.events.filter((event) => event.startsWith("delete"))).toEqual([]);
    for (const read of [
      () => kept.get("a"),
      () => kept.list(),
      () => lister.getByKey(`${namespace}/a`),
    ])
      expect(read).toThrow(`does not watch namespace "${namespace}"`);
    expect(logs.filter(({ level }) => level !== "info")).toMatchObject([
      { level: "warn", message: expect.stringContaining("keep their finalizers") },
    ]);

    await scene.join();
    await of(configMaps).waitFor("b", () => true);
    await eventually(async () => expect(await client.find("a")).toBeUndefined());
    expect(cleaned).toContain("a");
  });

  test("a reconcile that outlasts its namespace still reads what exists", async () => {
    const [began, go, read] = [gate(), gate(), gate()];
    const scene = await withSelector(connect, (manager) =>
      manager
        .controller(apps)
        .owns(configMaps)
        .reconcile(async ({ metadata: { name, namespace } }, context) => {
          await context.applyOwned(configMaps, { metadata: { name } });
          began.open();
          await go;
          read.open({
            one: await context.get(configMaps, name),
            all: await context.list(configMaps, { namespace }),
            owned: await context.listOwned(configMaps),
            pruned: await context.pruneOwned(),
          });
        }),
    );
    await scene.join();
    await scene.client.create({ metadata: { name: "a" } });
    await began;
    await scene.leave();
    go.open();
    const one = { metadata: { name: "a" } };
    expect(await read).toMatchObject({ one, all: [one], owned: [one], pruned: [] });
  });
}
