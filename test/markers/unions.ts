import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { sampleOf } from "../../generator/scaffold/sample.js";
import { compile, compilers } from "../generator/compiler.js";
import { workspace } from "../generator/support.js";
import { root } from "../support/paths.js";
import { crdsIn } from "./support.js";

const FOLDER = join(root, "test/markers/fixtures/unions");
const group = "unions.example.com";
const resource = { group, version: "v1", kind: "Store", plural: "stores", scope: "Namespaced" };

const s3 = { name: "a", type: "s3", s3: { bucket: "b" } };
const pvc = { name: "b", type: "pvc", claim: "c" };
const noClaim = { name: "a", type: "local" };
const NO_CLAIM = 'claim: Required value: claim is required when type is "pvc" or "local"';
const sidecar = { spec: { containers: [{ name: "a", env: [{ name: "A" }] }] } };

/** Specs that are stored as they are, and that compile. */
const GOOD = [
  { one: s3, list: [s3, pvc], keyed: [s3, pvc], map: { a: [pvc] } },
  { one: { ...s3, region: "eu" }, list: [{ name: "a", type: "none" }] },
  { defaulted: { type: "pvc", claim: "c" } },
  { crowd: { a: [{ type: "s3", bucket: "b" }], h: [{ type: "pvc", claim: "c" }] } },
  { scale: { mode: "fixed", count: 1 } },
  { scale: { mode: "range", min: 1, max: 2 } },
  { flag: { on: true, "dotted.name": "a", namespace: "b" }, numbered: { v: 2, b: "b" } },
  { flag: { on: false }, numbered: null },
  { unseen: { type: "raw", raw: [1] } },
  { unseen: { type: "text", text: null } },
  { nested: { kind: "stored", storage: pvc } },
  { template: { metadata: { labels: { a: "b" } }, spec: { nodeName: "a" } } },
  { template: sidecar, ownTemplate: sidecar },
  { template: { spec: { volumes: [{ name: "a", rbd: { image: "b" } }] } } },
  { limits: { ranges: [{ name: "a", max: 1 }], band: { low: 1 } } },
  { copied: pvc, preferred: "local" },
  { partial: { claim: "c" } },
  { partial: { type: "s3", s3: {} } },
];

/** Specs that neither the server nor the compiler takes, with what the server says. */
const BAD = [
  [{ one: noClaim }, `spec.one.${NO_CLAIM}`],
  [{ list: [s3, noClaim] }, `spec.list[1].${NO_CLAIM}`],
  [{ keyed: [noClaim] }, `spec.keyed[0].${NO_CLAIM}`],
  [{ map: { a: [noClaim] } }, `spec.map[a][0].${NO_CLAIM}`],
  [{ nested: { kind: "stored", storage: noClaim } }, `spec.nested.storage.${NO_CLAIM}`],
  [
    { one: { ...pvc, region: "eu" } },
    'region: Forbidden: region may only be set when type is "s3"',
  ],
  [{ copied: noClaim }, `spec.copied.${NO_CLAIM}`],
  [{ preferred: "nfs" }, 'Unsupported value: "nfs"'],
  [{ one: { type: "none" } }, "spec.one.name: Required value"],
  [{ one: { name: "a", type: "nfs" } }, 'Unsupported value: "nfs"'],
  [{ defaulted: { claim: "c" } }, 'bucket is required when type is "s3"'],
  [{ crowd: { a: [{ type: "pvc" }] } }, "spec.crowd.a[0].claim: Required value"],
  [{ crowd: { h: [{ type: "pvc" }] } }, "spec.crowd.h[0]"],
  [{ crowd: { h: [{ bucket: "b", claim: "c" }] } }, "spec.crowd.h[0]"],
  [{ flag: { on: true } }, "dotted.name is required when on is true"],
  [{ flag: { on: false, namespace: "a" } }, "namespace may only be set when on is true"],
  [{ numbered: { v: 1, b: "b" } }, "a is required when v is 1"],
  [{ unseen: { type: "raw" } }, "spec.unseen"],
  [{ unseen: { type: "text", text: "a", raw: 1 } }, "spec.unseen"],
  [{ template: { spec: { containers: [{ image: "a" }] } } }, "name: Required value"],
  [{ limits: { ranges: [{ max: 1 }] } }, "name: Required value"],
  [{ partial: { type: "s3", claim: "c" } }, "spec.partial"],
];

