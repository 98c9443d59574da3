import { Readable } from "node:stream";
import { ConnectionError, keyOf } from "kubeloom";
import {
  ALL_CLUSTERS,
  ClusterUnavailableError,
  LeadershipLostError,
  Manager,
} from "kubeloom/controller";
import { leases } from "kubeloom/kubernetes/coordination.k8s.io/v1";
import { configMaps, events, secrets } from "kubeloom/kubernetes/core/v1";
import { FakeServer } from "kubeloom/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { gadgetKind } from "../../support/gadgets.js";
import { recordingLogger } from "../../support/recorders.js";
import { Network } from "../promises/network.js";
import { apps, schemas } from "../promises/scene.js";
import { delayWatches, eventually, gate, manage } from "../support.js";
import { copier, original } from "./copier.js";

const named = (name) => ({ metadata: { name } });
const none = () => {};
/** A failed reconcile is not retried by itself within a test. */
const NO_RETRY = { backoff: { initialMs: 600_000, maxMs: 600_000 } };

function newCluster() {
  const server = new FakeServer({ schemas });
  onTestFinished(() => server.close());
  const admin = server.connect();
  const held = () =>
    Object.fromEntries(
      server.objects(configMaps).map(({ metadata, data }) => [metadata.name, data?.value]),
    );
  return { server, admin, held, maps: admin.client(configMaps, "default") };
}

function scene(options = {}) {
  const [home, east] = [newCluster(), newCluster()];
  const logger = recordingLogger();
  const managed = manage(home.server.connect({ logger }), options);
  const { manager } = managed;
  return {
    ...managed,
    home,
    east,
    logs: logger.lines,
    elect: () => (void managed.start(), manager.elected),
    addApp: (name) => home.admin.client(apps, "default").create(named(name)),
    async quiet() {
      for (const { server } of [home, east, home, east]) await server.quiet({ timeoutMs: 30_000 });
    },
  };
}

