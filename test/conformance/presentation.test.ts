// Tables and OpenAPI, on the fake and on a real apiserver.
import fc from "fast-check";
import { FakeServer } from "kubeloom/testing";
import { beforeAll, expect, test } from "vitest";
import { jsonPath } from "../../runtime/apiserver/table/json-path.js";
import { describeWithPlane } from "../support/control-plane.js";
import { schemas } from "./servers.js";

const ago = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();
const HOUR = 3600;
// Each lies in the middle of its step, so that both servers print the same.
const ages = [0.51, 4.51, 20.5, 60.5, 24 * 30.5, 24 * 800.5, 24 * 4000, -1].map((h) => h * HOUR);

const spec = {
  text: "a",
  whole: 7,
  part: 1.5,
  flag: false,
  map: { "a.b/c": "dotted", plain: { deep: "found" } },
  list: [
    { name: "x", size: 1, on: false },
    { name: "y z", size: 5, on: true, extra: "e" },
  ],
  times: ages.map(ago),
};
const TYPES = ["string", "integer", "number", "boolean", "date"];
const columns = [
  ...["text", "whole", "part", "flag", "map", "list", "missing"].flatMap((field) =>
    TYPES.map((type) => [type, `.spec.${field}`]),
  ),
  ...ages.map((_, index) => ["date", `.spec.times[${index}]`]),
  ...[
    ".map.a\\.b/c",
    ".map['plain'].deep",
    "..deep",
    ".list[*].name",
    ".list[1].name",
    ".list[-1].name",
    ".list[-1:].name",
    ".list[1:2].name",
    ".list[9].name",
    '.list[?(@.name=="y z")].size',
    ".list[?(@.name == 'y z')].size",
    '.list[?(@.name!="x")].name',
    ".list[?(@.size>2)].name",
    ".list[?(@.on==true)].name",
    ".list[?(@.extra)].name",
    '.list[?(@.name=="none")].name',
  ].map((path) => ["string", `.spec${path}`]),
];

const version = (name, more) => ({
  name,
  served: true,
  storage: name === "v1",
  subresources: {
    status: {},
    scale: { specReplicasPath: ".spec.whole", statusReplicasPath: ".status.whole" },
  },
  schema: {
    openAPIV3Schema: {
      type: "object",
      properties: {
        spec: { type: "object", description: "Any.", "x-kubernetes-preserve-unknown-fields": true },
      },
    },
  },
  ...more,
});
const additionalPrinterColumns = columns.map(([type, jsonPath], index) => {
  return { name: `${type} ${jsonPath}`, type, jsonPath, priority: index % 2 };
});
const crd = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "shows.example.com" },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { kind: "Show", plural: "shows" },
    versions: [version("v1", { additionalPrinterColumns }), version("v2")],
  },
};

const labels = { app: "web" };
const pod = { containers: [{ name: "web", image: "web:1" }] };
const app = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
const job = { template: { spec: { ...pod, restartPolicy: "Never" } } };
const builtIns = {
  "api/v1 configmaps": { data: { a: "1" }, binaryData: { b: "" } },
  "api/v1 secrets": { stringData: { a: "1" } },
  "api/v1 pods": { spec: pod },
  "api/v1 services": {
    spec: { type: "ClusterIP", clusterIP: "None", selector: labels, ports: [{ port: 80 }] },
  },
  "apis/apps/v1 deployments": { spec: app },
  "apis/apps/v1 statefulsets": { spec: app },
  "apis/apps/v1 daemonsets": { spec: app },
  "apis/apps/v1 replicasets": { spec: app },
  "apis/batch/v1 jobs": { spec: job },
  "apis/batch/v1 cronjobs": { spec: { schedule: "* * * * *", jobTemplate: { spec: job } } },
  "apis/policy/v1 poddisruptionbudgets": { spec: { minAvailable: 1 } },
  "apis/coordination.k8s.io/v1 leases": { spec: { holderIdentity: "me" } },
};

