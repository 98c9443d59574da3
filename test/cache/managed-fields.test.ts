import assert from "node:assert";
import { inspect } from "node:util";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { Backlog } from "../../runtime/cache/backlog.js";
import { managedFieldsOf, packedFieldsOf } from "../../runtime/cache/managed-fields.js";
import { dropManagedFields, ObjectPreparer } from "../../runtime/cache/object-preparer.js";
import { readListPage } from "../../runtime/client/list-page.js";
import { changedPaths } from "../../runtime/controller/reconcile/changed-paths.js";
import { decodeJson } from "../../runtime/meta/decode.js";
import { stringifyJson } from "../../runtime/meta/encode.js";
import { keyOf } from "../../runtime/meta/keys.js";
import { clone, deepEqual } from "../../runtime/util/json.js";

const RUNS = Number(process.env.KUBELOOM_PROPERTY_RUNS ?? 400);

afterEach(() => void vi.restoreAllMocks());

/** The way of an informer's objects from bytes into its cache. */
function startCache(transform?) {
  const objects = new Map();
  const logger = { error: ({ err }) => expect.fail(err) };
  const preparer = new ObjectPreparer(transform, logger);
  const decoder = preparer.decoder(objects);
  const keep = (parsed) => {
    const cached = preparer.prepare(parsed, objects.get(keyOf(parsed)));
    objects.set(keyOf(cached), cached);
    return cached;
  };
  return {
    decoder,
    put(text: string) {
      const line = Buffer.from(`{"type":"ADDED","object":${text}}`);
      const cached = keep((decoder(line, "object") ?? decodeJson(`${line}`)).object);
      // Whatever still looked at the chunk would now see this.
      line.fill("!");
      return cached;
    },
    list(texts: string[]) {
      const page = Buffer.from(`{"items":[${texts}],"metadata":{}}`);
      const cached = Array.from(readListPage(page, "It", decoder), keep);
      page.fill("!");
      return cached;
    },
  };
}

const frozenThroughout = (value) =>
  typeof value !== "object" ||
  value === null ||
  (Object.isFrozen(value) && Object.values(value).every(frozenThroughout));

const objectOf = (fields) => `{${fields.map(([key, value]) => `"${key}":${value}`)}}`;
const imitation = '"managedFields":[{"manager":"x","fieldsV1":{}}]';

// Pieces of strings as they stand in JSON text. There are few, so that entries are often alike.
const piece = fc.oneof(
  { weight: 8, arbitrary: fc.constantFrom("a", "b", "ab", "é", "è", "🙂", "🙃") },
  fc.constantFrom(
    ":",
    ",",
    "}",
    "{",
    "]",
    '\\"',
    "\\\\",
    "\\n",
    "\\u003c",
    "\\u003e",
    '\\"time\\":\\"',
  ),
);
const word = fc.array(piece, { maxLength: 3 }).map((pieces) => pieces.join(""));
const entry = fc
  .record({
    manager: fc.oneof(fc.constantFrom("a", "b"), word),
    time: word,
    names: fc.tuple(word, word),
    form: fc.nat(40),
  })
  .map(({ manager, time, names: [one, two], form }) => {
    const fields = [
      ["manager", `"${manager}"`],
      ["time", `"${time}"`],
      [
        "fieldsV1",
        `{"f:spec":{".":{},"k:{\\"name\\":\\"${one}\\"}":{"f:${form % 2 ? two : ""}":{}}}}`,
      ],
    ];
    const oddities = [
      ["time", '"again"'],
      ["time", "{}"],
      ["manager", '"b"'],
      ["__proto__", '"x"'],
      ["extra", "9007199254740993"],
      ["extra", "[{}]"],
      ["extra", ' "}]"'],
      ["extra", '"}]"'],
    ];
    if (oddities[form]) fields.push(oddities[form]);
    if (form === 8) fields.pop();
    return objectOf(form > 30 ? fields.reverse() : fields);
  });
