import { readFileSync } from "node:fs";
import { join } from "node:path";
import { componentStatuses } from "kubeloom/kubernetes/core/v1";
import { schemas } from "kubeloom/kubernetes/fake";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { apiVersionOf, qualifiedName } from "../../runtime/meta/resource.js";
import { kindsWithGeneration } from "../../runtime/schema/built-in-defaults/generation.js";
import { kinds } from "../conformance/rows/kinds.js";
import { describeWithPlane } from "../support/control-plane.js";
import { root } from "../support/paths.js";
import { compile, judge, objectsIn, stored } from "./compiler.js";
import { crd, fixtures, object, workspace } from "./support.js";

const text = (value) => ({ type: "string", default: value });
const item = object({ mode: text("auto"), note: { type: "string" } });
const version = (name, storage, spec) => ({
  name,
  served: true,
  storage,
  subresources: { status: {} },
  schema: {
    openAPIV3Schema: object({
      spec: object(spec, { default: {} }),
      status: object({ phase: text("New") }, { default: {} }),
    }),
  },
});
const fields = {
  size: { type: "integer", default: 0 },
  maybe: { ...text("a"), nullable: true },
  unset: item,
  list: { type: "array", default: [{}], items: item },
  pools: { type: "object", additionalProperties: { type: "array", items: item } },
};
const gadget = crd("Gadget");
gadget.spec.versions = [
  version("v1", true, fields),
  version("v2", false, { ...fields, added: text("b") }),
];

/** A built-in type as controller-gen embeds it: with no name, no enums and no zero defaults. */
function embed({ $ref, ...own }) {
  if ($ref?.endsWith(".ObjectMeta")) return { type: "object" };
  if (/\.(Quantity|IntOrString)$/.test($ref ?? "")) return { "x-kubernetes-int-or-string": true };
  const {
    type,
    required,
    properties,
    items,
    additionalProperties: values,
  } = { ...schemas.definitions[$ref], ...own };
  const entries = Object.entries(properties ?? {}).map(([name, each]) => [name, embed(each)]);
  return {
    type,
    required,
    properties: properties && Object.fromEntries(entries),
    items: items && embed(items),
    additionalProperties: values && embed(values),
  };
}

test("a CRD's defaults are not optional when read, and its pod fields fit the built-in types", async () => {
  const space = workspace();
  const embedded = {
    cronJob: "batch.v1.CronJobSpec",
    deployment: "apps.v1.DeploymentSpec",
    statefulSet: "apps.v1.StatefulSetSpec",
    service: "core.v1.ServiceSpec",
  };
  const entries = Object.entries(embedded).map(([key, name]) => [
    key,
    embed({ $ref: `io.k8s.api.${name}` }),
  ]);
  await space.generate([
    gadget,
    crd("Runner", object(Object.fromEntries(entries), { required: Object.keys(embedded) })),
  ]);
  space.write("use.ts", readFileSync(join(fixtures, "read-types.ts.txt")));
  expect(await compile(space.path)).toEqual([]);
}, 60_000);

const attributes = { resourceAttributes: { namespace: "default", verb: "get", resource: "pods" } };

/** Objects of the kinds that the conformance suite has no plain one of. */
const others = {
  selfsubjectreviews: {},
  tokenreviews: { spec: { token: "none" } },
  localsubjectaccessreviews: { spec: { user: "a", ...attributes } },
  selfsubjectaccessreviews: { spec: attributes },
  selfsubjectrulesreviews: { spec: { namespace: "default" } },
  subjectaccessreviews: { spec: { user: "a", ...attributes } },
  servicecidrs: { spec: { cidrs: ["10.99.0.0/24"] } },
  certificatesigningrequests: {
    spec: {
      request: readFileSync(join(fixtures, "request.csr"), "base64"),
      signerName: "example.com/none",
      usages: ["client auth"],
    },
  },
  customresourcedefinitions: crd("Other"),
};

describeWithPlane("what a real apiserver returns", { crds: [gadget] }, (plane) => {
  const wrongAmong = async (folder, answers) =>
    (await judge(folder, answers)).flatMap(({ error }, i) =>
      error ? `${answers[i].object.kind}: ${error}` : [],
    );

  test("has the read type of each built-in kind that can be created", async () => {
    const out = join(root, "generated/kubernetes");
    const detailed = globSync("test/conformance/fixtures/kinds/*.yaml", {
      cwd: root,
      absolute: true,
    }).flatMap(objectsIn);
    // The answer to a Binding is a Status.
    const creatable = schemas.resources
      .map(({ resource }) => resource)
      .filter(({ verbs, kind }) => (verbs?.includes("create") ?? true) && kind !== "Binding");
    const answers = [];
    for (const resource of creatable) {
      const { plural, kind, verbs } = resource;
      const client = plane.connection.client(resource, "default");
      const minimal = kinds[plural]?.[0] ?? others[plural];
      if (verbs?.length === 1) {
        answers.push({
          out,
          object: await client.create(minimal),
          as: (type) => `kubeloom.Read<${type}>`,
        });
        continue;
      }
      const objects = [
        ...(minimal ? [{ ...minimal, metadata: { name: "minimal", ...minimal.metadata } }] : []),
        ...detailed.filter(
          (each) => each.kind === kind && each.apiVersion === apiVersionOf(resource),
        ),
      ];
      expect(objects, kind).not.toEqual([]);
      for (const each of objects) {
        const dry = await client.create(each, { dryRun: true });
        answers.push({ out, object: dry, as: (type) => `kubeloom.Accepted<${type}>` });
        const created = await client.create(each);
        answers.push(stored(out, created));
        await client.delete(created.metadata.name);
        expect("generation" in created.metadata, kind).toBe(
          kindsWithGeneration.has(qualifiedName(resource)) || kind === "Pod",
        );
      }
    }
    const [component] = (await plane.connection.client(componentStatuses).list()).items;
    expect(component.metadata.uid).toBeUndefined();
    answers.push({ out, object: component, as: (type) => `kubeloom.Computed<${type}>` });
    expect(await wrongAmong(workspace().path, answers)).toEqual([]);
  }, 120_000);

  test("has the read type of each version of a CRD, whichever it was written in", async () => {
    const space = workspace();
    await space.generate([gadget]);
    const [v1, v2] = ["v1", "v2"].map((name) =>
      plane.connection.client(
        {
          group: "example.com",
          version: name,
          kind: "Gadget",
          plural: "gadgets",
          scope: "Namespaced",
        },
        "default",
      ),
    );
    const dry = await v1.create({ metadata: { name: "a" } }, { dryRun: true });
    const created = await v1.create({
      metadata: { name: "a" },
      spec: { maybe: null, pools: { a: [{}] } },
    });
    const converted = await v2.get("a");
    expect(dry.metadata.resourceVersion).toBeUndefined();
    expect(converted.spec.added).toBeUndefined();
    const answers = [
      { out: "out", object: dry, as: (type) => `kubeloom.Accepted<${type}>` },
      stored("out", created),
      stored("out", converted),
    ];
    expect(await wrongAmong(space.path, answers)).toEqual([]);
  }, 60_000);
});
