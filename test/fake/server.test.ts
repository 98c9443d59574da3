import { schemas as builtIns } from "kubeloom/kubernetes/fake";
import { isApiError } from "kubeloom";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { configMaps, namespaces } from "kubeloom/kubernetes/core/v1";
import { FakeServer } from "kubeloom/testing";
import { describe, expect, test } from "vitest";
import { FakeClientset } from "../../generated/examples/fake.js";
import { deployment, pod } from "../conformance/rows/row.js";
import { configMap, informOn, start } from "./support.js";

const ownedBy = (name, uid) => ({
  metadata: { ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name, uid }] },
});
const namesIn = (server) => server.objects(configMaps).map(({ metadata }) => metadata.name);

describe("seeds", () => {
  test("keep their status and server metadata, get the rest, and are no actions", async () => {
    const metadata = {
      name: "web",
      uid: "u",
      generation: 4,
      creationTimestamp: "2020-01-01T00:00:00Z",
    };
    const seed = {
      apiVersion: "apps/v1",
      kind: "Deployment",
      ...deployment(),
      status: { replicas: 2 },
    };
    const { server, clientset } = start({
      objects: [{ ...seed, metadata: { ...metadata, resourceVersion: "999" } }],
    });
    expect(server.actions).toEqual([]);
    const client = clientset.appsV1.deployments("default");
    expect(await client.get("web")).toMatchObject({
      metadata,
      spec: { replicas: 1 },
      status: { replicas: 2 },
    });
    await client.applyStatus(
      { metadata: { name: "web" }, status: { replicas: 3 } },
      { fieldManager: "controller" },
    );
    expect(server.objects(deployments)[0].status).toEqual({ replicas: 3 });
  });

  test("may be halfway through deletion", async () => {
    const metadata = {
      finalizers: ["example.com/hold"],
      deletionTimestamp: "2020-01-01T00:00:00Z",
    };
    const { server, maps } = start({ objects: [configMap("a", { metadata })] });
    await maps.patch("a", { metadata: { finalizers: null } });
    expect(namesIn(server)).toEqual([]);
  });

  test("share nothing with the caller, nor do objects and actions", async () => {
    const seed = configMap("a", { data: { k: "v" } });
    const { server, maps } = start({ objects: [seed] });
    await maps.patch("a", { data: { more: "v" } });
    for (const { data } of [seed, ...server.objects(configMaps), server.actions[0].body])
      data.k = data.more = "changed";
    expect((await maps.get("a")).data).toEqual({ k: "v", more: "v" });
  });

  test("replace a default namespace, and reach running informers", async () => {
    const fake = start({
      objects: [
        { apiVersion: "v1", kind: "Namespace", metadata: { name: "default", labels: { a: "b" } } },
      ],
    });
    expect(fake.server.objects(namespaces)[0].metadata.labels.a).toBe("b");
    const { events } = await informOn(fake);
    fake.server.seed([configMap("late")]);
    await fake.server.quiet();
    expect(events).toEqual(["add late"]);
  });

  test.for([
    ["no type", { metadata: { name: "b" } }, /objects\[1\]: it needs an apiVersion and a kind/],
    [
      "an unknown kind",
      { apiVersion: "x.io/v1", kind: "Nothing" },
      /no Nothing of x.io\/v1 is among/,
    ],
    ["a misspelt field", configMap("b", { dtaa: {} }), /ConfigMap has no field dtaa/],
    ["a bad name", configMap("B"), /metadata.name: Invalid value: "B"/],
    ["a name that is taken", configMap("a"), /"a" already exists/],
    ["nothing at all", undefined, /objects\[1\]: it is not an object/],
  ])("with %s are refused", ([, seed, message]) => {
    expect(() => start({ objects: [configMap("a"), seed] })).toThrow(message);
  });
});

