import { once } from "node:events";
import { ApiError } from "kubeloom";
import { LeadershipLostError, Manager, shardOf } from "kubeloom/controller";
import { leases } from "kubeloom/kubernetes/coordination.k8s.io/v1";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { describe, expect, test } from "vitest";
import { fakeServer, gate, manage, mapping, mappings, noting, onFake } from "../support.js";
import { newFleet, newLink, portIn, statusFor, wait } from "./fleet.js";

/** A name whose key falls in a shard. */
function nameIn(shard, count, prefix = "m") {
  for (let index = 0; ; index++)
    if (shardOf(`default/${prefix}${index}`, count) === shard) return `${prefix}${index}`;
}

const idle = (manager) => manager.controller(mappings).reconcile(() => {});
const holders = ({ server }) =>
  Object.fromEntries(
    server
      .objects(leases)
      .map(({ metadata, spec }) => [metadata.name, spec.holderIdentity.split("_")[0]]),
  );
const moves = ({ server }) =>
  server
    .objects(leases)
    .filter(({ metadata }) => /\d$/.test(metadata.name))
    .reduce((sum, { spec }) => sum + spec.leaseTransitions, 0);

async function joinInTurn(fleet, ...counts) {
  const replicas = [];
  for (const count of counts) {
    replicas.push(fleet.join(count));
    await fleet.pass(500);
  }
  return replicas;
}

describe("the hash", () => {
  test("never changes, since releases work side by side", () => {
    const keys = ["", "web", "default/web", "shop/db-0", "shop/db-1", "bücher/📚"];
    expect(keys.map((key) => shardOf(key, 251))).toEqual([213, 28, 182, 95, 193, 142]);
  });

  test.for([2, 7, 16, 64, 256])("spreads names in a sequence over %i shards", (count) => {
    const shapes = [(n) => `default/app-${n}`, (n) => `team-${n}/web`, (n) => `node${n * 16}`];
    for (const shape of shapes) {
      const sizes = Array(count).fill(0);
      for (let index = 0; index < 400 * count; index++) sizes[shardOf(shape(index), count)]++;
      // Four standard deviations of a fair draw.
      expect(sizes.filter((size) => Math.abs(size - 400) > 80)).toEqual([]);
    }
  });
});

