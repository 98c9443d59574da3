import fc from "fast-check";
import { expect, test } from "vitest";
import { readListPage } from "../../runtime/client/list-page.js";

function read(text) {
  const [page, items] = [readListPage(Buffer.from(text), "It"), []];
  let step;
  while (!(step = page.next()).done) items.push(step.value);
  return { items, metadata: step.value };
}

test("a page reads as JSON.parse reads it, whatever looks like a border between items", () => {
  const text = fc.constantFrom("é🙂", '},{"metadata":{', '"items":[{');
  const { item } = fc.letrec((tie) => ({
    item: fc.record(
      {
        kind: fc.constant("Pod"),
        metadata: fc.record({ name: text }),
        items: fc.array(tie("item"), { maxLength: 3, depthIdentifier: "item" }),
      },
      { requiredKeys: ["metadata"], noNullPrototype: true },
    ),
  }));
  const property = fc.property(
    fc.array(item),
    fc.shuffledSubarray(["before", "items", "metadata"], { minLength: 3 }),
    fc.option(item),
    fc.constantFrom(0, 0, 0, 1),
    (items, order, before, indent) => {
      const parts = { before, items, metadata: { continue: "next" } };
      const page = JSON.stringify(
        Object.fromEntries(order.map((name) => [name, parts[name]])),
        undefined,
        indent,
      );
      expect(read(page)).toEqual({ items, metadata: parts.metadata });
    },
  );
  fc.assert(property, { seed: 8, numRuns: 1000 });
});

test("only a list is a list", () => {
  expect(read('{"metadata":{},"items":null}').items).toEqual([]);
  for (const text of ["{}", "null", '{"kind":"Status"}'])
    expect(() => read(text)).toThrow("It is not a list");
  expect(() => read('{"items":[{"metadata":{}},{"metadata":{')).toThrow("not valid JSON");
});
