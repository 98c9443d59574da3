import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decodeReview } from "../../runtime/webhook/decode.js";
import { Draft } from "../../runtime/webhook/draft.js";
import { jsonPatch } from "../../runtime/apiserver/patch/json-patch.js";
import { clone, deepEqual } from "kubeloom";
import { jsonObject } from "./support.js";

function patchOf(original, edit) {
  const draft = new Draft(original);
  edit(draft.value);
  return JSON.parse(draft.patch() ?? "[]");
}

const add = (path, value) => ({ op: "add", path, value });
const replace = (path, value) => ({ op: "replace", path, value });
const remove = (path) => ({ op: "remove", path });

describe("a patch", () => {
  const original = () => ({
    args: ["a", "b", "a", "c"],
    ports: [{ port: 1, unknown: null }, { port: 2 }],
    named: [
      { name: "x", n: 1 },
      { name: "y", n: 2 },
    ],
    empty: {},
  });

  test.for([
    ["nothing", () => {}, []],
    ["an equal copy", (o) => Object.assign(o, original()), []],
    ["an undefined field", (o) => (o.absent = undefined), []],
    ["a new parent", (o) => (o.a = { b: 1 }), [add("/a", { b: 1 })]],
    ["a key with / and ~", (o) => (o.empty["a/b~"] = 1), [add("/empty/a~1b~0", 1)]],
    ["a field set to undefined", (o) => (o.empty = undefined), [remove("/empty")]],
    ["a null", (o) => (o.empty = null), [replace("/empty", null)]],
    ["a Date", (o) => (o.empty = new Date(0)), [replace("/empty", "1970-01-01T00:00:00.000Z")]],
    ["an item's field", (o) => (o.ports[1].port = 3), [replace("/ports/1/port", 3)]],
    ["an item at the front", (o) => o.ports.unshift({ port: 0 }), [add("/ports/0", { port: 0 })]],
    ["the first item gone", (o) => o.args.shift(), [remove("/args/0")]],
    [
      "items gone here and there",
      (o) => (o.args = o.args.filter((arg) => arg !== "a")),
      [remove("/args/0"), remove("/args/1")],
    ],
    [
      "an insertion beside an edit",
      (o) => ((o.ports[0].port = 9), o.ports.unshift({ port: 0 })),
      [add("/ports/0", { port: 0 }), replace("/ports/1/port", 9)],
    ],
    [
      "an insertion among rebuilt items",
      (o) => (o.named = [{ name: "w" }, ...o.named.map((each) => ({ ...each, n: 2 }))]),
      [add("/named/0", { name: "w" }), replace("/named/1/n", 2)],
    ],
    ["a move", (o) => o.args.unshift(o.args.pop()), [add("/args/0", "c"), remove("/args/4")]],
  ])("for %s holds just that", ([, edit, expected]) => {
    expect(patchOf(original(), edit)).toEqual(expected);
  });

  test("treats __proto__ and constructor as data", () => {
    const object = JSON.parse('{"__proto__":{"a":1},"keep":{"__proto__":2}}');
    const patch = patchOf(object, (o) => ((o.__proto__.b = 2), (o.constructor = "c")));
    expect(patch).toEqual([add("/__proto__/b", 2), add("/constructor", "c")]);
    expect({}.b).toBeUndefined();
  });

  test.for([
    [NaN, "spec.list[1] is NaN"],
    [2 ** 60, "spec.list[1] is an integer above 2^53"],
    [new Map(), "spec.list[1] is a Map"],
  ])("refuses %s, naming the field", ([value, message]) => {
    expect(() => patchOf({ spec: { list: [0, {}] } }, (o) => (o.spec.list[1] = value))).toThrow(
      message,
    );
  });

  test("turns any object into any other, and leaves the original alone", () => {
    const property = fc.property(jsonObject, jsonObject, (before, after) => {
      const original = { spec: clone(before) };
      const patch = patchOf(original, (o) => (o.spec = after));
      expect(deepEqual(original.spec, before)).toBe(true);
      expect(deepEqual(jsonPatch(original, patch), { spec: after })).toBe(true);
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });

  test("has no more operations than a list had insertions, removals and edits", () => {
    const edit = fc.tuple(fc.constantFrom("insert", "remove", "edit"), fc.nat(20));
    const property = fc.property(fc.nat(12), fc.array(edit, { maxLength: 6 }), (length, edits) => {
      const original = { list: Array.from({ length }, () => ({ n: 0 })) };
      let edited;
      const patch = patchOf(original, ({ list }) => {
        for (const [what, place] of edits) {
          const at = place % (list.length + 1);
          if (what === "insert") list.splice(at, 0, { n: -1 });
          else if (what === "remove") list.splice(at, 1);
          else if (list[at]) list[at].n++;
        }
        edited = list;
      });
      expect(patch.length).toBeLessThanOrEqual(edits.length);
      expect(jsonPatch(original, patch)).toEqual({ list: edited });
    });
    fc.assert(property, { seed: 2, numRuns: 2000 });
  });

  test("stays small for scattered removals from a long list", () => {
    const list = Array.from({ length: 100_000 }, (_, index) => `item ${index}`);
    const patch = patchOf({ list }, (o) => (o.list = o.list.filter((_, index) => index % 10_000)));
    expect(patch.map(({ op }) => op)).toEqual(Array(10).fill("remove"));
  });
});

describe("decoding", () => {
  test("keeps every int64 exactly, and leaves text and other numbers as they are", () => {
    const property = fc.property(
      fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
      fc.string(),
      (n, text) => {
        const tricky = `${text}\\":${n},`;
        const body = `{"s":${JSON.stringify(tricky)},"n":[${n}],"f":0.12345678901234567,"e":1e300,"__proto__":9007199254740993}`;
        const {
          s,
          n: [value],
          f,
          e,
          __proto__: own,
        } = decodeReview(body);
        expect([s, f, e, own]).toEqual([
          tricky,
          Number("0.12345678901234567"),
          1e300,
          9007199254740993n,
        ]);
        expect(value).toBe(Number.isSafeInteger(Number(n)) ? Number(n) : n);
      },
    );
    fc.assert(property, { seed: 3, numRuns: 500 });
  });

  test("copes with megabytes of escapes beside a large integer", () => {
    const text = '"'.repeat(3_000_000);
    const { s, n } = decodeReview(`{"s":${JSON.stringify(text)},"n":9007199254740993}`);
    expect([s === text, n]).toEqual([true, 9007199254740993n]);
  });

  test("takes the deepest nesting that it allows through a patch", () => {
    const nested = (depth) => `${'{"a":['.repeat(depth / 2)}1${"]}".repeat(depth / 2)}`;
    const [operation, ...others] = patchOf(decodeReview(nested(10_000)), (o) => {
      while (typeof o.a[0] === "object") o = o.a[0];
      o.a[0] = 2;
    });
    expect([operation, others]).toEqual([replace("/a/0".repeat(5000), 2), []]);
    expect(() => decodeReview(nested(10_004))).toThrow("nested more than 10000 deep");
    expect(patchOf(decodeReview(nested(10_000)), (o) => (o.a = clone(o.a)))).toEqual([]);
  });
});
