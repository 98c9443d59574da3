import { isConditionTrue } from "kubeloom/controller";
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

test("a new Widget becomes Ready", async () => {
  await using run = await start();
  run.server.seed([{ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "sample" } }]);
  await run.quiet();

  expect(run.server.objects(api.widgets).map((each) => isConditionTrue(each, "Ready"))).toEqual([
    true,
  ]);
});
