import { expect } from "vitest";
import { HOLD, isInvalid, row, succeeds } from "./row.js";

const summary = (events) =>
  events.map(({ type, object }) => `${type} ${object.metadata.name ?? ""}`.trim());

async function fromNow(client, query, headers) {
  const { resourceVersion } = (await succeeds(client.list({ labelSelector: "nothing" }))).metadata;
  return client.watch({ resourceVersion, ...query }, headers);
}

const streaming = {
  sendInitialEvents: true,
  resourceVersionMatch: "NotOlderThan",
  allowWatchBookmarks: true,
};
const label = (value) => ({ metadata: { labels: { team: value } } });

export default [
  row("reports writes in order, with rising versions", async ({ maps }) => {
    const watch = await fromNow(maps);
    await maps.given();
    await maps.merge({ data: { a: "1" } });
    await maps.delete();
    const events = await watch.take(3);
    expect(summary(events)).toEqual(["ADDED a", "MODIFIED a", "DELETED a"]);
    const [a, b, c] = events.map(({ object }) => Number(object.metadata.resourceVersion));
    expect(a < b && b < c).toBe(true);
  }),
  row("replays what came after a version", async ({ widgets }) => {
    const { resourceVersion } = (await widgets.given()).metadata;
    await widgets.merge({ note: "x" });
    await widgets.delete();
    expect(summary(await (await widgets.watch({ resourceVersion })).take(2))).toEqual([
      "MODIFIED a",
      "DELETED a",
    ]);
  }),
  ...[undefined, "0"].map((resourceVersion) =>
    row(`opens with what exists at version ${resourceVersion}`, async ({ widgets }) => {
      await widgets.given({ metadata: { name: "b" } });
      await widgets.given();
      await widgets.merge({ note: "x" });
      expect(summary(await (await widgets.watch({ resourceVersion })).take(2))).toEqual([
        "ADDED a",
        "ADDED b",
      ]);
    }),
  ),
  row(
    "is silent on no-ops, dry runs, failures and other places",
    async ({ widgets, client, maps, namespace }) => {
      const old = await widgets.given();
      const watch = await fromNow(widgets);
      await widgets.put(old);
      await widgets.merge({ note: "x" }, { dryRun: "All" });
      await widgets.merge({ note: 1 });
      await maps.given();
      await client("widgets", "default").given({ metadata: { name: namespace } });
      await widgets.delete();
      expect(summary(await watch.take(1))).toEqual(["DELETED a"]);
    },
  ),
  row("sees objects enter and leave a label selector", async ({ widgets }) => {
    await widgets.given();
    const watch = await fromNow(widgets, { labelSelector: "team=x" });
    await widgets.merge(label("x"));
    const { resourceVersion } = (await succeeds(widgets.merge(label("y")))).metadata;
    expect(await watch.take(2)).toMatchObject([
      { type: "ADDED" },
      { type: "DELETED", object: { metadata: { labels: { team: "x" }, resourceVersion } } },
    ]);
  }),
  row("sees objects enter and leave a field selector", async ({ widgets }) => {
    const watch = await fromNow(widgets, { fieldSelector: "spec.color=red" });
    await widgets.given({ metadata: { name: "b" }, spec: { color: "blue" } });
    await widgets.given({ spec: { color: "red" } });
    await widgets.merge({ spec: { color: "blue" } });
    expect(summary(await watch.take(2))).toEqual(["ADDED a", "DELETED a"]);
  }),
  row("sees a finalized object go with its finalizer still on", async ({ widgets }) => {
    await widgets.given({ metadata: HOLD });
    const watch = await fromNow(widgets);
    await widgets.delete();
    await widgets.merge({ metadata: { finalizers: null } });
    expect(await watch.take(2)).toMatchObject([
      { type: "MODIFIED" },
      { type: "DELETED", object: { metadata: HOLD } },
    ]);
  }),
  row("sees no change before a delete that takes the last finalizer off", async ({ widgets }) => {
    await widgets.given({ metadata: { finalizers: ["orphan"] } });
    const watch = await fromNow(widgets);
    await widgets.delete({ propagationPolicy: "Background" });
    expect(summary(await watch.take(1))).toEqual(["DELETED a"]);
  }),
  row("converts to its own version", async ({ gizmos, oldGizmos }) => {
    const watch = await fromNow(oldGizmos);
    await gizmos.given({ spec: { tier: "gold" } });
    const [{ object }] = await watch.take(1);
    expect([object.apiVersion, object.spec]).toEqual(["test.example.com/v1beta1", {}]);
  }),
  row("gives metadata only", async ({ maps }) => {
    const watch = await fromNow(
      maps,
      {},
      { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1" },
    );
    await maps.given({ data: { a: "1" } });
    expect(await watch.take(1)).toMatchObject([{ object: { kind: "PartialObjectMetadata" } }]);
  }),
  row("streams a list, then a marker", async ({ widgets, maps }) => {
    for (const client of [widgets, maps]) {
      await client.given();
      const events = await (await client.watch(streaming)).take(2);
      expect(summary(events)).toEqual(["ADDED a", "BOOKMARK"]);
      expect(events[1].object.metadata.annotations).toEqual({
        "k8s.io/initial-events-end": "true",
      });
    }
  }),
  row("marks the end of a plain watch's opening too", async ({ maps }) => {
    expect(summary(await (await maps.watch({ allowWatchBookmarks: true })).take(1))).toEqual([
      "BOOKMARK",
    ]);
  }),
  row("sends no marker without bookmarks, and ends at its timeout", async ({ maps }) => {
    await maps.given();
    const watch = await maps.watch({ ...streaming, allowWatchBookmarks: false, timeoutSeconds: 1 });
    expect(summary(await watch.take(2))).toEqual(["ADDED a"]);
  }),
  row("checks its options", async ({ maps }) => {
    await isInvalid(maps.list({ watch: true, sendInitialEvents: true }), "resourceVersionMatch");
    await isInvalid(
      maps.list({ watch: true, resourceVersion: "1", resourceVersionMatch: "Exact" }),
      "resourceVersionMatch",
    );
  }),
  row(
    "ends with a 410 when its version is compacted",
    async ({ maps, compact }) => {
      const { resourceVersion } = (await maps.given()).metadata;
      await maps.merge(label("x"));
      await maps.merge(label("y"));
      await compact();
      expect(await (await maps.watch({ resourceVersion })).take(2)).toMatchObject([
        { type: "ERROR", object: { code: 410, reason: "Expired" } },
      ]);
    },
    { wording: false },
  ),
];
