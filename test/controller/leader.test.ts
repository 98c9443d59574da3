import { once } from "node:events";
import { LeaderElector, LeadershipLostError } from "kubeloom/controller";
import { leases } from "kubeloom/kubernetes/coordination.k8s.io/v1";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { describe, expect, onTestFinished, test } from "vitest";
import { recordingLogger } from "../support/recorders.js";
import { eventually, fakeServer, gate, manage, mapping, mappings, onFake } from "./support.js";

const SHORT = { leaseDurationMs: 2000, renewDeadlineMs: 1000, retryPeriodMs: 50 };
/** With these, only a watch can bring news in the time that a test has. */
const GLACIAL = { leaseDurationMs: 900_000, renewDeadlineMs: 600_000, retryPeriodMs: 300_000 };
const PATIENT = { ...GLACIAL, retryPeriodMs: 20 };

function campaign(server, identity, options, work = (signal) => once(signal, "abort")) {
  const link = { cut: false };
  const middleware = [
    (request, next) => (link.cut ? Promise.reject(new Error("cut")) : next(request)),
  ];
  const connection = server.connect({ middleware, logger: recordingLogger() });
  const elector = new LeaderElector(connection, { name: "lock", identity, ...options });
  const stopping = new AbortController();
  const elected = gate();
  const running = elector.run(stopping.signal, async (signal) => {
    elected.open(performance.now());
    await work(signal);
  });
  running.catch(() => {});
  const stop = () => (stopping.abort(), running);
  onTestFinished(() => stop().catch(() => {}));
  return { elector, elected, running, link, stop };
}

const leaseClient = (server) => server.connect().client(leases, "default");
const spec = (server) => server.objects(leases)[0]?.spec;
const renewals = (server) => server.writes.filter(({ verb }) => verb === "update").length;

test("a standby learns of a release from its watch", async () => {
  const server = fakeServer();
  const first = campaign(server, "first", GLACIAL);
  await first.elected;
  const leaders = [];
  const second = campaign(server, "second", { ...GLACIAL, onNewLeader: (id) => leaders.push(id) });
  await server.quiet();
  expect([first.elector.isLeader, second.elector.isLeader]).toEqual([true, false]);
  await first.stop();
  await second.elected;
  expect(leaders).toEqual(["first", "second"]);
  expect(spec(server)).toMatchObject({ holderIdentity: "second", leaseTransitions: 1 });
});

test("of candidates that start together, one leads", async () => {
  const server = fakeServer();
  const all = [..."abcde"].map((identity) => campaign(server, identity, GLACIAL));
  await server.quiet();
  expect(all.filter(({ elector }) => elector.isLeader)).toHaveLength(1);
});

test("renewal goes on while the work ends, and keeps others' edits", async () => {
  const server = fakeServer();
  const ended = gate();
  const { elected, stop } = campaign(server, "me", PATIENT, () => ended);
  await elected;
  const stopped = stop();
  await leaseClient(server).patch("lock", { metadata: { labels: { a: "b" } } });
  server.clearActions();
  await eventually(() => expect(renewals(server)).toBeGreaterThan(3));
  expect(spec(server).holderIdentity).toBe("me");
  ended.open();
  await stopped;
  expect(server.objects(leases)).toMatchObject([
    { metadata: { labels: { a: "b" } }, spec: { holderIdentity: "" } },
  ]);
});

test("work that throws releases the Lease", async () => {
  const server = fakeServer();
  const { running } = campaign(server, "me", GLACIAL, () => Promise.reject(new Error("broken")));
  await expect(running).rejects.toThrow("broken");
  expect(spec(server).holderIdentity).toBe("");
});

test("a leader that is cut off stops before the next one starts", async () => {
  const server = fakeServer();
  const first = campaign(server, "first", SHORT);
  await first.elected;
  const second = campaign(server, "second", SHORT);
  first.link.cut = true;
  await expect(first.running).rejects.toThrow(
    /default\/lock: it was not renewed for 1000 ms \(cut\)/,
  );
  expect(second.elector.isLeader).toBe(false);
  await second.elected;
});

test("a leader that has stalled knows it before any timer runs", async () => {
  const { elector, elected, running } = campaign(fakeServer(), "me", {
    ...SHORT,
    renewDeadlineMs: 300,
  });
  await elected;
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 310);
  expect(elector.isLeader).toBe(false);
  await expect(running).rejects.toThrow(LeadershipLostError);
});

