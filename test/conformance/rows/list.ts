import { expect } from "vitest";
import { fails, isInvalid, namesOf, ownWords, row, succeeds } from "./row.js";

async function fill(client) {
  await client.given({ metadata: { name: "c" } });
  await client.given({
    metadata: { name: "a", labels: { team: "x", n: "5" } },
    spec: { color: "red", replicas: 2 },
  });
  await client.given({
    metadata: { name: "b", labels: { team: "y", n: "15" } },
    spec: { color: "blue" },
  });
}

const selections = [
  ["labelSelector", "team=x", "a"],
  ["labelSelector", "team!=x", "bc"],
  ["labelSelector", "team in (x, y),n==15", "b"],
  ["labelSelector", "team notin (y)", "ac"],
  ["labelSelector", "!team", "c"],
  ["labelSelector", "n>9", "b"],
  ["fieldSelector", "metadata.name=b", "b"],
  ["fieldSelector", "metadata.name!=b,metadata.namespace!=x\\,y", "ac"],
  ["fieldSelector", "spec.color==red", "a"],
  ["fieldSelector", "spec.color=", "c"],
  ["fieldSelector", "spec.replicas=2", "a"],
];

const as = (form) => ({ accept: `application/json;as=${form};g=meta.k8s.io;v=v1` });

