import { customResourceDefinitions } from "kubeloom/kubernetes/apiextensions.k8s.io/v1";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { expect, onTestFinished, test } from "vitest";
import { gadgetKind } from "../../support/gadgets.js";
import { apps, newScene } from "../promises/scene.js";
import { eventually, gate } from "../support.js";

let count = 0;

/** A scene with a kind that the server lacks, and an operator whose Apps each want one. */
async function withGadgets(connect, { beforePrune = () => {} } = {}) {
  const scene = await newScene(connect);
  const admin = await connect();
  onTestFinished(() => admin.close());
  const crds = admin.client(customResourceDefinitions);
  const { resource: gadgets, crd } = gadgetKind(`optional${++count}.example.com`);
  const { name } = crd.metadata;
  const told = [];
  const { manager } = await scene.operate((manager) =>
    manager
      .controller(apps)
      .owns(configMaps)
      .owns(gadgets, { optional: true })
      .reconcile(async ({ metadata }, { serves, applyOwned, pruneOwned }) => {
        const child = { metadata: { name: metadata.name } };
        if (serves(gadgets)) await applyOwned(gadgets, child);
        await applyOwned(configMaps, child);
        await beforePrune(serves(gadgets));
        await pruneOwned();
        told.push(serves(gadgets));
      }),
  );
  const informer = manager.cache.informers.find(({ resource }) => resource === gadgets);
  return {
    ...scene,
    gadgets,
    informer,
    told,
    install: () => crds.create(crd),
    remove: () => crds.delete(name),
    serve: (served) =>
      crds.patch(name, { spec: { versions: [{ ...crd.spec.versions[0], served }] } }),
    /** Spares the test the wait for the informer's next attempt. */
    until: (answer) =>
      eventually(
        () => (informer.wake(), expect([informer.isServed, told.at(-1)]).toEqual([answer, answer])),
      ),
    complaints: () => scene.logs.filter(({ level }) => level !== "info"),
  };
}

/** Optional kinds, on any server. */
export function kinds(connect) {
  test("a CRD is installed, removed and installed again under a running operator", async () => {
    const { client, of, gadgets, told, install, remove, until, complaints } =
      await withGadgets(connect);
    await client.create({ metadata: { name: "a" } });
    await until(false);
    const rounds = Number(process.env.KUBELOOM_SCALING_ROUNDS ?? 1);
    for (let round = 0; round < rounds; round++) {
      await install();
      // Nothing but the informer's own attempts finds it.
      await eventually(() => expect(told.at(-1)).toBe(true));
      const { metadata } = await of(gadgets).get("a");
      await of(gadgets).delete("a");
      await eventually(async () =>
        expect((await of(gadgets).get("a")).metadata.uid).not.toBe(metadata.uid),
      );
      await remove();
      await until(false);
    }
    await install();
    await until(true);
    await of(gadgets).get("a");
    await of(configMaps).get("a");
    expect(complaints()).toEqual([]);
  }, 300_000);

  test("a reconcile that was told that a kind is absent prunes none of it when it comes back", async () => {
    const held = {};
    const scene = await withGadgets(connect, {
      beforePrune: (served) => (served ? undefined : (held.reached?.open(), held.go)),
    });
    const { client, of, gadgets, informer, install, serve, until, complaints } = scene;
    await install();
    await client.create({ metadata: { name: "a" } });
    await until(true);
    const { uid } = (await of(gadgets).get("a")).metadata;

    Object.assign(held, { reached: gate(), go: gate() });
    await serve(false);
    await held.reached;
    await serve(true);
    await eventually(() => (informer.wake(), expect(informer.isServed).toBe(true)));
    scene.told.length = 0;
    held.go.open();
    await until(true);
    expect(scene.told[0]).toBe(false);
    expect((await of(gadgets).get("a")).metadata.uid).toBe(uid);
    expect(complaints()).toEqual([]);
  });
}
