import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { schemas } from "../../generated/database/fake.js";
import { bundle } from "../support/bundle.js";
import { serverWith, toy } from "./fixtures/ruled.js";

const seed = (rule, ints = [3, 1, 2]) => serverWith(rule).seed([toy(ints)]);

test("a seed is held to the rules", () => {
  expect(() => seed("self.isSorted()")).toThrow(/objects\[0\].*ints.*failed rule: self.isSorted/);
  expect(() => seed("self.isSorted()", [1, 2])).not.toThrow();
});

test.for([
  ["self.shuffle() == self", "undeclared reference to 'shuffle'"],
  ["self.size() >", "syntax error at `>`"],
  [`${"(".repeat(300)}true${")".repeat(300)}`, "nested more than 250 deep"],
  [Array(20_000).fill("1").join("+"), "nested more than 250 deep"],
])("a rule that cannot be run refuses the object, and says why (%#)", ([rule, cause]) => {
  expect(() => seed(rule)).toThrow(`rule compile error: ${cause}`);
});

// Kubernetes 1.34 takes these in no new CRD, so no conformance row can hold them.
test.for([
  "self.sort() == [1, 2, 3] && self.sortBy(i, -i) == [3, 2, 1] && self.reverse() == [2, 1, 3]",
  "self.slice(1, 3) == [1, 2] && (self + self).distinct() == self && lists.range(2) == [0, 1]",
  "[self, [4]].flatten() == [3, 1, 2, 4] && [[self]].flatten(2).size() == 3",
])("the extended lists run: %s", (rule) => {
  expect(() => seed(`!(${rule})`)).toThrow("failed rule");
});

test("a long list takes no deep recursion", () => {
  const ints = Array.from({ length: 50_000 }, (_, i) => i);
  expect(() => seed("self.map(i, i).filter(i, i >= 0) != self", ints)).toThrow("failed rule");
});

test("generated schemas carry the rules", () => {
  expect(JSON.stringify(schemas)).toContain('"rule":"self == oldSelf"');
});

test("the library is loaded by the first rule and no sooner, also in a bundle", async () => {
  const program = await bundle("test/fake/fixtures/load-rules.ts");
  try {
    const { stdout } = await promisify(execFile)(process.execPath, [program.path]);
    expect(stdout).toBe("without rules: false\nwith rules: true\n");
  } finally {
    await program.remove();
  }
});
