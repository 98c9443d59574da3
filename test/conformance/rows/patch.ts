import { expect } from "vitest";
import { container, deployment, fails, isInvalid, ownWords, row, specOf, succeeds } from "./row.js";

const start = { list: [1, 2, 3], map: { a: 1, "b/~": 2 }, nil: null };

const jsonPatches = [
  [
    "adds at an index and at the end",
    [
      { op: "add", path: "/list/1", value: 9 },
      { op: "add", path: "/list/-", value: 8 },
    ],
    { list: [1, 9, 2, 3, 8] },
  ],
  [
    "counts negative indexes from the end",
    [
      { op: "remove", path: "/list/-1" },
      { op: "add", path: "/list/-1", value: 7 },
    ],
    { list: [1, 2, 7] },
  ],
  [
    "unescapes a pointer",
    [{ op: "replace", path: "/map/b~1~0", value: 5 }],
    { map: { a: 1, "b/~": 5 } },
  ],
  [
    "moves and copies",
    [
      { op: "move", from: "/list/0", path: "/list/2" },
      { op: "copy", from: "/list", path: "/map" },
    ],
    { list: [2, 3, 1], map: [2, 3, 1] },
  ],
  ["replaces a missing field", [{ op: "replace", path: "/added", value: 1 }], { added: 1 }],
  [
    "tests for null, present or absent",
    [
      { op: "test", path: "/nil", value: null },
      { op: "test", path: "/absent", value: null },
    ],
    {},
  ],
  ["removes a null", [{ op: "remove", path: "/nil" }], { nil: undefined }],
  [
    "refuses a failed test",
    [
      { op: "add", path: "/x", value: 1 },
      { op: "test", path: "/map/a", value: 2 },
    ],
  ],
  ["refuses to add below a missing parent", [{ op: "add", path: "/absent/a", value: 1 }]],
  ["refuses to remove a missing field", [{ op: "remove", path: "/absent" }]],
  ["refuses an index past the end", [{ op: "add", path: "/list/4", value: 1 }]],
  ["refuses to replace past the end", [{ op: "replace", path: "/list/3", value: 1 }]],
  ["refuses an unknown operation", [{ op: "merge", path: "/map", value: {} }]],
];

const podPatch = (spec) => ({ spec: { template: { spec } } });
const env = (...names) => names.map((name) => ({ name, value: "1" }));
const inMain = (fields) => podPatch({ containers: [{ name: "main", ...fields }] });

const strategicPatches = [
  ["merges items by key", inMain({ env: [{ name: "B", value: "2" }] }), "A=1 B=2 C=1"],
  ["puts new items first", inMain({ env: env("N") }), "N=1 A=1 B=1 C=1"],
  ["orders the items that it names", inMain({ env: env("C", "N", "A") }), "B=1 C=1 N=1 A=1"],
  ["deletes an item", inMain({ env: [{ name: "B", $patch: "delete" }] }), "A=1 C=1"],
  ["replaces a list", inMain({ env: [...env("N"), { $patch: "replace" }] }), "N=1"],
  [
    "follows $setElementOrder",
    inMain({
      "$setElementOrder/env": [{ name: "C" }, { name: "N" }, { name: "A" }],
      env: env("N"),
    }),
    "B=1 C=1 N=1 A=1",
  ],
  ["removes a list with null", inMain({ env: null }), undefined],
];

