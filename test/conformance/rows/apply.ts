import { expect } from "vitest";
import {
  container,
  deployment,
  fails,
  HOLD,
  isInvalid,
  ownersOf,
  ownWords,
  row,
  specOf,
  succeeds,
} from "./row.js";

async function conflictsOn(request, ...fields) {
  const { details } = await fails(request, 409, "Conflict");
  expect(details.causes.map(({ field }) => field).sort()).toEqual(fields);
}

const ports = (...numbers) => ({ spec: { ports: numbers.map((port) => ({ port })) } });

export default [
  row("creates, and then updates", async ({ widgets }) => {
    await succeeds(widgets.apply("m", { note: "x" }), { metadata: { generation: 1 } }, 201);
    await succeeds(widgets.apply("m", { note: "y" }), { metadata: { generation: 2 } }, 200);
  }),
  row("changes nothing the second time", async ({ widgets, deployments }) => {
    for (const [client, object] of [
      [widgets, ports(1)],
      [deployments, deployment()],
    ]) {
      const first = await succeeds(client.apply("m", object));
      expect(await succeeds(client.apply("m", object))).toEqual(first);
    }
  }),
  row("owns what it sent, and no defaults", async ({ widgets }) => {
    const spec = {
      args: ["a"],
      tags: ["<t>"],
      selector: { a: "b" },
      pools: { p: {} },
      ...ports(80).spec,
    };
    expect(ownersOf(await succeeds(widgets.apply("m", { spec }))).m["f:spec"]).toEqual({
      "f:args": {},
      "f:tags": { 'v:"\\u003ct\\u003e"': {} },
      "f:selector": {},
      "f:pools": { "f:p": {} },
      "f:ports": { 'k:{"port":80,"protocol":"TCP"}': { ".": {}, "f:port": {} } },
    });
  }),
  row("removes a field that it no longer sends", async ({ widgets }) => {
    await widgets.apply("m", {
      spec: { color: "red", mode: "manual", limits: { burst: { seconds: 1 } }, replicas: 1 },
    });
    expect(await specOf(widgets.apply("m", { spec: { replicas: 1 } }))).toEqual({
      replicas: 1,
      mode: "auto",
    });
  }),
  row("removes a parent with its last field, defaults and all", async ({ widgets }) => {
    await widgets.apply("m", { spec: { color: "red" } });
    const emptied = await succeeds(widgets.apply("m", {}));
    expect([emptied.spec, ownersOf(emptied)]).toEqual([undefined, {}]);
  }),
  row("keeps a dropped field that another manager shares", async ({ widgets }) => {
    await widgets.apply("m", { note: "x" });
    await widgets.apply("n", { note: "x" });
    await succeeds(widgets.apply("m", {}), { note: "x" });
    expect((await succeeds(widgets.apply("n", {}))).note).toBeUndefined();
  }),
  row("conflicts with another applier", async ({ widgets }) => {
    await widgets.apply("m", { note: "x" });
    await conflictsOn(widgets.apply("n", { note: "y" }), ".note");
  }),
  row("conflicts with an updater, even of the same name", async ({ maps }) => {
    await maps.given({ data: { a: "1" } }, { fieldManager: "m" });
    await conflictsOn(maps.apply("m", { data: { a: "2" } }), ".data.a");
  }),
  row("names every conflict", async ({ widgets }) => {
    await widgets.apply("m", { note: "x", spec: { ports: [{ port: 1, name: "x" }] } });
    await widgets.merge({ spec: { color: "red" } }, { fieldManager: "n" });
    const request = widgets.apply("o", {
      note: "y",
      spec: { color: "blue", ports: [{ port: 1, name: "y" }] },
    });
    await conflictsOn(request, ".note", ".spec.color", '.spec.ports[port=1,protocol="TCP"].name');
    expect((await request).body.message).toBe(
      'Apply failed with 3 conflicts: conflicts with "m":\n- .note\n- .spec.ports[port=1,protocol="TCP"].name\nconflicts with "n" using test.example.com/v1:\n- .spec.color',
    );
  }),
  row("takes a field by force", async ({ widgets }) => {
    await widgets.apply("m", { note: "x" });
    expect(ownersOf(await succeeds(widgets.apply("n", { note: "y" }, { force: true })))).toEqual({
      n: { "f:note": {} },
    });
  }),
  row("loses a field to an update", async ({ widgets }) => {
    await widgets.apply("m", { note: "x" });
    await widgets.merge({ note: "y" });
    await succeeds(widgets.apply("m", {}), { note: "y" });
  }),
  row("merges keyed lists, in the applied order", async ({ widgets }) => {
    await widgets.apply("m", ports(1, 2, 3));
    await widgets.apply("n", ports(4));
    const spec = await specOf(widgets.apply("m", ports(3, 5, 1)));
    expect(spec.ports.map(({ port }) => port)).toEqual([3, 4, 5, 1]);
  }),
  row("replaces items that repeat a key", async ({ maps }) => {
    const owners = (...pairs) => ({
      metadata: {
        ownerReferences: pairs.map(([uid, name]) => ({ apiVersion: "v1", kind: "Pod", uid, name })),
      },
    });
    await maps.given(owners("ax", "ay", "bx"));
    await succeeds(maps.apply("m", owners("az", "cz"), { force: true }), owners("az", "cz", "bx"));
  }),
  row("merges sets", async ({ widgets }) => {
    await widgets.apply("m", { metadata: HOLD, spec: { tags: ["a", "b"] } });
    await widgets.apply("n", {
      metadata: { finalizers: ["example.com/more"] },
      spec: { tags: ["b", "c"] },
    });
    await succeeds(widgets.apply("m", {}), {
      metadata: { finalizers: ["example.com/more"] },
      spec: { tags: ["b", "c"] },
    });
  }),
  row("treats atomic lists and maps as one value", async ({ widgets }) => {
    await widgets.apply("m", { spec: { args: ["a"], selector: { a: "1" } } });
    await conflictsOn(
      widgets.apply("n", { spec: { args: ["b"], selector: { b: "1" } } }),
      ".spec.args",
      ".spec.selector",
    );
  }),
  row("removes an item along with what an updater added to it", async ({ widgets }) => {
    await widgets.apply("m", ports(1, 2));
    await widgets.json([{ op: "add", path: "/spec/ports/0/name", value: "x" }]);
    expect((await specOf(widgets.apply("m", ports(2)))).ports).toEqual([
      { port: 2, protocol: "TCP" },
    ]);
  }),
  row("merges unknown objects by field, and unknown lists whole", async ({ blobs }) => {
    await blobs.apply("m", { spec: { a: { x: 1 }, list: [1] } });
    await succeeds(blobs.apply("n", { spec: { a: { y: 2 } } }), { spec: { a: { x: 1, y: 2 } } });
    await conflictsOn(blobs.apply("n", { spec: { list: [2] } }), ".spec.list");
  }),
  row("leaves a null where it empties an object that is still owned", async ({ widgets }) => {
    await widgets.apply("m", { spec: { limits: { cpu: 1 } } });
    await isInvalid(widgets.apply("m", { spec: { limits: {} } }), "spec.limits");
  }),
  row("refuses a null that the schema forbids", async ({ widgets }) => {
    await isInvalid(widgets.apply("m", { spec: { color: null } }), "spec.color");
    await succeeds(widgets.apply("m", { spec: { maybe: null, mode: null } }), {
      spec: { maybe: null, mode: "auto" },
    });
  }),
  row("gives an object without owners to before-first-apply", async ({ maps }) => {
    await maps.given({ data: { a: "1" } });
    await maps.merge({ metadata: { managedFields: [{}] } });
    await conflictsOn(maps.apply("m", { data: { a: "2" } }), ".data.a");
    expect(Object.keys(ownersOf(await succeeds(maps.apply("m", { data: { b: "2" } }))))).toEqual([
      "m",
      "before-first-apply",
    ]);
  }),
  row("owns a container's fields by key", async ({ deployments }) => {
    await deployments.apply(
      "m",
      deployment({}, { containers: [container("main", { ports: [{ containerPort: 80 }] })] }),
    );
    const containers = [{ name: "main", image: "other" }];
    await conflictsOn(
      deployments.apply("n", { spec: { template: { spec: { containers } } } }),
      '.spec.template.spec.containers[name="main"].image',
    );
  }),
  row("owns an owner reference whole", async ({ widgets }) => {
    const ownerReferences = [{ apiVersion: "v1", kind: "Pod", name: "p", uid: "u" }];
    const { m } = ownersOf(await succeeds(widgets.apply("m", { metadata: { ownerReferences } })));
    expect(m).toEqual({ "f:metadata": { "f:ownerReferences": { 'k:{"uid":"u"}': {} } } });
  }),
  row("stays one manager across versions", async ({ gizmos, oldGizmos }) => {
    await gizmos.apply("m", { spec: { size: 1, label: "x" } });
    const applied = await succeeds(oldGizmos.apply("m", { spec: { size: 1 } }));
    expect([applied.spec.label, applied.metadata.managedFields.length]).toEqual([undefined, 1]);
  }),
  row("fails on a field that an owner's version lacks", async ({ gizmos, oldGizmos }) => {
    await oldGizmos.apply("m", { spec: { size: 1 } });
    await fails(gizmos.apply("n", { spec: { label: "x" } }), 500, undefined);
  }),
  row("needs a fieldManager", ({ widgets }) =>
    isInvalid(widgets.apply(undefined, {}), "fieldManager"),
  ),
  row("needs the right apiVersion and kind", async ({ widgets, maps }) => {
    await fails(widgets.apply("m", { kind: undefined }), 400, "BadRequest");
    await fails(maps.apply("m", { apiVersion: undefined }), 400, "BadRequest");
    await fails(maps.apply("m", { kind: "Secret" }), 400, "BadRequest");
  }),
  row("needs the path's name, unless the object exists", async ({ maps }) => {
    await fails(maps.apply("m", { metadata: { name: undefined } }), 400, "BadRequest");
    await maps.given();
    await succeeds(maps.apply("m", { metadata: { name: undefined } }));
    await fails(maps.apply("m", { metadata: { name: "b" } }, { name: "a" }), 400, "BadRequest");
  }),
  row("refuses managedFields", async ({ maps }) => {
    await fails(maps.apply("m", await maps.given({ data: { a: "1" } })), 400, "BadRequest");
  }),
  row("refuses an unknown field with a 500", async ({ widgets, maps }) => {
    await fails(
      widgets.apply("m", { spec: { stray: 1 } }, { fieldValidation: "Ignore" }),
      500,
      undefined,
    );
    await fails(maps.apply("m", { metadata: { stray: 1 } }), 500, undefined);
  }),
  row("refuses a repeated or missing key with a 500", async ({ widgets }) => {
    await fails(widgets.apply("m", ports(1, 1)), 500, undefined);
    await fails(widgets.apply("m", { spec: { tags: ["a", "a"] } }), 500, undefined);
    await fails(
      widgets.apply("m", { status: { conditions: [{ status: "True" }] } }),
      500,
      undefined,
    );
  }),
  row(
    "refuses a wrong type with a 500",
    async ({ widgets, deployments }) => {
      await fails(widgets.apply("m", { spec: { replicas: "1" } }), 500, undefined);
      await fails(deployments.apply("m", deployment({ replicas: 1.5 })), 500, undefined);
    },
    ownWords,
  ),
  row("validates the result", ({ widgets }) =>
    isInvalid(widgets.apply("m", { spec: { color: "pink" } }), "spec.color"),
  ),
  row("takes a version as a precondition", async ({ widgets }) => {
    await succeeds(widgets.apply("m", { metadata: { resourceVersion: "1" } }), {}, 201);
    await fails(widgets.apply("m", { metadata: { resourceVersion: "1" } }), 409, "Conflict");
  }),
  row("does not create when given a uid, or change one", async ({ widgets }) => {
    await fails(widgets.apply("m", { metadata: { uid: "u" } }), 409, "Conflict");
    await widgets.given();
    await isInvalid(widgets.apply("m", { metadata: { uid: "u" } }), "metadata.uid");
  }),
  row("stores nothing on a dry run", async ({ widgets }) => {
    await succeeds(widgets.apply("m", { note: "x" }, { dryRun: "All" }), { note: "x" }, 201);
    await fails(widgets.get(), 404, "NotFound");
  }),
  row("takes YAML", ({ send, maps }) => {
    const body = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nimmutable: yes";
    return succeeds(
      send(
        "PATCH",
        `${maps.path}/a`,
        body,
        { fieldManager: "m" },
        { "content-type": "application/apply-patch+yaml" },
      ),
      { immutable: true },
    );
  }),
  row("ends a deletion by dropping its finalizer", async ({ widgets }) => {
    await widgets.apply("m", { metadata: HOLD });
    await widgets.delete();
    await succeeds(widgets.apply("m", {}));
    await fails(widgets.get(), 404, "NotFound");
  }),
  row("an apply that creates keeps a deletionTimestamp", async ({ blobs }) => {
    const metadata = { deletionTimestamp: "2020-01-01T00:00:00Z" };
    await succeeds(blobs.apply("one", { metadata }), { metadata }, 201);
  }),
  row("an apply that empties the status leaves a null, which is refused", async ({ widgets }) => {
    await widgets.given({ spec: {} });
    await succeeds(widgets.apply("one", { status: null }, { sub: "status" }));
    await succeeds(widgets.apply("one", { status: { replicas: 1 } }, { sub: "status" }));
    await fails(widgets.apply("one", { status: {} }, { sub: "status" }), 422, "Invalid");
  }),
];