const headers = { accept: "application/json;as=Table;v=v1;g=meta.k8s.io,application/json" };
const shows = (at) => `/apis/example.com/${at}/namespaces/default/shows`;
const isSeconds = (cell) => /^\d+s$/.test(cell);

describeWithPlane("the fake presents as a real apiserver does", { crds: [crd] }, (plane) => {
  const fake = new FakeServer({ schemas, objects: [crd] }).connect();
  const both = (request) => Promise.all([fake, plane.connection].map((c) => c.request(request)));
  beforeAll(async () => {
    const body = { apiVersion: "example.com/v1", kind: "Show", metadata: { name: "a" }, spec };
    await both({ method: "POST", path: shows("v1"), body });
  });

  test.for([
    [shows("v1"), undefined],
    [`${shows("v1")}/a`, "Object"],
    [shows("v2"), "None"],
    [`${shows("v1")}/a/scale`, undefined],
  ])("the table of %s", async ([path, includeObject]) => {
    const tables = await both({ path, headers, query: { includeObject } });
    const [ours, theirs] = tables.map(({ columnDefinitions, rows: [{ cells, object }] }) => ({
      kind: object?.kind,
      columns: columnDefinitions.map((column, index) => {
        return { ...column, description: "", cell: isSeconds(cells[index]) || cells[index] };
      }),
    }));
    expect(ours).toEqual(theirs);
  });

  test.for(Object.entries(builtIns))("the columns of %s", async ([name, content]) => {
    const path = `/${name.replace(" ", "/namespaces/default/")}`;
    await both({ method: "POST", path, body: { metadata: { name: "web" }, ...content } });
    const tables = await both({ path: `${path}/web`, headers });
    const [ours, theirs] = tables.map(({ columnDefinitions, rows: [{ cells }] }) =>
      columnDefinitions.map(({ name, priority }, index) => ({
        name: name.toUpperCase(),
        priority,
        cell: isSeconds(cells[index]) || `${cells[index]}`,
      })),
    );
    // The fake has only some of the wide columns.
    expect(ours.filter(({ priority }) => !priority)).toEqual(theirs.filter((c) => !c.priority));
    expect(theirs).toEqual(expect.arrayContaining(ours));
  });

  test.for(["apis/example.com/v1", "apis/apps/v1"])("the OpenAPI of %s", async (at) => {
    const documents = await both({ path: `/openapi/v3/${at}` });
    const [ours, theirs] = documents.map(({ paths }) =>
      Object.entries(paths)
        .filter(([path]) => !path.includes("/watch/") && !path.endsWith("/"))
        .flatMap(([path, operations]) =>
          Object.entries(operations)
            .filter(([key]) => key !== "parameters")
            .map(([method, operation]) => {
              const { kind } = operation["x-kubernetes-group-version-kind"];
              const patches =
                method === "patch" && Object.keys(operation.requestBody.content).sort();
              return `${method} ${path} ${operation["x-kubernetes-action"]} ${kind} ${patches}`;
            }),
        )
        .sort(),
    );
    expect(ours).toEqual(theirs);

    const [ourTypes, theirTypes] = documents.map(({ components }) => components.schemas);
    for (const [, name] of JSON.stringify(documents[0]).matchAll(/components\/schemas\/([^"]+)/g))
      expect(Object.keys(ourTypes[name].properties ?? {}).sort(), name).toEqual(
        Object.keys(theirTypes[name].properties ?? {}).sort(),
      );
  });
});

test("no path, however malformed, makes a column throw", () => {
  const pieces = fc.constantFrom(..."..[]()?@*'\"=<\\:-1 ", "spec", "list", "constructor");
  const paths = fc.array(pieces, { maxLength: 14 }).map((each) => `.${each.join("")}`);
  const isList = (path) => Array.isArray(jsonPath(path)({ spec }));
  fc.assert(fc.property(paths, isList), { seed: 1, numRuns: 2000 });
});