describe("added clusters", () => {
  test("one that is added later is watched, and the objects that waited for it are reconciled at once", async () => {
    const { manager, home, east, elect, quiet, logs } = scene();
    copier(manager, NO_RETRY);
    await home.maps.create(original("a", "east"));
    await elect();
    await quiet();
    expect(logs).toMatchObject([{ err: { name: "ClusterUnavailableError", cluster: "east" } }]);
    manager.addCluster("east", east.server.connect());
    await quiet();
    expect(east.server.objects(configMaps)).toMatchObject([
      { data: { value: "1" }, metadata: { managedFields: [{ manager: "test/configmap" }] } },
    ]);
    await east.maps.delete("a");
    await quiet();
    expect(east.held()).toEqual({ a: "1" });

    // The copy has its original's kind and name, and many edits of that are still no loop.
    for (let edit = 0; edit < 30; edit++) {
      await home.maps.patch("a", { data: { value: `v${edit}` } });
      await east.maps.waitFor("a", ({ data }) => data.value === `v${edit}`);
    }
    await home.maps.delete("a");
    await quiet();
    expect([home.held(), east.held(), logs.length]).toEqual([{}, {}, 1]);
  });

  test("a removal ends its watches and is no deletion, and those who asked which there are hear of it", async () => {
    const { manager, east, elect, quiet, addApp } = scene();
    const [changes, told] = [[], []];
    const cluster = manager.addCluster("east", east.server.connect());
    manager.addCluster("west", newCluster().server.connect());
    const predicate = ({ type, cluster }) => changes.push(`${type} in ${cluster}`);
    manager
      .controller(apps)
      .watches(configMaps, (_, name) => void changes.push(name), { cluster, predicate })
      .reconcile((_, { clusters }) => void told.push(clusters.join()));
    await east.maps.create(named("a"));
    await addApp("a");
    await elect();
    await quiet();
    const [informer] = cluster.cache.informers;
    await cluster.remove();
    await quiet();
    expect([changes, told]).toEqual([
      ["create in east", "east"],
      ["east,west", "west"],
    ]);
    expect([informer.health.connected, [...manager.clusters.keys()]]).toEqual([false, ["west"]]);
    await expect(cluster.connection.client(configMaps, "default").list()).rejects.toThrow(
      "was removed",
    );

    manager.addCluster("east", east.server.connect());
    await quiet();
    expect(changes.slice(2)).toEqual(["create in east", "east"]);
  });

  test("with shards, a controller that is added late works in a cluster that is added later still", async () => {
    const { manager, home, east, start } = scene({
      leaderElection: { shards: 2 },
      cache: { namespaceSelector: "" },
    });
    void start();
    await eventually(() => expect(manager.shards).toEqual([0, 1]));
    for (const name of "abcd") await home.maps.create(original(name, "east"));
    copier(manager, NO_RETRY);
    await home.maps.waitFor("d", ({ metadata }) => metadata.finalizers);
    manager.addCluster("east", east.server.connect());
    await eventually(() => expect(Object.keys(east.held())).toHaveLength(4));
  });

  test("a stopped controller lets go of its informers there", async () => {
    const { manager, east, elect, quiet } = scene();
    const { cache } = manager.addCluster("east", east.server.connect());
    const controller = copier(manager);
    await elect();
    await quiet();
    expect(cache.informers).toHaveLength(1);
    await controller.stop();
    expect(cache.informers).toEqual([]);
  });

  test("what changed while the credentials did not work is heard of once they are replaced", async () => {
    const { manager, east, elect, quiet } = scene();
    const network = new Network();
    const cluster = manager.addCluster(
      "east",
      east.server.connect({ middleware: [network.middleware] }),
    );
    const { lister } = cluster.cache.informer(configMaps);
    const changes = [];
    const predicate = ({ type, object }) => void changes.push(`${type} ${object.metadata.name}`);
    manager
      .controller(apps)
      .watches(configMaps, none, { cluster: "east", predicate })
      .reconcile(none);
    for (const name of ["kept", "gone"]) await east.maps.create(named(name));
    await elect();
    await quiet();
    network.fail("configmaps", 401, "Unauthorized");
    await eventually(() => expect(cluster.cache.informers[0].health.error).toBeDefined());
    changes.length = 0;
    await east.maps.delete("gone");
    await east.maps.create(named("new"));
    cluster.replace(east.server.connect());
    await eventually(() => expect(changes).toEqual(["delete gone", "create new"]));
    expect(lister.list().map(keyOf).sort()).toEqual(["default/kept", "default/new"]);
  });

  test.for(["context", "own client", "lister"])(
    "reads there show earlier writes, through the %s, while events lag",
    async (way) => {
      const { manager, east, elect, addApp } = scene();
      const connection = east.server.connect({ middleware: [delayWatches(100)] });
      const cluster = manager.addCluster("east", connection);
      const cached = way === "lister" ? cluster.cache.informer(configMaps) : undefined;
      let runs = 0;
      manager
        .controller(apps)
        .reads(configMaps, { cluster })
        .reconcile(async (_, context) => {
          const there = context.cluster("east");
          await cached?.informer.waitForSync();
          const found = cached ? cached.lister.list() : await there.list(configMaps);
          const client = (way === "own client" ? connection : there.connection).client(
            configMaps,
            "default",
          );
          if (found.length < 3) await client.create({ metadata: { generateName: "made-" } });
          return ++runs < 10 ? { requeueAfterMs: 0 } : undefined;
        });
      await addApp("a");
      await elect();
      await eventually(() => expect(runs).toBe(10));
      expect(east.server.objects(configMaps)).toHaveLength(3);
    },
  );

  test("writes there are cut off when leadership is lost, also through a client of one's own", async () => {
    const { manager, home, east, start, addApp } = scene({
      leaderElection: { leaseDurationMs: 60_000, renewDeadlineMs: 30_000, retryPeriodMs: 50 },
    });
    const connection = east.server.connect();
    manager.addCluster("east", connection);
    const [began, go, outcomes] = [gate(), gate(), gate()];
    manager.controller(apps).reconcile(async (_, context) => {
      const ways = [connection, context.cluster("east").connection];
      began.open(context.signal);
      await go;
      outcomes.open(
        Promise.allSettled(
          ways.map((way) => way.client(configMaps, "default").create(named("late"))),
        ),
      );
    });
    await addApp("a");
    const running = start();
    await began;
    await home.admin.client(leases, "default").patch("test", { spec: { holderIdentity: "other" } });
    await expect(running).rejects.toThrow(LeadershipLostError);
    go.open();
    expect(await outcomes).toMatchObject(
      [1, 2].map(() => ({ reason: { name: "LeadershipLostError" } })),
    );
    expect(east.held()).toEqual({});
  });

  test("one that is unreachable stops neither the start nor the others, takes no worker, and is never empty", async () => {
    const { manager, home, east, elect } = scene({ health: { port: 0, host: "127.0.0.1" } });
    const west = newCluster();
    let isDown = true;
    // Only the probe ever ends, as it would at its timeout.
    const blackHole = (request, next) => {
      if (!isDown) return next(request);
      if (request.path === "/version" || request.stream)
        throw new ConnectionError("A request", "no answer", false);
      return new Promise((_, reject) =>
        request.signal.addEventListener("abort", () => reject(request.signal.reason)),
      );
    };
    const down = manager.addCluster("east", east.server.connect({ middleware: [blackHole] }));
    manager.addCluster("west", west.server.connect());
    copier(manager, { concurrency: 1, ...NO_RETRY });
    const listed = gate();
    manager.controller(apps).reconcile((_, { cluster }) =>
      listed.open(
        cluster("east")
          .list(configMaps)
          .catch((error) => error),
      ),
    );
    await home.admin.client(apps, "default").create(named("a"));
    for (const name of "abc") await home.maps.create(original(name, "east"));
    await home.maps.create(original("z", "west"));
    await elect();
    await west.maps.waitFor("z", () => true);
    expect(await listed).toBeInstanceOf(ClusterUnavailableError);
    expect(down.error.message).toContain("no answer");
    expect((await fetch(`http://127.0.0.1:${manager.ports.health}/readyz`)).status).toBe(200);
    isDown = false;
    await eventually(() => expect(east.held()).toEqual({ a: "1", b: "1", c: "1" }));
    expect(down.error).toBeUndefined();
  });

  const untilAborted = ({ signal }) =>
    new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

  test.concurrent.for([
    ["a read", ({ get }) => get(configMaps, "a"), untilAborted],
    [
      "a write",
      (there) => there.connection.client(configMaps, "default").delete("a"),
      untilAborted,
    ],
    [
      "a body",
      ({ connection }) => connection.client(configMaps, "default").get("a"),
      (request) => ({
        status: 200,
        headers: {},
        body: { [Symbol.asyncIterator]: () => ({ next: () => untilAborted(request) }) },
      }),
    ],
  ])(
    "one that answers the probe and never %s keeps only half the workers",
    async ([, ask, stall], { expect, onTestFinished }) => {
      const [server, other] = [new FakeServer({ schemas }), new FakeServer({ schemas })];
      onTestFinished(() => Promise.all([server.close(), other.close()]));
      const manager = new Manager(server.connect({ logger: recordingLogger() }), { name: "test" });
      const middleware = [(request, next) => (request.resource ? stall(request) : next(request))];
      manager.addCluster("east", other.connect({ middleware }));
      const [failures, reached] = [[], gate()];
      manager.controller(apps, { concurrency: 4 }).reconcile(async ({ metadata }, { cluster }) => {
        if (metadata.name === "z") return reached.open();
        await ask(cluster("east")).catch(({ name }) => failures.push(name));
      });
      for (const name of "abcdefghijz")
        await server.connect().client(apps, "default").create(named(name));
      const stop = new AbortController();
      const running = manager.run(stop.signal);
      await reached;
      await eventually(() => expect(failures).toEqual(Array(8).fill("ClusterUnavailableError")));
      await manager.clusters.get("east").remove();
      stop.abort();
      await running;
    },
  );

  test("a lister of one that is down holds up no reconcile", async () => {
    const { manager, east, elect, addApp } = scene();
    let isDown = false;
    const blackHole = (request, next) => {
      if (!isDown) return next(request);
      if (request.method === "GET" && request.resource) return untilAborted(request);
      throw new ConnectionError("A request", "no answer", true);
    };
    const cluster = manager.addCluster("east", east.server.connect({ middleware: [blackHole] }));
    const { informer, lister } = cluster.cache.informer(configMaps);
    const seen = [];
    manager
      .controller(apps, { concurrency: 1, ...NO_RETRY })
      .reconcile(async ({ metadata }, context) => {
        if (metadata.name !== "writer")
          return void seen.push(
            await Promise.resolve()
              .then(() => lister.list())
              .catch(() => "behind"),
          );
        await context.cluster("east").connection.client(configMaps, "default").create(named("a"));
      });
    await elect();
    await informer.waitForSync();
    isDown = true;
    await addApp("writer");
    await eventually(() => expect(cluster.error).toBeDefined());
    // Five seconds each, waiting for the outcome of that write, would outlast the test.
    for (let index = 0; index < 20; index++) await addApp(`other-${index}`);
    await eventually(() => expect(seen).toEqual(Array(20).fill("behind")));
  });

  test.for(["null", "{}", "[]", "0"])(
    "an answer of %s is no object, and no absence",
    async (text) => {
      const { manager, east, elect, addApp } = scene();
      const nonsense = async () => ({
        status: 200,
        headers: { "content-type": "application/json" },
        body: Readable.from([Buffer.from(text)]),
      });
      manager.addCluster("east", east.server.connect({ middleware: [nonsense] }));
      const got = gate();
      manager.controller(apps).reconcile((_, { cluster }) =>
        got.open(
          cluster("east")
            .get(configMaps, "a")
            .catch(({ message }) => message),
        ),
      );
      await addApp("a");
      await elect();
      expect(await got).toBe("The answer for ConfigMap default/a is not an object of Kubernetes");
    },
  );

  test("one that is replaced by another cluster, whose versions are lower, is filled anew", async () => {
    const { manager, home, east, elect, quiet, logs } = scene();
    const cluster = manager.addCluster("east", east.server.connect());
    const { informer, lister } = cluster.cache.informer(configMaps);
    copier(manager, NO_RETRY);
    const read = [];
    manager.controller(apps).reconcile(() => void read.push(lister.list().map(keyOf)));
    for (let index = 0; index < 50; index++)
      await east.admin.client(secrets, "default").create(named(`s${index}`));
    await elect();
    await informer.waitForSync();
    await home.maps.create(original("a", "east"));
    await quiet();
    const successor = newCluster();
    cluster.replace(successor.server.connect());
    await successor.maps.waitFor("a", () => true);
    await home.admin.client(apps, "default").create(named("a"));
    await eventually(() => expect(read).toEqual([["default/a"]]));
    expect(logs).toEqual([]);
  });

  test("an optional kind that it lacks is no complaint, and Events go to the cluster of their object", async () => {
    const { manager, east, elect, quiet, logs } = scene();
    const cluster = manager.addCluster("east", east.server.connect());
    manager
      .controller(apps)
      .watches(gadgetKind().resource, none, { cluster: ALL_CLUSTERS, optional: true })
      .reconcile(none);
    await elect();
    cluster.events.record(await east.maps.create(named("a")), "Normal", "Seen", "It was seen");
    await quiet();
    expect([logs, east.server.objects(events).length]).toEqual([[], 1]);
    expect(JSON.stringify(manager.rules())).not.toContain("gadgets");
  });

  test.for([
    ["named east already", (m) => [1, 2].map(() => m.addCluster("east", m.connection))],
    ["needs a connection", (m) => m.addCluster("east", Promise.resolve(m.connection))],
    ['no option "namespace"', (m) => m.addCluster("east", m.connection, { namespace: "a" })],
    ['no option "cluster"', (m) => m.controller(apps).owns(configMaps, { cluster: "east" })],
    ["its name, or ALL_CLUSTERS", (m) => m.controller(apps).reads(configMaps, { cluster: null })],
    ["empty list", (m) => m.controller(apps).reads(configMaps, { cluster: "east", namespace: [] })],
    ["needs a labelSelector", (m) => m.addClustersFromSecrets({ labelSelector: {} })],
  ])("a mistake is refused: %s", ([message, declare]) => {
    expect(() => declare(scene().manager)).toThrow(message);
  });
});

