import assert from "node:assert";
import fc from "fast-check";
import { expect, test } from "vitest";
import { freezeSharing } from "../../runtime/cache/share.js";

// Few keys and leaves, so that unrelated values often have equal parts.
const key = fc.constantFrom("a", "b", "0", "length", "constructor", "__proto__");
const { text } = fc.letrec((tie) => ({
  text: fc.oneof(
    { maxDepth: 4, depthSize: "large" },
    fc.constantFrom("0", "-0", "1", '""', '"a"', "null", "false", "{}", "[]"),
    fc.array(tie("text"), { maxLength: 2 }).map((items) => `[${items}]`),
    fc
      .array(fc.tuple(key, tie("text")), { maxLength: 3 })
      .map((fields) => `{${fields.map(([name, value]) => `"${name}":${value}`)}}`),
  ),
}));
const object = text.map((value) => `{"spec":${value}}`);

const frozenThroughout = (value) =>
  typeof value !== "object" ||
  value === null ||
  (Object.isFrozen(value) && Object.values(value).every(frozenThroughout));

test("sharing changes no content or order, freezes everything, and reuses an equal object", () => {
  const property = fc.property(object, object, object, (value, ...others) => {
    const [previous, neighbour] = others.map((each) =>
      freezeSharing(JSON.parse(each), undefined, undefined),
    );
    const shared = freezeSharing(JSON.parse(value), previous, neighbour);
    assert.deepStrictEqual(shared, JSON.parse(value));
    expect(JSON.stringify(shared)).toBe(JSON.stringify(JSON.parse(value)));
    expect(frozenThroughout(shared)).toBe(true);
    expect(freezeSharing(JSON.parse(value), shared, neighbour)).toBe(shared);
  });
  fc.assert(property, { seed: 5, numRuns: 3000 });
  expect(Object.isFrozen(Object.prototype)).toBe(false);
});

test("each part comes from whichever relative has it", () => {
  const [previous, neighbour] = [
    { a: { n: [1] }, b: { n: 1 } },
    { a: { n: [2] }, b: { n: 2 } },
  ].map((each) => freezeSharing(each));
  const shared = freezeSharing({ a: { n: [1] }, b: { n: 2 } }, previous, neighbour);
  expect([shared.a === previous.a, shared.b === neighbour.b]).toEqual([true, true]);
});

test("the deepest object that a server stores is frozen without overflowing the stack", () => {
  let value = freezeSharing(JSON.parse(`${'{"a":'.repeat(10_000)}{}${"}".repeat(10_000)}`));
  while (value.a) value = value.a;
  expect(Object.isFrozen(value)).toBe(true);
});
