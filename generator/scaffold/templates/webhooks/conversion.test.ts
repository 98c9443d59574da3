import { checkRoundTrips, fullSamples } from "kubeloom/testing";
import { Webhooks } from "kubeloom/webhook";
import { test } from "vitest";
import { schemas } from "../generated/fake.js";
import * as api from "../generated/example.com/v1/index.js";
import { register } from "./my-kind.js";

const webhooks = new Webhooks();
register(webhooks);

test("no Widget loses a field on its way to another version and back", () => {
  // These set every field of every version, also those that you add later. If a converter parses a
  // text, give that field a realistic value here.
  const objects = fullSamples(schemas, api.widgets);

  checkRoundTrips(webhooks, { schemas, objects });
});
