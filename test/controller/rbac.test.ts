import { ALL_NAMESPACES } from "kubeloom";
import { rbacManifests, renderRbac } from "kubeloom/controller";
import { SharedInformerFactory } from "kubeloom/kubernetes";
import { configMaps, nodes, pods, secrets } from "kubeloom/kubernetes/core/v1";
import { expect, test } from "vitest";
import { parseManifests } from "../../runtime/manifests/index.js";
import { mappings } from "./support.js";

const none = () => {};

/** One line for each rule: where, what, and the verbs. */
async function rulesOf(setup, options = {}) {
  const manifests = await rbacManifests({ name: "test", ...options, setup }, { namespace: "home" });
  return manifests.flatMap(({ metadata, rules = [] }) =>
    rules.map(
      ({ resources, resourceNames = [], verbs }) =>
        `${[metadata.namespace ?? "*", ...resources, ...resourceNames].join(" ")}: ${verbs.join(" ")}`,
    ),
  );
}

test("each declaration adds only what it needs", async () => {
  const rules = await rulesOf(
    (manager) => {
      manager
        .controller(mappings)
        .owns(configMaps)
        .watchesMetadata(nodes, none)
        .reads(secrets, { namespace: "vault" })
        .finalizer("example.com/cleanup", none)
        .allow(pods, ["create"], { subresource: "eviction" });
      new SharedInformerFactory(manager.cache).apps.v1.deployments();
    },
    { leaderElection: true },
  );
  expect(rules).toEqual([
    "* configmaps: create delete get list patch update watch",
    "* events: create patch",
    "* nodes: get list watch",
    "* pods/eviction: create",
    "* deployments: get list watch",
    "* mappings: get list patch watch",
    "* mappings/finalizers: update",
    "* mappings/status: patch update",
    "home leases: create",
    "home leases test: get list update watch",
    "vault secrets: get list watch",
  ]);
});

test("shards need every Lease of the namespace, whatever their number", async () => {
  expect(await rulesOf(() => {}, { leaderElection: { shards: 16 } })).toEqual([
    "home leases: create delete get list patch update watch",
  ]);
});

test("an operator that watches some namespaces needs no ClusterRole", async () => {
  const rules = await rulesOf(
    (manager) => manager.controller(pods, { writesStatus: false }).allow(pods, ["delete"]),
    { cache: { namespace: ["a", "b"] }, events: false },
  );
  expect(rules).toEqual(["a pods: delete get list watch", "b pods: delete get list watch"]);
});

test("a cluster-scoped kind's events are allowed in default alone", async () => {
  expect(await rulesOf((manager) => manager.controller(nodes, { writesStatus: false }))).toEqual([
    "* nodes: get list watch",
    "default events: create patch",
  ]);
});

test("a rule that a wider one implies is left out", async () => {
  const rules = await rulesOf((manager) => {
    manager.allow(secrets, ["get", "patch"], { namespace: "a", names: ["x"] });
    manager.allow(secrets, ["get"], { namespace: ALL_NAMESPACES });
  });
  expect(rules).toEqual(["* secrets: get", "a secrets x: patch"]);
});

test("names that look like other YAML values stay text", async () => {
  const names = ["no", "1e3", "a: b", "#"];
  const operator = {
    name: "on",
    setup: (manager) => void manager.allow(secrets, ["get"], { names }),
  };
  const options = { namespace: "123", serviceAccount: "null" };
  const parsed = parseManifests(await renderRbac(operator, options), "rbac.yaml");
  expect(parsed.map(({ object }) => object)).toEqual(await rbacManifests(operator, options));
});

test("a setup that makes a request is told why it cannot", async () => {
  const setup = (manager) => manager.connection.client(nodes).list();
  await expect(rulesOf(setup)).rejects.toThrow("RBAC is derived with no cluster");
});
