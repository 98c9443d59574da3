import { describe, expect, test } from "vitest";
import { asBranches, asRules } from "../../generator/types/unions.js";
import {
  array,
  crd,
  findingsOf,
  integer,
  object,
  preserve,
  rules,
  string,
  verdictOf,
  version,
} from "./support.js";

const text = (more) => ({ ...string, ...more });
const int = (more) => ({ ...integer, ...more });
const number = (more) => ({ type: "number", ...more });
const map = (values) => ({ type: "object", additionalProperties: values });
const [a, ab] = [
  (more) => object({ a: string }, more),
  (more) => object({ a: string, b: string }, more),
];
const listOf = (type, ...keys) =>
  array(ab({ required: ["a", "b"] }), {
    "x-kubernetes-list-type": type,
    "x-kubernetes-list-map-keys": keys,
  });
const needs = (...names) => names.map((name) => ({ required: [name] }));
const embedded = { "x-kubernetes-embedded-resource": true };
const intOrString = { "x-kubernetes-int-or-string": true };

function union(names, checks) {
  const cases = names.map((name) => ({
    values: [name],
    required: ["type", name],
    forbidden: names.filter((other) => other !== name),
  }));
  const fields = Object.fromEntries(names.map((name) => [name, string]));
  return object(
    { type: text({ enum: names }), ...fields },
    { required: ["type"], ...checks({ tag: "type", cases }) },
  );
}
const byRules = (it) => rules(...asRules(it));
const byBranches = (it) => ({ anyOf: asBranches(it) });

