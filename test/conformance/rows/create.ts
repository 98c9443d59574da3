import { expect } from "vitest";
import { fails, HOLD, isInvalid, ownersOf, ownWords, row, succeeds } from "./row.js";

const owner = (name, more) => ({ apiVersion: "v1", kind: "ConfigMap", name, uid: name, ...more });

const badMetadata = [
  ["an upper-case name", { name: "A" }, "metadata.name"],
  ["a name of 254 characters", { name: "a".repeat(254) }, "metadata.name"],
  ["neither name nor generateName", { name: undefined }, "metadata.name"],
  ["a label key with a space", { labels: { "a b": "c" } }, "metadata.labels"],
  [
    "label keys with bad prefixes",
    { labels: { "/a": "", "A/b": "", "a/b/c": "", "a/": "" } },
    "metadata.labels",
  ],
  ["a label value of 64 characters", { labels: { a: "b".repeat(64) } }, "metadata.labels"],
  ["a label value that ends in a dash", { labels: { a: "b-" } }, "metadata.labels"],
  [
    "a malformed annotation key",
    { annotations: { "Example.com/ok": "", "a b": "" } },
    "metadata.annotations",
  ],
  ["annotations over 256 KiB", { annotations: { a: "é".repeat(140_000) } }, "metadata.annotations"],
  ["a malformed finalizer", { finalizers: ["example.com/a b"] }, "metadata.finalizers"],
  [
    "both of the collector's finalizers",
    { finalizers: ["orphan", "foregroundDeletion"] },
    "metadata.finalizers",
  ],
  [
    "an owner without a uid",
    { ownerReferences: [owner("x", { uid: "" })] },
    "metadata.ownerReferences.uid",
  ],
  [
    "an Event as owner",
    { ownerReferences: [owner("x", { kind: "Event" })] },
    "metadata.ownerReferences",
  ],
  [
    "two controllers",
    { ownerReferences: ["x", "y"].map((name) => owner(name, { controller: true })) },
    "metadata.ownerReferences",
  ],
];

