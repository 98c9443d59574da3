import { once } from "node:events";
import { createServer } from "node:net";
import { EventRecorder, LeaderElector, Manager, TerminalError } from "kubeloom/controller";
import { leases } from "kubeloom/kubernetes/coordination.k8s.io/v1";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { Counter, Registry } from "prom-client";
import { describe, expect, onTestFinished, test } from "vitest";
import { listen } from "../support/loopback.js";
import {
  delay,
  eventually,
  fakeServer,
  gate,
  manage,
  mapping,
  mappings,
  onFake,
} from "./support.js";

const LOOPBACK = { port: 0, host: "127.0.0.1" };
const holder = (server) => server.objects(leases)[0]?.spec.holderIdentity;

async function get(manager, endpoint, path) {
  await eventually(() => expect(manager.ports[endpoint]).toBeDefined());
  const response = await fetch(`http://127.0.0.1:${manager.ports[endpoint]}${path}`);
  return { status: response.status, text: await response.text() };
}

describe("starting and stopping", () => {
  test("parts start in order and stop in reverse, and the Lease outlasts the leader's work", async () => {
    const { manager, server, settle, stop } = onFake({ leaderElection: { identity: "me" } });
    const { informer } = manager.cache.informer(mappings);
    const steps = [];
    const note = (step) => steps.push([step, informer.health.connected, holder(server) === "me"]);
    for (const [name, options] of [
      ["leader", {}],
      ["every", { needsLeadership: false }],
      ["early", { early: true }],
    ]) {
      const run = async (signal) => {
        note(`start ${name}`);
        await once(signal, "abort");
        await delay(5);
        note(`stop ${name}`);
      };
      manager.add({ name, ...options, run });
    }
    await settle();
    expect(manager.isLeader).toBe(true);
    await stop();
    expect(steps).toEqual([
      ["start early", false, false],
      ["start every", true, false],
      ["start leader", true, true],
      ["stop leader", true, true],
      ["stop every", true, false],
      ["stop early", false, false],
    ]);
    expect(manager.isLeader).toBe(false);
  });

  test("a stop lets the reconcile in hand finish its writes, and starts no other", async () => {
    const { manager, server, client, start, stop } = onFake();
    const began = gate();
    manager.controller(mappings, { concurrency: 1 }).reconcile(async ({ metadata }, context) => {
      began.open();
      await once(context.signal, "abort");
      await context.applyOwned(configMaps, { metadata: { name: metadata.name } });
    });
    for (const name of "ab") await client.create(mapping(name));
    void start();
    await began;
    await stop();
    expect(server.objects(configMaps)).toMatchObject([{ metadata: { name: "a" } }]);
  });

  test("work that a reconcile left running is aborted at the stop, and no sooner", async () => {
    const { manager, client, settle, stop } = onFake();
    let kept;
    manager.controller(mappings).reconcile((_, { signal }) => void (kept = signal));
    await client.create(mapping("a"));
    await settle();
    expect(kept.aborted).toBe(false);
    await stop();
    expect(kept.aborted).toBe(true);
  });

  test("work that outlasts the deadline is named and cut off, and the Lease is not released", async () => {
    const options = { shutdownTimeoutMs: 30, leaderElection: { identity: "me" } };
    const { manager, server, connection, client, start, stop } = onFake(options);
    const [began, stuck, late] = [gate(), gate(), gate()];
    manager.controller(mappings).reconcile(async () => {
      began.open();
      await stuck;
      late.open(
        await connection
          .client(mappings, "default")
          .delete("a")
          .catch((error) => error),
      );
    });
    await client.create(mapping("a"));
    void start();
    await began;
    await expect(stop()).rejects.toThrow("waiting for the reconcile of Mapping default/a");
    stuck.open();
    expect(await late).toMatchObject({ name: "TimeoutError" });
    expect([holder(server), server.objects(mappings).length]).toEqual(["me", 1]);
  });

  test.for([
    ["a runnable", (manager, fail) => manager.add({ run: fail })],
    ["an early runnable", (manager, fail) => manager.add({ early: true, run: fail })],
    [
      "a source",
      (manager, fail) =>
        manager
          .controller(mappings)
          .source(fail)
          .reconcile(() => {}),
    ],
  ])("%s that fails stops the Manager, which releases the Lease", async ([, add]) => {
    const { manager, server, start } = onFake({ leaderElection: true });
    add(manager, () => Promise.reject(new Error("broken")));
    await expect(start()).rejects.toThrow("broken");
    expect(holder(server)).toBeFalsy();
  });

  test("a cache that cannot sync fails the start, with the cause", async () => {
    const { manager, server, start } = onFake({ cacheSyncTimeoutMs: 300 });
    server.always({ resource: mappings }).fail("Forbidden");
    manager.controller(mappings).reconcile(() => {});
    await expect(start()).rejects.toThrow(/mappings.gateway.example.com has not synced.*Grant/);
  });

  test("a cache that someone else has started too does not hold up the stop", async () => {
    const { manager, connection, settle, stop } = onFake();
    onTestFinished(() => connection.close());
    manager.controller(mappings).reconcile(() => {});
    void manager.cache.start();
    await settle();
    await expect(stop()).resolves.toBeUndefined();
  });

  test("a cache that someone else has stopped fails the Manager", async () => {
    const { manager, start } = onFake();
    manager.controller(mappings).reconcile(() => {});
    const stopping = new AbortController();
    const stopped = manager.cache.start(stopping.signal);
    await manager.cache.waitForCacheSync();
    stopping.abort();
    await stopped;
    await expect(start()).rejects.toThrow("cache has stopped");
  });

  test("a signal that has aborted starts nothing, and a closed connection stops it", async () => {
    const { manager, server } = onFake({ leaderElection: true });
    manager.controller(mappings).reconcile(() => {});
    await manager.run(AbortSignal.abort());
    expect(server.actions).toEqual([]);
    const next = onFake();
    const running = next.start();
    await next.manager.elected;
    await next.connection.close();
    await expect(running).resolves.toBeUndefined();
  });

  test("elected rejects with whatever ends the start", async () => {
    const unsynced = onFake({ cacheSyncTimeoutMs: 20 });
    unsynced.server.always({ resource: mappings }).fail("Forbidden");
    unsynced.manager.controller(mappings).reconcile(() => {});
    const unfinished = onFake();
    unfinished.manager.controller(mappings);
    for (const { manager, start } of [unsynced, unfinished]) {
      const error = await start().catch((thrown) => thrown);
      // A turn passes with nobody listening, which would be an unhandled rejection.
      await delay(0);
      await expect(manager.elected).rejects.toBe(error);
    }
  });

  test("elected rejects on a standby that is stopped, and stays resolved on a leader", async () => {
    const leader = onFake({ leaderElection: true });
    await leader.settle();
    const standby = onFake({ leaderElection: true }, leader.server);
    await standby.settle();
    await standby.stop();
    await leader.stop();
    await expect(standby.manager.elected).rejects.toMatchObject({ name: "AbortError" });
    await expect(leader.manager.elected).resolves.toBeUndefined();
  });

  const none = () => {};
  test.for([
    ["needs a name", { name: "" }, none],
    ["leaseDurationMs > renewDeadlineMs", { leaderElection: { leaseDurationMs: 5000 } }, none],
    ["concurrency of controller mapping", {}, (m) => m.controller(mappings, { concurrency: 0 })],
    ["has no reconciler", {}, (m) => m.controller(mappings)],
    [
      "has a reconciler already",
      {},
      (m) => m.controller(mappings).reconcile(none).reconcileKey(none),
    ],
    ["is no finalizer name", {}, (m) => m.controller(mappings).finalizer("cleanup", none)],
    ["named x already", {}, (m) => [1, 2].map(() => m.controller(mappings, { name: "x" }))],
    [
      "the controllers are: mapping",
      { controllers: { maping: {} } },
      (m) => m.controller(mappings).reconcile(none),
    ],
    ['Manager has no option "leaderElect"', { leaderElect: true }, none],
    ['no option "leaseDuration"', { leaderElection: { leaseDuration: 1 } }, none],
    ["must be true, false or an object", { leaderElection: "false" }, none],
    ['health has no option "registry"', { health: { ...LOOPBACK, registry: {} } }, none],
    ['metrics has no option "path"', { metrics: { ...LOOPBACK, path: "/m" } }, none],
    ["metrics must be an object", { metrics: true }, none],
    ['controllers.a has no option "workers"', { controllers: { a: { workers: 2 } } }, none],
    ['no option "ttl"', {}, (m) => new LeaderElector(m.connection, { name: "a", ttl: 1 })],
    ["has no options", {}, (m) => new EventRecorder(m.connection, { component: "a" })],
    ["has been started", {}, (m) => void m.run(AbortSignal.abort())],
  ])("a mistake is refused: %s", async ([message, options, declare]) => {
    const attempt = async () => {
      const manager = new Manager(fakeServer().connect(), { name: "test", ...options });
      declare(manager);
      await manager.run(AbortSignal.abort());
    };
    await expect(attempt()).rejects.toThrow(message);
  });
});