describe("replicas even out", () => {
  test("by moving only the shards of the one that comes or goes, and then rest", async () => {
    const fleet = newFleet(idle);
    const [first] = await joinInTurn(fleet, 16, 16);
    expect([fleet.shares(), moves(fleet)]).toEqual([[8, 8], 8]);
    await joinInTurn(fleet, 16);
    expect([fleet.shares(), moves(fleet)]).toEqual([[6, 5, 5], 13]);
    first.stop();
    await fleet.pass(200, 10);
    expect([fleet.shares(), moves(fleet)]).toEqual([[8, 8], 19]);
    await fleet.pass(20_000, 500);
    expect([fleet.shares(), moves(fleet)]).toEqual([[8, 8], 19]);
  });

  test("with two watches each, and no request but renewals once they have", async () => {
    const fleet = newFleet(idle);
    const [, { link }] = await joinInTurn(fleet, 64, 64);
    const watches = link.requests.filter(({ stream, path }) => stream && path.includes("/leases"));
    expect(watches).toHaveLength(2);
    link.requests.length = 0;
    await fleet.pass(2000);
    const ofShards = link.requests.filter(({ path }) => /shard-\d/.test(path));
    expect(ofShards.map(({ method }) => method)).toEqual(Array(32).fill("PUT"));
  });

  test("when one is killed, and forget it", async () => {
    const fleet = newFleet(idle);
    const [killed] = await joinInTurn(fleet, 6, 6, 6);
    const before = moves(fleet);
    killed.kill();
    await fleet.pass(12_000, 500);
    expect(fleet.shares()).toEqual([2, 2]);
    await fleet.pass(6000, 500);
    expect([fleet.shares(), moves(fleet) - before]).toEqual([[3, 3], 2]);
    expect(JSON.stringify(fleet.server.objects(leases))).not.toContain("r0");
  });

  test("without leaving a stopped one's shards to one that has just died", async () => {
    const fleet = newFleet(idle);
    const [stopped, killed] = await joinInTurn(fleet, 6, 6, 6);
    const before = moves(fleet);
    killed.kill();
    stopped.stop();
    await fleet.pass(1500);
    expect(fleet.shares()).toEqual([4]);
    await fleet.pass(20_000, 500);
    expect([fleet.shares(), moves(fleet) - before]).toEqual([[6], 4]);
  });

  test("while the watch of the shards' Leases is down", async () => {
    const fleet = newFleet(idle);
    const [first, { link }] = await joinInTurn(fleet, 4, 4);
    link.refuses = ({ stream, path }) => stream && path.includes("shards-of");
    link.cut = true;
    await fleet.pass(2000);
    link.cut = false;
    await fleet.pass(3000);
    first.stop();
    await fleet.pass(2000);
    expect(fleet.shares()).toEqual([4]);
  });

  test("and keep their shards on a server too slow for all of them to take turns at one Lease", async () => {
    const fleet = newFleet(idle);
    const replicas = await joinInTurn(fleet, ...Array(8).fill(8));
    for (const { link } of replicas) link.slowMs = 1500;
    const before = moves(fleet);
    await fleet.pass(30_000, 500);
    expect([fleet.shares(), moves(fleet)]).toEqual([Array(8).fill(1), before]);
    expect(replicas.flatMap(({ logs }) => logs).filter(({ level }) => level === "warn")).toEqual(
      [],
    );
  });

  test("even if they were given one identity, which is what `onNewLeader` hears", async () => {
    const fleet = newFleet(idle);
    const leaders = [];
    const election = { identity: "same", onNewLeader: (leader) => leaders.push(leader) };
    const replicas = [fleet.join(4, { election }), fleet.join(4, { election })];
    await fleet.pass(3000);
    expect([fleet.shares(), leaders]).toEqual([
      [2, 2],
      ["same", "same"],
    ]);
    expect(replicas.filter(({ manager }) => manager.isLeader)).toHaveLength(1);
  });

  test("at once, also after their watch of the main Lease was refused for a while", async () => {
    const fleet = newFleet(idle);
    const [first, { link }] = await joinInTurn(fleet, 4, 4);
    const status = { code: 403, reason: "Forbidden", message: "the roles are not read yet" };
    link.refuses = ({ stream, path }) => {
      if (stream && path.includes("metadata.name")) throw new ApiError("GET", status);
    };
    link.cut = true;
    await fleet.pass(2000);
    link.cut = false;
    await fleet.pass(3000);
    link.refuses = () => false;
    await fleet.pass(10_000, 500);
    const watches = link.requests.filter(
      ({ stream, path }) => stream && /metadata.name/.test(path),
    );
    expect(watches).toHaveLength(2);
    first.stop();
    await fleet.pass(200, 10);
    expect(fleet.shares()).toEqual([4]);
  });

  test("and offer less and less often to one that renews and takes nothing", async () => {
    const fleet = newFleet(idle);
    await joinInTurn(fleet, 2);
    fleet.join(2).link.refuses = ({ path }) => /shard-\d/.test(path);
    await fleet.pass(120_000, 500);
    expect(fleet.shares()).toEqual([2, 0]);
    expect(moves(fleet)).toBeLessThan(9);
  });
});

