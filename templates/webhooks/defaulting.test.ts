import type { ObjectOf } from "kubeloom";
import { WebhookTester } from "kubeloom/testing";
import { expect, test } from "vitest";
import * as api from "../generated/example.com/v1/index.js";
import { webhooks } from "../operator.js";

test("a new Widget gets its label", async () => {
  // The tester applies no schema, so a part of an object will do.
  const sample = { metadata: { name: "sample" } } as ObjectOf<typeof api.widgets>;
  const { object } = await new WebhookTester(webhooks).create(api.widgets, sample);

  expect(object.metadata?.labels).toMatchObject({ "app.kubernetes.io/part-of": "my-operator" });
});