describe("a leader hears at once of an edit by hand", () => {
  async function leaderAndStandby() {
    const server = fakeServer();
    const first = campaign(server, "first", GLACIAL);
    await first.elected;
    const second = campaign(server, "second", GLACIAL);
    await server.quiet();
    return { server, leaders: () => [first, second].map(({ elector }) => elector.isLeader) };
  }

  test("and makes a deleted Lease again, before a newcomer can", async () => {
    const { server, leaders } = await leaderAndStandby();
    await leaseClient(server).delete("lock");
    await server.quiet();
    expect([spec(server)?.holderIdentity, leaders()]).toEqual(["first", [true, false]]);
  });

  test("and gives way when its name is taken out", async () => {
    const { server, leaders } = await leaderAndStandby();
    await leaseClient(server).patch("lock", { spec: { holderIdentity: "" } });
    await server.quiet();
    expect(leaders()).toEqual([false, true]);
  });
});

test.for(["1999-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"])(
  "a holder whose clock says %s gets the duration in its record",
  async (renewTime) => {
    const server = fakeServer();
    const record = { holderIdentity: "gone", leaseDurationSeconds: 1, renewTime };
    await leaseClient(server).create({ metadata: { name: "lock" }, spec: record });
    const began = performance.now();
    expect((await campaign(server, "me", GLACIAL).elected) - began).toBeGreaterThanOrEqual(1000);
  },
);

test("a deposed Manager aborts its reconcile, refuses its writes through any client, and rejects", async () => {
  const { manager, server, connection, client, start } = onFake({
    leaderElection: { name: "lock", ...PATIENT },
  });
  const [began, late] = [gate(), gate()];
  manager.controller(mappings).reconcile(async (_, { signal }) => {
    began.open();
    await once(signal, "abort");
    const write = connection.client(configMaps, "default").create({ metadata: { name: "late" } });
    late.open(await write.catch((error) => error));
  });
  await client.create(mapping("a"));
  const running = start();
  await began;
  await leaseClient(server).patch("lock", { spec: { holderIdentity: "usurper" } });
  await expect(running).rejects.toThrow("usurper holds it now");
  expect(await late).toBeInstanceOf(LeadershipLostError);
  expect([spec(server).holderIdentity, server.objects(configMaps)]).toEqual(["usurper", []]);
});

test.for([undefined, 2])(
  "a write that waited through a stall is not sent, with shards: %s",
  async (shards) => {
    const server = fakeServer();
    // A write can wait like this for a rate limit, or for the time that a 429 names.
    const stall = (request, next) => {
      if (request.resource === "configmaps")
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, SHORT.renewDeadlineMs + 10);
      return next(request);
    };
    const connection = server.connect({ middleware: [stall], logger: recordingLogger() });
    const { manager, start } = manage(connection, { leaderElection: { ...SHORT, shards } });
    manager.controller(mappings).reconcile(async (_, context) => {
      await context.connection.client(configMaps, "default").create({ metadata: { name: "late" } });
    });
    await connection.client(mappings, "default").create(mapping("a"));
    await expect(start()).rejects.toThrow(LeadershipLostError);
    expect(server.objects(configMaps)).toEqual([]);
  },
);

test("a deposed Manager whose reconcile goes on rejects without waiting for its other parts", async () => {
  const options = { leaderElection: { name: "lock", ...PATIENT }, shutdownTimeoutMs: 600_000 };
  const { manager, server, client, start } = onFake(options);
  const began = gate();
  manager.controller(mappings).reconcile(() => (began.open(), gate()));
  manager.add({ early: true, run: gate });
  await client.create(mapping("a"));
  const running = start();
  await began;
  await leaseClient(server).patch("lock", { spec: { holderIdentity: "usurper" } });
  await expect(running).rejects.toThrow(LeadershipLostError);
});

test("a standby Manager keeps a warm cache, and reconciles only once it is elected", async () => {
  const leader = onFake({ leaderElection: GLACIAL });
  await leader.settle();
  const { manager, server, client, settle } = onFake({ leaderElection: GLACIAL }, leader.server);
  const calls = [];
  manager.controller(mappings).reconcile(({ metadata }) => void calls.push(metadata.name));
  await settle();
  await client.create(mapping("a"));
  await server.quiet();
  expect([calls, manager.cache.informer(mappings).lister.list().length]).toEqual([[], 1]);
  server.clearActions();
  await leader.stop();
  await server.quiet();
  expect(calls).toEqual(["a"]);
  expect(server.actions.filter(({ resource }) => resource !== "leases")).toEqual([]);
});