describe("a handover", () => {
  test("spares a shard that is at work if another is idle", async () => {
    let signal;
    const fleet = newFleet((manager) =>
      manager
        .controller(mappings)
        .reconcile((_, context) => once((signal = context.signal), "abort")),
    );
    await fleet.client.create(mapping(nameIn(0, 2)));
    const [first] = await joinInTurn(fleet, 2, 2);
    expect([first.manager.shards, signal.aborted]).toEqual([[0], false]);
  });

  test("waits for the work to end, and meanwhile serves the shard's other keys again", async () => {
    const release = gate();
    const calls = [];
    const fleet = newFleet((manager, { name }) =>
      manager.controller(mappings).reconcile(async ({ metadata }) => {
        calls.push(`${name} ${metadata.name}`);
        if (metadata.name.startsWith("slow")) await release;
      }),
    );
    for (const shard of [0, 1]) await fleet.client.create(mapping(nameIn(shard, 2, "slow")));
    await joinInTurn(fleet, 2, 2);
    calls.length = 0;
    for (const shard of [0, 1]) await fleet.client.create(mapping(nameIn(shard, 2)));
    await fleet.pass(20_000, 500);
    expect(new Set(calls)).toEqual(new Set([0, 1].map((shard) => `r0 ${nameIn(shard, 2)}`)));
    expect(fleet.shares()).toEqual([2, 0]);
    release.open();
    await fleet.pass(500);
    expect(fleet.shares()).toEqual([1, 1]);
  });

  test("at a shutdown passes on the other shards while one is stuck, and leaves that one to expire", async () => {
    const fleet = newFleet((manager, { name }) =>
      manager.controller(mappings).reconcile(() => (name === "r0" ? gate() : undefined)),
    );
    await fleet.client.create(mapping(nameIn(0, 4)));
    const [first, second] = await joinInTurn(fleet, 4, 4);
    first.stop();
    await fleet.pass(500);
    expect(second.manager.shards).toEqual([1, 2, 3]);
    await fleet.pass(30_000, 500);
    expect(first.error.message).toContain("waiting for the reconcile of Mapping");
    expect(second.manager.shards).toEqual([1, 2, 3]);
    await fleet.pass(12_000, 500);
    expect([second.manager.shards, second.manager.isLeader]).toEqual([[0, 1, 2, 3], true]);
  });

  test.for([400, 20_000])(
    "shows the old holder's writes to one whose watches lag %i ms",
    async (lagMs) => {
      const seen = [];
      const fleet = newFleet((manager, { name }) =>
        manager
          .controller(mappings)
          .owns(configMaps)
          .finalizer("example.com/f", () => {})
          .reconcile(async ({ spec, status }, context) => {
            const child = await context.get(configMaps, "child");
            const { length } = await context.list(configMaps, { namespace: "default" });
            seen.push([name, portIn(status), child?.data.port, length]);
            const data = { port: String(spec.port) };
            await context.applyOwned(configMaps, { metadata: { name: "child" }, data });
            if (spec.port === 81 && length === 1)
              await context.connection
                .client(configMaps, "default")
                .create({ metadata: { generateName: "g-" } });
            await context.applyStatus(statusFor(spec.port));
          }),
      );
      await fleet.client.create(mapping("a"));
      const [first, second] = await joinInTurn(fleet, 1, 1);
      second.link.lagMs = lagMs;
      await fleet.client.patch("a", { spec: { port: 81 } });
      await fleet.pass(20, 10);
      first.stop();
      await fleet.pass(5000);
      expect(seen.find(([name]) => name === "r1")).toEqual(["r1", 81, "81", 2]);
    },
  );

  test("shows the old holder's writes in another cluster too", async () => {
    const [east, lagging, seen] = [fakeServer(), newLink(), []];
    const fleet = newFleet((manager, { name }) => {
      const middleware = name === "r1" ? [lagging.middleware] : [];
      const cluster = manager.addCluster("east", east.connect({ middleware }));
      manager
        .controller(mappings)
        .watches(configMaps, () => undefined, { cluster })
        .reconcile(async (_, context) => {
          const { list, connection } = context.cluster("east");
          const { length } = await list(configMaps);
          seen.push([name, length]);
          if (length === 0)
            await connection
              .client(configMaps, "default")
              .create({ metadata: { generateName: "g-" } });
        });
    });
    const [first] = await joinInTurn(fleet, 1, 1);
    lagging.lagMs = 700;
    await fleet.client.create(mapping("a"));
    await fleet.pass(20, 10);
    first.stop();
    await fleet.pass(2000);
    expect(seen).toEqual([
      ["r0", 0],
      ["r1", 1],
    ]);
  });

  test("waits for a create that was cut short and may yet take effect", async () => {
    const fleet = newFleet((manager) =>
      manager
        .controller(mappings)
        .reads(configMaps)
        .reconcile(async (_, { list, connection, signal }) => {
          if ((await list(configMaps)).length > 0) return;
          await connection
            .client(configMaps, "default")
            .create({ metadata: { generateName: "g-" } }, { signal });
        }),
    );
    const [first] = await joinInTurn(fleet, 1, 1);
    first.link.refuses = ({ method, path }) => {
      if (method !== "POST" || !path.includes("configmaps")) return false;
      first.stop();
      void wait(500).then(() =>
        fleet.other.client(configMaps, "default").create({ metadata: { name: "g-late" } }),
      );
      return true;
    };
    await fleet.client.create(mapping("a"));
    await fleet.pass(1500);
    expect([fleet.shares(), fleet.server.objects(configMaps).length]).toEqual([[1], 1]);
  });

  test.for([
    { answerMs: 300, methods: ["PUT", "PUT"] },
    { answerMs: 60_000, methods: ["PUT", "PUT", "GET", "PUT"] },
  ])("waits briefly for a renewal whose answer takes $answerMs ms", async (row) => {
    const fleet = newFleet(idle);
    const [first] = await joinInTurn(fleet, 1, 1);
    const isOfShard = ({ path }) => path.endsWith("shard-0");
    first.link.requests.length = 0;
    first.link.leaseLagMs = 1000;
    first.link.answerMs = (request) => {
      if (!isOfShard(request) || first.stopped) return 0;
      first.stop();
      return row.answerMs;
    };
    await fleet.pass(2500);
    expect(first.link.requests.filter(isOfShard).map(({ method }) => method)).toEqual(row.methods);
    expect(fleet.shares()).toEqual([1]);
  });

  test("cuts off what a reconcile has left running", async () => {
    let left;
    const fleet = newFleet((manager) =>
      manager
        .controller(mappings)
        .reconcile(
          (_, context) =>
            void (left ??= { signal: context.signal, connection: context.connection }),
        ),
    );
    await fleet.client.create(mapping(nameIn(0, 2)));
    const [, second] = await joinInTurn(fleet, 2, 2);
    expect([second.manager.shards, left.signal.aborted]).toEqual([[0], true]);
    const write = left.connection
      .client(configMaps, "default")
      .create({ metadata: { name: "late" } });
    await expect(write).rejects.toThrow("Shard 0 was handed to another replica");
  });
});

