import { WebhookTester } from "kubeloom/testing";
import { Webhooks } from "kubeloom/webhook";
import { expect, test } from "vitest";
import * as api from "../generated/example.com/v1/index.js";
import { register } from "./my-kind.js";

const webhooks = new Webhooks();
register(webhooks);
const tester = new WebhookTester(webhooks);

test("a new Widget gets its label", async () => {
  const { object } = await tester.create(api.widgets, { metadata: { name: "sample" }, spec: {} });

  expect(object.metadata?.labels).toMatchObject({ "app.kubernetes.io/part-of": "my-operator" });
});
