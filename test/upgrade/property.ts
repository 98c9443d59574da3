import fc from "fast-check";
import { expect, vi } from "vitest";
import { crdClient, objectClient } from "../../generator/upgrade/cluster.js";
import { isApiError } from "../../runtime/index.js";
import { prune } from "../../runtime/schema/structural.js";
import { deepEqual as isSame, isObject } from "../../runtime/util/json.js";
import { inParallel } from "../../runtime/util/parallel.js";
import { array, crd, findingsOf, object, preserve, verdictOf, version } from "./support.js";

// Schemas and values come from small pools, so that a random value often lies at a schema's edge.
const NAMES = ["a", "b", "c"];
const TEXTS = ["", "a", "b", "ab", "abc", "1h", "60m", "2030-01-01"];
const NUMBERS = [-1, 0, 1, 2, 3, 4, 2 ** 31, 0.5, 1.5];
const needs = (...names) => names.map((name) => ({ required: [name] }));
const ruleSets = (...all) => [
  ...all.map((rule) => [{ rule }]),
  all.slice(0, 2).map((rule) => ({ rule })),
];
const bounds = {
  minimum: [0, 1, 2, 0.5],
  maximum: [1, 2, 3, 1.5, 1.7, 2 ** 32],
  exclusiveMinimum: [true],
  exclusiveMaximum: [true],
  multipleOf: [1, 2, 4, 0.5],
};
const RULES = "x-kubernetes-validations";
const KEYWORDS = {
  string: {
    minLength: [0, 1, 2],
    maxLength: [1, 2, 3],
    pattern: ["^a", "b$"],
    format: ["date", "duration", "password"],
    enum: [["a"], ["a", "b"], ["a", "ab", "1h"]],
    default: ["a", "b"],
    [RULES]: ruleSets(
      "self in ['a']",
      "self in ['a', 'b']",
      "!(self in ['a', 'b'])",
      "!(self in ['a'])",
      "self == oldSelf",
      "size(self) < 3",
    ),
  },
  integer: {
    ...bounds,
    format: ["int32", "int64"],
    enum: [[1], [1, 2]],
    default: [1, 2],
    [RULES]: ruleSets(
      "self > 0",
      "self < 3",
      "self > 0 || self == -1",
      "self > 0 && self < 3",
      "self > oldSelf",
    ),
  },
  number: { ...bounds, format: ["float", "double"], default: [1] },
  array: {
    minItems: [0, 1, 2],
    maxItems: [1, 2],
    "x-kubernetes-list-type": ["atomic", "set"],
    "x-kubernetes-preserve-unknown-fields": [true],
    [RULES]: ruleSets(
      "self.all(x, has(x.a))",
      "self.all(x, has(x.a) || has(x.b))",
      "size(self) < 2",
    ),
  },
  object: {
    minProperties: [1],
    maxProperties: [1, 2],
    required: [["a"], ["b"], ["a", "c"]],
    default: [{}],
    "x-kubernetes-preserve-unknown-fields": [true],
    "x-kubernetes-map-type": ["atomic", "granular"],
    anyOf: [needs("a"), needs("a", "b"), needs("b", "c")],
    oneOf: [needs("a"), needs("a", "b"), needs("a", "b", "c")],
    allOf: [needs("a"), needs("a", "b")],
    not: [...needs("b", "c"), { anyOf: needs("b", "c") }],
    [RULES]: ruleSets(
      "has(self.a)",
      "!has(self.c) || has(self.a)",
      "has(self.a) || has(self.b)",
      "!(has(self.a) && has(self.c))",
      "has(self.c) ? has(self.b) : true",
      "has(self.c) == has(self.b)",
      "has(self.c) || self.a != 'b'",
      "has(self.c) == has(oldSelf.c)",
    ),
  },
};

