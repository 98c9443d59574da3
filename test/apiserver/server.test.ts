// An ApiServer by itself, with a fake for its cluster, whose reviews the tests answer.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { Agent } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { connect, InformerCache } from "kubeloom";
import { Apis, ApiServer, memoryStorage } from "kubeloom/apiserver";
import { configMaps, namespaces } from "kubeloom/kubernetes/core/v1";
import { schemas as builtIns } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { Registry } from "prom-client";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { parseRequest } from "../../runtime/apiserver/request.js";
import { Doorkeeper } from "../../runtime/apiserver/server/access.js";
import { createCertificateAuthority } from "../../runtime/testing/envtest/certificates.js";
import { recordingLogger } from "../support/recorders.js";
import { ask, blobs, named, namesOf, open, PATIENCE, testSchemas, V1 } from "./support.js";

const ca = await createCertificateAuthority();
const proxyCa = await createCertificateAuthority("proxy-ca");
const proxy = await proxyCa.issueClient("proxy");
const certDir = mkdtempSync(join(tmpdir(), "kubeloom-apis-"));
for (const [part, pem] of Object.entries(await ca.issueServer()))
  writeFileSync(join(certDir, part === "cert" ? "tls.crt" : "tls.key"), pem);
afterAll(() => rmSync(certDir, { recursive: true }));

const BLOBS = `${V1}/namespaces/default/blobs`;
const TRUST = "extension-apiserver-authentication";
const KIB = 1024;
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

/** Serves blobs. The token `alice` is known, and everything is allowed. */
async function start({ adapt = (_storage) => ({}), handlers = {}, ...options } = {}) {
  const data = {
    "requestheader-client-ca-file": proxyCa.cert,
    "requestheader-allowed-names": '["proxy"]',
    "requestheader-username-headers": '["X-Remote-User"]',
  };
  const metadata = { name: TRUST, namespace: "kube-system" };
  const cluster = new FakeServer({
    schemas: [builtIns],
    objects: [{ apiVersion: "v1", kind: "ConfigMap", metadata, data }],
  });
  const tokens = cluster.always({ resource: "tokenreviews" }).reply(({ body }) => ({
    status: { authenticated: body.spec.token === "alice", user: { username: "alice" } },
  }));
  const roles = cluster
    .always({ resource: "subjectaccessreviews" })
    .reply({ status: { allowed: true } });

  const storage = memoryStorage();
  const apis = new Apis(testSchemas).serve(blobs, {
    ...handlers,
    storage: { ...storage, ...adapt(storage) },
  });
  const [logger, registry, stopping] = [recordingLogger(), new Registry(), new AbortController()];
  const connection = cluster.connect({ logger });
  const endpoint = { certDir, host: "127.0.0.1", port: 0, shutdownDelayMs: 0 };
  const server = new ApiServer(apis, { ...endpoint, connection, ...options });
  const running = server.run(stopping.signal, { registry });
  const at = { port: await server.listening(), ca: ca.cert };
  const alice = await connect({
    server: `https://127.0.0.1:${at.port}`,
    ca: ca.cert,
    token: "alice",
    logger,
  });
  const stop = () => (stopping.abort(), running);
  onTestFinished(() =>
    alice
      .close()
      .then(stop)
      .then(() => cluster.close()),
  );

  const asAlice = ({ headers, ...rest } = {}) => ({
    ...rest,
    headers: { authorization: "Bearer alice", ...headers },
  });
  return {
    cluster,
    connection,
    tokens,
    roles,
    storage,
    logger,
    registry,
    server,
    stop,
    at,
    alice,
    client: alice.client(blobs, "default"),
    ask: (path, how) => ask(at, path, asAlice(how)),
    open: (path, how) => open(at, path, asAlice(how)),
    openWatches: async () =>
      (await registry.getSingleMetric("apiserver_longrunning_requests").get()).values[0]?.value,
    /** Stores objects without a request. */
    async fill(count, bytes = 0, prefix = "b") {
      for (const name of times(count, (i) => prefix + String(i).padStart(5, "0"))) {
        const metadata = { name, namespace: "default", uid: name };
        const type = { apiVersion: "test.example.com/v1", kind: "Blob" };
        await storage.write(`default/${name}`, undefined, {
          ...type,
          metadata,
          data: "x".repeat(bytes),
        });
      }
    },
  };
}

