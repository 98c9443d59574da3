import { findCondition } from "kubeloom/controller";
import { schemas as kubernetesSchemas } from "kubeloom/kubernetes/fake";
import { startOperator } from "kubeloom/testing";
import { expect, test } from "vitest";
import * as api from "../generated/example.com/v1/index.js";
import { schemas } from "../generated/fake.js";
import { operator, webhooks } from "../operator.js";

test("a new Widget gets its release and becomes Ready", { timeout: 60_000 }, async () => {
  const options = { schemas: [kubernetesSchemas, schemas], webhooks, workloads: true };
  await using run = await startOperator(operator, options);
  const client = run.connection.client(api.widgets, "default");
  await client.create({ metadata: { name: "sample" }, spec: {} });
  await run.quiet({ timeoutMs: 50_000 });

  expect(findCondition(await client.get("sample"), "Ready")).toMatchObject({ status: "True" });
});