describe("the next holder reconciles", () => {
  function keyed(result = () => undefined) {
    const calls = [];
    const sources = [];
    const fleet = newFleet((manager, { name }) =>
      manager
        .controller(mappings)
        .source((enqueue) => void sources.push(enqueue))
        .reconcileKey((key) => (calls.push(`${name} ${key}`), result(key))),
    );
    return { fleet, calls, emit: (key) => sources.forEach((enqueue) => enqueue(key)) };
  }

  test("the objects, the keys of sources, and what was deleted while nobody held the shard", async () => {
    const { fleet, calls, emit } = keyed();
    for (const name of ["stays", "goes"]) await fleet.client.create(mapping(name));
    const [first] = await joinInTurn(fleet, 1, 1);
    emit("default/early");
    await fleet.pass(100);
    expect(calls.filter((call) => call.startsWith("r1"))).toEqual([]);
    first.kill();
    calls.length = 0;
    emit("default/late");
    await fleet.client.delete("goes");
    await fleet.pass(18_000, 500);
    expect(calls.sort()).toEqual(
      ["early", "goes", "late", "stays"].map((name) => `r1 default/${name}`),
    );
  });

  test.for([
    { how: "beside it", count: 1, gap: false },
    { how: "after it", count: 1, gap: true },
    { how: "with other shards", count: 3, gap: false },
  ])(
    "the unfinished keys from before its own start, when it starts $how",
    async ({ count, gap }) => {
      const { fleet, calls, emit } = keyed((key) => {
        if (key === "default/fails") throw new Error("not yet");
        return key === "default/done" ? undefined : { requeueAfterMs: 600_000 };
      });
      await fleet.client.create(mapping("deleted"));
      const [first] = await joinInTurn(fleet, 1);
      await fleet.client.delete("deleted");
      for (const name of ["fails", "waits", "done"]) emit(`default/${name}`);
      await fleet.pass(100);
      if (!gap) await joinInTurn(fleet, count);
      first.stop();
      await fleet.pass(500);
      if (gap) await joinInTurn(fleet, count);
      expect(new Set(calls.filter((call) => call.startsWith("r1")))).toEqual(
        new Set(["deleted", "fails", "waits"].map((name) => `r1 default/${name}`)),
      );
      expect(JSON.stringify(fleet.server.objects(leases))).not.toContain("default/waits");
    },
  );

  test("an unfinished key that passed through a holder which stopped before it began", async () => {
    const { fleet, calls, emit } = keyed(() => ({ requeueAfterMs: 600_000 }));
    const [first] = await joinInTurn(fleet, 1);
    emit("default/waits");
    const [second] = await joinInTurn(fleet, 1);
    second.link.refuses = ({ method, path }) =>
      void (method === "PUT" && path.endsWith("shard-0") && second.stop());
    first.stop();
    await fleet.pass(500);
    await joinInTurn(fleet, 1);
    expect(calls).toEqual(["r0 default/waits", "r2 default/waits"]);
  });

  test("the unfinished keys of a controller that it adds only later", async () => {
    const calls = [];
    const fleet = newFleet(() => {});
    const control = ({ name, manager }) =>
      manager
        .controller(mappings)
        .source((enqueue) => void (name === "r0" && enqueue("default/waits")))
        .reconcileKey((key) => (calls.push(`${name} ${key}`), { requeueAfterMs: 600_000 }));
    const [first] = await joinInTurn(fleet, 1);
    control(first);
    await fleet.pass(500);
    first.stop();
    const [second] = await joinInTurn(fleet, 1);
    control(second);
    await fleet.pass(500);
    expect(calls).toContain("r1 default/waits");
  });

  test("what the predicate let through meanwhile, and nothing that it drops", async () => {
    const [calls, note] = noting();
    const predicate = ({ type, object }) => type === "update" && !!object.metadata.labels;
    const fleet = newFleet((manager) =>
      manager.controller(mappings, { predicate }).reconcile(note),
    );
    for (const name of ["edited", "ignored"]) await fleet.client.create(mapping(name));
    const [first] = await joinInTurn(fleet, 1, 1);
    first.kill();
    await fleet.client.patch("edited", { metadata: { labels: { a: "b" } } });
    await fleet.pass(18_000, 500);
    expect(calls).toEqual(["edited"]);
  });

  test("a deletion that waits for its finalizer, also outside its selector", async () => {
    const fleet = newFleet((manager) =>
      manager.controller(mappings, { labelSelector: "mine" }).finalizer("example.com/f", () => {}),
    );
    for (const name of ["in", "out"])
      await fleet.client.create(mapping(name, { labels: { mine: "y" } }));
    const [first] = await joinInTurn(fleet, 1, 1);
    first.kill();
    await fleet.client.patch("out", { metadata: { labels: null } });
    for (const name of ["in", "out"]) await fleet.client.delete(name);
    expect(fleet.server.objects(mappings)).toHaveLength(2);
    await fleet.pass(18_000, 500);
    expect(fleet.server.objects(mappings)).toEqual([]);
  });

  test("with a controller that was added at run time", async () => {
    const fleet = newFleet(() => {});
    for (const shard of [0, 1]) await fleet.client.create(mapping(nameIn(shard, 2)));
    const calls = [];
    const replicas = await joinInTurn(fleet, 2, 2);
    for (const { name, manager } of replicas)
      manager
        .controller(mappings)
        .reconcile((_, { key }) => void calls.push([name, shardOf(key, 2)]));
    await fleet.pass(500);
    expect(calls.splice(0).sort()).toEqual([
      ["r0", 1],
      ["r1", 0],
    ]);
    replicas[0].stop();
    await fleet.pass(500);
    expect(calls).toEqual([["r1", 1]]);
  });
});

