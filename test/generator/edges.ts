import { crd, object } from "./support.js";

const text = { type: "string" };
const integer = { type: "integer" };
const open = { "x-kubernetes-preserve-unknown-fields": true };
const intOrString = { "x-kubernetes-int-or-string": true };
const embedded = { type: "object", "x-kubernetes-embedded-resource": true };
const list = (items, rest = {}) => ({ type: "array", items, ...rest });
const map = (additionalProperties, rest = {}) => ({
  type: "object",
  additionalProperties,
  ...rest,
});
const inner = { apiVersion: "v1", kind: "Inner" };

/** Schemas, each with values that the server accepts and values that it rejects. */
const rows = {
  numberEnum: [{ type: "number", enum: [-1.5, 0, 1e21] }, [-1.5, 0], [1, "0"]],
  enumOfAnotherType: [{ ...text, enum: ["a", 1] }, ["a"], [1]],
  nullInEnum: [{ ...text, nullable: true, enum: ["a", null] }, ["a"], [null, "b"]],
  nullableAllOfEnum: [{ ...text, nullable: true, allOf: [{ enum: ["a"] }] }, ["a", null], ["b"]],
  mixedEnum: [
    { ...open, enum: [1, "a", true, { a: [1] }, {}] },
    [1, "a", true, { a: [1] }, {}],
    [2, false, { a: [2] }],
  ],
  objectEnum: [object({ a: integer }, { enum: [{ a: 1 }] }), [{ a: 1 }], [{ a: 2 }, {}]],
  listEnum: [list(text, { enum: [["a"], []] }), [["a"], []], [["b"]]],
  listOfConstantLists: [list(list(text, { enum: [["a"]] })), [[["a"], ["a"]]], [["a"]]],
  emptyEnum: [{ ...text, enum: [] }, ["a"], [1]],
  intOrStringEnum: [{ ...intOrString, enum: [1, "a"] }, [1, "a"], [2]],
  nullableIntOrString: [{ ...intOrString, nullable: true }, [null, 1, "a"], [true]],
  intOrStringFormat: [{ ...text, format: "int-or-string" }, ["a"], [1]],
  nestedLists: [list(list(list(integer))), [[[[1]]]], [[[1]], [[[[1]]]]]],
  listOfNullableLists: [list(list(text, { nullable: true })), [[null, ["a"]]], [["a"]]],
  listOfOneNegative: [list({ ...integer, enum: [-1] }), [[-1]], [-1, [1]]],
  listOfEnums: [list({ ...text, enum: ["a", "b"] }), [["a", "b"]], ["a", [["a"]]]],
  closedEmpty: [{ type: "object" }, [{}], [{ a: 1 }, "a", 1, [1]]],
  noProperties: [object({}), [{}], [{ a: 1 }]],
  anyValues: [map(true), [{ a: 1, b: "c" }], ["a"]],
  anyValuesBesideFields: [
    object({ a: text }, { additionalProperties: true }),
    [{ a: "x", b: 1 }],
    [{ a: 1 }],
  ],
  mapOfObjects: [
    map(object({ a: integer }, { required: ["a"] })),
    [{ k: { a: 1 } }],
    [{ k: {} }, { k: { a: 1, b: 1 } }],
  ],
  mapOfMaps: [map(map(text)), [{ a: { b: "c" } }], [{ a: "b" }]],
  mapWithRequiredKey: [
    map(text, { required: ["a"] }),
    [{ a: "x", b: "y" }],
    [{ b: "y" }, { a: "x", b: 1 }],
  ],
  openWithRequiredKey: [{ type: "object", ...open, required: ["a"] }, [{ a: 1 }], [{}]],
  openMap: [map(text, open), [{ a: "b" }], [{ a: 1 }]],
  openList: [list(object({ a: text }), open), [[{ a: "x", b: 1 }]], [[{ a: 1 }]]],
  fieldsWithNoType: [
    { ...open, properties: { a: text } },
    [{ a: "x", b: 1 }, "a", 1, true, [1]],
    [{ a: 1 }],
  ],
  itemsWithNoType: [{ ...open, items: text }, [["a"], "a", { a: 1 }], [[1]]],
  allOfRequires: [
    object({ a: text, b: text }, { allOf: [{ required: ["a"] }] }),
    [{ a: "x" }],
    [{ b: "x" }],
  ],
  allOfNarrows: [
    object({ a: text }, { allOf: [{ properties: { a: { enum: ["x"] } } }] }),
    [{ a: "x" }, {}],
    [{ a: "y" }],
  ],
  anyOfEnums: [{ ...text, anyOf: [{ enum: ["a"] }, { enum: ["b"] }] }, ["a", "b"], ["c"]],
  anyOfEnumOrPattern: [{ ...text, anyOf: [{ enum: ["a"] }, { pattern: "^z" }] }, ["a", "zed"], [1]],
  everyBranchRequires: [
    object(
      { a: text, b: text, c: text },
      { oneOf: [{ required: ["a", "b"] }, { required: ["a", "c"] }] },
    ),
    [{ a: "x", b: "x" }],
    [{ b: "x" }],
  ],
  notEnum: [{ ...text, enum: ["a", "b"], not: { enum: ["b"] } }, ["a"], ["b"]],
  embeddedOfOneKind: [
    {
      ...embedded,
      properties: {
        kind: { ...text, enum: ["Inner"] },
        metadata: object({ name: { ...text, enum: ["one"] } }),
      },
    },
    [inner, { ...inner, metadata: { name: "one", labels: { a: "b" } } }],
    [
      { ...inner, kind: "Other" },
      { ...inner, metadata: { name: "two" } },
    ],
  ],
  metadataOfNoResource: [
    object({ metadata: { type: "object" } }),
    [{ metadata: {} }],
    [{ metadata: { name: "a" } }],
  ],
  fieldsLikeKeywords: [
    object({
      properties: text,
      type: integer,
      $ref: text,
      description: integer,
      items: text,
      "": text,
      "a b": text,
      "1": text,
    }),
    [
      {
        properties: "a",
        type: 1,
        $ref: "b",
        description: 2,
        items: "c",
        "": "d",
        "a b": "e",
        "1": "f",
      },
    ],
    [{ type: "a" }],
  ],
  inheritedNamesInOpenObject: [
    object({ valueOf: integer, a: text }, open),
    [{ a: "x" }, { valueOf: 1, b: 2 }],
    [{ valueOf: "a" }],
  ],
};