/** Moves on the clock by which answers are kept. */
function skip(ms) {
  const now = performance.now.bind(performance);
  const spy = vi.spyOn(performance, "now").mockImplementation(() => now() + ms);
  onTestFinished(() => spy.mockRestore());
}

describe("checks", () => {
  test("are made once for like requests, and again after ten seconds", async () => {
    const { ask, tokens, roles, cluster } = await start();
    await Promise.all(times(5, () => ask(BLOBS)));
    expect([tokens.calls, roles.calls]).toEqual([1, 1]);
    cluster.always({ resource: "subjectaccessreviews" }).reply({ status: { allowed: false } });
    expect((await ask(`${BLOBS}/a`)).code).toBe(403);
    skip(10_001);
    expect((await ask(BLOBS)).code).toBe(403);
  });

  test.for(["tokenreviews", "subjectaccessreviews"])(
    "refuse when %s cannot be made, whatever was answered before",
    async (resource) => {
      const { ask, cluster, logger } = await start();
      expect((await ask(BLOBS)).code).toBe(200);
      const outage = cluster.always({ resource }).fail("Forbidden");
      skip(10_001);
      expect((await ask(BLOBS)).body).toMatchObject({ code: 503, reason: "ServiceUnavailable" });
      expect(logger.lines.filter(({ level }) => level === "error")).toHaveLength(1);
      outage.remove();
      expect((await ask(BLOBS)).code).toBe(200);
    },
  );

  test.for([
    ["GET", `${BLOBS}?watch=1&fieldSelector=metadata.name%3Da`, { verb: "watch", name: "a" }],
    ["GET", `${V1}/blobs`, { verb: "list", namespace: "", resource: "blobs", version: "v1" }],
    ["POST", `${BLOBS}/a`, { verb: "create", name: "", namespace: "default" }],
    ["PUT", `${BLOBS}/a/status`, { verb: "update", name: "a", subresource: "status" }],
    ["DELETE", `${BLOBS}/`, { verb: "deletecollection", group: "test.example.com" }],
    ["GET", "//openapi/%763?x=1", { verb: "get", path: "/openapi/v3" }],
  ])("ask about what %s %s would do", async ([method, path, attributes]) => {
    const { ask, cluster } = await start();
    cluster.always({ resource: "subjectaccessreviews" }).reply({ status: {} });
    expect((await ask(path, { method })).code).toBe(403);
    const { spec } = cluster.writes.at(-1).body;
    expect(spec.resourceAttributes ?? spec.nonResourceAttributes).toMatchObject(attributes);
  });

  test("of discovery go on while too many of objects wait", async () => {
    const requestJson = async ({ body }) =>
      body.spec.resourceAttributes ? new Promise(() => {}) : { status: { allowed: true } };
    const doorkeeper = new Doorkeeper({ userOf: () => ({ username: "alice" }) }, { requestJson });
    const admit = (path) =>
      doorkeeper.admit({ headers: {} }, parseRequest({ method: "GET", path, headers: {} }));
    await expect(Promise.all(times(300, (i) => admit(`${BLOBS}/b${i}`)))).rejects.toMatchObject({
      code: 429,
    });
    expect(await admit(V1)).toEqual({ username: "alice" });
  });

  test("leave only the probes open to all", async () => {
    const { at } = await start();
    const paths = ["/healthz", "/livez", "/readyz", "/readyz/../apis", "/apis", "/version"];
    const answers = await Promise.all(paths.map((path) => ask(at, path)));
    expect(answers.map(({ code }) => code)).toEqual([200, 200, 200, 401, 401, 401]);
  });

  test("trust no session that is resumed without a certificate, even if any name will do", async () => {
    const { at, connection } = await start();
    await connection
      .client(configMaps, "kube-system")
      .patch(TRUST, { data: { "requestheader-allowed-names": "[]" } });
    const headers = { "x-remote-user": "admin" };
    const other = await proxyCa.issueClient("other");
    await expect
      .poll(() => ask(at, BLOBS, { ...other, headers }), PATIENCE)
      .toHaveProperty("code", 200);
    const agent = new Agent();
    const answers = [await open(at, BLOBS, { headers, agent })];
    await text(answers[0]);
    answers.push(await open(at, BLOBS, { headers, agent }));
    expect(answers[1].socket.isSessionReused()).toBe(true);
    expect(answers.map((each) => each.resume().statusCode)).toEqual([401, 401]);
  });

  test("trust both authorities of a rotation, though they have one name, and for clients only", async () => {
    const { at, connection } = await start();
    const [next, stranger] = await Promise.all(
      times(2, () => createCertificateAuthority("proxy-ca")),
    );
    const data = {
      "requestheader-client-ca-file": proxyCa.cert + next.cert,
      "requestheader-allowed-names": '["proxy","server"]',
    };
    await connection.client(configMaps, "kube-system").patch(TRUST, { data });
    const codeOf = async (pair) =>
      (await ask(at, BLOBS, { ...pair, headers: { "x-remote-user": "admin" } })).code;
    const renewed = await next.issueClient("proxy");
    await expect.poll(() => codeOf(renewed), PATIENCE).toBe(200);
    const others = [
      proxy,
      await stranger.issueClient("proxy"),
      await next.issueServer(),
      await next.issueClient("other"),
    ];
    expect(await Promise.all(others.map(codeOf))).toEqual([200, 401, 401, 401]);
  });

  test.for([
    { "requestheader-allowed-names": '["proxy"' },
    { "requestheader-allowed-names": '"proxy"' },
    { "requestheader-client-ca-file": null },
  ])("trust no proxy under the settings %j", async (data) => {
    const { at, connection, logger } = await start();
    const asProxy = () => ask(at, BLOBS, { ...proxy, headers: { "x-remote-user": "admin" } });
    expect((await asProxy()).code).toBe(200);
    await connection.client(configMaps, "kube-system").patch(TRUST, { data });
    await expect.poll(asProxy, PATIENCE).toHaveProperty("code", 401);
    expect(logger.lines.at(-1).message).toContain(TRUST);
  });
});

