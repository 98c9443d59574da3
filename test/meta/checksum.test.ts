import fc from "fast-check";
import { checksum } from "kubeloom";
import { expect, test } from "vitest";

const map = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data: { k: "1" } };
const secret = { ...map, kind: "Secret", metadata: { name: "a", uid: "u1" }, data: { k: "MQ==" } };

const reversed = (value) =>
  Array.isArray(value)
    ? value.map(reversed)
    : typeof value === "object" && value !== null
      ? Object.fromEntries(
          Object.entries(value)
            .map(([k, v]) => [k, reversed(v)])
            .reverse(),
        )
      : value;

test("it is the same in every release, or an upgrade would roll users' pods", () => {
  expect(checksum(map, secret, { b: [1, "2", null], a: true })).toBe(
    "145308e7795782d3ad85f94d4ced0384",
  );
});

test("key order does not count, and any other difference does", () => {
  const property = fc.property(fc.jsonValue(), fc.jsonValue(), (a, b) => {
    expect(checksum(reversed(a))).toBe(checksum(a));
    if (JSON.stringify(a).length !== JSON.stringify(b).length)
      expect(checksum(a)).not.toBe(checksum(b));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  const distinct = [["1"], [1], ["a", "b"], ["a,b"], [["a", "b"]], [{}], [[]], [new Date(0)]];
  distinct.push([new Date(1)], [new Map([["a", 1]])], [new Map([["a", 2]])], [Buffer.from("a")]);
  expect(new Set(distinct.map((values) => checksum(...values))).size).toBe(distinct.length);
  expect(checksum({ a: 1n, b: undefined })).toBe(checksum({ a: 1 }));
});

test.for([map, secret, { ...map, apiVersion: "example.com/v1", kind: "Settings" }])(
  "of a $kind, only the content counts, however it is passed",
  (object) => {
    const metadata = { ...object.metadata, resourceVersion: "9", managedFields: [{}], labels: {} };
    const touched = { ...object, metadata, status: { seen: true } };
    const edited = { ...object, data: { k: "Mg==" } };
    for (const pass of [(each) => each, (each) => [map, each], (each) => ({ each })]) {
      expect(checksum(pass(touched))).toBe(checksum(pass(object)));
      expect(checksum(pass(edited))).not.toBe(checksum(pass(object)));
    }
  },
);

test("a guess at a Secret cannot be checked without its uid", () => {
  const guess = (uid) => checksum({ ...secret, metadata: { name: "a", uid } });
  expect(new Set([guess("u1"), guess("u2"), guess(undefined)]).size).toBe(3);
  expect(guess(undefined)).toBe(guess(undefined));
  expect(checksum({ ...secret, data: undefined, stringData: { k: "1" } })).toBe(checksum(secret));
});

test("a missing await and a circle are refused", () => {
  expect(() => checksum(Promise.resolve(map))).toThrow("a promise");
  const circle = {};
  circle.self = circle;
  expect(() => checksum(circle)).toThrow("circular");
});
