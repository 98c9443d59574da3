// test/conformance/rows/services.ts holds the rest to a real apiserver.
import { services } from "kubeloom/kubernetes/core/v1";
import { Webhooks } from "kubeloom/webhook";
import { expect, test } from "vitest";
import { start } from "./support.js";

const service = (name, spec) => ({ apiVersion: "v1", kind: "Service", metadata: { name }, spec });
const onPort = (nodePort) => ({ type: "NodePort", ports: [{ port: 80, nodePort }] });

test("a seed gets an address, or brings one from any cluster, and can then be changed", async () => {
  const foreign = { clusterIP: "172.20.0.1", ...onPort(8080) };
  const { server, clientset } = start({ objects: [service("a"), service("b", foreign)] });
  await clientset.coreV1.services("default").patch("b", { spec: { selector: { app: "b" } } });
  expect(server.objects(services)).toMatchObject([
    { spec: { clusterIP: expect.stringMatching(/^10\.96\./) } },
    { spec: foreign },
  ]);
});

test("a new Service does not get what a seed holds", async () => {
  const create = async (objects) =>
    (await start({ objects }).clientset.coreV1.services("default").create(service("new", onPort())))
      .spec;
  const first = await create([]);
  const second = await create([service("seed", first)]);
  expect(second.clusterIP).not.toBe(first.clusterIP);
  expect(second.ports[0].nodePort).not.toBe(first.ports[0].nodePort);
});

test("of two Services that ask for one node port while a webhook waits, one is refused", async () => {
  let release;
  const held = new Promise<void>((resolve) => (release = resolve));
  const webhooks = new Webhooks().validate(services, ({ metadata }) =>
    metadata.name === "slow" ? held : undefined,
  );
  const client = start({ webhooks }).clientset.coreV1.services("default");
  const slow = client.create(service("slow", onPort(30_001)));
  await client.create(service("quick", onPort(30_001)));
  release();
  await expect(slow).rejects.toThrow("provided port is already allocated");
});