describe("limits", () => {
  test("refuse a long body, and an object that patches make too large", async () => {
    const { client, ask } = await start({ maxBodyBytes: 100 * KIB });
    const large = (field) => ({ [field]: "x".repeat(70 * KIB) });
    await client.create(named("a", large("one")));
    await expect(client.patch("a", large("two"))).rejects.toMatchObject({ status: { code: 413 } });
    const body = JSON.stringify({ ...large("one"), ...large("two") });
    for (const headers of [{}, { "transfer-encoding": "chunked" }]) {
      const agent = new Agent({ keepAlive: true });
      expect((await ask(BLOBS, { method: "POST", body, headers, agent })).code).toBe(413);
      agent.destroy();
    }
  });

  test("turn away a watch too many, until one has ended", async () => {
    const { open, ask, openWatches } = await start({ maxWatches: 1 });
    const first = await open(`${BLOBS}?watch=1`);
    expect(await ask(`${BLOBS}?watch=1`)).toMatchObject({
      code: 429,
      headers: { "retry-after": "1" },
    });
    expect((await ask(BLOBS)).code).toBe(200);
    first.destroy();
    await expect.poll(openWatches, PATIENCE).toBe(0);
    expect((await open(`${BLOBS}?watch=1`)).on("error", () => {}).statusCode).toBe(200);
  });

  test("time out on a stuck storage, and give it no more work meanwhile", async () => {
    let release;
    const stuck = new Promise((resolve) => (release = resolve));
    const get = vi.fn(() => stuck);
    const { ask } = await start({ adapt: () => ({ get }), maxRequests: 1, requestTimeoutMs: 300 });
    await expect
      .poll(async () => [(await ask(`${BLOBS}/a`)).code, get.mock.calls.length], PATIENCE)
      .toEqual([504, 1]);
    await expect.poll(() => ask(`${BLOBS}/a`), PATIENCE).toHaveProperty("code", 429);
    await expect.poll(() => ask(V1), PATIENCE).toHaveProperty("code", 200);
    release();
    await expect.poll(() => ask(`${BLOBS}/a`), PATIENCE).toHaveProperty("code", 404);
  });

  test.for(["a", "b/stuck"])("give up in the end on %s, which never answers", async (path) => {
    const never = vi.fn(() => new Promise(() => {}));
    const adapt = (storage) => ({
      get: (key) => (key === "default/a" ? never() : storage.get(key)),
    });
    const handlers = { subresources: { stuck: { get: never } } };
    const { ask, client } = await start({ adapt, handlers, maxRequests: 1 });
    await client.create(named("b"));
    await expect.poll(() => ask(`${BLOBS}/b`), PATIENCE).toHaveProperty("code", 200);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const asked = new Promise((resolve) => never.mockImplementation(() => new Promise(resolve)));
    const answer = ask(`${BLOBS}/${path}`);
    await asked;
    await vi.advanceTimersByTimeAsync(60_000);
    expect([(await answer).code, (await ask(`${BLOBS}/b`)).code]).toEqual([504, 429]);
    await vi.advanceTimersByTimeAsync(60_000);
    expect((await ask(`${BLOBS}/b`)).code).toBe(200);
  });

  test.for(["", "?watch=1"])(
    "cut off a stalled reader of %j, having read little ahead",
    async (query) => {
      let read = 0;
      const adapt = (storage) => ({
        list: (range) => ((read += 10), storage.list({ ...range, limit: 10 })),
      });
      const { fill, open, registry } = await start({ adapt, slowReaderTimeoutMs: 200 });
      await fill(600, 64 * KIB);
      const response = (await open(BLOBS + query)).on("error", () => {});
      await expect.poll(() => registry.metrics(), PATIENCE).toContain('code="200"} 1');
      expect(read).toBeLessThan(400);
      await expect(text(response)).rejects.toThrow("aborted");
    },
  );

  test("expire a watch that must end during its initial events", async () => {
    const list = () => new Promise(() => {});
    const { open, stop } = await start({ adapt: () => ({ list }) });
    const watch = await open(`${BLOBS}?watch=1&allowWatchBookmarks=1`);
    await stop();
    expect(JSON.parse(await text(watch))).toMatchObject({ type: "ERROR", object: { code: 410 } });
  });

  test("end a watch that falls far behind, after a whole event", async () => {
    const { fill, open, storage } = await start();
    const from = await storage.revision();
    await fill(40, 512 * KIB);
    const lines = (await text(await open(`${BLOBS}?watch=1&resourceVersion=${from}`))).split("\n");
    expect(lines.length).toBeLessThan(40);
    expect(JSON.parse(lines.at(-2)).object.metadata.resourceVersion).toBe(
      `${from + lines.length - 1}`,
    );
  });
});

