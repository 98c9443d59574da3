import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { dump } from "js-yaml";
import { describe, expect, onTestFinished, test } from "vitest";
import { InputError } from "../../generator/index.js";
import { document } from "./extension-server.js";
import { crd, object, workspace } from "./support.js";

const text = { type: "string" };
const [apple, pear] = [
  crd("Apple", object({ a: text, b: text })),
  crd("Pear", {}, { group: "fruit.example.org" }),
];

async function serve(answer) {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

test("files, folders, globs and URLs give the same output, in any order", async () => {
  const space = workspace();
  await space.generate([apple, pear]);
  space.write("in [1]/apple.YML", dump(apple, { sortKeys: (a, b) => (a < b ? 1 : -1) }));
  space.write("in [1]/deep/pear.json", pear);
  space.write("in [1]/README.md", "Not: [a manifest");
  space.write("in [1]/node_modules/other.yaml", crd("Other"));
  space.write("in [1]/kustomization.yaml", "resources: [apple.YML]");
  space.write("in [1]/patch.yaml", { ...apple, spec: { conversion: { strategy: "None" } } });
  const host = await serve((request, response) =>
    response.end(dump(request.headers.authorization ? pear : apple)),
  );
  for (const crds of [
    "in [1]",
    ["in [1]/deep/pear.json", "in [1]/apple.YML", "crds.json"],
    "in*/{*.YML,deep}",
    ["in*/*.YML", "in*/deep/*"],
    [`http://${host}/apple.yaml`, `http://user:word@${host}/pear.yaml`],
  ]) {
    expect(await space.run({ crds }), String(crds)).toMatchObject({
      kinds: 2,
      written: [],
      removed: [],
    });
  }
});

test("a failed download says why, without its credentials", async () => {
  const space = workspace();
  const host = await serve((request, response) =>
    response
      .writeHead(request.url === "/page" ? 200 : 404, { "content-type": "text/html" })
      .end("<!DOCTYPE html>"),
  );
  await expect(space.run({ crds: `http://me:word@${host}/a.yaml?token=word` })).rejects.toThrow(
    new InputError(`http://${host}/a.yaml: cannot be read: the server answered 404 Not Found`),
  );
  await expect(space.run({ crds: `http://${host}/page` })).rejects.toThrow(
    "give the address of the raw file",
  );
});

test("groups can be chosen and excluded", async () => {
  const space = workspace();
  const versions = async (groups) =>
    (await space.generate([apple, pear], { groups })).groupVersions;
  expect(await versions("*.org")).toEqual(["fruit.example.org/v1"]);
  expect(await versions(["!*.org"])).toEqual(["example.com/v1"]);
  await expect(versions("example")).rejects.toThrow(
    "no group matches example; there are example.com, fruit.example.org",
  );
});

test("a glob that matches no group is never passed over", async () => {
  const space = workspace();
  const generate = (...groups) => space.generate([apple, pear], { groups });
  await generate();
  const before = space.files();
  await expect(generate("example.com", "friut.*", "core")).rejects.toThrow(
    new InputError("no group matches friut.*, core; there are example.com, fruit.example.org"),
  );
  await expect(generate("*.org", "!fruit.*")).rejects.toThrow("no kind is left among the groups");
  expect(space.files()).toEqual(before);
  expect((await generate("!friut.*")).notes).toEqual([
    "!friut.* matches no group, so it excludes nothing",
  ]);
  expect((await generate("*", "example.com", "!*.org")).notes).toEqual([]);
});

test("a source that gives nothing is named, also beside one that does", async () => {
  const space = workspace();
  space.write("crds/apple.json", apple);
  space.write("deploy/service.yaml", "kind: Service");
  space.write("empty/README.md", "");
  const crds = ["crds", "crds/*.json", "deploy/*.yaml", "empty"];
  expect((await space.run({ crds })).notes).toEqual(["no CRD found in deploy/*.yaml, empty"]);
  await expect(space.run({ crds: ["crds", "crds/*.yml"] })).rejects.toThrow("no file matches");
});

describe("the same CRD twice", () => {
  const twice = (other) => {
    const space = workspace();
    space.write("a.yaml", dump(apple));
    space.write("b.yaml", `# A copy.\n${dump(other)}`);
    return space.run({ crds: ["a.yaml", "b.yaml"] });
  };

  test.for([
    [
      "a field",
      crd("Apple", object({ a: text, b: { type: "integer" } })),
      "v1.schema.properties.spec.properties.b.type",
    ],
    ["its versions", crd("Apple", object({ a: text, b: text }), { name: "v2" }), "v1"],
    ["its scope", { ...apple, spec: { ...apple.spec, scope: "Cluster" } }, "v1.scope"],
  ])("is an error that names both where they differ in %s", async ([, other, path]) => {
    await expect(twice(other)).rejects.toThrow(
      new RegExp(
        `apples.example.com is defined differently in .*a.yaml:1 and in .*b.yaml:2, first at ${path};`,
      ),
    );
  });

  test("is fine where one is the v1beta1 copy, which the run says", async () => {
    const legacy = {
      ...apple,
      apiVersion: "apiextensions.k8s.io/v1beta1",
      spec: { ...apple.spec, versions: null, version: "v1" },
    };
    expect((await twice(legacy)).notes).toEqual([
      expect.stringMatching(/a.yaml:1 replaces the v1beta1 one in .*b.yaml:2/),
    ]);
  });

  test("is an error where two CRDs claim one kind", async () => {
    await expect(twice(crd("Apple", {}, { plural: "others" }))).rejects.toThrow(
      /kind Apple .* both apples in .*a.yaml:1 and others in .*b.yaml:2/,
    );
  });
});

const yaml = dump(apple, { noRefs: true });

describe("a folder that holds more than CRDs", () => {
  const template = 'kind: Deployment\nmetadata:\n  labels: {{- include "labels" . }}\n';

  test("gives its CRDs", async () => {
    const space = workspace();
    space.write("chart/crds/apple.yaml", yaml);
    space.write(
      "chart/crds/patch.yaml",
      dump({ ...apple, spec: { names: { categories: ["all"] } } }),
    );
    space.write("chart/crds/kustomization.yaml", "resources: [apple.yaml]");
    space.write("chart/templates/deployment.yaml", template);
    space.write("chart/values.yaml", "replicas: 1");
    space.write("chart/package.json", { name: "chart" });
    space.write("chart/tsconfig.json", '{\n// Strict.\n"compilerOptions": {} }');
    const { kinds, notes } = await space.run({ crds: "chart" });
    expect([kinds, notes]).toEqual([1, [expect.stringMatching(/Helm.*deployment.yaml$/)]]);
    await expect(space.run({ crds: "chart/templates" })).rejects.toThrow(/no CRD.*unrendered Helm/);
    await expect(space.run({ crds: ["chart/templates/deployment.yaml", "chart"] })).rejects.toThrow(
      "unrendered Helm",
    );
  });

  test.for([
    [`{{- if .Values.crds }}\n${yaml}{{- end }}`, /other.yaml:1: this is an unrendered/],
    ["a: [", /other.yaml:\d: not valid YAML/],
  ])("is refused where a file that may be a CRD cannot be read (%#)", async ([other, message]) => {
    const space = workspace();
    space.write("in/apple.yaml", yaml);
    space.write("in/other.yaml", other);
    await expect(space.run({ crds: "in" })).rejects.toThrow(message);
  });
});

test.for([
  [
    yaml.replace("type: string", "type: text"),
    /in.yaml:\d+: spec.versions\[0\].schema.openAPIV3Schema.properties.spec.properties.a.type must be one of .*not "text"/,
  ],
  [
    yaml.replace("type: string", "description: yes"),
    /description must be a string, not true; put it in quotes/,
  ],
  [
    yaml.replace("type: string", "$ref: '#/definitions/a'"),
    /properties.a.\$ref is not allowed in a CRD/,
  ],
  [
    yaml.replace("group: example.com", "group: ../../etc"),
    /in.yaml:6: spec.group must be a lower-case domain name/,
  ],
  [yaml.replace("name: v1", "name: ../v1"), /in.yaml:12: spec.versions\[0\].name must be/],
  [yaml.replace("kind: Apple", "kind: A*/B"), /in.yaml:9: spec.names.kind must be/],
  [
    yaml.replace("group: example.com", "group: '{{ .Values.group }}'"),
    /in.yaml:6: spec.group is an unrendered Helm template/,
  ],
  [
    `{{- if .Values.crds }}\n${yaml}{{- end }}`,
    /in.yaml:1: this is an unrendered Helm template; render it/,
  ],
  [yaml.replace("  scope: Namespaced\n", ""), /in.yaml:5: spec.scope is missing/],
  [yaml.replace("served: true", "served: 'true'"), /served must be a boolean, not "true"/],
  [yaml.replace("served: true", "served: false"), /serve no version/],
  [yaml.replace(/spec:[^]*/, "spec: {}"), /spec.group is missing/],
  ["kind: Deployment\n---\nkind: Service", /^no CRD found in in.yaml, only Deployment, Service;/],
  ["", /^no CRD found in in.yaml;/],
  [JSON.stringify(document), /use --openapi/],
])("bad input is refused with its place (%#)", async ([input, message]) => {
  const space = workspace();
  space.write("in.yaml", input);
  const attempt = space.run({ crds: "in.yaml" });
  await expect(attempt).rejects.toThrow(InputError);
  await expect(attempt).rejects.toThrow(message);
  expect(Object.keys(space.files("."))).toEqual(["in.yaml"]);
});

test.for([
  [JSON.stringify(document).replaceAll("wardle.example.com/", "../"), /has the group "\.\."/],
  [
    JSON.stringify(document).replace('v1.Tree":', 'v1.Gone":'),
    /refers to .*Tree, which the document lacks/,
  ],
  ['{"swagger": "2.0"}', /OpenAPI v2/],
  [yaml, /^no OpenAPI v3 document/],
])("a bad OpenAPI document is refused (%#)", async ([input, message]) => {
  const space = workspace();
  space.write("in.json", input);
  await expect(space.run({ openapi: "in.json" })).rejects.toThrow(message);
});

test("a custom resource that is published without fields takes any", async () => {
  const space = workspace();
  const schema = { $ref: "#/components/schemas/com.example.v1.Old" };
  const operation = { responses: { 200: { content: { "application/json": { schema } } } } };
  space.write("in.json", {
    openapi: "3.0.0",
    paths: { "/apis/example.com/v1/olds/{name}": { get: operation, patch: operation } },
    components: { schemas: { "com.example.v1.Old": { type: "object" } } },
  });
  await space.run({ openapi: "in.json" });
  expect(space.read("out/example.com/v1/types.ts")).toContain("[key: string]: unknown;");
});

test("two OpenAPI documents that disagree are an error", async () => {
  const space = workspace();
  space.write("a.json", document);
  space.write(
    "b.json",
    JSON.stringify(document).replace('"size":{"type":"integer"', '"size":{"type":"string"'),
  );
  space.write("c.json", document);
  expect((await space.run({ openapi: ["a.json", "c.json"] })).kinds).toBe(2);
  await expect(space.run({ openapi: ["a.json", "b.json"] })).rejects.toThrow(
    /Tree is defined differently in .*a.json.* and in .*b.json/,
  );
});

test("a keyword that the server does not know is dropped, which the run says", async () => {
  const space = workspace();
  const { notes } = await space.generate(
    crd("Apple", { requried: ["a"], const: 1, "x-docs": "a" }),
  );
  expect(notes).toEqual([
    expect.stringMatching(/crds.json:\d+: .*spec.requried is no keyword .* like 1 more/),
  ]);
  expect(space.read("out/example.com/v1/schemas.ts")).toContain('"spec":{"type":"object"}');
});

test("schemas keep a kind's descriptions from the top, as far as they fit", async () => {
  const described = (description, schema) => ({ ...schema, description });
  const deep = object({ long: described("x".repeat(40_000), text) });
  const near = "Has `${code}`, a \\ and\na line.";
  const space = workspace();
  await space.generate(crd("Told", described(near, deep)));
  const { schemas } = await import(join(space.path, "out/example.com/v1/schemas.ts"));
  expect(schemas.resources[0].schema.properties.spec).toEqual(
    described(near, object({ long: text })),
  );
});

test("a schema as deep as the limit allows generates", async () => {
  let schema = text;
  for (let depth = 0; depth < 120; depth++) schema = object({ child: schema });
  expect((await workspace().generate(crd("Deep", schema))).kinds).toBe(1);
});

test.for([
  [{ crds: "absent" }, "absent: no such file or folder"],
  [{ crds: "*.yaml" }, "*.yaml: no file matches"],
  [{}, "nothing to generate from"],
  [{ crds: "a", out: undefined }, "out is missing"],
  [{ crds: "a", chek: true }, /^chek is not a setting; they are .*, check, cwd, onProgress$/],
  [{ crds: "a", check: "false" }, "check must be true or false"],
  [{ crds: "a", onProgress: true }, "onProgress must be a function"],
  [{ crd: "a" }, "crd is not a setting; they are out, crds,"],
  [{ crds: "a", aliases: { "a.io": "a-b" } }, "aliases.a.io must be an identifier"],
  [{ crds: "a", context: "a" }, "give cluster"],
  [{ cluster: true, kubeconfig: "absent" }, "cannot connect to the cluster"],
])("bad settings are refused: %j", async ([options, message]) => {
  await expect(workspace().run(options)).rejects.toThrow(message);
});
