import { FakeServer } from "kubeloom/testing";
import { schemas } from "kubeloom/kubernetes/fake";
import { expect, test } from "vitest";
import { casesOf, judge } from "./property.js";

// KUBELOOM_UPGRADE_CASES makes this longer, and cluster.test.ts put the same to a real apiserver.
test("a change that passes keeps every object, on the fake", { timeout: 600_000 }, async () => {
  const server = new FakeServer({ schemas: [schemas] });
  const tally = await judge(
    server.connect(),
    casesOf(
      Number(process.env.KUBELOOM_SEED ?? 1),
      Number(process.env.KUBELOOM_UPGRADE_CASES ?? 80),
    ),
  );
  await server.close();
  expect(tally.passed).toBeGreaterThan(15);
  expect(tally.harmful).toBeGreaterThan(2);
});
