import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Budget } from "../../runtime/serving/budget.js";
import { splitReview } from "../../runtime/webhook/split-review.js";
import { jsonObject } from "./support.js";

test("a review that is cut anywhere splits into reviews of the same objects", async () => {
  const awkward = fc.string({ unit: fc.constantFrom(...'"\\,[]{}é😀') });
  const items = fc.array(fc.record({ text: awkward, value: jsonObject }), { maxLength: 5 });
  const property = fc.asyncProperty(items, fc.integer({ min: 1, max: 9 }), async (list, step) => {
    const long = { text: "a".repeat(2 ** 20) };
    const request = { uid: "u", desiredAPIVersion: "v2", objects: [...list, long, ...list, {}] };
    const frame = { kind: "ConversionReview", apiVersion: "apiextensions.k8s.io/v1" };
    const bytes = Buffer.from(
      JSON.stringify({ ...frame, request, response: { uid: "", a: [1, 2] } }),
    );
    async function* chunks() {
      for (let at = 0, end = bytes.indexOf("[") + 1; at < bytes.length; at = end, end += step) {
        if (bytes.subarray(at, at + 2).toString() === "aa" && end < 2 ** 19) end += 2 ** 20 - 20;
        yield bytes.subarray(at, end);
      }
    }
    const parts = [];
    for await (const part of splitReview(chunks())) parts.push(JSON.parse(part).request.objects);
    expect(parts).toHaveLength(2);
    expect(JSON.stringify(parts.flat()) === JSON.stringify(request.objects)).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test("a budget runs what fits, in order, and gets back the share of work that fails", async () => {
  const budget = new Budget(10);
  const running = new Map();
  for (const [name, bytes] of Object.entries({ a: 6, b: 4, huge: 99, c: 1 }))
    budget
      .spend(bytes, () => new Promise((_, fail) => running.set(name, fail)))
      .catch(() => running.delete(name));
  const rounds = [];
  for (await setImmediate(); running.size > 0; await setImmediate()) {
    rounds.push([...running.keys()]);
    for (const fail of running.values()) fail();
  }
  expect(rounds).toEqual([["a", "b"], ["huge"], ["c"]]);
});