// The verdicts on the change and on its reverse.
const fields = [
  ["a description", string, text({ description: "x", title: "y", example: "z" }), "safe", "safe"],
  ["an optional field", a(), ab(), "safe", "breaking"],
  [
    "a field named like a prototype's",
    a(),
    object({ a: string, constructor: string }),
    "safe",
    "breaking",
  ],
  ["a required field", a(), ab({ required: ["b"] }), "breaking", "breaking"],
  ["requiring a field", a(), a({ required: ["a"] }), "breaking", "warning"],
  ["a field with a default", object(), object({ a: text({ default: "" }) }), "warning", "breaking"],
  ...[
    ["that is required", {}, { required: ["b"] }, "warning"],
    ["that is immutable", rules("self == oldSelf"), {}, "warning"],
    ["that must grow", rules("self > oldSelf"), {}, "breaking"],
    ["that a new rule refuses", {}, rules("!has(self.b)"), "breaking"],
  ].map(([name, own, around, verdict]) => [
    `a field with a default ${name}`,
    a(),
    object({ a: string, b: int({ default: 1, ...own }) }, around),
    verdict,
    "breaking",
  ]),
  ...[
    ["a count of fields", { maxProperties: 1 }, "breaking"],
    ["a choice that names it", { oneOf: needs("a", "b") }, "breaking"],
    ["a list of whole objects", { enum: [{ a: "x" }] }, "breaking"],
    ["a choice of others", { anyOf: needs("a") }, "warning"],
  ].map(([name, around, verdict]) => [
    `a field with a default, beside ${name}`,
    a(around),
    object({ a: string, b: int({ default: 1 }) }, around),
    verdict,
    "breaking",
  ]),
  [
    "a field with a default that is forbidden further up",
    ...[{}, { b: int({ default: 1 }) }].map((fields) =>
      object({ in: object(fields) }, { not: { properties: { in: needs("b")[0] } } }),
    ),
    "breaking",
    "breaking",
  ],
  [
    "a default that the defaults within make invalid",
    object(),
    object({ a: object({ b: int({ default: 1 }) }, { default: {}, ...rules("!has(self.b)") }) }),
    "breaking",
    "breaking",
  ],
  [
    "a default inside a new field",
    object(),
    object({ a: object({ b: int({ default: 1 }) }, { required: ["b"] }) }),
    "safe",
    "breaking",
  ],
  ["a default", string, text({ default: "a" }), "breaking", "breaking"],
  ["another default", int({ default: 0 }), int({ default: 1 }), "breaking", "breaking"],
  ["a type", integer, number(), "breaking", "breaking"],
  ["int-or-string", string, intOrString, "breaking", "breaking"],
  [
    "int-or-string spelt out",
    intOrString,
    { ...intOrString, anyOf: [integer, string] },
    "safe",
    "safe",
  ],
  ["null", string, text({ nullable: true }), "warning", "breaking"],
  [
    "null beside a default",
    text({ default: "a" }),
    text({ default: "a", nullable: true }),
    "breaking",
    "breaking",
  ],
  [
    "null beside an enum",
    text({ enum: ["a"] }),
    text({ enum: ["a"], nullable: true }),
    "breaking",
    "breaking",
  ],
  ["an enum", string, text({ enum: ["a"] }), "breaking", "warning"],
  ["an enum's value", text({ enum: ["a"] }), text({ enum: ["b", "a"] }), "warning", "breaking"],
  [
    "a limit that the enum meets",
    text({ enum: ["a"] }),
    text({ enum: ["a"], maxLength: 1 }),
    "safe",
    "safe",
  ],
  ["a pattern", string, text({ pattern: "a" }), "breaking", "warning"],
  ["another pattern", text({ pattern: "a" }), text({ pattern: "b" }), "breaking", "breaking"],
  ["a format", string, text({ format: "uuid" }), "breaking", "warning"],
  ["an unknown format", string, text({ format: "k8s-short-name" }), "breaking", "warning"],
  ["int32", int({ format: "int64" }), int({ format: "int32" }), "breaking", "warning"],
  ["int64", integer, int({ format: "int64" }), "safe", "safe"],
  [
    "a format that a rule reads",
    object({ a: text({ format: "duration" }) }, rules("self.a == self.a")),
    a(rules("self.a == self.a")),
    "breaking",
    "breaking",
  ],
  ...[
    ["Length", string],
    ["Items", array(string)],
    ["Properties", map(string)],
    ["imum", integer],
  ].flatMap(([size, base]) => [
    [`max${size}`, base, { ...base, [`max${size}`]: 2 }, "breaking", "safe"],
    [`min${size}`, base, { ...base, [`min${size}`]: 2 }, "breaking", "safe"],
    [
      `a lower max${size}`,
      { ...base, [`max${size}`]: 2 },
      { ...base, [`max${size}`]: 0 },
      "breaking",
      "safe",
    ],
    [
      `a higher min${size}`,
      { ...base, [`min${size}`]: 1 },
      { ...base, [`min${size}`]: 2 },
      "breaking",
      "safe",
    ],
  ]),
  ["minLength 0", string, text({ minLength: 0 }), "safe", "safe"],
  [
    "an exclusive bound",
    number({ maximum: 1 }),
    number({ maximum: 1, exclusiveMaximum: true }),
    "breaking",
    "safe",
  ],
  [
    "the same whole bound",
    int({ minimum: 1 }),
    int({ minimum: 0, exclusiveMinimum: true }),
    "safe",
    "safe",
  ],
  [
    "a bound beyond the format",
    int({ format: "int32", maximum: 1 }),
    int({ format: "int32", maximum: 2 ** 32 }),
    "breaking",
    "breaking",
  ],
  ["multipleOf", int({ multipleOf: 2 }), int({ multipleOf: 4 }), "breaking", "safe"],
  ["a map's values", map(string), map(text({ maxLength: 1 })), "breaking", "safe"],
  ["a list's items", array(a()), array(ab()), "safe", "breaking"],
  ["a map in place of fields", a(), map(string), "breaking", "breaking"],
  ["a field in place of a map", map(string), a(), "breaking", "breaking"],
  ["preserving", a(), a(preserve), "safe", "breaking"],
  ["a field among preserved ones", a(preserve), ab(preserve), "breaking", "breaking"],
  [
    "a field in a preserving list",
    array(a(), preserve),
    array(ab(), preserve),
    "breaking",
    "breaking",
  ],
  [
    "a field among additional ones",
    a({ additionalProperties: true }),
    ab({ additionalProperties: true }),
    "breaking",
    "breaking",
  ],
  ["a map in place of preserving", object({}, preserve), map(string), "breaking", "breaking"],
  [
    "embedding",
    object({}, preserve),
    object({}, { ...preserve, ...embedded }),
    "breaking",
    "breaking",
  ],
  [
    "a resource's own fields",
    a(embedded),
    object({ a: string, kind: string, metadata: object({ name: string }) }, embedded),
    "safe",
    "safe",
  ],
  [
    "a limit on a resource's name",
    a(embedded),
    object({ a: string, metadata: object({ name: text({ maxLength: 3 }) }) }, embedded),
    "breaking",
    "safe",
  ],
  [
    "an atomic list spelt out",
    array(string),
    array(string, { "x-kubernetes-list-type": "atomic" }),
    "safe",
    "safe",
  ],
  [
    "a set",
    array(string),
    array(string, { "x-kubernetes-list-type": "set" }),
    "breaking",
    "breaking",
  ],
  ["a list's key", listOf("map", "a"), listOf("map", "a", "b"), "breaking", "breaking"],
  ["the order of keys", listOf("map", "b", "a"), listOf("map", "a", "b"), "safe", "safe"],
  ["an atomic map", a(), a({ "x-kubernetes-map-type": "atomic" }), "breaking", "breaking"],
  ["a rule", a(), a(rules("has(self.a)")), "breaking", "safe"],
  ["a transition rule", a(), a(rules("self == oldSelf")), "breaking", "safe"],
  [
    "a rule's words",
    a(rules("self.a=='x'")),
    a(rules({ rule: '(self.a == "x")', message: "no" })),
    "safe",
    "safe",
  ],
  [
    "spaces in a rule's string",
    a(rules("self.a == 'x y'")),
    a(rules("self.a == 'xy'")),
    "breaking",
    "breaking",
  ],
  [
    "optionalOldSelf",
    a(rules("has(oldSelf.a)")),
    a(rules({ rule: "has(oldSelf.a)", optionalOldSelf: true })),
    "breaking",
    "breaking",
  ],
  [
    "a rule that leaves a transition rule",
    a(rules("has(self.a) && self == oldSelf")),
    a(rules("has(self.a)")),
    "breaking",
    "breaking",
  ],
  [
    "a rule about a new field",
    a(),
    ab(rules("!has(self.b) || has(self.a)", "has(self.b) == has(oldSelf.b)")),
    "safe",
    "breaking",
  ],
  ["the same about an old one", ab(), ab(rules("!has(self.b) || has(self.a)")), "breaking", "safe"],
  [
    "a rule that needs a new field",
    a(),
    ab(rules("has(self.b) || has(self.a)")),
    "breaking",
    "breaking",
  ],
  [
    "one more way to pass",
    array(ab(), rules("self.all(x, has(x.a))")),
    array(ab(), rules("self.all(x, has(x.a) || has(x.b))")),
    "safe",
    "breaking",
  ],
  [
    "one more value in a rule",
    text(rules("self in ['a']")),
    text(rules("self in ['b', 'a']")),
    "safe",
    "breaking",
  ],
  ["a rule that is not CEL", a(), a(rules("self.a ===")), "breaking", "safe"],
  [
    "a rule's unknown setting",
    a(rules("true")),
    a(rules({ rule: "true", when: "x" })),
    "breaking",
    "safe",
  ],
  [
    "a union's member, by rules",
    union(["a", "b"], byRules),
    union(["a", "b", "c"], byRules),
    "warning",
    "breaking",
  ],
  [
    "a union's member, by anyOf",
    union(["a"], byBranches),
    union(["a", "b"], byBranches),
    "warning",
    "breaking",
  ],
  ["anyOf", ab({ anyOf: needs("a") }), ab({ anyOf: needs("b", "a") }), "safe", "breaking"],
  ["oneOf", ab({ oneOf: needs("a") }), ab({ oneOf: needs("a", "b") }), "breaking", "breaking"],
  [
    "oneOf with a new field",
    a({ oneOf: needs("a") }),
    ab({ oneOf: needs("a", "b") }),
    "safe",
    "breaking",
  ],
  ["allOf", ab({ allOf: needs("a") }), ab({ allOf: needs("a", "b") }), "breaking", "safe"],
  ["not", a(), a({ not: { required: ["a"] } }), "breaking", "safe"],
  ["uniqueItems", array(string), array(string, { uniqueItems: true }), "breaking", "breaking"],
  ["an unknown keyword", string, text({ "x-kubernetes-future": 1 }), "breaking", "breaking"],
  ["another tool's keyword", string, text({ "x-doc": 1 }), "safe", "safe"],
  [
    "an unknown keyword that stays",
    text({ const: 1 }),
    text({ const: 1, title: "a" }),
    "safe",
    "safe",
  ],
].map(([name, old, next, ...verdicts]) => [
  name,
  ...[old, next].map((f) => crd([version("v1", object({ f }))])),
  ...verdicts,
]);

