import { expect } from "vitest";
import { fails, HOLD, isInvalid, namesOf, ownWords, row, succeeds } from "./row.js";

const held = async (client) => {
  await client.given({ metadata: HOLD });
  return succeeds(client.delete());
};

export default [
  row("answers with a Status that names the uid", async ({ widgets, maps }) => {
    for (const client of [widgets, maps]) {
      const { uid } = (await client.given()).metadata;
      await succeeds(client.delete(), { kind: "Status", status: "Success", details: { uid } });
      await fails(client.get(), 404, "NotFound");
    }
  }),
  row("does not find a missing object", ({ widgets }) => fails(widgets.delete(), 404, "NotFound")),
  row("gives the next object of the name another uid", async ({ maps }) => {
    const { uid } = (await maps.given()).metadata;
    await maps.delete();
    expect((await maps.given()).metadata.uid).not.toBe(uid);
  }),
  row("marks an object with a finalizer, and raises its generation", async ({ widgets }) => {
    const { metadata } = await held(widgets);
    expect(metadata).toMatchObject({
      deletionTimestamp: expect.any(String),
      deletionGracePeriodSeconds: 0,
      generation: 2,
    });
  }),
  row("changes nothing the second time", async ({ widgets }) => {
    const first = await held(widgets);
    expect(await succeeds(widgets.delete())).toEqual(first);
  }),
  row("removes the object with its last finalizer", async ({ widgets, maps }) => {
    for (const client of [widgets, maps]) {
      await held(client);
      await succeeds(client.merge({ metadata: { finalizers: null, labels: { a: "b" } } }), {
        metadata: { name: "a" },
      });
      await fails(client.get(), 404, "NotFound");
    }
  }),
  row("keeps the object when the finalizer goes in a dry run", async ({ widgets }) => {
    await held(widgets);
    await succeeds(widgets.merge({ metadata: { finalizers: null } }, { dryRun: "All" }));
    await succeeds(widgets.get(), { metadata: HOLD });
  }),
  row("lets a marked object change, but not lose its mark", async ({ widgets }) => {
    const { deletionTimestamp } = (await held(widgets)).metadata;
    const patch = {
      note: "x",
      metadata: { deletionTimestamp: null, deletionGracePeriodSeconds: null },
    };
    await succeeds(widgets.merge(patch), { note: "x", metadata: { deletionTimestamp } });
  }),
  row("refuses a new finalizer on a marked object", async ({ widgets }) => {
    await held(widgets);
    await isInvalid(
      widgets.merge({ metadata: { finalizers: ["example.com/late"] } }),
      "metadata.finalizers",
    );
  }),
  row("checks the uid", async ({ widgets }) => {
    const { uid } = (await widgets.given()).metadata;
    await fails(widgets.delete({ preconditions: { uid: "other" } }), 409, "Conflict");
    await succeeds(widgets.delete({ preconditions: { uid } }));
  }),
  row(
    "checks the version",
    async ({ maps }) => {
      const { resourceVersion } = (await maps.given()).metadata;
      await fails(maps.delete({ preconditions: { resourceVersion: "1" } }), 409, "Conflict");
      await succeeds(maps.delete({ preconditions: { resourceVersion } }));
    },
    ownWords,
  ),
  row("deletes nothing on a dry run", async ({ widgets, maps }) => {
    await maps.given();
    await succeeds(maps.delete({ dryRun: ["All"] }), { status: "Success" });
    await succeeds(maps.delete(undefined, { dryRun: "All" }), { status: "Success" });
    const old = await widgets.given({ metadata: HOLD });
    await succeeds(widgets.delete({ dryRun: ["All"] }), {
      metadata: { deletionGracePeriodSeconds: 0 },
    });
    expect(await succeeds(widgets.get())).toEqual(old);
  }),
  row("ignores parameters beside a body", async ({ maps }) => {
    await maps.given();
    await maps.delete({}, { dryRun: "All" });
    await fails(maps.get(), 404, "NotFound");
  }),
  row("ignores a grace period for kinds without one", async ({ maps }) => {
    await maps.given();
    await succeeds(maps.delete({ gracePeriodSeconds: 30 }), { status: "Success" });
  }),
  ...Object.entries({ Foreground: "foregroundDeletion", Orphan: "orphan" }).map(
    ([propagationPolicy, finalizer]) =>
      row(
        `turns ${propagationPolicy} into a finalizer, which Background takes off`,
        async ({ widgets }) => {
          await widgets.given();
          await succeeds(widgets.delete({ propagationPolicy }), {
            metadata: { finalizers: [finalizer] },
          });
          await succeeds(widgets.delete(), { metadata: { finalizers: [finalizer] } });
          await succeeds(widgets.delete({ propagationPolicy: "Background" }), {
            status: "Success",
          });
        },
      ),
  ),
  row("checks its options", async ({ maps }) => {
    await maps.given();
    await isInvalid(maps.delete({ propagationPolicy: "Later" }), "propagationPolicy");
    await isInvalid(
      maps.delete({ propagationPolicy: "Orphan", orphanDependents: true }),
      "propagationPolicy",
    );
    await isInvalid(maps.delete({ dryRun: ["Some"] }), "dryRun");
  }),
  row("deletes what a selector selects, and lists it", async ({ widgets, maps }) => {
    for (const client of [widgets, maps]) {
      await client.given({ metadata: { name: "a", labels: { go: "" } } });
      await client.given({ metadata: { name: "b", labels: { go: "" }, ...HOLD } });
      await client.given({ metadata: { name: "c" } });
      expect(namesOf(await succeeds(client.deleteAll({ labelSelector: "go" })))).toEqual([
        "a",
        "b",
      ]);
      expect(namesOf(await succeeds(client.list()))).toEqual(["b", "c"]);
    }
  }),
  row("deletes no collection on a dry run", async ({ maps }) => {
    await maps.given();
    await maps.deleteAll({}, { dryRun: ["All"] });
    await succeeds(maps.get());
  }),
  row("deletes no more of a collection than the limit", async ({ maps }) => {
    for (const name of "abc") await maps.given({ metadata: { name } });
    await maps.deleteAll({ limit: 2 });
    expect(namesOf(await succeeds(maps.list()))).toEqual(["c"]);
  }),
  row("deletes no collection across namespaces", ({ client }) =>
    fails(client("configmaps", "").deleteAll({ labelSelector: "none" }), 405, "MethodNotAllowed"),
  ),
  row("a dry run that lifts the last finalizer answers with a blank object", async (api) => {
    const metadata = { finalizers: ["orphan"] };
    for (const client of [api.maps, api.blobs]) {
      const { kind } = await client.given({ metadata });
      await succeeds(client.delete({ propagationPolicy: "Background", dryRun: ["All"] }), { kind });
    }
  }),
];