test("a long list is sent in parts, in each form, and so is a long delete", async () => {
  const adapt = (storage) => ({
    list: (range) => storage.list({ ...range, limit: Math.min(range.limit, 7) }),
  });
  const { fill, ask } = await start({ adapt });
  await fill(30);
  const as = (form) => ({ headers: { accept: `application/json;as=${form};g=meta.k8s.io;v=v1` } });
  const { body: whole } = await ask(BLOBS);
  expect(namesOf(whole)).toEqual(times(30, (i) => `b${String(i).padStart(5, "0")}`));
  expect(namesOf((await ask(BLOBS, as("PartialObjectMetadataList"))).body)).toEqual(namesOf(whole));
  const { body: table } = await ask(`${BLOBS}?limit=20`, as("Table"));
  expect([
    table.rows.length,
    table.columnDefinitions.length,
    table.metadata.remainingItemCount,
  ]).toEqual([20, 2, 10]);
  const { body: rest } = await ask(`${BLOBS}?continue=${table.metadata.continue}`);
  expect(rest).toEqual({ ...whole, items: whole.items.slice(20) });
  expect(namesOf((await ask(`${BLOBS}?fieldSelector=metadata.name%3Db00009`)).body)).toEqual([
    "b00009",
  ]);
  expect((await ask(BLOBS, { method: "DELETE" })).body.items).toHaveLength(30);
  expect((await ask(BLOBS)).body.items).toEqual([]);
});

test("a storage is spared keys that cannot exist, and its failures stay in the log", async () => {
  const fail = async () => Promise.reject(new Error("password=secret"));
  const { ask, logger } = await start({ adapt: () => ({ get: fail, list: fail }) });
  const token = Buffer.from("0 a\0").toString("base64url");
  expect((await ask(`${BLOBS}/a%00`)).code).toBe(404);
  expect((await ask(`${V1}/namespaces/%00/blobs`)).body.items).toEqual([]);
  expect((await ask(`${BLOBS}?continue=${token}`)).code).toBe(400);
  const { code, body } = await ask(`${BLOBS}/a`);
  expect([code, JSON.stringify(body)]).toEqual([500, expect.not.stringContaining("secret")]);
  expect(logger.lines.at(-1)).toMatchObject({ name: "a", err: { message: "password=secret" } });
});