const decoy = fc.constantFrom(
  "1",
  "-0",
  "0",
  "9007199254740993",
  '{"a":1,"b":2}',
  '{"b":2,"a":1}',
  JSON.stringify(imitation),
  '"managedFields"',
  `{${imitation}}`,
  `{"metadata":{${imitation}}}`,
  `{"x\\${imitation}}`,
  `[{},{"metadata":{${imitation}}}]`,
);
const object = fc
  .record({
    name: fc.constantFrom("a", "b", "c"),
    version: fc.nat(1),
    owner: fc.nat(1),
    entries: fc.option(fc.array(entry, { maxLength: 3 }), { freq: 10 }),
    decoys: fc.tuple(decoy, decoy),
    form: fc.nat(15),
  })
  .map(({ name, version, owner, entries, decoys: [one, two], form }) => {
    const metadata = [
      ["name", `"${name}"`],
      ["uid", '"u"'],
      ["resourceVersion", `"${version}"`],
      ["ownerReferences", `[{"uid":"${owner}"}]`],
    ];
    if (entries) metadata.splice(form % 5, 0, ["managedFields", `[${entries}]`]);
    if (form === 1) metadata.unshift(["annotations", one]);
    if (form === 2) metadata.push(["__proto__", one]);
    if (form === 3) metadata.push(["managedFields", '[{"manager":"last"}]']);
    const fields = [
      ["metadata", objectOf(metadata)],
      [form === 4 ? "__proto__" : "spec", two],
    ];
    return objectOf(form > 12 ? fields.reverse() : fields);
  });

test.for([
  { way: "events", read: (texts) => texts.map(startCache().put) },
  { way: "a page", read: (texts) => startCache().list(texts) },
  { way: "a transform", read: (texts) => texts.map(startCache(() => {}).put) },
  { way: "a transform that copies", read: (texts) => texts.map(startCache(clone).put) },
])("objects cached from $way are what parsing the same bytes gives", ({ read }) => {
  let packed = 0;
  const property = fc.property(fc.array(object, { minLength: 1, maxLength: 8 }), (texts) => {
    read(texts).forEach((cached, index) => {
      const text = texts[index];
      const parsed = text.includes("9007199254740993") ? decodeJson(text) : JSON.parse(text);
      if (packedFieldsOf(cached.metadata)) packed++;
      assert.deepStrictEqual(
        managedFieldsOf(cached.metadata, "b"),
        (parsed.metadata.managedFields ?? []).filter(({ manager }) => manager === "b"),
      );
      assert.deepStrictEqual(cached, parsed);
      assert.equal(stringifyJson(cached), stringifyJson(parsed));
      assert(frozenThroughout(cached));
    });
  });
  fc.assert(property, { seed: 18, numRuns: RUNS });
  expect(packed).toBeGreaterThan(RUNS / 2);
});

const entryOf = (manager: string, name: string, time = "2030-01-01T00:00:00Z") => ({
  manager,
  operation: "Apply",
  time,
  fieldsV1: { "f:spec": { [`k:{"name":"${name}"}`]: { ".": {}, "f:a<b\n": {} } }, "f:status": {} },
});
const thing = (name: string, resourceVersion = "1") => ({
  kind: "Thing",
  metadata: {
    name,
    managedFields: [entryOf("ours", name), entryOf("theirs", "x", `2030-${name}`)],
    resourceVersion,
    uid: name,
  },
  spec: { size: 1 },
});
/** An object that is packed as edits to another's entries. */
function cachedThing(transform?) {
  const { put } = startCache(transform);
  put(JSON.stringify(thing("first")));
  return put(JSON.stringify(thing("second")));
}

test("with any one byte changed, dropped or added, an event is read as JSON.parse reads it, or not at all", () => {
  const { put, decoder } = startCache();
  const text = JSON.stringify(thing("a")).replace("<", "\\u003c");
  put(text);
  const good = Buffer.from(text);
  let read = 0;
  for (let at = 0; at < good.length; at++) {
    for (const added of ["", ...'"\\{}[],:0e.x \x01\xc3']) {
      for (const dropped of [0, 1]) {
        const parts = [
          good.subarray(0, at),
          Buffer.from(added, "latin1"),
          good.subarray(at + dropped),
        ];
        const bytes = Buffer.concat(parts);
        const value = decoder(bytes);
        if (!value) continue;
        read++;
        value.metadata.managedFields = value.metadata.managedFields.value;
        assert.deepStrictEqual(value, JSON.parse(`${bytes}`));
      }
    }
  }
  expect(read).toBeGreaterThan(good.length);
});

