import { setImmediate as turn } from "node:timers/promises";
import { Connection } from "kubeloom";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { schemas as builtIns } from "kubeloom/kubernetes/fake";
import { describe, expect, onTestFinished, test } from "vitest";
import { Catalog } from "../../runtime/apiserver/kinds/catalog.js";
import { Kind } from "../../runtime/apiserver/kinds/kind.js";
import { customStrategy } from "../../runtime/apiserver/kinds/strategy.js";
import { parseRequest } from "../../runtime/apiserver/request.js";
import { serve } from "../../runtime/apiserver/serve.js";
import { badRequest, forbidden } from "../../runtime/apiserver/status.js";
import { MemoryStore } from "../../runtime/apiserver/storage/memory.js";

const counters = {
  group: "test.example.com",
  version: "v1",
  kind: "Counter",
  plural: "counters",
  scope: "Namespaced",
};
const spec = {
  type: "object",
  properties: {
    count: { type: "integer" },
    unit: { type: "string", default: "each" },
    marks: { type: "object", additionalProperties: { type: "string" } },
  },
};
const kinds = [
  new Kind(
    { resource: counters, custom: true, schema: { type: "object", properties: { spec } } },
    {},
    customStrategy,
  ),
  new Kind(
    builtIns.resources.find(({ resource }) => resource === configMaps),
    builtIns.definitions,
    {},
  ),
];
const logger = { debug() {}, info() {}, warn() {}, error() {} };
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const named = (name, spec = {}) => ({ metadata: { name }, spec });

/** A storage as a database is: its answers take uneven time, share no objects and count nothing. */
function distant(storage, seed) {
  const pause = async () => {
    seed = (seed * 48271) % 2147483647;
    for (let i = seed % 3; i > 0; i--) await turn();
  };
  const far =
    (method) =>
    async (...given) => {
      await pause();
      const result = structuredClone(await method(...structuredClone(given)));
      await pause();
      return result;
    };
  return {
    revision: far(storage.revision),
    get: far(storage.get),
    write: far(storage.write),
    list: far(async (range) => ({ ...(await storage.list(range)), remaining: undefined })),
    async watch(after, listener, signal) {
      await pause();
      let delivered = Promise.resolve();
      const later = (...given) => {
        delivered = delivered.then(pause).then(() => listener(...structuredClone(given)));
      };
      await storage.watch(after, later, signal);
    },
  };
}

/** Clients of two servers that share nothing but a storage. Their users are alice and bob. */
function replicas({ seed = 1, admission = [], resource = counters, adapt = (each) => each } = {}) {
  const storage = adapt(distant(new MemoryStore().storage("table"), seed));
  return ["alice", "bob"].map((username) => {
    const api = {
      catalog: new Catalog(kinds),
      admission,
      storageOf: () => storage,
      handlerOf: () => undefined,
      notServed: badRequest,
      notImplemented: badRequest,
    };
    const send = (http) => serve(api, parseRequest(http), { username });
    const connection = new Connection({ host: username, send, async close() {} }, { logger });
    onTestFinished(() => connection.close());
    return connection.client(resource, "default");
  });
}

const outcomes = async (attempts) =>
  (await Promise.allSettled(attempts)).map(({ reason }) => reason?.reason ?? "ok").sort();

