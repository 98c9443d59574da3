import { events } from "kubeloom/kubernetes/core/v1";
import { expect, test } from "vitest";
import { runOnFake } from "../../test/fake.js";
import { setup } from "./my-kind.js";

test("a new Widget gets an Event", async () => {
  const server = runOnFake(setup);
  server.seed([{ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "sample" } }]);
  await server.quiet();

  expect(server.objects(events)).toMatchObject([
    { reason: "Reconciled", involvedObject: { name: "sample" } },
  ]);
});