/** Pairs of CRDs that differ a little, each with objects that may fit the first. */
export function* casesOf(seed, count) {
  for (const [index, stream] of fc
    .sample(fc.infiniteStream(fc.noBias(fc.nat())), { seed, numRuns: count })
    .entries()) {
    const below = (n) => stream.next().value % n;
    const pick = (list) => list[below(list.length)];

    function tweak(schema) {
      const [keyword, values] = pick(
        Object.entries({ nullable: [true], ...KEYWORDS[schema.type] }),
      );
      if (keyword in schema && below(2)) delete schema[keyword];
      else schema[keyword] = pick(values);
      return schema;
    }
    function schemaOf(depth, shape = below(depth > 0 ? 9 : 5)) {
      const inner = () => schemaOf(depth - 1);
      const fields = () =>
        object(Object.fromEntries(NAMES.slice(0, 1 + below(2)).map((name) => [name, inner()])));
      const makers = [
        ...["string", "string", "integer", "number"].map((type) => () => ({ type })),
        () => ({ ...preserve }),
        () => array(inner()),
        () => ({ type: "object", additionalProperties: inner() }),
        fields,
        fields,
      ];
      const schema = makers[shape]();
      for (let n = below(3); n > 0; n--) tweak(schema);
      return schema;
    }
    function valueOf(schema = {}) {
      if (below(12) === 0) return null;
      if (schema.enum) return pick(schema.enum);
      if (schema.type === "string") return pick(TEXTS);
      if (schema.type === "array")
        return Array.from({ length: below(4) }, () => valueOf(schema.items));
      if (schema.type && schema.type !== "object")
        return pick(NUMBERS.slice(0, schema.type === "integer" ? 7 : 9));
      if (!schema.type && below(3)) return pick([...TEXTS, ...NUMBERS]);
      const fieldOf = (name) =>
        schema.properties?.[name] ??
        schema.additionalProperties ?? { type: pick(["string", "integer"]) };
      return Object.fromEntries(
        NAMES.filter(() => below(3)).map((name) => [name, valueOf(fieldOf(name))]),
      );
    }
    const nodesOf = (schema) => [
      schema,
      ...[...Object.values(schema.properties ?? {}), schema.items, schema.additionalProperties]
        .filter(isObject)
        .flatMap(nodesOf),
    ];

    const old = schemaOf(1 + below(2), 7);
    const next = structuredClone(old);
    for (let n = 1 + below(2); n > 0; n--) {
      const node = pick(nodesOf(next));
      const set = Object.keys(node).filter((key) => KEYWORDS[node.type]?.[key]);
      const how = below(4);
      if (node.properties && how < 2) {
        const field = (node.properties[pick(["b", "c", "c"])] = schemaOf(1));
        const defaults = KEYWORDS[field.type]?.default;
        if (defaults && below(2)) field.default = pick(defaults);
      }
      if (set.length > 0 && how === 2)
        ((key) => (node[key] = pick(KEYWORDS[node.type][key])))(pick(set));
      else if (how > 0) tweak(node);
    }
    // An object with no spec must be valid, as it is the probe of `install`.
    for (const schema of [old, next]) delete schema.default;
    // The change comes within a version, in a new one, or in a new one that is stored.
    const form = below(6);
    const versions =
      form > 1
        ? [version("v1", next)]
        : [version("v1", old), version("v2", next, { storage: form === 0 })];
    const kind = `Case${index}x`;
    const specs = Array.from({ length: 16 }, () => valueOf(old) ?? {});
    yield { old: crd([version("v1", old)], {}, kind), next: crd(versions, {}, kind), specs };
  }
}

/** Whether a server takes a CRD. If so, this resolves once it is in force, which a marked default shows. */
async function install(connection, given, mark) {
  const definition = structuredClone(given);
  for (const { schema } of definition.spec.versions)
    schema.openAPIV3Schema.properties.mark = { type: "string", default: mark };
  try {
    await crdClient(connection).apply(definition, { fieldManager: "test" });
  } catch (error) {
    if (isApiError(error, "Invalid")) return false;
    throw error;
  }
  const client = objectClient(connection, given, "v1", "default");
  const probe = () => client.create({ metadata: { name: "probe" } }, { dryRun: true });
  await vi.waitFor(async () => expect((await probe()).mark).toBe(mark), {
    timeout: 30_000,
    interval: 10,
  });
  return true;
}

/** Holds the verdicts on some cases to a server. Breaking changes are tried too, to show that it can tell. */
export async function judge(connection, cases, width = 1) {
  const tally = { passed: 0, objects: 0, breaking: 0, harmful: 0 };
  // The server delays each create by two seconds while a CRD is new.
  await inParallel([...cases], width, async ({ old, next, specs }) => {
    const findings = findingsOf(old, next);
    const passes = verdictOf(findings) !== "breaking";
    if ((!passes && tally.breaking > tally.passed / 3) || !(await install(connection, old, "old")))
      return;
    const at = (name) => objectClient(connection, old, name, "default");
    const stored = [];
    for (const [i, spec] of specs.entries()) {
      const created = await at("v1")
        .create({ metadata: { name: `o${i}` }, spec }, { fieldValidation: "Ignore" })
        .catch(() => {});
      // A null can stand for an absent value on the way in, so what counts is what is read.
      const read = created && (await at("v1").get(`o${i}`));
      if (read && (await outcomes("v1", read)).every((each) => isSame(each, read.spec)))
        stored.push(read);
    }
    /** The spec as it is read, as it is created again, and as it is written back. */
    async function outcomes(name, { metadata, spec }) {
      const options = { dryRun: true, fieldValidation: "Ignore" };
      const attempts = [
        at(name).get(metadata.name),
        at(name).create({ metadata: { name: "again" }, spec }, options),
        at(name).update({ metadata: { ...metadata, labels: { a: "b" } }, spec }, options),
      ];
      return Promise.all(
        attempts.map((each) =>
          each.then(
            (it) => it.spec,
            (error) => error.message,
          ),
        ),
      );
    }

    if (stored.length > 0 && (await install(connection, next, "next"))) {
      let harm;
      // Only a change that is not called safe may give objects a field, and only a new one.
      const { openAPIV3Schema } = old.spec.versions[0].schema;
      const mayGain = findings.some(({ change }) => change.includes("new field's default"));
      const known = (spec) => (mayGain ? prune({ spec }, openAPIV3Schema, []).spec : spec);
      for (const { name } of next.spec.versions) {
        for (const object of stored) {
          const seen = await outcomes(name, object);
          if (!seen.every((each) => isSame(known(each), object.spec)))
            harm ??= { spec: object.spec, seen };
        }
      }
      const schemas = [old, next].map(({ spec }) =>
        spec.versions.map((it) => it.schema.openAPIV3Schema.properties.spec),
      );
      if (passes) expect(harm, JSON.stringify({ schemas, harm })).toBeUndefined();
      tally[passes ? "passed" : "breaking"]++;
      tally.objects += passes ? stored.length : 0;
      tally.harmful += harm ? 1 : 0;
    }
    await crdClient(connection).delete(old.metadata.name);
  });
  return tally;
}
