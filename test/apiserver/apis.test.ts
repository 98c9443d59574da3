// What `Apis` declares, on the fake, which runs the same handlers as an ApiServer.
import { ALL_NAMESPACES } from "kubeloom";
import { Apis, memoryStorage, StatusError } from "kubeloom/apiserver";
import { configMaps, namespaces } from "kubeloom/kubernetes/core/v1";
import { schemas as builtIns } from "kubeloom/kubernetes/fake";
import { FakeServer, startOperator } from "kubeloom/testing";
import { Webhooks } from "kubeloom/webhook";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { isServedInstead } from "../../runtime/apiserver/served/apis.js";
import { crd } from "../generator/support.js";
import { recordingLogger } from "../support/recorders.js";
import {
  blobs,
  gizmos,
  named,
  namesOf,
  oldGizmos,
  testSchemas,
  usages,
  V1,
  widgets,
} from "./support.js";

const stored = (more) => ({ storage: memoryStorage(), ...more });
const serving = (resource, options) => new Apis(testSchemas).serve(resource, options);

function connectTo(apis, options = {}, as = {}) {
  const server = new FakeServer({ schemas: [builtIns], apis, ...options });
  onTestFinished(() => server.close());
  return server.connect({ logger: recordingLogger(), ...as });
}

function silenceLog() {
  const spy = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return spy;
}

describe("a computed kind", () => {
  const all = ["b/z", "a/y", "a/x", "a/w"].map((key) => {
    const [namespace, name] = key.split("/");
    return { metadata: { namespace, name, labels: { odd: String(name === "x") } }, stray: 1 };
  });
  const apis = serving(usages, {
    get: ({ name }) => all.find(({ metadata }) => metadata.name === name),
    async *list() {
      yield* all;
    },
  });

  test("is listed in order, by namespace, selector and page", async () => {
    const connection = connectTo(apis);
    const everywhere = connection.client(usages, ALL_NAMESPACES);
    expect(namesOf(await everywhere.list({ pageSize: 3 }))).toEqual(["w", "x", "y", "z"]);
    const inA = connection.client(usages, "a");
    expect(namesOf(await inA.list({ labelSelector: "odd=false", pageSize: 1 }))).toEqual([
      "w",
      "y",
    ]);
  });

  test("is pruned, defaulted and given a lasting uid", async () => {
    const client = connectTo(apis).client(usages, "a");
    const { metadata, ...content } = await client.get("w");
    expect(content).toEqual({ apiVersion: "test.example.com/v1", kind: "Usage", limit: 5 });
    expect((await client.list()).items[0].metadata.uid).toBe(metadata.uid);
    await expect(client.get("none")).rejects.toMatchObject({ reason: "NotFound" });
  });

  test("never shows an object of another namespace, and takes no writes", async () => {
    const log = silenceLog();
    const client = connectTo(apis).client(usages, "a");
    await expect(client.get("z")).rejects.toMatchObject({ reason: "InternalError" });
    expect(log.mock.calls.join()).toContain("get returned another object: b/z");
    await expect(client.create(named("n"))).rejects.toMatchObject({ reason: "MethodNotAllowed" });
  });

  test("can be made from a stored one, which its user may not read", async () => {
    const list = async ({ served, namespace, user }) => {
      const { items } = await served.client(widgets, namespace).list();
      return [named("all", { widgets: items.length, askedBy: user.username })];
    };
    const apis = serving(widgets, stored()).serve(usages, { list, get: () => undefined });
    const objects = [named("a", { apiVersion: "test.example.com/v1", kind: "Widget" })];
    const rules = [{ apiGroups: ["*"], resources: ["usages"], verbs: ["list"] }];
    const { items } = await connectTo(apis, { objects }, { rules, user: "bob" })
      .client(usages, "default")
      .list();
    expect(items).toMatchObject([{ widgets: 1, askedBy: "bob" }]);
  });
});