const USE = `
import type { Connection } from "kubeloom";
import { type Store, stores } from "./out/${group}/v1/index.js";
declare const connection: Connection;
const client = connection.client(stores, "default");
const { spec } = await client.get("a");
for (const each of [spec.one!, ...spec.list!, ...spec.map!.a!]) {
  if (each.type === "s3") each.s3.bucket satisfies string;
  else if (each.type !== "none") each.claim satisfies string;
  // @ts-expect-error Only some members have it.
  each.claim satisfies string;
}
if (spec.defaulted && spec.defaulted.type !== "pvc") spec.defaulted.bucket satisfies string;
if (spec.filled?.type === "s3") spec.filled.s3.region satisfies string | undefined;
if (spec.unseen?.type === "text") spec.unseen.text satisfies string | null;
await client.update(await client.get("a"));
await client.create({ metadata: { name: "a" }, spec: { defaulted: { bucket: "b" } } });
await client.apply({ metadata: { name: "a" }, spec: { one: { type: "pvc", claim: "c" } } });
await client.patch("a", { spec: { one: { type: "pvc", claim: "c", s3: null } } });
await client.patch("a", { spec: { one: { name: "b" } } });
`;

/** Declares the tests of discriminated unions and `DeepPartial`, on a control plane that is shared. */
export function testUnions(plane): void {
  const client = () => plane.connection.client(resource, "default");
  const attempt = (spec) =>
    client().create({ metadata: { name: "a" }, spec }, { dryRun: true, fieldValidation: "Strict" });

  beforeAll(async () => void (await plane.apply(...(await crdsIn(FOLDER)))));

  test.for(GOOD)("stores %j", async (spec) => {
    expect((await attempt(spec)).spec).toEqual(spec);
  });

  test.for(BAD)("refuses %j", async ([spec, words]) => {
    await expect(attempt(spec)).rejects.toThrow(words);
  });

  test("fills in a discriminant's default", async () => {
    const { spec } = await attempt({ defaulted: { bucket: "b" } });
    expect(spec.defaulted).toEqual({ type: "s3", bucket: "b" });
  });

  test("takes the scaffold's sample of a union", async () => {
    const [crd] = await crdsIn(FOLDER);
    const { properties } = crd.spec.versions[0].schema.openAPIV3Schema.properties.spec;
    const spec = { properties, required: ["one", "defaulted", "unseen"] };
    const { fields } = sampleOf({ ...resource, schema: { properties: { spec } } });
    expect((await attempt(fields.spec)).spec.one).toHaveProperty("s3");
  });

  test("holds only a member to that member's rules", async () => {
    const range = { mode: "range", min: 1, max: 2, unit: "s" };
    await expect(attempt({ scale: { ...range, min: 3 } })).rejects.toThrow("min is above max");
    const saved = await client().create({ metadata: { name: "ruled" }, spec: { scale: range } });
    const update = (scale) => client().update({ ...saved, spec: { scale } });
    await expect(update({ ...range, unit: undefined })).rejects.toThrow("unit cannot be removed");
    expect((await update({ mode: "fixed", count: 1 })).spec.scale.mode).toBe("fixed");
  });

  test("lets an apply change the member, whoever set the one before", async () => {
    const apply = async (fieldManager, storage, force) => {
      const spec = { one: storage, keyed: [{ ...storage, name: "k" }] };
      const connection = plane.connection.with({ fieldManager });
      const stores = connection.client(resource, "default");
      expect((await stores.apply({ metadata: { name: "s" }, spec }, force)).spec).toEqual(spec);
    };
    await apply("first", s3);
    await apply("first", pvc);
    await expect(apply("second", s3)).rejects.toThrow("conflict");
    await apply("second", s3, { force: true });
  });

  test(
    "has types that narrow, from the types, the CRD or the cluster",
    { timeout: 180_000 },
    async () => {
      const space = workspace();
      await space.run({ types: FOLDER, crdsOut: "crds" });
      await space.run({ crds: "crds", out: "from-crds" });
      await space.run({ cluster: plane.connection, groups: group, out: "from-cluster" });
      const [types, ...others] = ["out", "from-crds", "from-cluster"].map((out) =>
        space.read(`${out}/${group}/v1/types.ts`),
      );
      expect(others).toEqual([types, types]);

      const check = (spec) => `(${JSON.stringify(spec)}) satisfies Store["spec"];`;
      const refused = BAD.map(([spec]) => `// @ts-expect-error\n${check(spec)}`);
      space.write("use.ts", [USE, ...GOOD.map(check), ...refused].join("\n"));
      for (const compiler of compilers) expect(await compile(space.path, compiler)).toEqual([]);
    },
  );
}
