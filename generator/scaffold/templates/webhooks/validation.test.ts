import { WebhookTester } from "kubeloom/testing";
import { Webhooks } from "kubeloom/webhook";
import { expect, test } from "vitest";
import * as api from "../generated/example.com/v1/index.js";
import { register } from "./my-kind.js";

const webhooks = new Webhooks();
register(webhooks);
const tester = new WebhookTester(webhooks);

test.for([
  { length: 63, allowed: true },
  { length: 64, allowed: false },
])("a name of $length characters: allowed is $allowed", async ({ length, allowed }) => {
  const name = "a".repeat(length);
  const result = await tester.create(api.widgets, { metadata: { name }, spec: {} });

  expect(result.allowed).toBe(allowed);
});
