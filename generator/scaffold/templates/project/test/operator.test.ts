// Runs the whole operator on a real etcd and kube-apiserver, with only the rights that it declares.
import { readdirSync } from "node:fs";
import { connect } from "kubeloom";
import { Manager, rbacManifests } from "kubeloom/controller";
import { type ControlPlane, startControlPlane } from "kubeloom/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { operator, webhooks } from "../src/operator.js";

const namespace = "default";
const samples = readdirSync("config/samples").filter((file) => file.endsWith(".yaml"));
const stopping = new AbortController();
let plane: ControlPlane;
let manager: Manager;
let running: Promise<void> | undefined;

// The first run downloads the programs.
beforeAll(async () => {
  plane = await startControlPlane({ crds: ["config/crds"], webhooks, workloads: true });
  await plane.apply(...(await rbacManifests(operator, { namespace })));
  const kubeconfig = await plane.kubeconfigFor({ serviceAccount: operator.name, namespace });
  manager = new Manager(await connect({ kubeconfig }), operator);
  await operator.setup(manager);
  running = manager.run(stopping.signal).finally(() => manager.connection.close());
  await Promise.race([manager.elected, running]);
}, 300_000);

afterAll(async () => {
  stopping.abort();
  await Promise.resolve(running).finally(plane?.stop);
}, 60_000);

test("the operator fills its caches and becomes the leader", () => {
  expect(manager.isLeader).toBe(true);
});

test.for(samples)("%s becomes Ready", { timeout: 60_000 }, async (file) => {
  for (const sample of await plane.apply(`config/samples/${file}`)) {
    const resource = await plane.connection.discovery.resourceFor(sample);
    const { name = "", namespace } = sample.metadata ?? {};
    const client = plane.connection.client(resource, namespace);
    await expect
      .poll(() => client.get(name), { timeout: 30_000 })
      .toHaveProperty(
        "status.conditions",
        expect.arrayContaining([expect.objectContaining({ type: "Ready", status: "True" })]),
      );
  }
});