describe("a kind's own subresource", () => {
  const apis = serving(
    widgets,
    stored({
      subresources: {
        paint: {
          get: ({ spec }, { query }) => ({ color: spec.color, asked: query.get("q") }),
          async create({ metadata }, body, { served, namespace }) {
            if (!body?.color) throw new StatusError(400, "BadRequest", "give a color");
            const client = served.client(widgets, namespace);
            if (body.color === "none") return void (await client.delete(metadata.name));
            return client.patch(metadata.name, { spec: body });
          },
        },
      },
    }),
  );

  test("is discovered, gets its object, and obeys a dry run by itself", async () => {
    const connection = connectTo(apis);
    const client = connection.client(widgets, "default");
    const paint = (method, body, query) =>
      connection.request({ method, path: `${V1}/namespaces/default/widgets/a/paint`, body, query });
    await expect(paint("GET")).rejects.toMatchObject({ reason: "NotFound" });
    await client.create(named("a", { spec: { color: "red" } }));
    expect(await paint("POST", { color: "blue" })).toMatchObject({ spec: { color: "blue" } });
    await paint("POST", { color: "green" }, { dryRun: "All" });
    expect(await paint("POST", { color: "none" }, { dryRun: "All" })).toMatchObject({
      status: "Success",
    });
    expect(await paint("GET", undefined, { q: "1" })).toEqual({ color: "blue", asked: "1" });
    await expect(paint("POST", {})).rejects.toThrow("give a color");
    await expect(paint("POST", { color: "pink" })).rejects.toMatchObject({ reason: "Invalid" });
    await expect(paint("POST", "{")).rejects.toThrow("not well-formed");
    await expect(paint("PUT", {})).rejects.toMatchObject({ reason: "MethodNotAllowed" });
    expect((await connection.request({ path: V1 })).resources).toContainEqual(
      expect.objectContaining({ name: "widgets/paint", verbs: ["create", "get"] }),
    );
  });
});

test("handlers work at one version, for requests at any", async () => {
  const apis = serving(
    gizmos,
    stored({
      convert: {
        v1beta1: {
          toHub: ({ spec: { old, ...spec } = {} }) => ({ spec: { ...spec, tier: old } }),
          fromHub: ({ spec: { tier, ...spec } = {} }) => ({ spec: { ...spec, old: tier } }),
        },
      },
      default: ({ spec }, { request }) => void (spec.label ??= request.userInfo.username),
      validate: ({ spec }, { invalid }) => void (spec.tier === "tin" && invalid("spec.tier", "no")),
      subresources: { self: { get: (gizmo) => gizmo } },
    }),
  );
  // As in a cluster, whose apiserver calls no webhook for an aggregated kind.
  const webhooks = new Webhooks().validate(gizmos, (_, { deny }) => deny("never"));
  const connection = connectTo(apis, { webhooks }, { user: "bob" });
  const old = connection.client(oldGizmos);
  await old.create(named("a", { spec: { old: "gold" } }));
  expect((await connection.client(gizmos).get("a")).spec).toEqual({ tier: "gold", label: "bob" });
  await expect(old.patch("a", { spec: { old: "tin" } })).rejects.toMatchObject({
    reason: "Invalid",
  });
  const path = "/apis/test.example.com/v1beta1/gizmos/a/self";
  expect((await connection.request({ path })).spec).toEqual({ old: "gold", label: "bob" });
});

test("startOperator runs a controller on a served kind, and collects its objects", async () => {
  const setup = (manager) =>
    void manager
      .controller(widgets)
      .owns(configMaps)
      .reconcile((widget, context) =>
        context.applyOwned(configMaps, named(widget.metadata.name)).then(() => {}),
      );
  const apis = serving(widgets, stored());
  await using run = await startOperator({ name: "toys", setup }, { schemas: [builtIns], apis });
  await run.connection.client(namespaces).create(named("team"));
  await run.connection.client(widgets, "team").create(named("a"));
  await run.quiet();
  expect(run.server.objects(configMaps)).toHaveLength(1);
  await run.connection.client(namespaces).delete("team");
  expect(run.server.objects(widgets)).toEqual([]);
});

test.for([
  ["both `get` and `list`", () => serving(usages, { get() {} })],
  ["needs a `storage`", () => serving(blobs, { storage: memoryStorage })],
  ['no option "list"', () => serving(blobs, stored({ list() {} }))],
  ["no custom kind configmaps", () => new Apis(builtIns).serve(configMaps, stored())],
  ["served twice", () => serving(gizmos, stored()).serve(oldGizmos, stored())],
  ["same storage", (one = stored()) => serving(blobs, one).serve(widgets, one)],
  ["no converter for its version v1beta1", () => serving(gizmos, stored({ convert: {} }))],
  ["takes no handlers", () => serving(blobs, stored({ subresources: { status: { get() {} } } }))],
  ['no option "post"', () => serving(blobs, stored({ subresources: { a: { post() {} } } }))],
  [
    "cannot be reached",
    () => isServedInstead(serving(blobs, stored()), crd("Other", {}, { group: blobs.group })),
  ],
])("a mistake is named: %s", ([message, mistake]) => {
  expect(() => mistake()).toThrow(message);
});