export default [
  row("merge: sets fields, removes nulls and replaces lists", async ({ widgets }) => {
    await widgets.given({ spec: { env: { a: "1", b: "2" }, tags: ["x"] } });
    const spec = await specOf(widgets.merge({ spec: { env: { a: null, c: "3" }, tags: ["y"] } }));
    expect(spec).toEqual({ env: { b: "2", c: "3" }, tags: ["y"], mode: "auto" });
  }),
  row("merge: drops nulls from what is new, in lists too", async ({ blobs }) => {
    await blobs.given({ spec: { old: 1, list: [] } });
    const value = { a: null, b: [null, { c: null }] };
    const spec = await specOf(blobs.merge({ spec: { old: value, added: value, list: [value] } }));
    expect(spec.added).toEqual({ b: [null, {}] });
  }),
  row("merge: defaults a removed field again", async ({ widgets }) => {
    await widgets.given({ spec: { mode: "manual" } });
    await succeeds(widgets.merge({ spec: { mode: null } }), { spec: { mode: "auto" } });
  }),
  row("merge: changes nothing when empty", async ({ widgets }) => {
    const old = await widgets.given({ spec: {} });
    expect(await succeeds(widgets.merge({}))).toEqual(old);
  }),
  row("merge: takes a version as a precondition", async ({ widgets }) => {
    const { resourceVersion } = (await widgets.given()).metadata;
    await succeeds(widgets.merge({ metadata: { resourceVersion }, note: "x" }));
    await fails(widgets.merge({ metadata: { resourceVersion }, note: "y" }), 409, "Conflict");
  }),
  row("merge: needs the version left in a custom resource", async ({ widgets }) => {
    await widgets.given();
    await isInvalid(
      widgets.merge({ metadata: { resourceVersion: null } }),
      "metadata.resourceVersion",
    );
  }),
  row("merge: refuses another uid", async ({ widgets }) => {
    await widgets.given();
    await isInvalid(widgets.merge({ metadata: { uid: "other" } }), "metadata.uid");
  }),
  row(
    "merge: refuses another name, namespace, version or kind",
    async ({ widgets }) => {
      await widgets.given();
      await fails(widgets.merge({ metadata: { name: "b" } }), 400, "BadRequest");
      await fails(widgets.merge({ metadata: { namespace: "default" } }), 400, "BadRequest");
      await isInvalid(widgets.merge({ apiVersion: "test.example.com/v9" }), "apiVersion");
      await isInvalid(widgets.merge({ kind: "Gadget" }), "kind");
    },
    ownWords,
  ),
  row(
    "merge: refuses a value of the wrong Go type",
    async ({ maps }) => {
      await maps.given();
      await isInvalid(maps.merge({ data: { a: 1 } }), "patch");
    },
    ownWords,
  ),
  row(
    "merge: warns of unknown fields, or refuses them when strict",
    async ({ widgets, maps }) => {
      for (const client of [widgets, maps]) {
        await client.given();
        expect((await client.merge({ stray: 1 })).warnings).toEqual([
          '299 - "unknown field \\"stray\\""',
        ]);
        await isInvalid(client.merge({ stray: 1 }, { fieldValidation: "Strict" }), "patch");
      }
    },
    ownWords,
  ),
  row(
    "refuses a patch of the wrong form",
    async ({ maps }) => {
      await maps.given();
      await fails(maps.merge([]), 400, "BadRequest");
      await fails(maps.json({}), 400, "BadRequest");
      await fails(maps.strategic([]), 400, "BadRequest");
    },
    ownWords,
  ),
  row("does not find a missing object", ({ widgets }) => fails(widgets.merge({}), 404, "NotFound")),
  row("stores nothing on a dry run", async ({ maps }) => {
    const old = await maps.given();
    await succeeds(maps.merge({ data: { a: "1" } }, { dryRun: "All" }), { data: { a: "1" } });
    expect(await succeeds(maps.get())).toEqual(old);
  }),
  row("refuses force", async ({ maps }) => {
    await maps.given();
    await isInvalid(maps.merge({}, { force: "false" }), "force");
  }),
  row("refuses plain JSON", ({ send, widgets }) =>
    fails(send("PATCH", `${widgets.path}/a`, {}), 415, "UnsupportedMediaType"),
  ),
  ...jsonPatches.map(([what, operations, changes]) =>
    row(`json: ${what}`, async ({ blobs }) => {
      await blobs.given({ spec: start });
      const request = blobs.json(
        operations.map(({ path, from, ...rest }) => ({
          ...rest,
          path: `/spec${path}`,
          from: from && `/spec${from}`,
        })),
      );
      if (!changes) await isInvalid(request);
      expect(await specOf(changes ? request : blobs.get())).toEqual({ ...start, ...changes });
    }),
  ),
  row("strategic: is not for custom resources", async ({ widgets }) => {
    await widgets.given();
    await fails(widgets.strategic({}), 415, "UnsupportedMediaType");
  }),
  ...strategicPatches.map(([what, patch, expected]) =>
    row(`strategic: ${what}`, async ({ deployments }) => {
      await deployments.given(
        deployment(
          {},
          { containers: [container("side"), container("main", { env: env("A", "B", "C") })] },
        ),
      );
      const { containers } = (await specOf(deployments.strategic(patch))).template.spec;
      expect(containers[1].env?.map(({ name, value }) => `${name}=${value}`).join(" ")).toBe(
        expected,
      );
    }),
  ),
  row(
    "strategic: needs an item's merge key",
    async ({ deployments }) => {
      await deployments.given(deployment());
      await fails(
        deployments.strategic(podPatch({ containers: [{ image: "x" }] })),
        500,
        undefined,
      );
    },
    ownWords,
  ),
  row("strategic: replaces a list without a merge key", async ({ deployments }) => {
    await deployments.given(deployment({}, { containers: [container("main", { args: ["a"] })] }));
    expect(
      (await specOf(deployments.strategic(inMain({ args: ["b"] })))).template.spec.containers[0]
        .args,
    ).toEqual(["b"]);
  }),
  row("strategic: merges finalizers, and deletes from them", async ({ maps }) => {
    await maps.given({ metadata: { finalizers: ["x.io/a", "x.io/b"] } });
    const patch = {
      metadata: { finalizers: ["x.io/c"], "$deleteFromPrimitiveList/finalizers": ["x.io/a"] },
    };
    await succeeds(maps.strategic(patch), { metadata: { finalizers: ["x.io/c", "x.io/b"] } });
  }),
  row("strategic: replaces or empties a map", async ({ maps }) => {
    await maps.given({ data: { a: "1" } });
    expect((await succeeds(maps.strategic({ data: { $patch: "replace", b: "2" } }))).data).toEqual({
      b: "2",
    });
    expect((await succeeds(maps.strategic({ data: { $patch: "delete" } }))).data).toBeUndefined();
    expect(
      (await succeeds(maps.strategic({ data: { $patch: "replace", c: "3" } }))).data,
    ).toBeUndefined();
  }),
  row("strategic: keeps only $retainKeys", async ({ deployments }) => {
    await deployments.given(
      deployment({
        strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: "5%" } },
      }),
    );
    const strategy = { $retainKeys: ["type"], type: "Recreate" };
    expect((await specOf(deployments.strategic({ spec: { strategy } }))).strategy).toEqual({
      type: "Recreate",
    });
    await fails(
      deployments.strategic({ spec: { strategy: { ...strategy, $retainKeys: [] } } }),
      400,
      "BadRequest",
    );
  }),
];