export default [
  row("is in the order of names", async ({ widgets }) => {
    await fill(widgets);
    expect(
      namesOf(await succeeds(widgets.list(), { kind: "WidgetList", metadata: { continue: "" } })),
    ).toEqual(["a", "b", "c"]);
  }),
  row("gives a type to the items of custom resources only", async ({ maps, widgets }) => {
    await maps.given();
    await widgets.given();
    expect((await succeeds(maps.list())).items[0].kind).toBeUndefined();
    expect((await succeeds(widgets.list())).items[0].kind).toBe("Widget");
  }),
  row("is empty in a missing namespace", ({ client }) =>
    succeeds(client("widgets", "nowhere").list(), { items: [] }),
  ),
  row("spans namespaces", async ({ client, widgets, namespace }) => {
    const metadata = { name: namespace, labels: { row: namespace } };
    await widgets.given({ metadata });
    await client("widgets", "default").given({ metadata });
    const { items } = await succeeds(
      client("widgets", "").list({ labelSelector: `row=${namespace}` }),
    );
    expect(items.map((item) => item.metadata.namespace)).toEqual(["default", namespace]);
  }),
  row("is at the version asked for, under its own kind", async ({ gizmos, oldGizmos }) => {
    await gizmos.given({ spec: {} });
    const list = oldGizmos.list({ fieldSelector: `metadata.name=${gizmos.name}` });
    await succeeds(list, {
      kind: "GizmoCollection",
      items: [{ apiVersion: "test.example.com/v1beta1" }],
    });
  }),
  ...selections.map(([parameter, selector, names]) =>
    row(`selects by ${selector}`, async ({ widgets }) => {
      await fill(widgets);
      expect(namesOf(await succeeds(widgets.list({ [parameter]: selector }))).join("")).toBe(names);
    }),
  ),
  row("selects by a built-in kind's own fields", async ({ secrets }) => {
    await secrets.given();
    await secrets.given({ metadata: { name: "b" }, type: "example.com/x" });
    expect(namesOf(await succeeds(secrets.list({ fieldSelector: "type=Opaque" })))).toEqual(["a"]);
  }),
  row(
    "refuses a malformed selector",
    async ({ widgets }) => {
      for (const labelSelector of ["a in", "a=b=c", "-=a"])
        await fails(widgets.list({ labelSelector }), 400, "BadRequest");
      await fails(widgets.list({ fieldSelector: "metadata.name" }), 400, "BadRequest");
    },
    ownWords,
  ),
  row(
    "refuses a field that cannot be selected",
    async ({ widgets, gizmos, maps }) => {
      await fails(widgets.list({ fieldSelector: "spec.mode=auto" }), 400, "BadRequest");
      await fails(gizmos.list({ fieldSelector: "metadata.namespace=a" }), 400, "BadRequest");
      await fails(maps.list({ fieldSelector: "data.a=b" }), 400, "BadRequest");
    },
    ownWords,
  ),
  row("pages through one snapshot", async ({ widgets }) => {
    await fill(widgets);
    const { metadata } = await succeeds(widgets.list({ limit: 2 }), {
      metadata: { remainingItemCount: 1 },
    });
    await widgets.delete(undefined, { name: "c" });
    await widgets.given({ metadata: { name: "d" } });
    const rest = widgets.list({ limit: 2, continue: metadata.continue });
    expect(
      namesOf(
        await succeeds(rest, {
          metadata: { resourceVersion: metadata.resourceVersion, continue: "" },
        }),
      ),
    ).toEqual(["c"]);
  }),
  row("gives no token when the last page is full", async ({ maps }) => {
    await maps.given();
    expect((await succeeds(maps.list({ limit: 1 }))).metadata.continue).toBeUndefined();
  }),
  row("pages under a selector without a count", async ({ widgets }) => {
    await fill(widgets);
    const query = { limit: 2, labelSelector: "team" };
    const { metadata } = await succeeds(widgets.list(query));
    expect(metadata.remainingItemCount).toBeUndefined();
    await succeeds(widgets.list({ ...query, continue: metadata.continue }), { items: [] });
  }),
  row(
    "refuses a bad token, or one beside a version",
    async ({ widgets }) => {
      await fill(widgets);
      const { metadata } = await succeeds(widgets.list({ limit: 1 }));
      await fails(widgets.list({ continue: "x" }), 400, "BadRequest");
      await fails(
        widgets.list({ continue: metadata.continue, resourceVersion: metadata.resourceVersion }),
        400,
        "BadRequest",
      );
    },
    ownWords,
  ),
  row(
    "answers an expired token with a fresh one",
    async ({ widgets, compact }) => {
      await fill(widgets);
      const first = await succeeds(widgets.list({ limit: 1 }));
      await widgets.given({ metadata: { name: "d" } });
      await compact();
      const { metadata } = await fails(
        widgets.list({ continue: first.metadata.continue }),
        410,
        "Expired",
      );
      expect(namesOf(await succeeds(widgets.list({ continue: metadata.continue })))).toEqual([
        "b",
        "c",
        "d",
      ]);
    },
    ownWords,
  ),
  row("reads an exact version until it is compacted", async ({ maps, compact }) => {
    const { resourceVersion } = (await maps.given({ data: { a: "1" } })).metadata;
    await maps.merge({ data: { a: "2" } });
    const exact = { resourceVersion, resourceVersionMatch: "Exact" };
    await succeeds(maps.list(exact), { items: [{ data: { a: "1" } }] });
    await succeeds(maps.list({ resourceVersion }), { items: [{ data: { a: "2" } }] });
    await compact();
    await fails(maps.list(exact), 410, "Expired");
  }),
  row(
    "times out on a version to come",
    async ({ maps }) => {
      const { details } = await fails(
        maps.list({ resourceVersion: "9000000000000000" }),
        504,
        "Timeout",
      );
      expect(details.causes[0].reason).toBe("ResourceVersionTooLarge");
    },
    { compare: false },
  ),
  row("checks its options", async ({ maps }) => {
    await isInvalid(maps.list({ resourceVersionMatch: "Exact" }), "resourceVersionMatch");
    await isInvalid(
      maps.list({ resourceVersion: "1", resourceVersionMatch: "Near" }),
      "resourceVersionMatch",
    );
    await isInvalid(
      maps.list({ resourceVersion: "0", resourceVersionMatch: "Exact" }),
      "resourceVersionMatch",
    );
    await isInvalid(maps.list({ sendInitialEvents: true }), "sendInitialEvents");
    await fails(maps.list({ limit: "x" }), 400, "BadRequest");
    await fails(maps.list({ resourceVersion: "x" }), 400, "BadRequest");
  }),
  row("gives metadata only", async ({ widgets, maps }) => {
    for (const client of [widgets, maps]) {
      await succeeds(client.list({}, as("PartialObjectMetadataList")), { items: null });
      await client.given();
      await succeeds(client.list({}, as("PartialObjectMetadataList")), {
        items: [{ kind: "PartialObjectMetadata" }],
      });
      expect(Object.keys(await succeeds(client.get({}, as("PartialObjectMetadata"))))).toEqual([
        "kind",
        "apiVersion",
        "metadata",
      ]);
    }
  }),
  row(
    "refuses the wrong form of metadata",
    async ({ maps }) => {
      await maps.given();
      await fails(maps.list({}, as("PartialObjectMetadata")), 406, "NotAcceptable");
      await fails(maps.get({}, as("PartialObjectMetadataList")), 406, "NotAcceptable");
    },
    ownWords,
  ),
];