describe("a loss", () => {
  const usurp = (fleet, name) => fleet.leases.patch(name, { spec: { holderIdentity: "usurper" } });

  test("of one shard refuses its writes through any client, and costs nothing else", async () => {
    const go = gate();
    const outcomes = {};
    const fleet = newFleet((manager) =>
      manager.controller(mappings).reconcile(async ({ metadata: { name } }, { key, signal }) => {
        await go;
        const write = manager.connection
          .client(configMaps, "default")
          .create({ metadata: { name } });
        outcomes[shardOf(key, 2)] ??= [
          signal.aborted,
          await write.then(
            () => "written",
            ({ name }) => name,
          ),
        ];
      }),
    );
    for (const shard of [0, 1]) await fleet.client.create(mapping(nameIn(shard, 2)));
    const [{ manager }] = await joinInTurn(fleet, 2);
    await usurp(fleet, "op-shard-0");
    await fleet.pass(100);
    go.open();
    await fleet.pass(5000);
    expect(outcomes).toEqual({ 0: [true, "LeadershipLostError"], 1: [false, "written"] });
    expect([manager.shards, manager.isLeader]).toEqual([[1], true]);
    await fleet.pass(11_000, 500);
    expect(manager.shards).toEqual([0, 1]);
  });

  test("ends the Manager before the next holder starts, if a reconcile goes on regardless", async () => {
    const fleet = newFleet((manager, { name }) =>
      manager.controller(mappings).reconcile(() => (name === "r1" ? gate() : undefined)),
    );
    await fleet.client.create(mapping(nameIn(0, 2)));
    const [first, second] = await joinInTurn(fleet, 2, 2);
    second.link.cut = true;
    while (!second.ended) await fleet.pass(100);
    expect(second.error).toBeInstanceOf(LeadershipLostError);
    expect(first.manager.shards).toEqual([1]);
  });

  test("of the connection ends the leader, while any other replica joins again", async () => {
    const fleet = newFleet(idle);
    const [leader, follower] = await joinInTurn(fleet, 4, 4);
    leader.link.cut = follower.link.cut = true;
    await fleet.pass(11_000, 500);
    expect(leader.error).toBeInstanceOf(LeadershipLostError);
    expect(fleet.shares()).toEqual([0]);
    follower.link.cut = false;
    await fleet.pass(30_000, 500);
    expect([fleet.shares(), follower.manager.isLeader]).toEqual([[4], true]);
  });

  test("does not follow when someone deletes the Leases", async () => {
    const fleet = newFleet(idle);
    await joinInTurn(fleet, 4, 4);
    const before = holders(fleet);
    for (const name of Object.keys(before)) await fleet.leases.delete(name);
    await fleet.pass(3000);
    expect([holders(fleet), fleet.shares()]).toEqual([before, [2, 2]]);
  });
});

