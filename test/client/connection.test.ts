import { ApiError, connect, Connection, InformerCache, WorkQueue } from "kubeloom";
import { Clientset, SharedInformerFactory } from "kubeloom/kubernetes";
import { configMaps, pods } from "kubeloom/kubernetes/core/v1";
import { schemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { expect, test } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { collect, failureOf } from "./scene.js";

const fake = () => new FakeServer({ schemas: [schemas] });

describeWithPlane("a connection to a real apiserver", {}, (plane) => {
  const whoIs = async (connection) => {
    const reviews = new Clientset(connection).authenticationV1.selfSubjectReviews();
    return (await reviews.create({})).status.userInfo.username;
  };

  test("with a token is that token's user, whatever its parent's certificate and impersonation", async () => {
    const accounts = new Clientset(plane.connection).coreV1.serviceAccounts("default");
    await accounts.create({ metadata: { name: "guest" } });
    const { token } = (await accounts.subresource("token").create("guest", { spec: {} })).status;
    const kubeconfig = await plane.kubeconfigFor({ user: "root", groups: ["system:masters"] });
    await using parent = await connect({ kubeconfig, impersonate: { user: "mask" } });
    const guest = parent.with({ token: `${token}\n` });
    const name = "system:serviceaccount:default:guest";
    const family = [guest, guest.with({ timeoutMs: 30_000 }), parent];
    expect(await Promise.all(family.map(whoIs))).toEqual([name, name, "mask"]);
    const unset = {
      path: "/api/v1/secrets",
      headers: { Authorization: undefined, authorization: undefined },
    };
    await expect(guest.request(unset)).rejects.toThrow(`User "${name}" cannot list`);
    await expect(whoIs(parent.with({ token: "wrong" }))).rejects.toMatchObject({ code: 401 });
    const masked = parent.with({ token: plane.token, impersonate: { user: "own" } });
    expect(await whoIs(masked)).toBe("own");
  });

  test("takes a header's name in any case, from a caller and from middleware", async () => {
    const Accept = "application/json;as=Table;g=meta.k8s.io;v=v1";
    const path = "/api/v1/namespaces";
    const seen = [];
    const spy = (request, next) => (seen.push(request.headers.accept), next(request));
    const set = (request, next) => next({ ...request, headers: { ...request.headers, Accept } });
    const answers = [
      await plane.connection.with({ middleware: [spy] }).request({ path, headers: { Accept } }),
      await plane.connection.with({ middleware: [set, spy] }).request({ path }),
    ];
    expect([answers.map(({ kind }) => kind), seen]).toEqual([
      ["Table", "Table"],
      [Accept, Accept],
    ]);
  });

  test("gives an answer that is not JSON as text", async () => {
    const { connection } = plane;
    expect(await connection.request({ path: "/readyz" })).toBe("ok");
    const yaml = { path: "/api/v1/namespaces/default", headers: { accept: "application/yaml" } };
    expect(await connection.request(yaml)).toContain("kind: Namespace\n");
    for (const path of ["/version", "/openapi/v3", "/openapi/v3/api/v1"])
      expect(await connection.request({ path }), path).toBeTypeOf("object");
  });

  test("says with an ApiError that there is no such kind", async () => {
    for (const what of ["nonesuch", { apiVersion: "v1", kind: "Nonesuch" }]) {
      const error = await failureOf(plane.connection.discovery.resourceFor(what));
      expect([error instanceof ApiError, error.reason]).toEqual([true, "NotFound"]);
    }
  });

  test("does not call a kind missing while its group is down", async () => {
    await plane.apply({
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.down.example.com" },
      spec: {
        group: "down.example.com",
        version: "v1",
        groupPriorityMinimum: 100,
        versionPriority: 100,
        service: { namespace: "default", name: "absent" },
      },
    });
    const reasonFor = async (what) =>
      (await failureOf(plane.connection.discovery.resourceFor(what))).reason;
    await expect
      .poll(() => reasonFor("things.down.example.com"), { timeout: 45_000 })
      .toBe("ServiceUnavailable");
    expect(await reasonFor({ apiVersion: "down.example.com/v1", kind: "Thing" })).toBe(
      "ServiceUnavailable",
    );
    expect(await reasonFor("things.other.example.com")).toBe("NotFound");
  });
});

test("closing a derived connection ends its requests, watches, informers and children, and no one else's", async () => {
  const server = fake();
  const parent = server.connect();
  const [closing, sibling] = [parent.with({}), parent.with({})];
  const child = closing.with({});
  const maps = (connection) => connection.client(configMaps, "default");
  const cache = new InformerCache(child);
  cache.informer(configMaps);
  const running = cache.start();
  server.once({ verb: "get" }).delay(new Promise(() => {}));
  const cut = [maps(closing).get("held"), collect(maps(closing).watch())].map(failureOf);
  const others = maps(sibling).waitFor("a", () => true);
  await server.quiet();

  await closing.close();
  await running;
  cut.push(...[closing, child, closing.with({})].map((each) => failureOf(maps(each).list())));
  for (const error of await Promise.all(cut))
    expect(error.message).toBe("The connection is closed");
  const made = await maps(parent).create({ metadata: { name: "a" } });
  expect(await others).toEqual(made);

  await parent.close();
  await expect(maps(sibling).list()).rejects.toThrow("The connection is closed");
});

test("a page of text never passes for an object", async () => {
  const server = fake();
  server.always({}).reply("<html>Sign in</html>");
  const maps = server.connect().client(configMaps, "default");
  for (const attempt of [() => maps.get("a"), () => maps.create({ metadata: { name: "a" } })])
    await expect(attempt()).rejects.toThrow("is not valid JSON");
});

test("middleware is told what each request asks, and gets its body as bytes", async () => {
  const seen = [];
  const connection = fake().connect({
    middleware: [(request, next) => (seen.push(request), next(request))],
  });
  const client = connection.client(pods, "ops");
  await client.patchStatus("a b", { status: {} }).catch(() => {});
  await client.waitForDeletion("a");
  await connection.request({ path: "/apis/apps/v1/deployments", query: { watch: false } });
  await connection.request({ path: "/readyz" });
  expect(seen).toMatchObject([
    { verb: "patch", resource: "pods", namespace: "ops", name: "a b", subresource: "status" },
    { verb: "watch", group: "", version: "v1", name: undefined },
    { verb: "list", group: "apps", resource: "deployments", namespace: undefined },
    { path: "/readyz" },
  ]);
  expect([new TextDecoder().decode(seen[0].body), seen[3].verb]).toEqual([
    '{"status":{}}',
    undefined,
  ]);
});

test.for([undefined, "", " ", 1])("a token of %j is refused, not passed over", (token) => {
  expect(() => fake().connect().with({ token })).toThrow("a token that is empty, or is not text");
});

test.for([
  ["Connection", "userAgent", (_, options) => new Connection(fake(), options)],
  ["with", "token", (connection, options) => connection.with(options)],
  [
    "impersonate",
    "groups",
    (connection, more) => connection.with({ impersonate: { user: "a", ...more } }),
  ],
  ["a cache", "resyncMs", (connection, options) => new InformerCache(connection, options)],
  [
    "a factory",
    "resyncMs",
    (connection, options) => new SharedInformerFactory(connection, options),
  ],
  [
    "an informer",
    "labelSelector",
    (connection, options) => new SharedInformerFactory(connection).core.v1.pods(options),
  ],
  [
    "a handler",
    "resyncMs",
    (connection, options) =>
      new InformerCache(connection).informer(pods).informer.addEventHandler({}, options),
  ],
  ["WorkQueue", "backoff", (_, options) => new WorkQueue(options)],
  ["request", "timeoutMs", (connection, more) => connection.request({ path: "/api", ...more })],
  ["stream", "timeoutMs", (connection, more) => connection.stream({ path: "/api", ...more })],
])("%s refuses an unknown option, without showing its value", async ([, known, make]) => {
  const { message } = await failureOf((async () => make(fake().connect(), { bearer: "s3cret" }))());
  expect(message).toMatch(new RegExp(`no option "bearer".*${known}`));
  expect(message).not.toContain("s3cret");
});

test("impersonation refuses text where it needs a list", () => {
  for (const more of [{ groups: "dev" }, { extra: { scope: "view" } }]) {
    const impersonate = { user: "ann", ...more };
    expect(() => fake().connect().with({ impersonate })).toThrow("needs lists");
  }
});