describe.for([1, 2, 3])("racing on two replicas, from seed %i", (seed) => {
  test("no patch is lost, and a watch sees each once and in order", async () => {
    const clients = replicas({ seed });
    const { resourceVersion } = (await clients[0].create(named("a"))).metadata;
    await Promise.all(
      times(30, (i) => clients[i % 2].patch("a", { spec: { marks: { [i]: "set" } } })),
    );
    const sizes = [];
    for await (const { object } of clients[1].watch({ resourceVersion })) {
      if (sizes.push(Object.keys(object.spec.marks).length) === 30) break;
    }
    expect(sizes).toEqual(times(30, (i) => i + 1));
    expect((await clients[0].get("a")).metadata.generation).toBe(31);
  });

  test("one update of a version wins, and one create of a name", async () => {
    const clients = replicas({ seed });
    const creates = times(6, (i) => clients[i % 2].create(named("a")));
    expect(await outcomes(creates)).toEqual([...times(5, () => "AlreadyExists"), "ok"]);
    const read = await clients[0].get("a");
    const updates = times(6, (count) => clients[count % 2].update({ ...read, spec: { count } }));
    expect(await outcomes(updates)).toEqual([...times(5, () => "Conflict"), "ok"]);
  });

  test("applies to a missing object all take effect", async () => {
    const clients = replicas({ seed });
    await Promise.all(
      times(6, (i) =>
        clients[i % 2].apply(named("a", { marks: { [i]: "set" } }), { fieldManager: `m${i}` }),
      ),
    );
    expect(Object.keys((await clients[0].get("a")).spec.marks)).toHaveLength(6);
  });

  test("a delete never removes an object whose finalizer was accepted", async () => {
    const [alice, bob] = replicas({ seed });
    for (const name of times(20, (i) => `a${i}`)) {
      await alice.create(named(name));
      const [held] = await Promise.allSettled([
        alice.patch(name, { metadata: { finalizers: ["example.com/hold"] } }),
        bob.delete(name),
      ]);
      const expected = held.status === "fulfilled" ? "ok" : "NotFound";
      expect(await outcomes([alice.get(name)])).toEqual([expected]);
    }
  });

  test("two deletes of a collection both succeed", async () => {
    const clients = replicas({ seed });
    await Promise.all(times(10, (i) => clients[0].create(named(`a${i}`))));
    await Promise.all(clients.map((client) => client.deleteCollection({ labelSelector: "!kept" })));
    expect((await clients[0].list()).items).toEqual([]);
  });
});

test("a selective list reads on through storage's pages", async () => {
  const [client] = replicas({ resource: configMaps });
  const name = (i) => `a${String(i).padStart(4, "0")}`;
  await Promise.all(
    times(1100, (i) =>
      client.create({ metadata: { name: name(i), labels: i % 350 ? {} : { rare: "yes" } } }),
    ),
  );
  const { items } = await client.list({ labelSelector: "rare", pageSize: 3 });
  expect(items.map(({ metadata }) => metadata.name)).toEqual([0, 350, 700, 1050].map(name));
});

test("a storage that never accepts a write ends in a conflict", async () => {
  const storage = new MemoryStore().storage("table");
  const [client] = replicas({ adapt: () => ({ ...storage, write: async () => undefined }) });
  await expect(client.create(named("a"))).rejects.toMatchObject({ reason: "Conflict" });
});

describe("admission", () => {
  const mutating = (change) => ({
    mutate: async (target, { object }) => object && change(object, target),
  });

  test("mutates for the user, and validates what would be stored", async () => {
    const seen = [];
    const sign = mutating((object, { user }) => ({
      ...object,
      spec: { marks: { by: user.username }, stray: true },
    }));
    const record = {
      async validate({ user }, { operation, object, old }) {
        seen.push([operation, user.username, object?.metadata.generation, old?.spec.marks.by]);
      },
    };
    const [alice, bob] = replicas({ admission: [record, sign] });
    expect((await alice.create(named("a"))).spec).toEqual({ marks: { by: "alice" }, unit: "each" });
    await bob.patch("a", {});
    await alice.delete("a");
    expect(seen).toEqual([
      ["CREATE", "alice", 1, undefined],
      ["UPDATE", "bob", 2, "alice"],
      ["DELETE", "alice", undefined, "bob"],
    ]);
  });

  test("refuses each kind of write, and nothing is stored", async () => {
    const onlyAlice = {
      async validate({ user, kind, name }) {
        if (user.username !== "alice") throw forbidden(kind.resource, name, "not yours");
      },
    };
    const [alice, bob] = replicas({ admission: [onlyAlice] });
    const created = await alice.create(named("a"));
    const attempts = [
      bob.create(named("b")),
      bob.patch("a", { spec: { count: 1 } }),
      bob.delete("a"),
      bob.deleteCollection({ labelSelector: "!kept" }),
    ];
    expect(await outcomes(attempts)).toEqual(times(4, () => "Forbidden"));
    expect((await alice.list()).items).toEqual([created]);
  });

  test.for([
    { fault: "breaks the schema", change: { spec: { count: "one" } }, reason: "Invalid" },
    { fault: "moves the object", change: { metadata: { name: "a" } }, reason: "BadRequest" },
    { fault: "cannot be read", change: { metadata: { name: 1 } }, reason: "BadRequest" },
  ])("cannot store a mutation that $fault", async ({ change, reason }) => {
    const [client] = replicas({ admission: [mutating((object) => ({ ...object, ...change }))] });
    await expect(client.create(named("a"))).rejects.toMatchObject({ reason });
  });
});
