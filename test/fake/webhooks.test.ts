// test/conformance/admission.test.ts holds the rest to a real apiserver.
import { join } from "node:path";
import { customResourceDefinitions } from "kubeloom/kubernetes/apiextensions.k8s.io/v1";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { loadManifests } from "kubeloom/manifests";
import { Webhooks } from "kubeloom/webhook";
import { expect, test } from "vitest";
import { configMap, start } from "./support.js";

const names = (server) => server.objects(configMaps).map(({ metadata }) => metadata.name);
const ownedBy = ({ metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name, uid }],
});

test("seeds are not reviewed", () => {
  const webhooks = new Webhooks().validate(configMaps, (_, { deny }) => deny("no"));
  expect(names(start({ webhooks, objects: [configMap("seed")] }).server)).toEqual(["seed"]);
});

test("a slow handler holds up no other request", async () => {
  let release;
  const held = new Promise<void>((resolve) => (release = resolve));
  const webhooks = new Webhooks().default(configMaps, ({ data }) => data && held);
  const { server, maps } = start({ webhooks });
  const slow = maps.create(configMap("slow", { data: { a: "1" } }));
  await maps.create(configMap("quick"));
  expect(names(server)).toEqual(["quick"]);
  release();
  await slow;
  expect(names(server)).toEqual(["quick", "slow"]);
});

test("the garbage collector asks webhooks too, and tries again after a denial", async () => {
  const webhooks = new Webhooks().validate(configMaps, {
    async delete({ metadata }, { deny }) {
      const { items } = await maps.list();
      if (metadata.name === "child" && items.some((each) => each.metadata.name === "lock"))
        deny("it is locked");
    },
  });
  const { server, maps } = start({ webhooks, objects: [configMap("lock")] });
  const parent = await maps.create(configMap("parent"));
  for (const name of ["child", "sibling"])
    await maps.create({ metadata: { name, ...ownedBy(parent) } });
  await maps.delete("parent");
  expect(names(server)).toEqual(["child", "lock"]);
  await maps.delete("lock");
  expect(names(server)).toEqual([]);
});

test("the garbage collector survives a write that overtakes its own", async () => {
  const webhooks = new Webhooks().validate(configMaps, {
    async delete({ metadata, data }) {
      if (metadata.name === "child" && !data) await maps.patch("child", { data: { a: "1" } });
    },
  });
  const { server, maps } = start({ webhooks });
  const parent = await maps.create(configMap("parent"));
  await maps.create({ metadata: { name: "child", ...ownedBy(parent) } });
  await maps.delete("parent");
  expect(names(server)).toEqual([]);
});

test("a deleted CRD goes once a webhook lets its objects go", async () => {
  let isLocked = true;
  const orders = { group: "shop.example.com", version: "v1", kind: "Order", plural: "orders" };
  const webhooks = new Webhooks().validate(orders, {
    delete: (_, { deny }) => (isLocked ? deny("it is locked") : undefined),
  });
  const [crd] = await loadManifests(join(import.meta.dirname, "fixtures/chart/crds"));
  const order = { apiVersion: "shop.example.com/v1", kind: "Order", metadata: { name: "a" } };
  const { server, connection, maps } = start({ webhooks, objects: [crd] });
  server.seed([order]);
  await connection.client(customResourceDefinitions).delete(crd.metadata.name);
  expect(server.objects(customResourceDefinitions)).toHaveLength(1);
  isLocked = false;
  await maps.create(configMap("any"));
  expect(server.objects(customResourceDefinitions)).toEqual([]);
});

test("something other than a Webhooks is refused", () => {
  expect(() => start({ webhooks: [] })).toThrow("`webhooks` must be a Webhooks");
});
