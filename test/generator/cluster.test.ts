import { join } from "node:path";
import { isApiError } from "kubeloom";
import { schemas as builtInSchemas } from "kubeloom/kubernetes/fake";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { objectMeta } from "../../generator/definitions.js";
import { objectMetaSchema } from "../../runtime/schema/meta-schemas.js";
import { readText } from "../../runtime/transport/body.js";
import { describeWithPlane } from "../support/control-plane.js";
import { root } from "../support/paths.js";
import { cases } from "./cases.js";
import { compile, judge } from "./compiler.js";
import { edgeCrds, edgeSamples } from "./edges.js";
import * as extension from "./extension-server.js";
import { command, crd, object, workspace } from "./support.js";

const kubeloom = command();
const patiently = { timeout: 40_000, interval: 200 };

const replicas = object({ replicas: { type: "integer" } });
const widget = crd(
  "Widget",
  {},
  {
    group: "parts.example.com",
    schema: {
      openAPIV3Schema: object({
        spec: object(
          { ...replicas.properties, colour: { type: "string", default: "red" } },
          { required: ["colour"] },
        ),
        status: replicas,
      }),
    },
    subresources: {
      status: {},
      scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" },
    },
    selectableFields: [{ jsonPath: ".spec.colour" }],
  },
);
const samples = [...cases.flatMap(({ samples }) => samples), ...edgeSamples];
const crds = [...cases.map(({ crd }) => crd), ...edgeCrds, widget];
const groups = ["*.example.com", "*.example.org", `!${extension.group}`];

