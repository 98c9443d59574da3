import { isConditionTrue } from "kubeloom/controller";
import { expect, test } from "vitest";
import { runOnFake } from "../../test/fake.js";
import * as api from "../generated/example.com/v1/index.js";
import { setup } from "./my-kind.js";

test("a new Widget becomes Ready", async () => {
  const server = runOnFake(setup);
  server.seed([{ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "sample" } }]);
  await server.quiet();

  expect(server.objects(api.widgets).map((each) => isConditionTrue(each, "Ready"))).toEqual([true]);
});