describe("namespaces", () => {
  test("need not exist, with or without the built-ins", async () => {
    const port = await new FakeClientset().firewalldV1
      .ports("anywhere")
      .create({ metadata: { name: "ssh" } });
    const map = await start().clientset.coreV1.configMaps("anywhere").create(configMap("a"));
    expect([port.metadata.namespace, map.metadata.namespace]).toEqual(["anywhere", "anywhere"]);
  });

  test("can be required, and are then seeded first", async () => {
    const objects = [
      configMap("a", { metadata: { namespace: "ops" } }),
      { apiVersion: "v1", kind: "Namespace", metadata: { name: "ops" } },
    ];
    const { clientset } = start({ objects, requireNamespaces: true });
    await expect(clientset.coreV1.configMaps("other").create(configMap("a"))).rejects.toMatchObject(
      { reason: "NotFound" },
    );
  });

  test("wait for the finalizers of their content", async () => {
    const { server, clientset } = start({
      objects: [
        configMap("a", { metadata: { namespace: "ops", finalizers: ["example.com/hold"] } }),
      ],
    });
    const exists = () => server.objects(namespaces).some(({ metadata }) => metadata.name === "ops");
    await clientset.coreV1.namespaces().create({ metadata: { name: "ops" } });
    await clientset.coreV1.namespaces().delete("ops");
    expect(exists()).toBe(true);
    await clientset.coreV1.configMaps("ops").patch("a", { metadata: { finalizers: null } });
    expect(exists()).toBe(false);
  });
});

describe("garbage collection", () => {
  const family = [
    configMap("child", ownedBy("owner", "u")),
    configMap("owner", { metadata: { uid: "u" } }),
    configMap("stray", ownedBy("gone", "x")),
  ];

  test.for([
    [true, ["stray"]],
    [false, ["child", "stray"]],
  ])(
    "being %s leaves %j, and never a seed's dangling reference",
    async ([garbageCollection, left]) => {
      const { server, maps } = start({ objects: family, garbageCollection });
      await maps.delete("owner");
      expect(namesIn(server)).toEqual(left);
      expect(server.writes).toHaveLength(1);
    },
  );

  test("tells apart seeds that share a uid", async () => {
    const twin = (name) => configMap(name, { metadata: { uid: "c", ...family[0].metadata, name } });
    const { server, maps } = start({ objects: [family[1], twin("one"), twin("two")] });
    await maps.delete("owner");
    expect(namesIn(server)).toEqual([]);
  });

  test("follows a chain of any length", async () => {
    const objects = Array.from({ length: 5000 }, (_, i) =>
      configMap(`m${i}`, {
        metadata: { uid: `u${i}`, ...(i > 0 && ownedBy(`m${i - 1}`, `u${i - 1}`).metadata) },
      }),
    );
    const { server, maps } = start({ objects });
    await maps.delete("m0");
    expect(namesIn(server)).toEqual([]);
  });
});