describeWithPlane("generating against a real apiserver", { crds }, (plane) => {
  const space = workspace(afterAll);
  const get = (path) => plane.connection.request({ path });

  beforeAll(async () => {
    space.write("own.json", [...edgeCrds, widget]);
    const { groupVersions } = await space.run({
      crds: [...cases.map(({ crd }) => crd), "own.json"],
      out: "files",
    });
    // The server publishes a CRD a moment after it serves it.
    await vi.waitFor(async () => {
      for (const [index, name] of groupVersions.entries())
        space.write(`saved/${index}.json`, await get(`/openapi/v3/apis/${name}`));
      const { kinds } = await space.run({ openapi: "saved", out: "documents" });
      expect(kinds).toBe(
        (await space.run({ cluster: plane.connection, groups, out: "cluster" })).kinds,
      );
    }, patiently);
    const kubeconfig = await plane.kubeconfigFor({ user: "reader" });
    await space.run({ cluster: true, kubeconfig, groups, out: "unprivileged" });
  });

  test("the server accepts and rejects the samples as they say", async () => {
    const wrong = [];
    for (const { name, object, verdict } of samples) {
      const resource = await plane.connection.discovery.resourceFor(object);
      const client = plane.connection.client(
        resource,
        resource.scope === "Namespaced" ? "default" : undefined,
      );
      const outcome = await client.create(object, { dryRun: true, fieldValidation: "Strict" }).then(
        () => "accepted",
        (error) => (isApiError(error, "Invalid", "BadRequest") ? "rejected" : error.message),
      );
      if (outcome !== verdict) wrong.push({ name, outcome });
    }
    expect(wrong).toEqual([]);
  });

  test("types from OpenAPI documents agree with the server", async () => {
    const known = samples.filter(({ notInOpenApi }) => !notInOpenApi);
    const results = await judge(
      space.path,
      known.map(({ object }) => ({ object, out: "documents" })),
    );
    expect(
      known.flatMap(({ name, verdict }, i) =>
        results[i].verdict === verdict ? [] : [{ name, ...results[i] }],
      ),
    ).toEqual([]);
  });

  test("a cluster gives the same files as its CRDs do", () => {
    expect(space.files("cluster")).toEqual(space.files("files"));
  });

  test("a user who may not read CRDs gets what OpenAPI says", () => {
    const typesOf = (folder) =>
      Object.entries(space.files(folder)).filter(([file]) => !file.endsWith("schemas.ts"));
    expect(typesOf("unprivileged")).toEqual(typesOf("documents"));
  });

  test.for(["files", "documents", "unprivileged"])("the clients from %s work", async (out) => {
    const { Clientset, SharedInformerFactory } = await import(join(space.path, out, "index.ts"));
    const clientset = new Clientset(plane.connection);
    const widgets = clientset.partsV1.widgets("default");
    const created = await widgets.create({ metadata: { name: out }, spec: { replicas: 1 } });
    expect(created).toMatchObject({
      apiVersion: "parts.example.com/v1",
      kind: "Widget",
      spec: { colour: "red" },
    });
    await widgets.updateStatus({ ...created, status: { replicas: 1 } });
    expect(await widgets.getScale(out)).toMatchObject({
      spec: { replicas: 1 },
      status: { replicas: 1 },
    });
    await clientset.pluralsV1
      .portBindings()
      .create({ metadata: { name: out }, spec: { port: 80 } });
    await clientset.packageV1
      .then_("default")
      .create({ metadata: { name: out }, spec: { await: true } });

    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const factory = new SharedInformerFactory(plane.connection);
    const { lister } = factory.parts.v1.widgets();
    void factory.start(stop.signal);
    await factory.waitForCacheSync();
    expect(lister.namespace("default").get(out).status).toEqual({ replicas: 1 });
    expect(space.read(`${out}/parts.example.com/v1/index.ts`)).toMatch(
      /scale: true;\s+status: true;\s+fields: "spec.colour"/,
    );
  });

  test("a deprecated version has the server's warning", async () => {
    const { schemas } = await import(join(space.path, "files/fake.ts"));
    const { deprecationWarning } = schemas.resources.find((each) => each.deprecationWarning);
    const path = "/apis/versions.example.com/v1beta1/caches";
    const warning = await plane.connection.exchange({ path }, async ({ headers, body }) => {
      await readText(body);
      return headers.warning;
    });
    expect(String(warning)).toBe(`299 - "${deprecationWarning}"`);
  });

  test("an export of the CRDs is the same as the CRDs", async () => {
    space.write(
      "export.json",
      await get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions"),
    );
    const result = await space.run({
      crds: ["export.json", "own.json", ...cases.map(({ crd }) => crd)],
      out: "files",
      check: true,
    });
    expect(result.written).toEqual([]);
  });

  test("the built-ins take exactly the field selectors that are listed", async () => {
    const everyPath = new Set(
      builtInSchemas.resources.flatMap(({ selectableFields }) => selectableFields ?? []),
    );
    expect(everyPath.size).toBeGreaterThan(30);
    for (const { resource, selectableFields = [] } of builtInSchemas.resources) {
      if (resource.verbs?.includes("watch") === false) continue;
      const path = `${resource.group ? `/apis/${resource.group}` : "/api"}/${resource.version}/${resource.plural}`;
      const takes = (field) =>
        plane.connection.request({ path, query: { fieldSelector: `${field}=x`, limit: 1 } }).then(
          () => [field],
          () => [],
        );
      const taken = (await Promise.all([...everyPath].map(takes))).flat();
      expect(taken.sort(), resource.plural).toEqual(selectableFields.toSorted());
    }
  });

  test("the built-ins have the verbs and subresources that discovery lists", async () => {
    const { resources } = await plane.connection.discovery.resources();
    const all = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];
    const facts = ({ group, version, plural, kind, scope, verbs = all, subresources = [] }) =>
      [group, version, plural, kind, scope, verbs.toSorted(), subresources.toSorted()].join(" ");
    const served = resources.filter(({ group }) => !group.includes(".example."));
    expect(builtInSchemas.resources.map(({ resource }) => facts(resource)).sort()).toEqual(
      served.map(facts).sort(),
    );
  });

  test("the definition of ObjectMeta is the server's", async () => {
    const { components } = await get("/openapi/v3/apis/apps/v1");
    const plain = JSON.parse(
      JSON.stringify(components.schemas).replaceAll("#/components/schemas/", ""),
      (key, value) => {
        if (key === "description" && typeof value === "string") return undefined;
        const { allOf, ...rest } = value ?? {};
        return allOf?.[0]?.$ref ? { ...rest, ...allOf[0] } : value;
      },
    );
    const inlined = (name) =>
      JSON.parse(JSON.stringify(plain[name]), (_key, value) => {
        const { $ref, ...rest } = value ?? {};
        return $ref ? { ...inlined($ref), ...rest } : value;
      });
    expect(objectMetaSchema).toEqual(inlined(objectMeta));
  });

  test("saved documents of built-ins give the shipped types and clients, and one group stands alone", async () => {
    const own = workspace();
    const { paths } = await get("/openapi/v3");
    for (const path of Object.keys(paths).filter((path) => !path.includes(".example."))) {
      own.write(`saved/${path}.json`, await get(`/openapi/v3/${path}`));
    }
    const { written } = await own.run({
      openapi: "saved",
      out: join(root, "generated/kubernetes"),
      check: true,
    });
    // Short names come from discovery.
    expect(written.filter((file) => !file.endsWith("schemas.ts"))).toEqual([]);
    own.write("other.yaml", "kind: Service");
    expect((await own.run({ openapi: ["saved", "other.yaml"], groups: "batch" })).notes).toContain(
      "no OpenAPI v3 document found in other.yaml",
    );
    expect((await own.run({ openapi: "saved", groups: ["apps", "batch"] })).groupVersions).toEqual([
      "apps/v1",
      "batch/v1",
    ]);
    expect(await compile(own.path)).toEqual([]);
  });

  test("a glob that matches none of the cluster's groups fails, and lists them", async () => {
    const run = (groups) => workspace().run({ cluster: plane.connection, groups });
    await expect(run(["batch", "aps"])).rejects.toThrow(
      /^no group matches aps; there are .* apps,/,
    );
    expect((await run(["batch", "!apps"])).notes).toEqual([]);
  });

  test("an aggregated API is generated, and kept while it is unavailable", async () => {
    const own = workspace();
    const stop = await extension.startExtensionServer(plane);
    onTestFinished(stop);
    const run = (out = "out") =>
      own.run({ cluster: plane.connection, groups: [extension.group, "parts.*"], out });
    await vi.waitFor(
      async () => expect(await run()).toMatchObject({ kinds: 3, notes: [] }),
      patiently,
    );

    own.write(
      "use.ts",
      `import type { Clientset, SharedInformerFactory } from "./out/index.js";
      declare const clientset: Clientset;
      declare const factory: SharedInformerFactory;
      export const size: number | undefined = (await clientset.wardleV1.flunders("a").get("b")).tree?.branches?.[0]?.size;
      await clientset.wardleV1.probes().create({ target: "a" });
      // @ts-expect-error
      clientset.wardleV1.flunders("a").delete("b");
      // @ts-expect-error
      factory.wardle;`,
    );
    expect(await compile(own.path)).toEqual([]);
    const { Clientset } = await import(join(own.path, "out/index.ts"));
    expect(await new Clientset(plane.connection).wardleV1.flunders("default").get("one")).toEqual(
      extension.flunder,
    );

    const before = own.files();
    stop();
    expect(await run()).toMatchObject({
      written: [],
      removed: [],
      notes: [expect.stringMatching(/^wardle.example.com\/v1 is unavailable.*is kept$/)],
    });
    expect(own.files()).toEqual(before);
    expect(await run("fresh")).toMatchObject({
      groupVersions: ["parts.example.com/v1"],
      notes: [expect.stringMatching(/is left out$/)],
    });
    await expect(
      own.run({ cluster: plane.connection, groups: extension.group, out: "none" }),
    ).rejects.toThrow(/wardle.* is unavailable/);
  });

  test("a cluster that goes away during a run fails it", async () => {
    let requests = 0;
    const cluster = plane.connection.with({
      middleware: [
        (request, next) => (++requests > 4 ? Promise.reject(new Error("gone")) : next(request)),
      ],
    });
    await expect(workspace().run({ cluster })).rejects.toThrow(/cannot read the cluster.*gone/);
  });

  test("--watch follows a cluster", async () => {
    const own = workspace();
    const flags = [
      "--cluster",
      "--kubeconfig",
      plane.kubeconfigPath,
      "--group",
      "parts.*",
      "--out",
      "out",
      "--watch",
    ];
    const run = kubeloom(["generate", ...flags], own.path);
    await vi.waitFor(() => expect(run.stdout).toContain("Generated 1 kind "), patiently);
    await plane.apply(crd("Gadget", {}, { group: "parts.example.com" }));
    await vi.waitFor(() => expect(run.stdout).toContain("Generated 2 kinds "), patiently);
  });
});