describe("a rolling update", () => {
  test.for([
    { from: undefined, to: 4 },
    { from: 4, to: undefined },
    { from: 8, to: 3 },
    { from: 3, to: 8 },
  ])(
    "from $from shards to $to changes over when the last old replica stops",
    async ({ from, to }) => {
      const calls = [];
      const fleet = newFleet((manager, { shards }) =>
        manager.controller(mappings).reconcile(() => void calls.push(shards)),
      );
      for (const name of "abcdef") await fleet.client.create(mapping(name));
      const old = await joinInTurn(fleet, from, from);
      await joinInTurn(fleet, to, to);
      old[1].stop();
      await fleet.pass(20_000, 500);
      expect(new Set(calls.splice(0))).toEqual(new Set([from]));
      old[0].stop();
      await fleet.pass(1000);
      expect(new Set(calls)).toEqual(new Set([to]));
      expect(calls.length).toBeGreaterThanOrEqual(6);
      expect(Object.keys(holders(fleet))).toHaveLength(to ? to + 2 : 1);
    },
  );

  test("deletes the Leases that killed replicas with more shards have left", async () => {
    const fleet = newFleet(idle);
    const [old] = await joinInTurn(fleet, 8, 2);
    old.kill();
    await fleet.pass(18_000, 500);
    expect(holders(fleet)).toEqual({
      op: "kubeloom-2-shards",
      "op-shard-0": "r1",
      "op-shard-1": "r1",
      "op-shard-leader": "r1",
    });
  });

  test("leaves only the main Lease, released, when all replicas stop together", async () => {
    const fleet = newFleet(idle);
    for (const replica of await joinInTurn(fleet, 4, 4, 4)) replica.stop();
    await fleet.pass(500, 20);
    expect(holders(fleet)).toEqual({ op: "" });
  });

  test("is not held up by a renewal that arrives after its replica has left", async () => {
    const fleet = newFleet(idle);
    const [first, second] = await joinInTurn(fleet, 2, 2);
    let late;
    second.link.refuses = ({ method, body }) => {
      if (method !== "PATCH" || late) return false;
      late = JSON.parse(body);
      second.stop();
      return true;
    };
    await fleet.pass(2500);
    await expect(fleet.leases.patch("op", late, { type: "json" })).rejects.toThrow(ApiError);
    first.stop();
    await fleet.pass(200);
    expect(holders(fleet)).toEqual({ op: "" });
  });

  test("makes outsiders outwait the replica with the longest timings", async () => {
    const fleet = newFleet(idle);
    const slow = fleet.join(2, { election: { leaseDurationMs: 60_000, renewDeadlineMs: 40_000 } });
    await fleet.pass(500);
    const [quick, outsider] = await joinInTurn(fleet, 2, undefined);
    slow.link.cut = true;
    await fleet.pass(3000, 500);
    quick.kill();
    await fleet.pass(30_000, 500);
    expect([slow.manager.shards.length, outsider.manager.isLeader]).toEqual([1, false]);
    await fleet.pass(35_000, 500);
    expect(outsider.manager.isLeader).toBe(true);
  });
});