const one = (more, spec = a()) => crd([version("v1", spec, more)]);
const withSpec = (more) => crd([version("v1", a())], more);
const names = (more) => withSpec({ names: { kind: "Thing", plural: "things", ...more } });
const scale = (specReplicasPath = ".spec.n") => ({
  subresources: { scale: { specReplicasPath, statusReplicasPath: ".status.n" } },
});
const count = object({ n: int({ minimum: 0, format: "int32" }) });
const withStatus = { schema: { openAPIV3Schema: object({ status: a() }) } };
const webhook = (caBundle) => ({
  conversion: {
    strategy: "Webhook",
    webhook: { clientConfig: { url: "https://example.com", caBundle } },
  },
});
const service = (more) => ({
  conversion: {
    strategy: "Webhook",
    webhook: { clientConfig: { service: { name: "a", ...more } } },
  },
});
const two = (v1, v2, more, second) => crd([version("v1", v1), version("v2", v2, second)], more);

const definitions = [
  ["the scope", one(), withSpec({ scope: "Cluster" }), "breaking", "breaking"],
  ["the kind", one(), names({ kind: "Item" }), "breaking", "breaking"],
  [
    "names that the server fills in",
    one(),
    names({ singular: "thing", listKind: "ThingList" }),
    "safe",
    "safe",
  ],
  ["a short name", one(), names({ shortNames: ["th"] }), "safe", "breaking"],
  ["a category", one(), names({ categories: ["all"] }), "safe", "breaking"],
  ["an unknown setting", one(), withSpec({ future: true }), "breaking", "breaking"],
  ["a version's unknown setting", one(), one({ future: true }), "breaking", "breaking"],
  ["an unknown subresource", one(), one({ subresources: { future: {} } }), "breaking", "breaking"],
  [
    "the status subresource",
    one(withStatus),
    one({ ...withStatus, subresources: { status: {} } }),
    "breaking",
    "breaking",
  ],
  ["a first status", one(), one({ subresources: { status: {} } }), "safe", "breaking"],
  ["a scale over a count", one({}, count), one(scale(), count), "safe", "breaking"],
  [
    "a scale over any number",
    one({}, object({ n: integer })),
    one(scale(), object({ n: integer })),
    "breaking",
    "breaking",
  ],
  ...[
    [1, "warning"],
    [-1, "breaking"],
  ].map(([n, verdict]) => [
    `a scale over a new field with the default ${n}`,
    one({}, object()),
    one(scale(), object({ n: int({ default: n }) })),
    verdict,
    "breaking",
  ]),
  ["a scale's path", one(scale()), one(scale(".spec.m")), "breaking", "breaking"],
  [
    "a selectable field",
    one(),
    one({ selectableFields: [{ jsonPath: ".spec.a" }] }),
    "safe",
    "breaking",
  ],
  [
    "a column",
    one(),
    one({ additionalPrinterColumns: [{ name: "A", jsonPath: ".spec.a" }] }),
    "safe",
    "warning",
  ],
  [
    "two columns of one name",
    one(),
    one({ additionalPrinterColumns: [".a", ".b"].map((jsonPath) => ({ name: "A", jsonPath })) }),
    "safe",
    "warning",
  ],
  [
    "the port that a cluster fills in",
    withSpec(service()),
    withSpec(service({ port: 443 })),
    "safe",
    "safe",
  ],
  ["deprecation", one(), one({ deprecated: true }), "safe", "safe"],
  ["an equal version", one(), two(a(), a()), "safe", "breaking"],
  ["a version that is not served", one(), two(a(), a(), {}, { served: false }), "safe", "warning"],
  ["serving", two(a(), a(), {}, { served: false }), two(a(), a()), "safe", "breaking"],
  [
    "the storage version",
    two(a(), a()),
    two(a(), a(), {}, { storage: true }),
    "warning",
    "warning",
  ],
  ["a version whose field is not stored", one(), two(a(), ab()), "breaking", "breaking"],
  [
    "a stored version with one more field",
    one(),
    two(a(), ab(), {}, { storage: true }),
    "warning",
    "breaking",
  ],
  ["a tighter version", one(), two(a(), a({ required: ["a"] })), "breaking", "breaking"],
  ["a difference that was released", two(ab(), a()), two(ab({ title: "a" }), a()), "safe", "safe"],
  [
    "storing at a version that lacks a field",
    two(ab(), a()),
    two(ab(), a(), {}, { storage: true }),
    "breaking",
    "warning",
  ],
  ["a version with a webhook", one(), two(a(), object(), webhook()), "warning", "breaking"],
  ["a webhook", two(a(), a()), two(a(), a(), webhook()), "warning", "breaking"],
  ["a CA bundle", two(a(), a(), webhook()), two(a(), a(), webhook("Y2E=")), "safe", "safe"],
];

test.for([...fields, ...definitions])("%s", ([, old, next, forward, backward]) => {
  expect(
    [findingsOf(old, next), findingsOf(next, old), findingsOf(next, next)].map(verdictOf),
  ).toEqual([forward, backward, "safe"]);
});

describe("with a cluster's stored versions", () => {
  const old = crd([version("v2", a()), version("v1", a(), { served: false })], webhook());
  const next = crd([version("v2", a())]);
  test("a version and its webhook can go once nothing is stored at it", () => {
    expect(findingsOf(old, next, ["v2"])).toEqual([]);
    expect(findingsOf(old, next, ["v1", "v2"])).toMatchObject([
      { effect: "refused", path: "spec.versions[v1]", remedy: expect.stringContaining("migrate") },
    ]);
  });
});