test.for(["default", "validate"])("what `%s` throws stays in the log", async (handler) => {
  const fail = () => Promise.reject(new Error("password=secret"));
  const { client, logger } = await start({ handlers: { [handler]: fail } });
  const { status } = await client.create(named("a")).catch((error) => error);
  expect([status.code, JSON.stringify(status)]).toEqual([
    500,
    expect.not.stringContaining("secret"),
  ]);
  expect(logger.lines.at(-1)).toMatchObject({ name: "a", err: { message: "password=secret" } });
});

test("a storage whose pages never end gets a 500, and is asked no more", async () => {
  const { ask } = await start({
    adapt: () => ({ list: async () => ({ objects: [], more: true }) }),
  });
  expect((await ask(BLOBS)).code).toBe(500);
});

test("a create is one trip to storage, and a taken name is refused in a dry run too", async () => {
  const get = vi.fn();
  const { client } = await start({
    adapt: (storage) => ({ get: get.mockImplementation(storage.get) }),
  });
  await client.create(named("a"));
  expect(get).not.toHaveBeenCalled();
  for (const dryRun of [false, true])
    await expect(client.create(named("a"), { dryRun })).rejects.toMatchObject({
      reason: "AlreadyExists",
    });
});

test("a list or a watch of one name reads one object", async () => {
  const list = vi.fn();
  const adapt = (storage) => ({ list: list.mockImplementation(storage.list) });
  const { ask, open, client } = await start({ adapt });
  const names = ["0", "a", "a-0", "a.z", "a0", "a00", "a9", "aa", "azz", "azzzz", "b"];
  for (const name of names) await client.create(named(name));
  list.mockClear();
  const pathOf = (name) => `${BLOBS}?fieldSelector=metadata.name%3D${name}`;
  for (const name of [...names, "ab", "c"])
    expect(namesOf((await ask(pathOf(name))).body)).toEqual(names.filter((each) => each === name));
  expect(namesOf((await ask(`${pathOf("a")}&labelSelector=b`)).body)).toEqual([]);
  for await (const chunk of await open(`${pathOf("a0")}&watch=1`)) {
    expect(JSON.parse(chunk).object.metadata.name).toBe("a0");
    break;
  }
  expect(list.mock.calls.length).toBeLessThan(2 * names.length);
  expect(new Set(list.mock.calls.map(([{ limit }]) => limit))).toEqual(new Set([1]));
});

test("an informer lists again when its storage has gone back in time", async () => {
  const backup = memoryStorage();
  await backup.write("default/old", undefined, {
    apiVersion: "test.example.com/v1",
    kind: "Blob",
    metadata: { name: "old", namespace: "default", uid: "old" },
  });
  const crash = new AbortController();
  const adapt = (storage) => {
    const now = () => (crash.signal.aborted ? backup : storage);
    return {
      revision: () => now().revision(),
      list: (range) => now().list(range),
      watch: (after, listener, signal) =>
        now().watch(
          after,
          listener,
          now() === backup ? signal : AbortSignal.any([signal, crash.signal]),
        ),
    };
  };
  const { alice, fill } = await start({ adapt });
  await fill(3);
  const [cache, ending] = [new InformerCache(alice), new AbortController()];
  const { lister } = cache.informer(blobs);
  const running = cache.start(ending.signal);
  onTestFinished(() => (ending.abort(), running));
  const cached = () => namesOf({ items: lister.list() });
  await expect.poll(cached, PATIENCE).toHaveLength(3);
  crash.abort();
  await expect.poll(cached, PATIENCE).toEqual(["old"]);
});

test("warnings that quote any field, or very many, do not cost the answer", async () => {
  const { ask } = await start();
  const unknown = Object.fromEntries(times(500, (i) => [`日本${"\\".repeat(600)}${i}`, 1]));
  const object = {
    apiVersion: "test.example.com/v1",
    kind: "Blob",
    metadata: { name: "a", ...unknown },
  };
  const how = { method: "POST", body: JSON.stringify(object) };
  const { code, headers } = await ask(BLOBS, how);
  expect([code, Buffer.from(headers.warning, "latin1").toString()]).toEqual([
    201,
    expect.stringContaining("日本"),
  ]);
});

