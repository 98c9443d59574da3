import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { BlockList } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { events } from "kubeloom/kubernetes/core/v1";
import { schemas as kubernetesSchemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { schemas } from "../../generated/examples/fake.js";
import { Clientset, SharedInformerFactory } from "../../generated/examples/index.js";
import { recordingLogger } from "../../test/support/recorders.js";
import { Controller } from "./controller.js";
import { parseNetwork } from "./network.js";
import { nftProgram } from "./nft.js";
import { judge, parseGuarded, widest } from "./rules.js";
import { describeTable } from "./table.js";

const guarded = [20000, 20999];
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 5 });
const portRule = (name, spec, metadata = {}) => ({
  apiVersion: "firewalld.fedoraproject.org/v1",
  kind: "PortRule",
  metadata: { name, ...metadata },
  spec,
});

describe("checking", () => {
  test.for(["22", "1-65535", "0", "2000-2379", "6443", "8000-9000", "10250", "29000-30000"])(
    "--ports=%s would cut off what a node needs",
    (text) => expect(() => parseGuarded(text)).toThrow(/includes \d+, which is kept for/),
  );
  test.for(["", "http", "20001-20000", "40000-65536", "20000,20001"])(
    "--ports=%s is no range",
    (text) => expect(() => parseGuarded(text)).toThrow("must be a port or a range"),
  );

  test.for([undefined, 22, -1, 19999, 21000, 65536 + 20000, 2n ** 60n])(
    "the port %s is refused",
    (port) =>
      expect(judge(portRule("a", { port }), guarded)).toEqual({
        openings: [],
        fault: "spec.port must be one of the guarded ports, 20000 to 20999",
      }),
  );
  test.for([
    "",
    "example.com",
    "@open4",
    "10.0.0.1; flush ruleset",
    "10.0.0.1\n10.0.0.2",
    "010.0.0.1",
    "10.1",
    "10.0.0.0/",
    "fe80::1%eth0",
    "10.0.0.0/33",
    "::/129",
    "10.1.2.3/8",
    "fd00::1/64",
    "::ffff:10.0.0.1",
    "0.0.0.0",
    "0.0.0.0/32",
    "::",
  ])("the host %j is refused", (host) =>
    expect(judge(portRule("a", { port: 20000, host }), guarded)).toEqual({
      openings: [],
      fault: expect.stringMatching(/^spec\.host (is|has) /),
    }),
  );
  test("a host's spelling does not matter", () =>
    expect(parseNetwork(" FD00:0:0::0.0.1.0/120\n")).toEqual(parseNetwork("fd00::100/120")));

  test("leaving out overlaps admits the same sources, each by one network", () => {
    const block = fc.tuple(
      fc.nat(15),
      fc.nat(4),
      fc.constantFrom(4, 6),
      fc.constantFrom(2000, 20000),
    );
    const spell = (family, n) => (family === 4 ? `10.0.0.${n}` : `fd00::${n.toString(16)}`);
    const admitting = (openings, port, family, n) =>
      openings.filter(({ port: open, from }) => {
        const list = new BlockList();
        list.addSubnet(from.address, from.prefix.length, `ipv${from.family}`);
        return open === port && list.check(spell(family, n), `ipv${family}`);
      }).length;
    const property = fc.property(fc.array(block), (blocks) => {
      const all = blocks.map(([n, free, family, port]) => ({
        port,
        until: Infinity,
        from: parseNetwork(
          `${spell(family, (n >> free) << free)}/${(family === 4 ? 32 : 128) - free}`,
        ),
      }));
      for (const [n, , family, port] of blocks)
        expect(admitting(widest(all), port, family, n)).toBe(1);
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});

describe("running nft", () => {
  function program(script, timeoutMs) {
    const folder = mkdtempSync(join(tmpdir(), "port-rule-test-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "nft"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    return nftProgram({ program: join(folder, "nft"), timeoutMs });
  }
  test("a failure gives nft's own words", () =>
    expect(program("echo not permitted >&2; exit 1").commit([])).rejects.toThrow(
      "nft failed: not permitted",
    ));
  test("one that hangs is killed", () =>
    expect(program("trap '' TERM; exec sleep 600", 50).commit([])).rejects.toThrow(
      "no answer in 50 ms",
    ));
});

describe("the controller on the fake", () => {
  function cluster(objects = []) {
    const server = new FakeServer({ schemas: [kubernetesSchemas, schemas], objects });
    return { server, rules: new Clientset(server.connect()).firewalldV1.ports("default") };
  }

  /** Runs a controller whose kernel is an array. */
  function startNode(server, table, driftCheckMs = 10) {
    const logger = recordingLogger();
    const node = { table, lists: 0, commits: 0, broken: false, logger };
    const nft = {
      list: async () => (node.lists++, JSON.stringify({ nftables: node.table })),
      async commit(commands) {
        if (node.broken) throw new Error("nft failed");
        node.commits++;
        node.table = commands.slice(2).map(({ add }) => add);
      },
    };
    const connection = server.connect({ logger });
    const factory = new SharedInformerFactory(connection);
    const options = { guarded, nft, connection, logger, batchMs: 1, driftCheckMs };
    const controller = new Controller(factory.firewalld.v1.ports(), options);
    const stopping = new AbortController();
    const running = Promise.all([factory.start(stopping.signal), controller.run(stopping.signal)]);
    onTestFinished(() => (stopping.abort(), running));
    const open = () =>
      node.table
        .flatMap(({ set }) => (set?.name.endsWith("4") && set.elem) || [])
        .map((element) => (element.elem?.val ?? element).concat[1])
        .sort();
    return Object.assign(node, {
      opens: (...ports) => eventually(() => expect(node.table && open()).toEqual(ports)),
      checksAgain(lists = node.lists) {
        return eventually(() => expect(node.lists).toBeGreaterThan(lists + 3));
      },
    });
  }

  test("a port is open until the last of its rules is being deleted", async () => {
    const { server, rules } = cluster();
    const node = startNode(server);
    await node.opens();
    await rules.create(portRule("a", { port: 20001 }));
    await rules.create(portRule("b", { port: 20001 }, { finalizers: ["example.com/held"] }));
    await node.opens(20001);
    await rules.delete("a");
    await node.checksAgain();
    expect(node.commits).toBe(2);
    await rules.patch("b", { spec: { port: 20002 } });
    await node.opens(20002);
    await rules.delete("b");
    await node.opens();
  });

  test("a rule that is not permanent lapses after an hour", async () => {
    const aged = (minutes, port, isPermanent) => {
      const creationTimestamp = new Date(Date.now() - minutes * 60_000).toISOString();
      return portRule(`p${port}`, { port, isPermanent }, { creationTimestamp });
    };
    const objects = [
      aged(50, 20001, false),
      aged(61, 20002, false),
      aged(61, 20003, true),
      aged(61, 20004),
    ];
    await startNode(cluster(objects).server).opens(20001, 20003, 20004);
  });

  test("when a wide rule lapses, a narrower one takes over without waiting for a check", async () => {
    const lapsingIn = (ms, name, host) => {
      const creationTimestamp = new Date(Date.now() - 3_600_000 + ms).toISOString();
      return portRule(name, { port: 20001, host, isPermanent: false }, { creationTimestamp });
    };
    const { server } = cluster([lapsingIn(1000, "wide"), lapsingIn(600_000, "narrow", "10.0.0.1")]);
    const node = startNode(server, undefined, 120_000);
    await eventually(() => expect(JSON.stringify(node.table)).toContain("10.0.0.1"));
  });

  test("a bad object gets one Event from three nodes, and another when it changes", async () => {
    const { server, rules } = cluster([portRule("bad"), portRule("good", { port: 20001 })]);
    const nodes = [1, 2, 3].map(() => startNode(server));
    const attempts = () => server.writes.filter((it) => it.resource === "events" && it.code);
    await eventually(() => expect(attempts()).toHaveLength(3));
    await rules.patch("bad", { metadata: { labels: { a: "b" } } });
    for (const node of nodes) await node.opens(20001).then(() => node.checksAgain());
    expect(attempts()).toHaveLength(3);
    expect(server.objects(events)).toMatchObject([{ involvedObject: { name: "bad" } }]);
    await rules.patch("bad", { spec: { port: 20002, host: "web" } });
    await eventually(() => expect(attempts()).toHaveLength(6));
    expect(server.objects(events)).toHaveLength(2);
  });

  test("a bad object that replaces a good one during an outage gets its Event", async () => {
    const { server, rules } = cluster([portRule("a", { port: 20001 })]);
    const node = startNode(server);
    await node.opens(20001);
    const outage = server.always({ verb: "watch" }).fail({ code: 503 });
    server.dropWatches();
    await rules.delete("a");
    await rules.create(portRule("a", { port: 22 }));
    server.compact();
    outage.remove();
    await eventually(() => expect(server.objects(events)).toHaveLength(1));
  });

  test("an Event that hangs holds up no rule", async () => {
    const { server, rules } = cluster([portRule("bad")]);
    const held = server.always({ resource: events }).delay(new Promise(() => {}));
    const node = startNode(server);
    await eventually(() => expect(held.calls).toBe(1));
    await rules.create(portRule("good", { port: 20001 }));
    await node.opens(20001);
  });

  test.for([503, 403, 404])(
    "while the first list fails with %i, a rebooted node is closed and a restarted one unchanged",
    async (code) => {
      const { server } = cluster([portRule("a", { port: 20001 })]);
      const held = judge(portRule("a", { port: 20001 }), guarded).openings;
      // The CRD exists, although the fake stores none.
      server.always({ resource: "customresourcedefinitions" }).reply({});
      // A proxy's 404 does not name the CRD.
      const outage = server
        .always({})
        .fail({ code, details: { name: "" }, ...(code === 404 && { reason: "NotFound" }) });
      const [rebooted, restarted] = [
        startNode(server),
        startNode(server, describeTable(guarded, held)),
      ];
      await eventually(() => expect(outage.calls).toBeGreaterThan(code === 404 ? 6 : 1));
      await rebooted.opens();
      await restarted.checksAgain();
      outage.remove();
      await rebooted.opens(20001);
      await restarted.checksAgain();
      expect([rebooted.commits, restarted.commits]).toEqual([2, 0]);
    },
  );

  test("drift is repaired from the cache during an outage, once nft works again", async () => {
    const { server } = cluster([portRule("a", { port: 20001 })]);
    const node = startNode(server);
    await node.opens(20001);
    server.always({}).fail({ code: 503 });
    server.dropWatches();
    Object.assign(node, { broken: true, table: undefined });
    await node.checksAgain();
    expect(node.logger.lines.map(({ err }) => err?.message)).toContain("nft failed");
    node.broken = false;
    await node.opens(20001);
  });

  test("a node that missed the CRD's deletion closes its ports, and follows it back", async () => {
    const { server } = cluster([portRule("a", { port: 20001 })]);
    const node = startNode(server);
    await node.opens(20001);
    // This fake serves the kind without a stored CRD, so it confirms the deletion.
    const gone = server.always({ resource: "ports" }).fail("NotFound");
    server.dropWatches();
    await node.opens();
    gone.remove();
    await node.opens(20001);
  });
});