describe("what it cannot serve", () => {
  test("names a missing schema, and is never taken for a missing object", async () => {
    const error = await new FakeClientset().server
      .connect()
      .client(configMaps, "default")
      .get("a")
      .catch((each) => each);
    expect(error.message).toMatch(/does not serve configmaps.*kubeloom\/kubernetes\/fake/);
    expect([error.code, isApiError(error, "NotFound")]).toEqual([404, false]);
  });

  test.for([
    ["GET", "/api/v1/namespaces/default/pods/a/log"],
    ["POST", "/api/v1/namespaces/default/serviceaccounts/a/token"],
    ["POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews"],
    ["GET", "/openapi/v2"],
    ["GET", "/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers/a"],
    ["POST", "/api/v1/namespaces/default/pods/a/eviction"],
  ])("fails %s %s with a 501", async ([method, path]) => {
    const metadata = { name: "a" };
    const { connection } = start({
      objects: [
        { apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", metadata },
        { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: { selector: {} } },
        { apiVersion: "v1", kind: "Pod", ...pod(), metadata, status: { phase: "Running" } },
      ],
    });
    const request = connection.request({
      method,
      path,
      body: method === "POST" ? { metadata } : undefined,
    });
    await expect(request).rejects.toMatchObject({
      code: 501,
      message: expect.stringMatching(/does not simulate/),
    });
  });

  test("includes objects that are nested too deeply, however they come", async () => {
    const nested = (levels) => JSON.parse(`${'{"a":'.repeat(levels)}1${"}".repeat(levels)}`);
    const revision = { apiVersion: "apps/v1", kind: "ControllerRevision", metadata: { name: "a" } };
    const { server, connection } = start({ objects: [{ ...revision, data: nested(2030) }] });
    const refusal = "does not simulate objects that are nested more than 2048 levels deep";
    const path = "/apis/apps/v1/namespaces/default/controllerrevisions/a";
    const patch = (type, text) =>
      connection.request({
        method: "PATCH",
        path,
        query: { fieldManager: "m" },
        headers: { "content-type": `application/${type}` },
        body: Buffer.from(text),
      });
    const deep = `{"data":${"[".repeat(9000)}${"]".repeat(9000)}}`;
    await expect(patch("merge-patch+json", deep)).rejects.toThrow(refusal);
    await expect(patch("apply-patch+yaml", deep)).rejects.toThrow(refusal);
    const copy = [{ op: "copy", from: "/data", path: `/data${"/a".repeat(2030)}` }];
    await expect(patch("json-patch+json", JSON.stringify(copy))).rejects.toThrow(refusal);
    expect(() => server.seed([{ ...revision, data: nested(9000) }])).toThrow(refusal);
    await patch("merge-patch+json", '{"metadata":{"labels":{"a":"b"}}}');
  });

  test.for([
    ["[", "]"],
    ['{"a":', "}"],
  ])("does not include %s nested up to that limit", async ([open, close]) => {
    const spec = { "x-kubernetes-preserve-unknown-fields": true };
    const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
    const crd = {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "nests.example.com" },
      spec: {
        group: "example.com",
        scope: "Cluster",
        names: { plural: "nests", kind: "Nest" },
        versions: [{ name: "v1", served: true, storage: true, schema }],
      },
    };
    const { server } = start({ objects: [crd] });
    const codes = [];
    for (const [leaf, type] of [
      "apply-patch+yaml",
      "merge-patch+json",
      "apply-patch+yaml",
    ].entries()) {
      const nested = `${open.repeat(2047)}${leaf}${close.repeat(2047)}`;
      const { status } = await server.send({
        method: "PATCH",
        path: `/apis/example.com/v1/nests/a?fieldManager=m${leaf}`,
        headers: { "content-type": `application/${type}` },
        body: Buffer.from(
          `{"apiVersion":"example.com/v1","kind":"Nest","metadata":{"name":"a"},"spec":${nested}}`,
        ),
      });
      codes.push(status);
    }
    expect(codes).toEqual([201, 200, 409]);
  });

  test("includes schemas that are none", () => {
    expect(() => new FakeServer({ schemas: [configMaps] })).toThrow(/must list the `schemas`/);
    expect(() => new FakeServer({ schemas: { resources: [] } })).toThrow(/must list the `schemas`/);
  });
});

describe("connections", () => {
  test("close one by one, or all with the server", async () => {
    const { server, connection, maps } = start();
    const other = server.connect().client(configMaps, "default");
    const watching = other.watch().next();
    await connection.close();
    await expect(maps.list()).rejects.toThrow("closed");
    await other.create(configMap("a"));
    expect((await watching).value.type).toBe("ADDED");
    await server.close();
    await expect(other.list()).rejects.toThrow("The fake server is closed");
  });

  test("serve discovery", async () => {
    const { resources } = await start().connection.discovery.resources();
    expect(resources.find(({ kind }) => kind === "Deployment")).toMatchObject({
      plural: "deployments",
      subresources: ["scale", "status"],
    });
  });

  test("page through a large list, which version 0 gives at once", async () => {
    const { server, connection, maps } = start({
      objects: Array.from({ length: 1200 }, (_, i) => configMap(`m${i}`)),
    });
    expect(new Set((await maps.list()).items.map(({ metadata }) => metadata.name)).size).toBe(1200);
    expect(server.actions).toHaveLength(3);
    const { items } = await connection.request({
      path: "/api/v1/configmaps",
      query: { limit: 1, resourceVersion: "0" },
    });
    expect(items).toHaveLength(1200);
  });
});

test("a CRD among the seeds is served at once, so that its objects can be seeded too", async () => {
  const toys = { group: "a.example", version: "v1", kind: "Toy", plural: "toys", scope: "Cluster" };
  const schema = {
    openAPIV3Schema: { type: "object", properties: { size: { type: "integer", default: 3 } } },
  };
  const crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "toys.a.example" },
    spec: {
      group: toys.group,
      scope: toys.scope,
      names: { kind: toys.kind, plural: toys.plural },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  };
  const toy = { apiVersion: "a.example/v1", kind: "Toy", metadata: { name: "a" } };
  const server = new FakeServer({ schemas: [builtIns], objects: [toy, crd] });
  expect(await server.connect().client(toys).get("a")).toMatchObject({ size: 3 });
});
