import { events } from "kubeloom/kubernetes/core/v1";
import { schemas as kubernetesSchemas } from "kubeloom/kubernetes/fake";
import { type OperatorRun, startOperator } from "kubeloom/testing";
import { expect, test } from "vitest";
import { schemas } from "../generated/fake.js";
import { operator, webhooks } from "../operator.js";
import { setup } from "./my-kind.js";

/** Runs this controller on an in-memory apiserver, with only the rights that it declares. */
function start(): Promise<OperatorRun> {
  const options = { schemas: [kubernetesSchemas, schemas], webhooks, workloads: true };
  return startOperator({ ...operator, setup }, options);
}

test("a new Widget gets an Event", async () => {
  await using run = await start();
  run.server.seed([{ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "sample" } }]);
  await run.quiet();

  expect(run.server.objects(events)).toMatchObject([
    { reason: "Reconciled", involvedObject: { name: "sample" } },
  ]);
});