describe("a Manager with shards", () => {
  test("is elected, and runs the leader's tasks, on one replica", async () => {
    const events = [];
    const fleet = newFleet((manager, { name }) => {
      manager.elected.then(
        () => events.push(`${name} elected`),
        () => {},
      );
      const run = (signal) => (events.push(`${name} runs`), once(signal, "abort"));
      manager.add({ run });
    });
    const [first, second] = await joinInTurn(fleet, 4, 4);
    expect([first.manager.isLeader, second.manager.isLeader]).toEqual([true, false]);
    expect(events.splice(0)).toEqual(["r0 runs", "r0 elected"]);
    first.stop();
    await fleet.pass(200);
    expect(events).toEqual(["r1 runs", "r1 elected"]);
  });

  test("settles for `quiet`, is ready with no shard, and reports its share", async () => {
    const address = { host: "127.0.0.1", port: 0 };
    const options = { leaderElection: { shards: 1 }, health: address, metrics: address };
    const first = onFake(options);
    const [calls, note] = noting();
    first.manager.controller(mappings).reconcile(note);
    await first.client.create(mapping("a"));
    await first.settle();
    expect(calls).toEqual(["a"]);
    const second = onFake(options, first.server);
    await second.settle();
    for (const [{ manager }, held] of [
      [first, 1],
      [second, 0],
    ]) {
      const get = async (port, path) => (await fetch(`http://127.0.0.1:${port}${path}`)).text();
      expect(await get(manager.ports.health, "/readyz")).toBe("ok");
      expect((await get(manager.ports.metrics, "/metrics")).split("\n")).toEqual(
        expect.arrayContaining([
          'kubeloom_shards{name="test"} 1',
          `kubeloom_shards_held{name="test"} ${held}`,
          `leader_election_master_status{name="test"} ${held}`,
        ]),
      );
    }
  });

  test("that has the rules of an operator without shards says so, and keeps nobody from leading", async () => {
    const server = fakeServer();
    const rules = new Manager(server.connect(), { name: "test", leaderElection: true }).rules();
    const logger = { debug() {}, info() {}, warn() {}, error() {} };
    const { start } = manage(server.connect({ rules, logger }), {
      leaderElection: { shards: 2 },
      cacheSyncTimeoutMs: 300,
    });
    await expect(start()).rejects.toThrow(/informer of leases.* has not synced/);
    expect(server.objects(leases)).toEqual([]);
  });

  test("refuses a name that leaves no room for those of its Leases", () => {
    const named = (length) => () =>
      onFake({ leaderElection: { name: "a".repeat(length), shards: 2 } });
    expect(named(240)).not.toThrow();
    expect(named(241)).toThrow("can have 240 characters, not 241");
  });

  test.for([0, -1, 1.5, 257, "16", null, NaN])("refuses shards: %s", (shards) => {
    expect(() => onFake({ leaderElection: { shards } })).toThrow(
      "shards must be a whole number from 1 to 256",
    );
  });
});