describe("clusters from Secrets", () => {
  const labelSelector = { "example.com/cluster": "true" };
  const secret = (name, kubeconfig) => ({
    metadata: { name, labels: labelSelector },
    stringData: { kubeconfig },
  });

  test("they are there for the first reconcile, follow their Secrets, and are closed at the end", async () => {
    const { manager, home, east, elect, quiet, addApp, stop } = scene();
    const client = home.admin.client(secrets, "default");
    const [made, told] = [[], []];
    manager.addClustersFromSecrets({
      labelSelector,
      connect: async (user) => (
        await home.server.connect().discovery.version(),
        made[made.push(east.server.connect({ user })) - 1]
      ),
    });
    manager.controller(apps).reconcile((_, { clusters }) => void told.push(clusters.join()));
    for (const name of "ab") await client.create(secret(name, name));
    await home.admin.client(secrets, "kube-public").create(secret("elsewhere", "x"));
    await addApp("a");
    await elect();
    const cluster = manager.clusters.get("default/a");
    await client.patch("a", { metadata: { annotations: { no: "matter" } } });
    await client.patch("a", secret("a", "rotated"));
    await client.delete("b");
    await quiet();
    expect([told, made.length]).toEqual([["default/a,default/b", "default/a"], 3]);
    expect(manager.clusters.get("default/a")).toBe(cluster);
    const isOpen = () =>
      Promise.all(
        made.map((each) =>
          each.request({ path: "/version" }).then(
            () => true,
            () => false,
          ),
        ),
      );
    expect(await isOpen()).toEqual([true, false, true]);
    await stop();
    expect(await isOpen()).toEqual([false, false, false]);
    expect(manager.rules()).toContainEqual({
      namespace: "default",
      rules: [{ apiGroups: [""], resources: ["secrets"], verbs: ["get", "list", "watch"] }],
    });
  });

  const withUser = (user) =>
    JSON.stringify({
      "current-context": "c",
      clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1" } }],
      users: [{ name: "c", user }],
      contexts: [{ name: "c", context: { cluster: "c", user: "c" } }],
    });

  test.for([
    ["is empty", ""],
    ["is no YAML", "users: [{ token: hunter2"],
    [
      "runs a program",
      withUser({
        exec: { apiVersion: "client.authentication.k8s.io/v1", command: "true", args: ["hunter2"] },
      }),
    ],
    ["names a file", withUser({ tokenFile: "token" })],
  ])(
    "a kubeconfig that %s makes a cluster that is unavailable, and is not quoted",
    async ([, text]) => {
      const { manager, home, elect, addApp, logs } = scene();
      const listed = gate();
      manager.addClustersFromSecrets({ labelSelector });
      manager.controller(apps).reconcile((_, { cluster }) =>
        listed.open(
          cluster("default/a")
            .list(configMaps)
            .catch((error) => error),
        ),
      );
      await home.admin.client(secrets, "default").create(secret("a", text));
      await addApp("a");
      await elect();
      expect((await listed).message).toContain("Secret default/a has no usable kubeconfig");
      expect(logs[0]).toMatchObject({ level: "error", cluster: "default/a" });
      expect(JSON.stringify(logs)).not.toContain("hunter2");
    },
  );
});