describe("namespaces", () => {
  test("that are missing or being deleted take no new object", async () => {
    const { alice, connection, cluster } = await start();
    const create = (name) => alice.client(blobs, "team").create(named(name));
    await expect(create("a")).rejects.toMatchObject({ reason: "NotFound" });
    await connection
      .client(namespaces)
      .create({ metadata: { name: "team", finalizers: ["example.com/hold"] } });
    await create("a");
    await connection.client(namespaces).delete("team");
    await cluster.quiet();
    await expect(create("b")).rejects.toThrow("because it is being terminated");
  });

  test("keep nothing once they are gone, not even what was on its way", async () => {
    let onWrite = async () => {};
    const adapt = (storage) => ({
      write: (...given) => onWrite().then(() => storage.write(...given)),
    });
    const { alice, connection, storage, client } = await start({ adapt });
    await connection.client(namespaces).create(named("team"));
    await client.create(named("kept"));
    await alice.client(blobs, "team").create(named("early"));
    onWrite = async () => {
      onWrite = async () => {};
      await connection.client(namespaces).delete("team");
      await expect.poll(() => storage.get("team/early"), PATIENCE).toBeUndefined();
    };
    await alice.client(blobs, "team").create(named("late"));
    await expect.poll(() => storage.get("team/late"), PATIENCE).toBeUndefined();
    expect(namesOf(await client.list())).toEqual(["kept"]);
  });

  test("that went while no server ran are named, once the storage is up, and lose nothing", async () => {
    const recovered = new AbortController();
    const adapt = (storage) => ({
      revision: () =>
        recovered.signal.aborted ? storage.revision() : Promise.reject(new Error("down")),
    });
    const { storage, logger } = await start({ adapt });
    const keys = {
      "default/a": "2001",
      "gone/a": "2999",
      "gone/b": "2999",
      "kube-system/a": "2999",
    };
    for (const [key, year] of Object.entries(keys)) {
      const [namespace, name] = key.split("/");
      const creationTimestamp = `${year}-01-01T00:00:00Z`;
      await storage.write(key, undefined, { metadata: { namespace, name, creationTimestamp } });
    }
    recovered.abort();
    const reported = () => logger.lines.flatMap(({ namespace }) => namespace ?? []);
    await expect.poll(reported, PATIENCE).toEqual(["default", "gone"]);
    expect(await storage.get("gone/a")).toBeDefined();
  });

  test("that are made again before the sweep keep their objects", async () => {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    const adapt = (storage) => ({ revision: () => held.then(storage.revision) });
    const { alice, connection, cluster, storage } = await start({ adapt });
    const all = connection.client(namespaces);
    await all.create(named("team"));
    await all.delete("team");
    await all.create(named("team"));
    await alice.client(blobs, "team").create(named("new"));
    cluster.clearActions();
    release();
    await expect
      .poll(() => cluster.actions, PATIENCE)
      .toMatchObject([{ verb: "get", name: "team" }]);
    await cluster.quiet();
    expect(await storage.get("team/new")).toBeDefined();
  });
});

test("stopping ends watches at a bookmark, and finishes the writes in flight", async () => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const arrived = vi.fn(() => held);
  const adapt = (storage) => ({
    write: (...given) => arrived().then(() => storage.write(...given)),
  });
  const { client, open, stop, server, storage } = await start({ adapt });
  const resourceVersion = String(await storage.revision());
  const watch = await open(
    `${BLOBS}?watch=1&allowWatchBookmarks=1&resourceVersion=${resourceVersion}`,
  );
  const write = client.create(named("a"));
  await expect.poll(() => arrived, PATIENCE).toHaveBeenCalled();
  const stopped = stop();
  expect(JSON.parse(await text(watch))).toMatchObject({
    type: "BOOKMARK",
    object: { metadata: { resourceVersion } },
  });
  expect(server.isReady()).toBe(false);
  release();
  await Promise.all([write, stopped]);
});

test("a server that may not read its settings does not listen, and can be stopped", async () => {
  const cluster = new FakeServer({ schemas: [builtIns] });
  onTestFinished(() => cluster.close());
  const logger = recordingLogger();
  const apis = new Apis(testSchemas).serve(blobs, { storage: memoryStorage() });
  const options = { certDir, host: "127.0.0.1", port: 0 };
  const server = new ApiServer(apis, {
    ...options,
    connection: cluster.connect({ rules: [], logger }),
  });
  const stopping = new AbortController();
  const running = server.run(stopping.signal);
  await expect.poll(() => logger.lines.length, PATIENCE).toBeGreaterThan(0);
  expect(server.isReady()).toBe(false);
  stopping.abort();
  await running;
  await expect(new ApiServer(apis, options).run(stopping.signal)).rejects.toThrow("`connection`");
  expect(() => new ApiServer(apis, { ...options, maxWatches: 0 })).toThrow("maxWatches");
});
