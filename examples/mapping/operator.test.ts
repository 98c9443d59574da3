import { Manager, renderRbac } from "kubeloom/controller";
import { Clientset as Kubernetes } from "kubeloom/kubernetes";
import { events, services } from "kubeloom/kubernetes/core/v1";
import { schemas as kubernetesSchemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { schemas } from "../../generated/examples/fake.js";
import { mappings } from "../../generated/examples/gateway.example.com/v1/index.js";
import { Clientset } from "../../generated/examples/index.js";
import { operator } from "./operator.js";

const shop = {
  apiVersion: "gateway.example.com/v1",
  kind: "Mapping",
  metadata: { name: "shop", namespace: "default" },
  spec: { prefix: "/shop/", rewrite: "/", selector: { app: "shop" }, port: 8080 },
};

function run(server) {
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const manager = new Manager(server.connect({ logger }), { ...operator, leaderElection: false });
  void operator.setup(manager);
  const stopping = new AbortController();
  const running = manager.run(stopping.signal);
  const stop = () => (stopping.abort(), running);
  onTestFinished(stop);
  return stop;
}

async function start(...objects) {
  const server = new FakeServer({ schemas: [kubernetesSchemas, schemas], objects });
  const stop = run(server);
  await server.quiet();
  return {
    server,
    stop,
    mappingClient: new Clientset(server.connect()).gatewayV1.mappings("default"),
    serviceClient: new Kubernetes(server.connect()).coreV1.services("default"),
    ready: () => server.objects(mappings)[0].status?.conditions[0],
  };
}

test("a Mapping gets an annotated Service, a condition and one event", async () => {
  const { server, ready } = await start(shop);
  const [service] = server.objects(services);
  expect(service.metadata.annotations).toEqual({
    "gateway.example.com/prefix": "/shop/",
    "gateway.example.com/rewrite": "/",
  });
  expect(service.metadata.ownerReferences).toMatchObject([{ name: "shop", controller: true }]);
  expect(service.spec).toMatchObject({ selector: { app: "shop" }, ports: [{ port: 8080 }] });
  expect(ready()).toMatchObject({ type: "Ready", status: "True", observedGeneration: 1 });
  expect(server.objects(events)).toMatchObject([{ reason: "ServiceApplied", count: 1 }]);
  expect(server.writes).toHaveLength(3);
});

test("the Service follows the spec, and loses what the spec no longer has", async () => {
  const { server, mappingClient, ready } = await start(shop);
  await mappingClient.patch("shop", { spec: { rewrite: null, port: 9090 } });
  await server.quiet();
  const [service] = server.objects(services);
  expect(service.metadata.annotations).toEqual({ "gateway.example.com/prefix": "/shop/" });
  expect(service.spec.ports).toMatchObject([{ port: 9090 }]);
  expect(ready().observedGeneration).toBe(2);
});

test("drift is taken back, and what others add is left", async () => {
  const { server, serviceClient } = await start(shop);
  const annotations = { "gateway.example.com/prefix": "/", note: "theirs" };
  await serviceClient.patch("shop", { metadata: { annotations } });
  await server.quiet();
  expect(server.objects(services)[0].metadata.annotations).toMatchObject({
    "gateway.example.com/prefix": "/shop/",
    note: "theirs",
  });
});

test("a deleted Service comes back, and goes with its Mapping", async () => {
  const { server, mappingClient, serviceClient } = await start(shop);
  await serviceClient.delete("shop");
  await server.quiet();
  expect(server.objects(services)).toHaveLength(1);
  await mappingClient.delete("shop", { propagationPolicy: "Foreground" });
  await server.quiet();
  expect([...server.objects(services), ...server.objects(mappings)]).toEqual([]);
});

test("someone else's Service is left alone until it is gone", async () => {
  const theirs = { apiVersion: "v1", kind: "Service", metadata: shop.metadata };
  const { server, serviceClient, ready } = await start(shop, {
    ...theirs,
    spec: { ports: [{ port: 1 }] },
  });
  expect(ready()).toMatchObject({ status: "False", reason: "NameTaken" });
  expect(server.objects(services)[0].spec.ports).toMatchObject([{ port: 1 }]);
  await serviceClient.delete("shop");
  await vi.waitFor(() => expect(ready().status).toBe("True"), 20_000);
});

test("a Service that the server refuses is reported", async () => {
  const { server, mappingClient, ready } = await start();
  server.always({ resource: services, verb: "patch" }).fail("Invalid");
  await mappingClient.create(shop);
  await server.quiet();
  expect(ready()).toMatchObject({ status: "False", reason: "InvalidService" });
  expect(server.objects(events)).toMatchObject([{ type: "Warning", reason: "ReconcileFailed" }]);
});

test("a restart writes nothing", async () => {
  const { server, stop } = await start(shop);
  await stop();
  server.clearActions();
  run(server);
  await server.quiet();
  expect(server.actions).not.toEqual([]);
  expect(server.writes).toEqual([]);
});

test("the committed RBAC is what the operator declares", async () => {
  const rbac = await renderRbac(operator, { namespace: "mapping" });
  await expect(rbac).toMatchFileSnapshot("manifests/rbac.yaml");
});
