import { getEventListeners } from "node:events";
import fc from "fast-check";
import {
  ApiError,
  clone,
  createLogger,
  deepEqual,
  formatSelector,
  keyOf,
  matchesSelector,
  splitKey,
  timestamp,
} from "kubeloom";
import { describe, expect, test, vi } from "vitest";
import { encodeJson } from "../../runtime/meta/encode.js";
import { parseSelector } from "../../runtime/meta/selectors.js";
import { LinkedAbort, onAbort } from "../../runtime/util/signals.js";
import { LineSplitter } from "../../runtime/transport/body.js";

describe("label selectors", () => {
  const labels = { app: "web", "example.com/tier": "", size: "12" };

  test.for([
    ["", true],
    ["app", true],
    ["!app", false],
    ["constructor", false],
    [" app == web , !other ", true],
    ["app!=web", false],
    ["other!=web", true],
    ["example.com/tier=", true],
    ["app in (db, web)", true],
    ["app notin (db,web)", false],
    ["example.com/tier in (a,)", true],
    ["size>9,size<13", true],
    ["app>1", false],
    [{ app: "web", size: "12" }, true],
    [
      {
        matchLabels: { app: "web" },
        matchExpressions: [{ key: "size", operator: "DoesNotExist" }],
      },
      false,
    ],
    [{ matchLabels: "web" }, false],
    [{}, true],
  ])("%j matches: %s", ([selector, matches]) =>
    expect(matchesSelector(selector, labels)).toBe(matches),
  );

  test.for([
    "a,",
    ",a",
    "a b",
    "a in b",
    "a in (b",
    "=b",
    "a=b=c",
    "a=-b",
    "A.b/c",
    "a>b",
    { a: 1 },
    { matchExpressions: [{ key: "a", operator: "In" }] },
  ])("%j is refused", (selector) =>
    expect(() => formatSelector(selector)).toThrow("Invalid label selector"),
  );

  test("formatting keeps the meaning", () => {
    const key = fc.constantFrom("a", "in", "notin", "x.io/b");
    const values = fc.array(fc.constantFrom("", "1", "in", "a.b"), { minLength: 1, maxLength: 3 });
    const requirement = fc.oneof(
      fc.record({ key, operator: fc.constantFrom("In", "NotIn"), values }),
      fc.record({
        key,
        operator: fc.constantFrom("Exists", "DoesNotExist"),
        values: fc.constant([]),
      }),
    );
    fc.assert(
      fc.property(
        fc.array(requirement),
        (matchExpressions) =>
          void expect(parseSelector(formatSelector({ matchExpressions }))).toEqual(
            matchExpressions,
          ),
      ),
      { seed: 1 },
    );
  });
});

test("keys split as they were joined", () => {
  expect(splitKey(keyOf({ metadata: { namespace: "a", name: "b" } }))).toEqual({
    namespace: "a",
    name: "b",
  });
  expect(splitKey(keyOf({ metadata: { name: "b" } }))).toEqual({ namespace: undefined, name: "b" });
  for (const bad of ["", "/b", "a/", "a/b/c"]) expect(() => splitKey(bad)).toThrow("is not a key");
});

test("a clone is mutable, has no aliases, and keeps __proto__ as data", () => {
  const part = Object.freeze(JSON.parse('{"__proto__":{"a":1}}'));
  const copy = clone(Object.freeze({ one: part, two: part }));
  copy.one["__proto__"].a = 2;
  expect(JSON.stringify(copy)).toBe('{"one":{"__proto__":{"a":2}},"two":{"__proto__":{"a":1}}}');
});

test("deepEqual compares as JSON does", () => {
  expect(deepEqual({ a: [1, { b: null }], c: undefined }, { a: [1, { b: null }] })).toBe(true);
  for (const [a, b] of [
    [{}, []],
    [{ a: null }, {}],
    [[1], [1, 2]],
    [JSON.parse('{"__proto__":{}}'), {}],
  ]) {
    expect([deepEqual(a, b), deepEqual(b, a)]).toEqual([false, false]);
  }
});

test("a timestamp has whole seconds", () =>
  expect(timestamp(new Date(1999))).toBe("1970-01-01T00:00:01Z"));

test("what JSON would mangle is refused", () => {
  const loop = {};
  loop.self = loop;
  expect(() => encodeJson(loop)).toThrow("circular");
  expect(() => encodeJson({ a: {}, data: new Map() })).toThrow("data is a Map");
  expect(() => encodeJson({ a: [[], { b: -(2 ** 63) }] })).toThrow("a[1].b is an integer above");
});

test("lines are the same however the bytes are cut", () => {
  const line = fc.string({ unit: fc.constantFrom("a", "é", "€", "🙂"), minLength: 1 });
  const property = fc.property(
    fc.array(line),
    fc.infiniteStream(fc.integer({ min: 1, max: 9 })),
    (lines, sizes) => {
      const bytes = new TextEncoder().encode(`${lines.join("\n")}\nunfinished`);
      const [splitter, seen] = [new LineSplitter(), []];
      for (let at = 0; at < bytes.length;)
        splitter.feed(bytes.subarray(at, (at += sizes.next().value)), (each) =>
          seen.push(`${each}`),
        );
      expect(seen).toEqual(lines);
    },
  );
  fc.assert(property, { seed: 4 });
});

test("a line without end is refused", () => {
  const [splitter, chunk] = [new LineSplitter(), Buffer.alloc(2 ** 20, "x")];
  expect(() => Array.from({ length: 65 }, () => splitter.feed(chunk, () => {}))).toThrow(
    "larger than",
  );
});

test("linked signals cost their parent one listener, and an unlinked one is left alone", () => {
  const parent = new AbortController();
  const links = Array.from({ length: 100 }, () => new LinkedAbort(parent.signal));
  const react = vi.fn();
  onAbort(parent.signal, react)();
  links[0].unlink();
  expect(getEventListeners(parent.signal, "abort")).toHaveLength(1);
  parent.abort("why");
  expect([links[0].signal.aborted, links[1].signal.reason, react.mock.calls]).toEqual([
    false,
    "why",
    [],
  ]);
});

test("the last link takes its listener along, which would keep a composite signal from being collected", () => {
  const parent = new AbortController();
  const unlinkFirst = onAbort(parent.signal, () => {});
  unlinkFirst();
  expect(getEventListeners(parent.signal, "abort")).toEqual([]);
  const react = vi.fn();
  onAbort(parent.signal, react);
  unlinkFirst();
  parent.abort();
  expect(react).toHaveBeenCalledOnce();
});

test("the default logger writes failures only, without an error's other properties", () => {
  const write = vi.spyOn(console, "error").mockImplementation(() => {});
  const logger = createLogger();
  logger.info({}, "quiet");
  logger.error({ err: Object.assign(new Error("boom"), { body: "hunter2" }) }, "failed");
  const lines = write.mock.calls.map(([line]) => JSON.parse(line));
  write.mockRestore();
  expect(lines).toEqual([
    {
      level: "error",
      time: expect.any(String),
      msg: "failed",
      err: { type: "Error", message: "boom", stack: expect.any(String) },
    },
  ]);
});

test("an ApiError is recognised across copies of the package", async () => {
  vi.resetModules();
  const other = await import("kubeloom");
  expect(other.ApiError).not.toBe(ApiError);
  expect(new other.ApiError("GET /", { code: 404 })).toBeInstanceOf(ApiError);
  expect(new Error()).not.toBeInstanceOf(ApiError);
});
