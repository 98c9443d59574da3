import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { expect, test } from "vitest";
import { eventually, gate } from "../support.js";
import { apps, newScene } from "./scene.js";

const metadata = { name: "a" };
const OURS = "example.com/ours";

/** One object's trouble is its own, and shows. */
export function trouble(connect) {
  test.for([
    { fault: "is forbidden", cause: (network) => network.fail("configmaps") },
    {
      fault: "meets an object that cannot be converted",
      cause: (network) => network.fail("configmaps", 500, "InternalError"),
    },
    { fault: "delivers nothing", cause: (network) => network.hold("configmaps") },
  ])("while the child kind's watch $fault, reconciles and finalizers go on", async ({ cause }) => {
    const { client, of, operate, network } = await newScene(connect);
    await operate((manager) =>
      manager
        .controller(apps)
        .owns(configMaps)
        .finalizer(OURS, () => {})
        .reconcile(async ({ metadata: { name }, spec }, { applyOwned, applyStatus, get }) => {
          await applyOwned(configMaps, { metadata: { name }, data: spec });
          await applyStatus({ seen: (await get(configMaps, name)).data.value });
        }),
    );
    await client.create({ metadata, spec: { value: "1" } });
    await client.waitFor("a", ({ status }) => status);
    cause(network);
    await client.patch("a", { spec: { value: "2" } });
    await client.waitFor("a", ({ status }) => status.seen === "2");
    await client.create({ metadata: { name: "b" }, spec: { value: "3" } });
    await client.waitFor("b", ({ status }) => status?.seen === "3");
    expect((await of(configMaps).get("b")).data).toEqual({ value: "3" });
    await client.delete("a");
    await client.waitForDeletion("a");
  });

  test("a failing watch is logged, fails readiness, and stops only those who read its lister", async () => {
    const { client, operate, network, namespace, logs } = await newScene(connect);
    const listed = [];
    const health = { host: "127.0.0.1", port: 0 };
    const { manager } = await operate(
      (manager) => {
        const { lister } = manager.cache.informer(configMaps);
        const backoff = { initialMs: 50, maxMs: 50 };
        manager.controller(apps, { backoff }).reconcile(async ({ metadata: { name } }, context) => {
          if (name === "reader") listed.push(lister.list().length);
          if (name === "writer")
            await context.connection.client(configMaps, namespace).create({ metadata });
          await context.applyStatus({ seen: "yes" });
        });
      },
      { health },
    );
    const readiness = async () =>
      (await fetch(`http://127.0.0.1:${manager.ports.health}/readyz`)).status;
    const heal = network.fail("configmaps");
    await eventually(async () => expect(await readiness()).toBeGreaterThanOrEqual(500));
    for (const name of ["writer", "bystander"]) {
      await client.create({ metadata: { name } });
      await client.waitFor(name, ({ status }) => status);
    }
    await client.create({ metadata: { name: "reader" } });
    await eventually(() =>
      expect(logs.find(({ name }) => name === "reader")?.err.message).toMatch(/configmaps.*Grant/),
    );
    heal();
    await client.waitFor("reader", ({ status }) => status);
    expect([listed, await readiness()]).toEqual([[1], 200]);
  });

  test("an object with an array nested 2,000 deep is reconciled and deleted", async () => {
    const { client, operate, logs } = await newScene(connect);
    const nested = (leaf) => Array.from({ length: 2000 }).reduce((inner) => [inner], leaf);
    await client.create({ metadata, spec: { deep: nested(1) } });
    await operate((manager) =>
      manager
        .controller(apps)
        .finalizer(OURS, () => {})
        .reconcile(({ metadata, spec }, { applyStatus }) =>
          applyStatus({ seen: `${metadata.generation}`, free: spec }),
        ),
    );
    await client.waitFor("a", ({ status }) => status);
    await client.patch("a", { spec: { deep: nested(2) } });
    await client.waitFor("a", ({ status }) => status.seen === "2");
    await client.delete("a");
    await client.waitForDeletion("a");
    expect(logs).toEqual([]);
  });

  test("a status list of 16,000 grows by one in one reconcile and one write", async () => {
    const { client, operate, network, reconciles, calm } = await newScene(connect);
    await client.create({ metadata, spec: { count: 16_000 } });
    await operate((manager) =>
      manager.controller(apps).reconcile(({ spec }, { applyStatus }) =>
        applyStatus({
          nodes: Array.from({ length: spec.count }, (_, at) => ({ name: `n${at}` })),
        }),
      ),
    );
    await eventually(() => expect(reconciles).toHaveLength(1));
    await client.patch("a", { spec: { count: 16_001 } });
    await client.waitFor("a", ({ status }) => status.nodes.length === 16_001);
    await eventually(() => expect(reconciles).toHaveLength(2));
    await calm();
    expect([reconciles.length, network.writes.length]).toEqual([2, 2]);
  });

  test("one call that hangs starves no other object", async () => {
    const { client, operate } = await newScene(connect);
    const stuck = gate();
    await operate((manager) =>
      manager
        .controller(apps)
        .reconcile(({ metadata }, { applyStatus }) =>
          metadata.name === "a" ? stuck : applyStatus({ seen: "yes" }),
        ),
    );
    for (const name of "ab") await client.create({ metadata: { name } });
    expect(await client.waitFor("b", ({ status }) => status)).toMatchObject({
      status: { seen: "yes" },
    });
    stuck.open();
  });

  test("each reconcile logs its id, triggers, writes, duration and outcome", async () => {
    const { client, operate, namespace, reconciles, logs, calm } = await newScene(connect);
    let calls = 0;
    await operate((manager) =>
      manager.controller(apps).reconcile(async (_, { applyOwned, applyStatus, logger }) => {
        logger.info({}, "Working");
        await applyOwned(secrets, { metadata, stringData: { password: "hunter2" } });
        await applyStatus({ seen: "yes" });
        return ++calls === 1 ? { requeueAfterMs: -5 } : undefined;
      }),
    );
    await client.create({ metadata });
    await eventually(() => expect(calls).toBe(2));
    await calm(100);
    const key = `${namespace}/a`;
    expect(reconciles).toMatchObject([
      {
        key,
        reconcileID: logs[0].reconcileID,
        triggers: [`create of App ${key}`],
        writes: [`apply Secret ${key}`, `apply App ${key} status`],
        durationMs: expect.any(Number),
        outcome: "requeue",
      },
      { reconcileID: logs[1].reconcileID, triggers: ["requeue"], writes: [], outcome: "success" },
    ]);
    expect(logs[0].reconcileID).not.toBe(logs[1].reconcileID);
  });

  const failingCalls = {
    applyOwned: (context) => context.applyOwned(configMaps, { metadata: { name: "No" } }),
    applyStatus: (context) => context.applyStatus({ conditions: [{ type: "A" }] }),
    "a client's write": (_, own) => own.patch("none", {}),
    "a client's read": (_, own) => own.get("none"),
    "a lost answer": (_, own, network) => (network.loseAnswer("apps"), own.patch("a", {})),
  };
  test.for(Object.keys(failingCalls))("the error of %s has the caller's frame", async (call) => {
    const { client, operate, namespace, network, logs } = await newScene(connect);
    await client.create({ metadata });
    await operate((manager) =>
      manager.controller(apps).reconcile(async function theReconciler(_, context) {
        await failingCalls[call](context, context.connection.client(apps, namespace), network);
      }),
    );
    await eventually(() => expect(logs[0]?.err).toBeDefined());
    expect(logs[0].err.stack).toContain("theReconciler");
  });
}
