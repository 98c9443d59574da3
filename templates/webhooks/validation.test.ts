import type { ObjectOf } from "kubeloom";
import { WebhookTester } from "kubeloom/testing";
import { expect, test } from "vitest";
import * as api from "../generated/example.com/v1/index.js";
import { webhooks } from "../operator.js";

test.for([
  { length: 63, allowed: true },
  { length: 64, allowed: false },
])("a name of $length characters: allowed is $allowed", async ({ length, allowed }) => {
  // The tester applies no schema, so a part of an object will do.
  const sample = { metadata: { name: "a".repeat(length) } } as ObjectOf<typeof api.widgets>;

  expect(await new WebhookTester(webhooks).create(api.widgets, sample)).toMatchObject({ allowed });
});
