import { dropManagedFields } from "kubeloom";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { configMaps, secrets, services } from "kubeloom/kubernetes/core/v1";
import { networkPolicies } from "kubeloom/kubernetes/networking.k8s.io/v1";
import { expect, test } from "vitest";
import { eventually } from "../support.js";
import { apps, deployment, newScene } from "./scene.js";

const metadata = { name: "a" };

/** It settles. */
export function settling(connect) {
  test.for([
    {
      value: "ingress: []",
      kind: networkPolicies,
      object: { metadata, spec: { podSelector: {}, ingress: [] } },
      drift: { spec: { ingress: [{}] } },
    },
    {
      value: "a quantity and empty lists",
      kind: deployments,
      object: deployment(
        "a",
        { paused: false, strategy: {} },
        { env: [], args: [], resources: { requests: { cpu: "0.5" } } },
      ),
      drift: { spec: { paused: true } },
    },
    {
      value: "a zero and an empty text",
      kind: services,
      object: { metadata, spec: { sessionAffinity: "", ports: [{ port: 80, targetPort: 0 }] } },
      drift: { spec: { sessionAffinity: "ClientIP" } },
    },
    {
      value: "stringData",
      kind: secrets,
      object: { metadata: { name: "a", annotations: {} }, stringData: { a: "1" } },
      drift: { stringData: { a: "2" } },
    },
    {
      value: "a child outside the selector",
      kind: configMaps,
      object: { metadata, data: { a: "1" } },
      drift: { data: { a: "2" } },
      cache: { labelSelector: "on" },
    },
    {
      value: "a cache without managedFields",
      kind: configMaps,
      object: { metadata, data: { a: "1" } },
      drift: { data: { a: "2" } },
      cache: { transform: dropManagedFields },
    },
  ])("with $value, writes stop, also after a restart, and drift is repaired", async (row) => {
    const { client, of, operate, network, calm, reconciles } = await newScene(connect);
    const setup = (manager) =>
      manager
        .controller(apps)
        .owns(row.kind)
        .reconcile(async (_, { applyOwned, applyStatus }) => {
          await applyOwned(row.kind, row.object);
          await applyStatus({ seen: "yes", members: [], failing: {} });
        });
    await client.create({ metadata: { name: "a", labels: { on: "" } } });
    const first = await operate(setup, { cache: row.cache });
    await client.waitFor("a", ({ status }) => status);
    await calm();
    expect(network.writes.splice(0).length).toBeLessThanOrEqual(3);
    await first.stop();

    reconciles.length = 0;
    await operate(setup, { cache: row.cache });
    await eventually(() => expect(reconciles[0]).toMatchObject({ outcome: "success" }));
    expect(network.writes).toEqual([]);

    const content = ({ spec, data }) => ({ spec, data });
    const wanted = content(await of(row.kind).get("a"));
    expect(content(await of(row.kind).patch("a", row.drift))).not.toEqual(wanted);
    await eventually(async () => expect(content(await of(row.kind).get("a"))).toEqual(wanted));
  });

  async function expectSlowed({ logs, network, calm }, field) {
    const warning = () => logs.find(({ level }) => level === "warn");
    await eventually(() => expect(warning()?.message).toContain(field));
    expect(warning().name).toBe("a");
    await calm(500);
    expect(network.writes.length).toBeLessThan(80);
  }

  test("two controllers that fight are slowed, a warning names the field, and an edit does not wait", async () => {
    const scene = await newScene(connect);
    const seen = new Set();
    await scene.client.create({ metadata, spec: {} });
    await scene.operate((manager) => {
      for (const name of ["left", "right"]) {
        manager
          .controller(apps, { name })
          .owns(configMaps)
          .reconcile(async ({ spec }, { applyOwned }) => {
            seen.add(spec.edit);
            await applyOwned(configMaps, { metadata, data: { side: name } });
          });
      }
    });
    await expectSlowed(scene, "data.side");
    await scene.client.patch("a", { spec: { edit: 1 } });
    await eventually(() => expect(seen).toContain(1));
  });

  test("a child with a value that differs each time is slowed", async () => {
    const scene = await newScene(connect);
    await scene.client.create({ metadata });
    await scene.operate((manager) =>
      manager
        .controller(apps)
        .owns(configMaps)
        .reconcile(async (_, { applyOwned }) => {
          await applyOwned(configMaps, { metadata, data: { at: String(performance.now()) } });
        }),
    );
    await expectSlowed(scene, "data.at");
  });

  test("children whose names differ each time are slowed", async () => {
    const scene = await newScene(connect);
    let count = 0;
    await scene.client.create({ metadata });
    await scene.operate((manager) =>
      manager
        .controller(apps)
        .owns(configMaps)
        .reconcile(async (_, { applyOwned, pruneOwned }) => {
          await applyOwned(configMaps, { metadata: { name: `c${++count}` } });
          await pruneOwned();
        }),
    );
    await expectSlowed(scene, "ConfigMap");
  });

  test("two controllers that answer each other's failures are slowed", async () => {
    const scene = await newScene(connect);
    await scene.client.create({ metadata });
    await scene.operate((manager) => {
      for (const name of ["error", "stamp"]) {
        manager
          .controller(apps, { name, backoff: { initialMs: 600_000, maxMs: 600_000 } })
          .onError((_, { message }, { applyStatus }) => applyStatus({ [name]: message }))
          .reconcile(() => Promise.reject(new Error(`${Math.random()}`)));
      }
    });
    await expectSlowed(scene, "(status.");
  });

  test("making children one by one is no loop", async () => {
    const { client, of, operate, logs } = await newScene(connect);
    await client.create({ metadata });
    await operate((manager) =>
      manager
        .controller(apps)
        .owns(configMaps)
        .reconcile(async (_, { applyOwned, listOwned }) => {
          const { length } = await listOwned(configMaps);
          if (length < 30) await applyOwned(configMaps, { metadata: { name: `c${length}` } });
        }),
    );
    await of(configMaps).waitFor("c29", () => true);
    expect(logs).toEqual([]);
  });

  test("a reconcile that only makes a child can leave the report to the next one", async () => {
    const { client, operate } = await newScene(connect);
    await client.create({ metadata, spec: {} });
    // What it waits for is outside the cluster, so no version could show that a second run differs.
    let isProvisioned = false;
    await operate((manager) =>
      manager
        .controller(apps)
        .owns(configMaps)
        .reconcile(async (_, { applyOwned, applyStatus }) => {
          await applyOwned(configMaps, { metadata, data: { a: "1" } });
          if (isProvisioned) await applyStatus({ seen: "child" });
          isProvisioned = true;
        }),
    );
    const { status } = await client.waitFor("a", ({ status }) => status !== undefined);
    expect(status.seen).toBe("child");
  });

  test("many edits in a row are no loop", async () => {
    const { client, operate, logs } = await newScene(connect);
    await client.create({ metadata, spec: {} });
    await operate((manager) =>
      manager
        .controller(apps)
        .owns(configMaps)
        .reconcile(async ({ spec }, { applyOwned, applyStatus }) => {
          await applyOwned(configMaps, { metadata, data: { edit: `${spec.edit}` } });
          await applyStatus({ seen: `${spec.edit}` });
        }),
    );
    for (let edit = 0; edit < 40; edit++) {
      await client.patch("a", { spec: { edit } });
      await client.waitFor("a", ({ status }) => status?.seen === `${edit}`);
    }
    expect(logs).toEqual([]);
  });

  test.for(["Foreground", "Orphan"])(
    "an owner with someone else's finalizer makes no child after a deletion in mode %s",
    async (propagationPolicy) => {
      const { client, of, operate, network, calm, logs } = await newScene(connect);
      await client.create({ metadata: { name: "a", finalizers: ["example.com/theirs"] } });
      await operate((manager) =>
        manager
          .controller(apps)
          .owns(configMaps)
          .reconcile(async (_, { applyOwned, applyStatus }) => {
            for (const name of "12345") await applyOwned(configMaps, { metadata: { name } });
            await applyStatus({ seen: "yes" });
          }),
      );
      await client.waitFor("a", ({ status }) => status);
      await calm();
      network.writes.length = 0;
      await client.delete("a", { propagationPolicy });
      await client.waitFor("a", ({ metadata }) => metadata.finalizers.length === 1);
      await calm();
      expect([network.writes, logs.filter(({ level }) => level !== "info")]).toEqual([[], []]);
      expect((await of(configMaps).list()).items).toHaveLength(
        propagationPolicy === "Orphan" ? 5 : 0,
      );
    },
  );

  test("a clean-up can make a child once the collector has removed the others", async () => {
    const { client, of, operate } = await newScene(connect);
    let made;
    await client.create({ metadata });
    await operate((manager) =>
      manager
        .controller(apps)
        .owns(configMaps)
        .finalizer("example.com/backup", async (_, { applyOwned }) => {
          made = await applyOwned(configMaps, { metadata: { name: "backup" } });
        })
        .reconcile(async (_, { applyOwned }) => void (await applyOwned(configMaps, { metadata }))),
    );
    await of(configMaps).waitFor("a", () => true);
    await client.delete("a", { propagationPolicy: "Foreground" });
    await client.waitForDeletion("a");
    expect(made.metadata.name).toBe("backup");
  });
}
