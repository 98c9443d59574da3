import { controllerReference, TerminalError } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { expect, test } from "vitest";
import { eventually, gate } from "../support.js";
import { apps, newScene } from "./scene.js";

const metadata = { name: "a" };
const NEVER = { initialMs: 600_000, maxMs: 600_000 };
const OURS = "example.com/ours";

/** No change is missed. */
export function changes(connect) {
  test.for(["before", "after"])(
    "someone's condition %s our status write is reconciled, when a relist makes one event of both",
    async (when) => {
      const { client, operate, network } = await newScene(connect);
      const [seen, written] = [[], gate()];
      const approve = () =>
        client.applyStatus(
          { metadata, status: { conditions: [{ type: "Approved", status: "True" }] } },
          { fieldManager: "approver" },
        );
      await client.create({ metadata });
      await operate((manager) =>
        manager.controller(apps).reconcile(async ({ status }, { applyStatus }) => {
          if (seen.push(status?.conditions.length) > 1) return;
          const resume = network.hold("apps");
          if (when === "before") await approve();
          await applyStatus({ conditions: [{ type: "Ready", status: "False" }] });
          if (when === "after") await approve();
          written.open(resume);
        }),
      );
      (await written)({ relist: true });
      await eventually(() => expect(seen).toEqual([undefined, 2]));
    },
  );

  const idleWrites = {
    "a JSON patch": (own) =>
      own.patch("a", [{ op: "add", path: "/spec/same", value: 1 }], { type: "json" }),
    "an empty JSON patch": (own) => own.patch("a", [], { type: "json" }),
    "a merge patch of the mend itself": (own) => own.patch("a", { spec: { mended: true } }),
    "a status patch": (own) => own.patchStatus("a", {}),
  };
  test.for(
    Object.keys(idleWrites).flatMap((write) => [
      [write, TerminalError],
      [write, Error],
    ]),
  )(
    "a mend during a reconcile that sends %s to no effect and fails is reconciled (%#)",
    async ([write, Failure]) => {
      const { client, operate, namespace } = await newScene(connect);
      const mended = gate();
      await client.create({ metadata, spec: { same: 1 } });
      await operate((manager) =>
        manager.controller(apps, { backoff: NEVER }).reconcile(async ({ spec }, { connection }) => {
          if (spec.mended) return mended.open(spec);
          await client.patch("a", { spec: { mended: true } });
          await idleWrites[write](connection.client(apps, namespace));
          throw new Failure("broken");
        }),
      );
      expect(await mended).toEqual({ same: 1, mended: true });
    },
  );

  test("status writes that overlap trigger nothing", async () => {
    const { client, operate, namespace, calm, reconciles } = await newScene(connect);
    await client.create({ metadata });
    await operate((manager) =>
      manager.controller(apps).reconcile(async (_, { connection }) => {
        const stamp = (field) =>
          connection
            .client(apps, namespace)
            .patchStatus("a", { status: { [field]: `${Math.random()}` } });
        await Promise.all([stamp("stamp"), stamp("seen")]);
      }),
    );
    await eventually(() => expect(reconciles).toHaveLength(1));
    await calm();
    expect(reconciles).toHaveLength(1);
  });

  const selective = (selector, calls) => (manager) =>
    manager
      .controller(apps, { labelSelector: selector })
      .finalizer(OURS, () => void calls.push(`clean-up by ${selector}`))
      .reconcile(() => {});

  test.for(["runs", "is down"])(
    "an object that leaves the selector while the operator %s is cleaned up when it is deleted",
    async (state) => {
      const { client, operate, calm } = await newScene(connect);
      const calls = [];
      await client.create({ metadata: { name: "a", labels: { on: "" } } });
      const first = await operate(selective("on", calls));
      await client.waitFor("a", ({ metadata }) => metadata.finalizers);
      if (state === "is down") await first.stop();
      await client.patch("a", { metadata: { labels: null } });
      await calm(100);
      expect(calls).toEqual([]);
      await client.delete("a");
      if (state === "is down") await operate(selective("on", calls));
      await client.waitForDeletion("a");
      expect(calls).toEqual(["clean-up by on"]);
    },
  );

  test("operators that split a kind by label leave each other's objects alone", async () => {
    const { client, operate, calm } = await newScene(connect);
    const calls = [];
    await client.create({ metadata: { name: "a", labels: { shard: "1" } } });
    const first = await operate(selective("shard=1", calls));
    await operate(selective("shard=2", calls));
    await client.waitFor("a", ({ metadata }) => metadata.finalizers);
    await first.stop();
    await client.delete("a");
    await calm();
    await operate(selective("shard=1", calls));
    await client.waitForDeletion("a");
    expect(calls).toEqual(["clean-up by shard=1"]);
  });

  test("a mapping function that fails is tried again", async () => {
    const { client, of, operate, namespace, reconciles, logs } = await newScene(connect);
    let attempts = 0;
    const map = () => {
      if (++attempts === 1) throw new Error("broken");
      return attempts === 2 ? Promise.reject(new Error("broken")) : `${namespace}/a`;
    };
    await client.create({ metadata });
    await operate((manager) =>
      manager
        .controller(apps)
        .watches(configMaps, map)
        .reconcile(() => {}),
    );
    await eventually(() => expect(reconciles).toHaveLength(1));
    await of(configMaps).create({ metadata });
    await eventually(() =>
      expect(reconciles[1]?.triggers).toEqual([`create of ConfigMap ${namespace}/a`]),
    );
    expect(logs).toMatchObject([{ level: "error", kind: "ConfigMap" }]);
  });

  test.for([
    { selector: "the cache's selector", cache: { labelSelector: "on" } },
    { selector: "the selector of owns", owns: { labelSelector: "on" } },
    { selector: "a field selector", owns: { fieldSelector: "metadata.name!=b" } },
  ])("drift is repaired in a child, with $selector", async ({ cache, owns }) => {
    const { client, of, operate, calm } = await newScene(connect);
    const maps = of(configMaps);
    await client.create({ metadata: { name: "a", labels: { on: "" } } });
    const setup = (manager) =>
      manager
        .controller(apps)
        .owns(configMaps, owns)
        .reconcile(async (_, { applyOwned }) => {
          await applyOwned(configMaps, { metadata, data: { a: "ours" } });
        });
    for (const drift of [
      () => maps.patch("a", { data: { a: "theirs" } }),
      () => maps.delete("a"),
    ]) {
      const { stop } = await operate(setup, { cache });
      await maps.waitFor("a", () => true);
      await calm();
      await drift();
      await eventually(async () => expect((await maps.get("a")).data).toEqual({ a: "ours" }));
      await stop();
    }
  });

  test.for(
    ["applyOwned", "createOwned"].flatMap((call) => [
      [call, undefined],
      [call, "on"],
    ]),
  )(
    "when someone else's object of a child's name goes, %s makes the child (selector: %s)",
    async ([call, labelSelector]) => {
      const { client, of, operate, calm, reconciles } = await newScene(connect);
      await of(configMaps).create({ metadata });
      await client.create({ metadata });
      await operate((manager) =>
        manager
          .controller(apps, { backoff: NEVER })
          .owns(configMaps, { labelSelector })
          .reconcile(
            async (_, context) =>
              void (await context[call](configMaps, { metadata, data: { ours: "" } })),
          ),
      );
      await eventually(() => expect(reconciles).not.toEqual([]));
      await calm(200);
      await of(configMaps).delete("a");
      await eventually(async () =>
        expect((await of(configMaps).get("a")).data).toEqual({ ours: "" }),
      );
    },
  );

  const oneGeneratedChild = (namespace, found) => (manager) =>
    manager
      .controller(apps)
      .owns(configMaps)
      .reconcile(async (owner, { listOwned, connection }) => {
        if ((await listOwned(configMaps)).length > 0) return found.open();
        await connection.client(configMaps, namespace).create({
          metadata: { generateName: "a-", ownerReferences: [controllerReference(owner)] },
        });
      });

  test.for(["at once", "late"])(
    "a create by generateName that loses its answer and arrives %s makes one child",
    async (when) => {
      const { client, of, operate, network, namespace, calm } = await newScene(connect);
      const [found, arrival] = [gate(), gate()];
      await operate(oneGeneratedChild(namespace, found));
      const resume = network.hold("configmaps");
      network.loseAnswer("configmaps", when === "late" ? arrival : undefined);
      await client.create({ metadata });
      if (when === "late")
        await eventually(async () => expect((await of(configMaps).list()).items).toHaveLength(1));
      else await found;
      arrival.open();
      resume();
      await found;
      await calm();
      expect((await of(configMaps).list()).items).toMatchObject([
        { metadata: { name: expect.stringMatching(/^a-\w{5}$/), generateName: "a-" } },
      ]);
    },
  );

  test("a new leader whose cache lags does not make the old leader's child again", async () => {
    const { client, of, operate, network, namespace, reconciles } = await newScene(connect);
    const leaderElection = { namespace, retryPeriodMs: 100 };
    const found = gate();
    const old = await operate(oneGeneratedChild(namespace, gate()), { leaderElection });
    await operate(oneGeneratedChild(namespace, found), { leaderElection, standby: true });
    network.hold("configmaps");
    await client.create({ metadata });
    await eventually(() => expect(reconciles).toHaveLength(1));
    await old.stop();
    await found;
    expect((await of(configMaps).list()).items).toHaveLength(1);
  });
}