export default [
  row("assigns uid, version, time and generation", async ({ widgets }) => {
    const { metadata } = await succeeds(
      widgets.create({ spec: {} }),
      { metadata: { generation: 1 } },
      201,
    );
    expect(metadata.uid).toMatch(/^[\da-f-]{36}$/);
    expect(metadata.resourceVersion).toMatch(/^\d+$/);
    expect(metadata.creationTimestamp).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
  }),
  row("gives a ConfigMap no generation", async ({ maps }) => {
    expect((await maps.given()).metadata.generation).toBeUndefined();
  }),
  row("overrides the metadata that is the server's", async ({ widgets, maps }) => {
    const time = "2001-01-01T00:00:00Z";
    const metadata = {
      uid: "mine",
      creationTimestamp: time,
      deletionTimestamp: time,
      generation: 7,
      selfLink: "/x",
    };
    for (const client of [widgets, maps]) {
      const created = await client.given({
        metadata: { ...metadata, deletionGracePeriodSeconds: 3 },
      });
      expect(JSON.stringify(created)).not.toMatch(/mine|2001-01|deletion/);
    }
  }),
  row("makes a name from generateName", async ({ widgets }) => {
    const { metadata } = await widgets.given({ metadata: { name: undefined, generateName: "w-" } });
    expect(metadata.name).toMatch(/^w-[a-z\d]{5}$/);
  }),
  row("cuts a long generateName", async ({ maps }) => {
    const { metadata } = await maps.given({ metadata: { name: "", generateName: "x".repeat(80) } });
    expect(metadata.name).toHaveLength(63);
  }),
  row("prefers a name to generateName", ({ maps }) =>
    succeeds(maps.create({ metadata: { generateName: "w-" } }), { metadata: { name: "a" } }),
  ),
  row("refuses a malformed generateName", ({ widgets }) =>
    isInvalid(widgets.create({ metadata: { generateName: "W_" } }), "metadata.generateName"),
  ),
  row("refuses a name that is taken", async ({ widgets, maps }) => {
    for (const client of [widgets, maps]) {
      await client.given();
      await fails(client.create(), 409, "AlreadyExists");
      await fails(client.create({}, { dryRun: "All" }), 409, "AlreadyExists");
    }
  }),
  row("says when the name's holder is being deleted", async ({ widgets }) => {
    await widgets.given({ metadata: HOLD });
    await widgets.delete();
    expect((await fails(widgets.create(), 409, "AlreadyExists")).message).toMatch(/being deleted/);
  }),
  row("refuses a resourceVersion with a 500", ({ widgets }) =>
    fails(widgets.create({ metadata: { resourceVersion: "5" } }), 500, undefined),
  ),
  ...badMetadata.map(([what, metadata, field]) =>
    row(`refuses ${what}`, ({ widgets }) => isInvalid(widgets.create({ metadata }), field)),
  ),
  row("warns of a custom resource's unqualified finalizer", async ({ widgets }) => {
    expect((await widgets.create({ metadata: { finalizers: ["mine"] } })).warnings).toHaveLength(1);
    expect(
      (await widgets.merge({ metadata: { finalizers: ["mine", "more"] } })).warnings,
    ).toHaveLength(1);
  }),
  row("refuses a ConfigMap's unqualified finalizer", ({ maps }) =>
    isInvalid(maps.create({ metadata: { finalizers: ["mine"] } }), "metadata.finalizers[0]"),
  ),
  row("drops a repeated owner, with a warning", async ({ maps }) => {
    const { body, warnings } = await maps.create({
      metadata: { ownerReferences: [owner("x"), owner("y"), owner("x")] },
    });
    expect([body.metadata.ownerReferences.length, warnings.length]).toEqual([2, 1]);
  }),
  row("drops empty labels, annotations and lists from metadata", async ({ widgets }) => {
    const empty = {
      labels: {},
      annotations: null,
      finalizers: [],
      ownerReferences: [],
      generateName: "",
    };
    const { metadata } = await widgets.given({ metadata: empty });
    expect(Object.keys(metadata).filter((key) => key in empty)).toEqual([]);
  }),
  row("reads a null label as empty", ({ widgets }) =>
    succeeds(widgets.create({ metadata: { labels: { a: null } } }), {
      metadata: { labels: { a: "" } },
    }),
  ),
  row(
    "refuses a label that is no string",
    async ({ widgets, maps }) => {
      for (const client of [widgets, maps])
        await fails(client.create({ metadata: { labels: { a: 1 } } }), 400, "BadRequest");
    },
    ownWords,
  ),
  row("stores nothing on a dry run", async ({ widgets }) => {
    const { metadata } = await succeeds(widgets.create({ spec: {} }, { dryRun: "All" }), {
      spec: { mode: "auto" },
    });
    expect(metadata.resourceVersion).toBeUndefined();
    await fails(widgets.get(), 404, "NotFound");
  }),
  row("checks its options", async ({ maps }) => {
    await isInvalid(maps.create({}, { dryRun: "true" }), "dryRun");
    await isInvalid(maps.create({}, { fieldValidation: "strict" }), "fieldValidation");
    await isInvalid(maps.create({}, { fieldManager: "m".repeat(129) }), "fieldManager");
    await isInvalid(maps.create({}, { fieldManager: "a\tb" }), "fieldManager");
  }),
  row("refuses a namespace other than the path's", ({ widgets }) =>
    fails(widgets.create({ metadata: { namespace: "default" } }), 400, "BadRequest"),
  ),
  row("drops the namespace of a cluster-scoped object", async ({ gizmos }) => {
    expect(
      (await gizmos.given({ metadata: { namespace: "default" } })).metadata.namespace,
    ).toBeUndefined();
  }),
  row("refuses a namespace that does not exist", ({ client }) =>
    fails(client("widgets", "nowhere").create(), 404, "NotFound"),
  ),
  row("refuses another apiVersion", async ({ widgets, oldGizmos }) => {
    await fails(widgets.create({ apiVersion: "test.example.com/v9" }), 400, "BadRequest");
    await fails(oldGizmos.create({ apiVersion: "test.example.com/v1" }), 400, "BadRequest");
  }),
  row(
    "refuses another kind",
    async ({ widgets, maps }) => {
      await isInvalid(widgets.create({ kind: "Gadget" }), "kind");
      await fails(maps.create({ kind: "Secret" }), 400, "BadRequest");
    },
    ownWords,
  ),
  row(
    "needs the type of a custom resource only",
    async ({ widgets, maps }) => {
      await fails(widgets.create({ kind: undefined }), 400, "BadRequest");
      await fails(widgets.create({ apiVersion: undefined }), 400, "BadRequest");
      await succeeds(maps.create({ kind: undefined, apiVersion: undefined }), {
        kind: "ConfigMap",
        apiVersion: "v1",
      });
    },
    ownWords,
  ),
  row(
    "refuses a body that is no JSON object",
    async ({ send, maps, widgets }) => {
      for (const { path } of [maps, widgets])
        for (const body of ["{", "[]"]) await fails(send("POST", path, body), 400, "BadRequest");
    },
    ownWords,
  ),
  row(
    "refuses an unknown media type",
    ({ send, maps }) =>
      fails(
        send("POST", maps.path, "{}", {}, { "content-type": "text/plain" }),
        415,
        "UnsupportedMediaType",
      ),
    ownWords,
  ),
  row("takes YAML", ({ send, maps }) =>
    succeeds(
      send(
        "POST",
        maps.path,
        "metadata: {name: a}\ndata: {k: v}",
        {},
        { "content-type": "application/yaml" },
      ),
      { data: { k: "v" } },
    ),
  ),
  row("refuses what is too large to store, or to read", async ({ blobs }) => {
    await fails(blobs.create({ text: "x".repeat(1_700_000) }), 500, undefined);
    await fails(blobs.create({ text: "x".repeat(3_200_000) }), 413, "RequestEntityTooLarge");
  }),
  row("names the manager after the user agent", async ({ send, maps }) => {
    const object = { metadata: { name: "a" }, data: { k: "v" } };
    const created = await succeeds(
      send("POST", maps.path, object, {}, { "user-agent": "tool/1.0 (linux)" }),
    );
    expect(ownersOf(created)).toEqual({ tool: { "f:data": { ".": {}, "f:k": {} } } });
  }),
  row("keeps every digit of an int64", async ({ widgets }) => {
    await widgets.given({ spec: { big: 9007199254740993n } });
    expect((await widgets.merge({ note: "12345678901234567890" })).text).toContain(
      '"big":9007199254740993,',
    );
  }),
  row("keeps __proto__ and constructor as data", async ({ blobs }) => {
    await blobs.given({ spec: JSON.parse('{"__proto__":{"a":1},"constructor":{"b":2}}') });
    const { text } = await blobs.json([
      { op: "add", path: "/spec/__proto__/c", value: 3 },
      { op: "remove", path: "/spec/constructor/b" },
    ]);
    expect(text).toContain('"spec":{"__proto__":{"a":1,"c":3},"constructor":{}}');
  }),
  row("writes a map's keys in order", async ({ maps }) => {
    expect(Object.keys((await maps.given({ data: { b: "", a: "", C: "" } })).data)).toEqual([
      "C",
      "a",
      "b",
    ]);
  }),
];
