import { isConditionTrue } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { schemas as kubernetesSchemas } from "kubeloom/kubernetes/fake";
import { type OperatorRun, startOperator } from "kubeloom/testing";
import { expect, test } from "vitest";
import * as api from "../generated/example.com/v1/index.js";
import { schemas } from "../generated/fake.js";
import { operator, webhooks } from "../operator.js";
import { setup } from "./my-kind.js";

/** Runs this controller on an in-memory apiserver, with only the rights that it declares. */
function start(): Promise<OperatorRun> {
  const options = { schemas: [kubernetesSchemas, schemas], webhooks, workloads: true };
  return startOperator({ ...operator, setup }, options);
}

const sample = { metadata: { name: "sample" }, spec: { message: "Hello" } };

test("a new Widget gets its ConfigMap and becomes Ready", async () => {
  await using run = await start();
  const client = run.connection.client(api.widgets, "default");
  await client.create(sample);
  await run.quiet();

  expect(run.server.objects(configMaps)).toMatchObject([{ data: { message: "Hello" } }]);
  expect(isConditionTrue(await client.get("sample"), "Ready")).toBe(true);
});

test("a deleted ConfigMap comes back", async () => {
  await using run = await start();
  await run.connection.client(api.widgets, "default").create(sample);
  await run.quiet();
  await run.connection.client(configMaps, "default").delete("sample-my-kind");
  await run.quiet();

  expect(run.server.objects(configMaps)).toHaveLength(1);
});