describe("endpoints", () => {
  test("nothing listens unless it is asked for", async () => {
    const servers = () =>
      process.getActiveResourcesInfo().filter((kind) => kind === "TCPServerWrap");
    const before = servers();
    await onFake().settle();
    expect(servers()).toEqual(before);
  });

  test("/readyz waits for the caches, and /healthz follows its checks", async () => {
    const { manager, server, start } = onFake({ health: LOOPBACK });
    const listed = gate();
    const database = { up: true };
    server.always({ resource: mappings }).delay(listed);
    manager.controller(mappings).reconcile(() => {});
    manager.addHealthCheck(
      "database",
      () => database.up || Promise.reject(new Error("password=hunter2")),
    );
    void start();
    expect(await get(manager, "health", "/readyz")).toEqual({
      status: 500,
      text: "[+]running ok\n[-]caches failed\n",
    });
    expect(await get(manager, "health", "/healthz")).toEqual({ status: 200, text: "ok" });
    listed.open();
    await manager.elected;
    database.up = false;
    expect((await get(manager, "health", "/readyz?verbose")).status).toBe(200);
    expect(await get(manager, "health", "/healthz")).toEqual({
      status: 500,
      text: "[-]database failed\n",
    });
    expect((await get(manager, "health", "/metrics")).status).toBe(404);
  });

  test("a pod whose webhook its own list needs is ready before the caches are", async () => {
    const { manager, server, start } = onFake({ health: LOOPBACK });
    let serving = false;
    server.always({ resource: mappings }).delay(gate());
    manager.controller(mappings).reconcile(() => {});
    manager.add({ name: "webhooks", early: true, run: async () => {}, isReady: () => serving });
    void start();
    expect((await get(manager, "health", "/readyz")).text).toContain("[-]webhooks failed");
    serving = true;
    expect((await get(manager, "health", "/readyz")).status).toBe(200);
  });

  test("a port that is taken fails the start", async () => {
    const { port, close } = await listen(createServer());
    onTestFinished(close);
    const { start } = onFake({ health: { ...LOOPBACK, port } });
    await expect(start()).rejects.toThrow(/Cannot serve \/healthz and \/readyz.*EADDRINUSE/);
  });

  test("a registry serves one Manager after another", async () => {
    const registry = new Registry();
    for (const _ of ["first", "second"]) {
      const options = { metrics: { ...LOOPBACK, registry }, leaderElection: true };
      const { manager, client, settle, stop } = onFake(options);
      manager.controller(mappings).reconcile(() => {});
      await client.create(mapping("a"));
      await settle();
      expect(await registry.metrics()).toContain('leader_election_master_status{name="test"} 1');
      await stop();
    }
    expect(await registry.metrics()).toContain('controller="mapping",result="success"} 2');
    expect(await registry.metrics()).toMatch(/^workqueue_work_duration_seconds_count.* 2$/m);
  });

  test("Managers that share a registry, and even a connection, keep their own series", async () => {
    const [server, registry, held] = [fakeServer(), new Registry(), gate()];
    const connection = server.connect();
    const managers = [];
    for (const [index, name] of ["east", "west", "west"].entries()) {
      const leaderElection = {
        name: "lock",
        namespace: ["default", "kube-system", "kube-public"][index],
      };
      const each = manage(connection, { name, leaderElection, metrics: { ...LOOPBACK, registry } });
      each.manager.controller(mappings, { concurrency: index + 1 }).reconcile(() => held);
      void each.start();
      await each.manager.elected;
      managers.push(each);
    }
    for (const name of "abc") await connection.client(mappings, "default").create(mapping(name));
    const values = async (name, label) => {
      const { values } = await registry.getSingleMetric(name).get();
      return Object.fromEntries(values.map(({ labels, value }) => [labels[label], value]));
    };
    const each = (...[a, b, c]) => ({ mapping: a, "west/mapping": b, "west/mapping-2": c });
    await expect
      .poll(() => values("workqueue_depth", "name"), { timeout: 30_000 })
      .toEqual(each(2, 1, 0));
    expect(await values("workqueue_adds_total", "name")).toEqual(each(3, 3, 3));
    expect(await values("controller_runtime_active_workers", "controller")).toEqual(each(1, 2, 3));
    held.open();
    await managers[1].stop();
    expect(await values("leader_election_master_status", "name")).toEqual({
      lock: 1,
      "west/lock": 0,
      "west/lock-2": 1,
    });
    const creates = server.actions.filter(({ verb }) => verb === "create");
    expect(await values("rest_client_requests_total", "code")).toMatchObject({
      201: creates.length,
    });
  });

  test("an idle controller has controller-runtime's series at zero, also in a cleared registry", async () => {
    const registry = new Registry();
    for (const _ of ["new", "cleared"]) {
      const { manager, settle, stop } = onFake({ metrics: { ...LOOPBACK, registry } });
      manager.controller(mappings).reconcile(() => {});
      await settle();
      const text = await registry.metrics();
      const zeros = text.matchAll(/^(?:controller_runtime|workqueue)_(\w+)\{.* 0$/gm);
      expect([...new Set([...zeros].map(([, name]) => name))].sort().join(" ")).toBe(
        "active_workers adds_total depth longest_running_processor_seconds " +
          "queue_duration_seconds_bucket queue_duration_seconds_count queue_duration_seconds_sum " +
          "reconcile_errors_total reconcile_panics_total reconcile_timeouts_total reconcile_total " +
          "retries_total terminal_reconcile_errors_total unfinished_work_seconds " +
          "work_duration_seconds_bucket work_duration_seconds_count work_duration_seconds_sum",
      );
      await stop();
      registry.clear();
    }
  });

  test("/metrics has controller-runtime's series, and the user's", async () => {
    const registry = new Registry();
    new Counter({ name: "mine_total", help: "Mine", registers: [registry] }).inc();
    const options = { metrics: { ...LOOPBACK, registry }, health: LOOPBACK, leaderElection: true };
    const { manager, client, settle } = onFake(options);
    const backoff = { initialMs: 600_000, maxMs: 600_000 };
    manager
      .controller(mappings, { concurrency: 2, backoff })
      .reconcile(({ metadata: { name } }) => {
        if (name === "a") throw new Error("retried");
        if (name === "b") throw new TerminalError("final");
        return name === "c" ? { requeueAfterMs: 600_000 } : undefined;
      });
    for (const name of "abcd") await client.create(mapping(name));
    await settle();
    const lines = (await get(manager, "metrics", "/metrics")).text.split("\n");
    const [own, queue] = ['controller="mapping"', 'name="mapping",controller="mapping"'];
    for (const line of [
      `controller_runtime_reconcile_total{${own},result="success"} 1`,
      `controller_runtime_reconcile_total{${own},result="error"} 2`,
      `controller_runtime_reconcile_total{${own},result="requeue_after"} 1`,
      `controller_runtime_reconcile_errors_total{${own}} 2`,
      `controller_runtime_terminal_reconcile_errors_total{${own}} 1`,
      `controller_runtime_reconcile_time_seconds_count{${own}} 4`,
      `controller_runtime_max_concurrent_reconciles{${own}} 2`,
      `controller_runtime_active_workers{${own}} 0`,
      `workqueue_adds_total{${queue}} 4`,
      `workqueue_retries_total{${queue}} 2`,
      `workqueue_depth{${queue}} 0`,
      `workqueue_queue_duration_seconds_count{${queue}} 4`,
      `workqueue_work_duration_seconds_count{${queue}} 4`,
      `workqueue_unfinished_work_seconds{${queue}} 0`,
      `workqueue_longest_running_processor_seconds{${queue}} 0`,
      // The Lease, and an Event for each failure.
      'rest_client_requests_total{code="201",method="POST",host="fake"} 3',
      'leader_election_master_status{name="test"} 1',
      "mine_total 1",
    ])
      expect(lines).toContain(line);
    expect(manager.ports.health).toBe(manager.ports.metrics);
  });
});