const group = "edges.example.com";
const singleton = crd("Singleton", {}, { group });
singleton.spec.versions[0].schema.openAPIV3Schema.properties.metadata = object({
  name: { ...text, enum: ["cluster"], maxLength: 7 },
});

export const edgeCrds = [
  crd(
    "Edge",
    object(Object.fromEntries(Object.entries(rows).map(([name, [schema]]) => [name, schema]))),
    { group },
  ),
  singleton,
];

const sample = (kind, name, spec) => ({
  apiVersion: `${group}/v1`,
  kind,
  metadata: { name },
  spec,
});

/** `notInOpenApi` marks limits on `kind` and `metadata`, which the server does not publish. */
export const edgeSamples = [
  ...Object.entries(rows).flatMap(([name, [, accepted, rejected]]) =>
    [...accepted, ...rejected].map((value, index) => ({
      name: `${name}: ${JSON.stringify(value)}`,
      object: sample("Edge", "edge", { [name]: value }),
      verdict: index < accepted.length ? "accepted" : "rejected",
      notInOpenApi: name === "embeddedOfOneKind",
    })),
  ),
  { name: "a permitted name", object: sample("Singleton", "cluster", {}), verdict: "accepted" },

  {
    name: "another name",
    object: sample("Singleton", "other", {}),
    verdict: "rejected",
    notInOpenApi: true,
  },
];
