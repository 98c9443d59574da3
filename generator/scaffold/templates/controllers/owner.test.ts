import { isConditionTrue } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { expect, test } from "vitest";
import { runOnFake } from "../../test/fake.js";
import * as api from "../generated/example.com/v1/index.js";
import { setup } from "./my-kind.js";

const sample = { metadata: { name: "sample" }, spec: { message: "Hello" } };

test("a new Widget gets its ConfigMap and becomes Ready", async () => {
  const server = runOnFake(setup);
  const client = server.connect().client(api.widgets, "default");
  await client.create(sample);
  await server.quiet();

  expect(server.objects(configMaps)).toMatchObject([{ data: { message: "Hello" } }]);
  expect(isConditionTrue(await client.get("sample"), "Ready")).toBe(true);
});

test("a deleted ConfigMap comes back", async () => {
  const server = runOnFake(setup);
  await server.connect().client(api.widgets, "default").create(sample);
  await server.quiet();
  await server.connect().client(configMaps, "default").delete("sample-my-kind");
  await server.quiet();

  expect(server.objects(configMaps)).toHaveLength(1);
});
