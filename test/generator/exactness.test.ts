import { afterAll, beforeAll, expect, test } from "vitest";
import { cases } from "./cases.js";
import { compilers, judge } from "./compiler.js";
import { edgeCrds, edgeSamples } from "./edges.js";
import { crd, fixtures, object, workspace } from "./support.js";

const space = workspace(afterAll);

/** A v1beta1 CRD, which no current server takes. */
function legacy(kind, spec) {
  const {
    metadata,
    spec: { group, names },
  } = crd(kind);
  const validation = {
    openAPIV3Schema: {
      properties: {
        spec: {
          required: ["size"],
          properties: {
            size: { type: "integer" },
            port: { anyOf: [{ type: "string" }, { type: "integer" }] },
            pair: { type: "array", items: [{ type: "string" }, { type: "integer" }] },
            list: { type: "array" },
            mixed: object(
              { count: { type: "integer" } },
              { additionalProperties: { type: "string" } },
            ),
          },
        },
      },
    },
  };
  const apiVersion = "apiextensions.k8s.io/v1beta1";
  return {
    apiVersion,
    kind: "CustomResourceDefinition",
    metadata,
    spec: { group, names, version: "v1", validation, ...spec },
  };
}

const legacySamples = [
  ["Loose", { size: 1, port: "web", mixed: { count: 1, other: "a" } }, "accepted"],
  ["Loose", { size: 1, unknown: true }, "accepted"],
  ["Loose", { size: 1, pair: ["a", 1], list: [{ a: 1 }] }, "accepted"],
  ["Loose", { size: 1, pair: "a" }, "rejected"],
  ["Loose", { size: "1" }, "rejected"],
  ["Loose", { size: 1, port: true }, "rejected"],
  ["Loose", { size: 1, mixed: { other: true } }, "rejected"],
  ["Pruned", { size: 1, port: 80 }, "accepted"],
  ["Pruned", { size: 1, unknown: true }, "rejected"],
  ["CronTab", { anything: [1] }, "accepted", "stable.example.com/v1"],
].map(([kind, spec, verdict, apiVersion = "example.com/v1"]) => ({
  name: `${kind}: ${JSON.stringify(spec)}`,
  object: { apiVersion, kind, metadata: { name: "a" }, spec },
  verdict,
}));

const samples = [
  ...cases.flatMap(({ name, samples }) => samples.map((sample) => ({ ...sample, out: name }))),
  ...edgeSamples.map((sample) => ({ ...sample, out: "edges" })),
  ...legacySamples.map((sample) => ({ ...sample, out: "legacy" })),
];

beforeAll(async () => {
  for (const { name, crd } of cases) await space.run({ crds: crd, out: name });
  await space.run({ crds: cases.map(({ crd }) => crd), out: "together" });
  await space.generate(edgeCrds, { out: "edges" });
  space.write("legacy.json", [legacy("Loose"), legacy("Pruned", { preserveUnknownFields: false })]);
  await space.run({ crds: ["legacy.json", `${fixtures}/crontab-v1beta1.yaml`], out: "legacy" });
});

test.for(compilers)(
  "under %s the types accept what the server does, and no more",
  { timeout: 180_000 },
  async (compiler) => {
    const results = await judge(space.path, samples, compiler);
    const wrong = samples.flatMap(({ name, verdict }, i) =>
      results[i].verdict === verdict ? [] : [{ name, ...results[i] }],
    );
    expect(wrong).toEqual([]);
    expect(samples.length).toBeGreaterThan(200);
  },
);
