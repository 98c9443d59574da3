import { checkRoundTrips, fullSamples } from "kubeloom/testing";
import { Webhooks } from "kubeloom/webhook";
import { expect, test } from "vitest";
import { asBranches, asRules } from "../../generator/types/unions.js";
import { array, group, integer, object, rules, string } from "./support.js";

const resourceAt = (version) => ({
  group,
  version,
  kind: "Thing",
  plural: "things",
  scope: "Cluster",
});
const schemasOf = (...specs) => ({
  definitions: {},
  resources: specs.map((spec, i) => ({
    resource: resourceAt(`v${i + 1}`),
    custom: true,
    schema: object({ spec }),
  })),
});
function check(...specs) {
  const schemas = schemasOf(...specs);
  const webhooks = new Webhooks();
  webhooks.convert(resourceAt("v1"), { v2: { toHub: (it) => it, fromHub: (it) => it } });
  checkRoundTrips(webhooks, { schemas, objects: fullSamples(schemas, resourceAt("v1")) });
}
const cases = [
  { values: ["A"], required: ["type", "a"], forbidden: ["b"] },
  { values: ["B"], required: ["type", "b"], forbidden: ["a"] },
];
const union = (b, checks) =>
  object(
    { type: { ...string, enum: ["A", "B"] }, a: string, b },
    { required: ["type"], ...checks },
  );

test.for([
  ["an optional text", (name) => object({ [name]: string })],
  ["a text with a default", (name) => object({ [name]: { ...string, default: "example" } })],
  ["a number with a default", (name) => object({ [name]: { ...integer, default: 1, maximum: 1 } })],
  ["a boolean with a default", (name) => object({ [name]: { type: "boolean", default: true } })],
  [
    "an enum with a default",
    (name) => object({ [name]: { ...string, enum: ["a", "b"], default: "a" } }),
  ],
  [
    "a text whose pattern cannot be guessed",
    (name) => object({ [name]: { ...string, pattern: "^x{3}y$" } }, rules("true")),
  ],
  [
    "a field in a list in a map",
    (name) => ({ type: "object", additionalProperties: array(object({ [name]: integer })) }),
  ],
  [
    "a field of one choice",
    (name) =>
      object(
        { a: string, b: object({ [name]: string }) },
        { oneOf: [{ required: ["a"] }, { required: ["b"] }] },
      ),
  ],
  [
    "a field of a union by rules",
    (name) => union(object({ [name]: string }), rules(...asRules({ tag: "type", cases }))),
  ],
  [
    "a field of a union by anyOf",
    (name) => union(object({ [name]: string }), { anyOf: asBranches({ tag: "type", cases }) }),
  ],
])("full samples show the renaming of %s", ([, schemaWith]) => {
  check(schemaWith("before"), schemaWith("before"));
  expect(() => check(schemaWith("before"), schemaWith("after"))).toThrow(
    /v1 to v2 and back: spec\S*\.before was/,
  );
});

test("each sample is one member of a union", () => {
  const schemas = schemasOf(union(integer, rules(...asRules({ tag: "type", cases }))));
  expect(fullSamples(schemas, resourceAt("v1")).map(({ spec }) => spec)).toEqual([
    { type: "A", a: expect.any(String) },
    { type: "B", b: expect.any(Number) },
  ]);
});
