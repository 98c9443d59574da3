import { FakeServer } from "kubeloom/testing";
import { schemas } from "kubeloom/kubernetes/fake";
import { expect, test } from "vitest";
import { casesOf, judge } from "./property.js";

// KUBELOOM_UPGRADE_CASES makes cluster.test.ts put the same to a real apiserver.
test("a change that passes keeps every object, on the fake", { timeout: 600_000 }, async () => {
  const server = new FakeServer({ schemas: [schemas] });
  const tally = await judge(server.connect(), casesOf(1, 150));
  await server.close();
  expect(tally.passed).toBeGreaterThan(20);
  expect(tally.harmful).toBeGreaterThan(2);
});
