import { expect, test } from "vitest";
import { run } from "../../test/support/package.js";
import { root } from "../../test/support/paths.js";

test("the demo shows keys entering and leaving the file, with no cluster", async () => {
  const output = await run(root, ["hack/run", "examples/authorized-key/demo.ts"]);
  const steps = output.split("\n\n").slice(1);
  const people = steps.map((step) => step.match(/\w+(?=@example\.com)/g) ?? []);
  expect(people).toEqual([["alice"], ["alice", "bob"], ["bob"], ["bob"], []]);
});
