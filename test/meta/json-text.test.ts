import fc from "fast-check";
import { clone, createLogger, deepEqual } from "kubeloom";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { schemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { expect, test, vi } from "vitest";
import { parseManifests, readCrd } from "../../runtime/manifests/index.js";
import { decodeJson } from "../../runtime/meta/decode.js";
import { encodeJson, stringifyJson } from "../../runtime/meta/encode.js";
import { gadgetKind } from "../support/gadgets.js";

const BIG = 9007199254740993n;
const int64 = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n);

test("an int64 keeps its digits wherever it falls in the text", () => {
  const frames = fc.constantFrom(["", ""], ["[", "]"], ["[0,", "]"], ['{"a":', "}"], ["[\n", "]"]);
  const property = fc.property(int64, frames, fc.nat(40), fc.nat(20), (n, [open, close], a, b) => {
    const padded = open ? `["${"7".repeat(b)}",${" ".repeat(a)}${open}${n}${close}]` : `${n}`;
    expect(encodeJson(decodeJson(padded))).toBe(padded.replace(/\s/g, ""));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test.for([
  ["9007199254740991", 9007199254740991],
  ["9007199254740992", 9007199254740992n],
  ["-9223372036854775808", -(2n ** 63n)],
  ["100000000000000000000", 1e20],
  ["9007199254740993.5", 9007199254740994],
  ['"id: 9007199254740993"', "id: 9007199254740993"],
])("%s reads the same from JSON and from YAML", ([text, value]) => {
  expect(decodeJson(`[${text}]`)).toEqual([value]);
  for (const file of [`{"a": ${text}}`, `a: ${text}`])
    expect(parseManifests(file, "in")[0].object).toEqual({ a: value });
});

test("beside a bigint, everything is written as JSON.stringify writes it", () => {
  const odd = fc.constantFrom(undefined, () => {}, new Date(0), [undefined], { a: undefined });
  const values = fc.dictionary(fc.string(), fc.oneof(fc.jsonValue(), odd));
  const property = fc.property(values, (value) => {
    expect(stringifyJson([BIG, value])).toBe(`[${BIG},${JSON.stringify(value)}]`);
  });
  fc.assert(property, { seed: 2, numRuns: 300 });
});

test("a bigint is compared, copied and logged", () => {
  const same = [deepEqual({ a: BIG }, clone({ a: BIG })), deepEqual(1n, 1), deepEqual([1], [1n])];
  const different = [BIG - 1n, Number(BIG), String(BIG), 0.5, null, {}].flatMap((other) => [
    deepEqual(BIG, other),
    deepEqual(other, BIG),
  ]);
  expect([new Set(same), new Set(different)]).toEqual([new Set([true]), new Set([false])]);
  const written = vi.spyOn(console, "error").mockImplementation(() => {});
  createLogger().warn({ spec: { id: BIG } }, "seen");
  expect(written.mock.calls[0][0]).toContain(`"id":"${BIG}"`);
  written.mockRestore();
});

test("the deepest value that a server stores is read, copied, compared and written", () => {
  const nested = (leaf) => `${'{"a":['.repeat(5000)}${leaf}${"]}".repeat(5000)}`;
  for (const leaf of [1n, BIG]) {
    const value = decodeJson(nested(leaf));
    const copy = clone(value);
    expect([deepEqual(value, copy), deepEqual(copy, decodeJson(nested(2)))]).toEqual([true, false]);
    expect([encodeJson(copy), stringifyJson(copy)]).toEqual([nested(leaf), nested(leaf)]);
    expect(() => encodeJson([value])).toThrow("nested more than 10000 deep");
  }
});

test("a value that contains itself is an error, not an endless loop", () => {
  const [one, two] = [{}, {}].map((loop) => Object.assign(loop, { left: loop, right: loop }));
  for (const work of [() => clone(one), () => deepEqual(one, two), () => stringifyJson(one)])
    expect(work).toThrow("circular");
});

test("the fake stores a bigint and gives it back", async () => {
  const server = new FakeServer({ schemas: [schemas] });
  const metadata = { name: "a", namespace: "default", generation: BIG };
  server.seed([{ apiVersion: "v1", kind: "ConfigMap", metadata }]);
  const read = await server.connect().client(configMaps, "default").get("a");
  expect([read, ...server.objects(configMaps)]).toMatchObject([{ metadata }, { metadata }]);
});

test("a CRD's bounds are read as floats, as the server holds them, and its values exactly", () => {
  const { crd } = gadgetKind();
  const size = { type: "integer", maximum: 2n ** 63n - 1n, default: BIG, enum: [BIG] };
  crd.spec.versions[0].schema.openAPIV3Schema.properties = { size };
  const read = stringifyJson(readCrd(parseManifests(encodeJson(crd), "crd.json")[0]));
  expect(read).toContain('"maximum":9223372036854776000');
  expect(read).toContain(`"default":${BIG},"enum":[${BIG}]`);
});
