import { expect } from "vitest";
import { fails, isInvalid, ownersOf, ownWords, row, succeeds, withMetadata } from "./row.js";

export default [
  row("raises the version, and the generation with the spec", async ({ widgets }) => {
    const old = await widgets.given({ spec: { color: "red" } });
    const { metadata } = await succeeds(
      widgets.put({ ...old, spec: { color: "blue" } }),
      { metadata: { generation: 2 } },
      200,
    );
    expect(Number(metadata.resourceVersion)).toBeGreaterThan(Number(old.metadata.resourceVersion));
  }),
  row("leaves the generation alone for metadata", async ({ widgets }) => {
    const old = await widgets.given({ spec: {} });
    const metadata = { labels: { a: "b" }, annotations: { c: "d" }, generation: 9 };
    await succeeds(widgets.put(withMetadata(old, metadata)), { metadata: { generation: 1 } });
  }),
  row(
    "raises the generation for any other field, status too if it is no subresource",
    async ({ widgets, gizmos }) => {
      await succeeds(widgets.put({ ...(await widgets.given()), note: "x" }), {
        metadata: { generation: 2 },
      });
      await succeeds(gizmos.put({ ...(await gizmos.given()), status: { phase: "x" } }), {
        metadata: { generation: 2 },
      });
    },
  ),
  row("keeps the version when nothing changes", async ({ widgets, maps }) => {
    for (const [client, object] of [
      [widgets, { spec: {} }],
      [maps, { data: { k: "v" } }],
    ]) {
      const old = await client.given(object);
      expect(await succeeds(client.put(old, { fieldManager: "other" }))).toEqual(old);
    }
  }),
  row("keeps the version when pruning and defaulting undo the change", async ({ widgets }) => {
    const old = await widgets.given({ spec: {} });
    expect(await succeeds(widgets.put({ ...old, spec: { stray: 1 } }))).toEqual(old);
  }),
  row("refuses a stale version", async ({ widgets, maps }) => {
    for (const client of [widgets, maps]) {
      const old = await client.given();
      await client.merge({ metadata: { labels: { a: "b" } } });
      await fails(client.put(old), 409, "Conflict");
      await fails(client.put(old, { dryRun: "All" }), 409, "Conflict");
    }
  }),
  row("reports a conflict before an invalid value", async ({ widgets }) => {
    await widgets.given();
    await fails(
      widgets.put({ metadata: { resourceVersion: "1" }, spec: { color: "x" } }),
      409,
      "Conflict",
    );
  }),
  row("refuses a version that is no number", async ({ maps }) => {
    await maps.given();
    await fails(maps.put({ metadata: { resourceVersion: "x" } }), 500, undefined);
  }),
  row("needs a version for a custom resource", async ({ widgets }) => {
    await widgets.given();
    await isInvalid(widgets.put({}), "metadata.resourceVersion");
  }),
  row("overwrites a ConfigMap without a version", async ({ maps }) => {
    const { metadata } = await maps.given({ data: { a: "1" } });
    const updated = await succeeds(maps.put({ data: { b: "2" } }), {
      metadata: { uid: metadata.uid },
    });
    expect(updated.data).toEqual({ b: "2" });
  }),
  row("does not find a missing object", async ({ widgets, maps }) => {
    await fails(widgets.put({ metadata: { resourceVersion: "1" } }), 404, "NotFound");
    await fails(maps.put({}), 404, "NotFound");
  }),
  row(
    "takes a uid as a precondition",
    async ({ widgets }) => {
      await fails(
        widgets.put(withMetadata(await widgets.given(), { uid: "other" })),
        409,
        "Conflict",
      );
    },
    ownWords,
  ),
  row("does not find an object that has gone", async ({ widgets }) => {
    const old = await widgets.given();
    await widgets.delete();
    await fails(widgets.put(old), 404, "NotFound");
  }),
  row("refuses a name or namespace other than the path's", async ({ widgets }) => {
    const old = await widgets.given();
    await fails(widgets.put(withMetadata(old, { name: "b" }), { name: "a" }), 400, "BadRequest");
    await fails(
      widgets.put(withMetadata(old, { name: undefined }), { name: "a" }),
      400,
      "BadRequest",
    );
    await fails(widgets.put(withMetadata(old, { namespace: "default" })), 400, "BadRequest");
  }),
  row("ignores a new creationTimestamp", async ({ widgets }) => {
    const old = await widgets.given({ spec: {} });
    expect(
      await succeeds(widgets.put(withMetadata(old, { creationTimestamp: "2001-01-01T00:00:00Z" }))),
    ).toEqual(old);
  }),
  row("refuses a deletionTimestamp", async ({ widgets }) => {
    const marked = withMetadata(await widgets.given(), {
      deletionTimestamp: "2001-01-01T00:00:00Z",
      deletionGracePeriodSeconds: 1,
    });
    await isInvalid(
      widgets.put(marked),
      "metadata.deletionTimestamp",
      "metadata.deletionGracePeriodSeconds",
    );
  }),
  row("checks labels again", async ({ maps }) => {
    await isInvalid(
      maps.put(withMetadata(await maps.given(), { labels: { a: "-" } })),
      "metadata.labels",
    );
  }),
  row("stores nothing on a dry run", async ({ widgets }) => {
    const old = await widgets.given();
    const { resourceVersion } = old.metadata;
    await succeeds(widgets.put({ ...old, note: "x" }, { dryRun: "All" }), {
      metadata: { generation: 2, resourceVersion },
    });
    expect(await succeeds(widgets.get())).toEqual(old);
  }),
  row("gives the writer what it changed, and nobody what it removed", async ({ maps }) => {
    const old = await maps.given({ data: { a: "1", b: "1", c: "1" } }, { fieldManager: "first" });
    const updated = await succeeds(
      maps.put({ ...old, data: { a: "1", b: "2" } }, { fieldManager: "second" }),
    );
    expect(ownersOf(updated)).toEqual({
      first: { "f:data": { ".": {}, "f:a": {} } },
      second: { "f:data": { "f:b": {} } },
    });
  }),
  row("keeps managedFields that are left out, or malformed", async ({ widgets }) => {
    const old = await widgets.given({ spec: {} });
    for (const managedFields of [undefined, [], [{ manager: "x" }]]) {
      expect(await succeeds(widgets.put(withMetadata(old, { managedFields })))).toEqual(old);
    }
  }),
  row("clears managedFields for one empty entry, and then keeps none", async ({ widgets }) => {
    await widgets.given({ spec: {} });
    expect(ownersOf(await succeeds(widgets.merge({ metadata: { managedFields: [{}] } })))).toEqual(
      {},
    );
    expect(ownersOf(await succeeds(widgets.merge({ note: "x" })))).toEqual({});
  }),
  row("clears a built-in kind's managedFields for an empty list", async ({ maps }) => {
    const old = await maps.given({ data: { a: "1" } });
    expect(ownersOf(await succeeds(maps.put(withMetadata(old, { managedFields: [] }))))).toEqual(
      {},
    );
  }),
  row("takes managedFields that are rewritten", async ({ maps }) => {
    await maps.given({ data: { a: "1" } });
    const renamed = await succeeds(
      maps.json([{ op: "replace", path: "/metadata/managedFields/0/manager", value: "heir" }]),
    );
    expect(Object.keys(ownersOf(renamed))).toEqual(["heir"]);
  }),
  row("folds the oldest of more than ten updaters", async ({ maps }) => {
    await maps.given({ data: { b: "" } }, { fieldManager: "b" });
    for (const name of "cdefghijklm")
      await maps.merge({ data: { [name]: "" } }, { fieldManager: name });
    const owners = ownersOf(await succeeds(maps.get()));
    expect(Object.keys(owners)).toHaveLength(10);
    expect(Object.keys(owners["ancient-changes"]["f:data"])).toEqual([".", "f:b", "f:c", "f:d"]);
  }),
];