test("a cached object compares, copies and prints as the plain one does", () => {
  const plain = thing("second");
  expect(packedFieldsOf(cachedThing().metadata)).toBeDefined();
  expect(cachedThing()).toStrictEqual(plain);
  expect(plain).toEqual(cachedThing());
  expect(cachedThing()).not.toEqual({
    ...plain,
    metadata: { ...plain.metadata, managedFields: [] },
  });
  expect([deepEqual(cachedThing(), plain), deepEqual(plain, cachedThing())]).toEqual([true, true]);
  assert.deepStrictEqual(structuredClone(cachedThing()), plain);
  assert.deepStrictEqual(clone(cachedThing()), plain);
  assert.deepStrictEqual(
    new Proxy(cachedThing().metadata, {}).managedFields,
    plain.metadata.managedFields,
  );
  expect(Reflect.ownKeys({ ...cachedThing().metadata })).toEqual(Object.keys(plain.metadata));
  for (const depth of [0, 1, 2, 3, null])
    expect(inspect(cachedThing(), { depth })).toBe(inspect(plain, { depth }));
  const { metadata } = cachedThing();
  expect(metadata.managedFields).toBe(metadata.managedFields);
  expect(() => (metadata.managedFields = [])).toThrow(TypeError);
});

test("entries that were read share their equal parts", () => {
  const { put } = startCache();
  const [a, b] = ["a", "b"].map((name) => put(JSON.stringify(thing(name))).metadata.managedFields);
  expect(a[0].fieldsV1["f:status"]).toBe(b[0].fieldsV1["f:status"]);
  expect(a[1].fieldsV1).toBe(b[1].fieldsV1);
});

/** Gives the texts with somebody's fields that have been parsed since. */
function spyOnParsing() {
  const parse = vi.spyOn(JSON, "parse");
  return () => parse.mock.calls.flat().filter((text) => text.includes("f:spec"));
}

test("a relist, an update and a look at one manager parse nobody else's fields", () => {
  const { put, list } = startCache();
  const texts = [thing("a"), thing("b"), thing("b", "2")].map((each) => JSON.stringify(each));
  const parsedFields = spyOnParsing();
  const [a, b] = list(texts.slice(0, 2));
  expect(put(texts[0]) === a).toBe(true);
  expect(changedPaths(b, put(texts[2]))).toEqual([]);
  expect(parsedFields()).toEqual([]);
  expect(managedFieldsOf(b.metadata, "ours")).toEqual([entryOf("ours", "b")]);
  expect(parsedFields().filter((text) => text.includes("theirs"))).toEqual([]);
});

test.for([
  { entries: "shared", keyAt: () => "same", warnings: 0 },
  { entries: "each version's own", keyAt: (version) => "\n".repeat(version), warnings: 1 },
])("waiting events are weighed unparsed, with large entries that are $entries", (row) => {
  const { put } = startCache();
  const parsedFields = spyOnParsing();
  const warn = vi.fn();
  const backlog = new Backlog({ warn });
  let previous;
  for (let version = 0; version < 50; version++) {
    const next = thing("a", `${version}`);
    next.metadata.managedFields[0] = entryOf("ours", row.keyAt(version).padEnd(2 ** 20));
    const object = put(JSON.stringify(next));
    backlog.push({ type: previous ? "update" : "add", object, previous }, 1);
    previous = object;
  }
  backlog.push({ type: "delete", object: previous }, 0);
  expect(parsedFields()).toHaveLength(0);
  expect(warn).toHaveBeenCalledTimes(row.warnings);
});

test("a transform that does not look at managedFields has none parsed", () => {
  const parsedFields = spyOnParsing();
  const emptied = cachedThing((each) => void (each.spec = {}));
  const copied = cachedThing((each) => ({ ...each, spec: {} }));
  const replaced = cachedThing(({ metadata }) => void (metadata.managedFields = []));
  expect(parsedFields()).toEqual([]);
  for (const each of [emptied, copied]) expect(each).toEqual({ ...thing("second"), spec: {} });
  expect(replaced.metadata.managedFields).toEqual([]);
});

test("a transform may read, edit or drop managedFields", () => {
  const { managedFields, ...rest } = thing("second").metadata;
  const reading = cachedThing(
    (each) => void (each.spec.by = each.metadata.managedFields[1].manager),
  );
  expect(reading.spec.by).toBe("theirs");
  expect(packedFieldsOf(reading.metadata).value).toEqual(managedFields);
  const edited = cachedThing(({ metadata }) => void metadata.managedFields.pop());
  expect(edited.metadata.managedFields).toEqual(managedFields.slice(0, 1));
  const moved = cachedThing(({ metadata, spec }) => void (spec.of = Object.freeze(metadata)));
  expect(moved.spec.of).toStrictEqual(thing("second").metadata);
  const unset = ({ metadata }) => void (metadata.managedFields = undefined);
  const remove = ({ metadata }) => void delete metadata.managedFields;
  for (const drop of [dropManagedFields, unset, remove])
    expect(cachedThing(drop).metadata).toStrictEqual(rest);
});
