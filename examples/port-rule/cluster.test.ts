import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { Clientset as Kubernetes } from "kubeloom/kubernetes";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { Clientset } from "../../generated/examples/index.js";
import { bundle } from "../../test/support/bundle.js";
import { describeUnless, describeWithPlane } from "../../test/support/control-plane.js";
import { makeNamespace, NFT, noNftables } from "../../test/support/network-namespace.js";
import { shippedSettings } from "../../test/support/node-settings.js";
import { root } from "../../test/support/paths.js";
import { parseNetwork } from "./network.js";
import { nftProgram } from "./nft.js";
import { judge } from "./rules.js";
import { describeTable, ensureTable, readOpenings } from "./table.js";

const [NODE4, NODE6, PEER4, PEER6] = ["192.0.2.1", "fd00::1", "192.0.2.2", "fd00::2"];
const [OTHER4, OTHER6] = ["192.0.2.130", "fd00::130"];
const NEEDED = [22, 6443, 10250, 30080];
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });

describeUnless(noNftables, "the PortRule example on a real kernel", () => {
  let node, peer, built, nft, bystander;
  const runs = () => readFileSync(join(built.folder, "runs"), "utf8").trim().split("\n");
  const reachable = async (port, from4 = PEER4, from6 = PEER6) => [
    await peer.reaches(NODE4, port, { localAddress: from4 }),
    await peer.reaches(NODE6, port, { localAddress: from6 }),
  ];

  beforeAll(async () => {
    built = await bundle("examples/port-rule/main.ts");
    node = await makeNamespace();
    peer = await makeNamespace();
    await node.ip(`link add name eth0 type veth peer name eth0 netns ${peer.pid}`);
    for (const [side, addresses] of [
      [node, [NODE4, NODE6]],
      [peer, [PEER4, PEER6, OTHER4, OTHER6]],
    ]) {
      await side.ip("link set eth0 up");
      for (const address of addresses)
        await side.ip(
          `address add ${address}/${address.includes(":") ? "64 nodad" : "24"} dev eth0`,
        );
    }
    const hangUp = (server) => server.on("connection", (socket) => socket.destroy());
    for (const port of [...NEEDED, 20001, 20002])
      for (const host of [NODE4, NODE6]) hangUp(await node.listen(port, host));
    hangUp(await peer.listen(6443, PEER4));

    // The only nft that the example can find. It notes where it runs, and runs only on the node.
    const script = (name, text) =>
      writeFileSync(join(built.folder, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
    script(
      "nft",
      `here=$(/bin/readlink /proc/self/ns/net); echo "$here $2" >> '${built.folder}/runs'
       [ "$here" = '${node.id}' ] && exec ${NFT} "$@"`,
    );
    script("enter", `exec nsenter --net=${node.path} '${built.folder}/nft' "$@"`);
    nft = nftProgram({ program: join(built.folder, "enter") });
  });
  beforeEach(async () => {
    await node.nft("flush ruleset; add table inet other; add chain inet other kept");
    bystander = await node.nft("list table inet other");
  });
  afterAll(async () => {
    node?.close();
    peer?.close();
    await built?.remove();
  });

  function expectNothingElseTouched() {
    expect(new Set(runs().map((line) => line.split(" ")[0]))).toEqual(new Set([node.id]));
    expect(node.id).not.toBe(readlinkSync("/proc/self/ns/net"));
    return expect(node.nft("list table inet other")).resolves.toBe(bystander);
  }
  const tableFor = (specs, guarded = [20000, 20999]) =>
    describeTable(
      guarded,
      specs.flatMap((spec) => judge({ metadata: {}, spec }, guarded).openings),
    );

  test("a host admits only its own addresses, however rules overlap", async () => {
    const hosts = [
      PEER4,
      PEER4,
      "192.0.2.0/25",
      "192.0.2.0/30",
      "FD00:0::/120",
      PEER6,
      "::1.2.3.4",
    ];
    await ensureTable(nft, tableFor(hosts.map((host) => ({ port: 20001, host }))));
    expect(await reachable(20001)).toEqual([true, true]);
    expect(await reachable(20001, OTHER4, OTHER6)).toEqual([false, false]);
    expect(await reachable(20002)).toEqual([false, false]);
    await expectNothingElseTouched();
  });

  const opening = (port, host, until = Infinity) => ({ port, from: parseNetwork(host), until });

  test("the kernel closes a lapsed rule's port by itself, and no other rule's", async () => {
    const [soon, later] = [Date.now() + 1000, Date.now() + 3_600_000];
    const openings = [
      opening(20001, "0.0.0.0/0", soon),
      opening(20001, "::/0", soon),
      opening(20001, PEER4),
      ...[soon, later, soon].map((until) => opening(20002, PEER6, until)),
    ];
    await nft.commit(describeTable([20000, 20999], openings).map((add) => ({ add })));
    await eventually(async () =>
      expect(await reachable(20001, OTHER4, OTHER6)).toEqual([false, false]),
    );
    expect(await reachable(20001)).toEqual([true, false]);
    expect(await reachable(20002)).toEqual([false, true]);
  });

  test("a new controller can keep what is open while it wakes the table and widens the range", async () => {
    expect(await readOpenings(nft)).toEqual([]);
    const held = [opening(20001, PEER4), opening(20001, "fd00::/120", Date.now() + 3_600_000)];
    await ensureTable(nft, describeTable([20001, 20001], held));
    await node.nft("add table inet port_rule { flags dormant; }");
    const sync = async () =>
      ensureTable(nft, describeTable([20000, 20999], await readOpenings(nft)));
    expect([await sync(), await sync()]).toEqual([true, false]);
    expect(await readOpenings(nft)).toEqual(held);
    expect(await reachable(20001)).toEqual([true, true]);
    expect(await reachable(20002)).toEqual([false, false]);
  });

  test.for([
    ["no rules", () => ensureTable(nft, tableFor([]))],
    ["boot.nft", () => node.nft(`include "${join(root, "examples/port-rule/boot.nft")}"`)],
  ])("with %s, the node keeps its own ports, connections and replies", async ([, guard]) => {
    await guard();
    expect(await reachable(20001)).toEqual([false, false]);
    for (const port of NEEDED) expect(await reachable(port)).toEqual([true, true]);
    expect(await node.reaches(NODE4, 20001)).toBe(true);
    expect(await node.reaches(PEER4, 6443, { localPort: 20500 })).toBe(true);
    expect(await node.reaches(PEER4, 6444, { localPort: 20501 })).toBe(false);
  });

  test("a guarded port that is forwarded, as a hostPort is, needs no rule", async () => {
    await ensureTable(nft, tableFor([]));
    await node.nft(
      `table ip nat { chain in { type nat hook prerouting priority dstnat; tcp dport 20600 dnat to ${NODE4}:30080; }; }`,
    );
    expect(await peer.reaches(NODE4, 20600)).toBe(true);
  });

  test.for([
    "flush ruleset",
    "delete table inet port_rule",
    "flush table inet port_rule",
    "flush set inet port_rule open6",
    "add table inet port_rule { flags dormant; }",
    "add element inet port_rule open4 { 192.0.2.2 . 20002 }",
    "insert rule inet port_rule input accept",
    "add chain inet port_rule input { policy drop; }",
    "add chain inet port_rule extra",
  ])("repairs `%s` with one write", async (drift) => {
    const wanted = tableFor([{ port: 20001 }]);
    await ensureTable(nft, wanted);
    const before = await node.nft("list table inet port_rule");
    await node.nft(drift);
    expect([await ensureTable(nft, wanted), await ensureTable(nft, wanted)]).toEqual([true, false]);
    expect(await node.nft("list table inet port_rule")).toBe(before);
  });

  test("a write that the kernel refuses leaves the old table whole", async () => {
    const wanted = tableFor([{ port: 20001 }], [20001, 20001]);
    await ensureTable(nft, wanted);
    const stray = { rule: { family: "inet", table: "port_rule", chain: "none", expr: [] } };
    await expect(ensureTable(nft, [...tableFor([]), stray])).rejects.toThrow("nft failed");
    expect(await ensureTable(nft, wanted)).toBe(false);
  });

  test("10,000 rules are one write", async () => {
    const specs = Array.from({ length: 10_000 }, (_, n) => ({
      port: 20000 + (n % 1000),
      host: n % 2 ? `10.${n >> 8}.${n & 255}.0/24` : `fd01:${n.toString(16)}::1`,
    }));
    const wanted = tableFor([...specs, { port: 20001, host: PEER4 }]);
    expect([await ensureTable(nft, wanted), await ensureTable(nft, wanted)]).toEqual([true, false]);
    expect(await reachable(20001)).toEqual([true, false]);
  });

  describeWithPlane("with a real apiserver", {}, (plane) => {
    let rules, container, kubeconfig;
    beforeAll(async () => {
      const folders = ["apis/port-rule", "examples/port-rule/manifests"];
      const objects = await plane.apply(...folders.map((folder) => join(root, folder)));
      const { metadata, spec } = objects.find(({ kind }) => kind === "DaemonSet");
      const { serviceAccountName: serviceAccount, containers } = spec.template.spec;
      [container] = containers;
      kubeconfig = await plane.kubeconfigFor({ serviceAccount, namespace: metadata.namespace });
      rules = new Clientset(plane.connection).firewalldV1.ports("default");
      // The node's loopback leads to the plane on the machine's.
      const port = Number(new URL(plane.url).port);
      const relay = await node.listen(port, "127.0.0.1");
      relay.on("connection", (socket) =>
        pipeline(socket, connect(port, "127.0.0.1"), socket, () => {}),
      );
    });

    /** Stands in for a kubelet: the bundle, with the DaemonSet's arguments, account and capabilities. */
    function startPod() {
      const image = shippedSettings("examples/port-rule/Dockerfile");
      const added = container.securityContext.capabilities.add.map(
        (name) => `+${name.toLowerCase()}`,
      );
      const limit = [
        "/usr/bin/setpriv",
        "--no-new-privs",
        "--inh-caps=-all",
        `--bounding-set=-all,${added}`,
      ];
      const program = [process.execPath, ...image.flags, built.path, ...container.args];
      const pod = spawn("/usr/bin/nsenter", [`--net=${node.path}`, ...limit, ...program], {
        env: { ...image.env, PATH: built.folder, TMPDIR: built.folder, KUBECONFIG: kubeconfig },
        stdio: ["ignore", "ignore", "pipe"],
      });
      let log = "";
      pod.stderr.on("data", (chunk) => (log += chunk));
      const exit = once(pod, "exit");
      const stop = async (signal) => (pod.kill(signal), (await exit)[0]);
      onTestFinished(() => stop("SIGKILL"));
      return { stop, logs: (text) => eventually(() => expect(log).toContain(text)) };
    }
    const becomes = (open) =>
      eventually(async () => expect(await reachable(20001)).toEqual([open, open]));
    const create = (name, spec) => rules.create({ metadata: { name }, spec });

    test("a connection works only while its PortRule exists, also across a crash", async () => {
      await becomes(true);
      await create("bad", { port: 22, host: "0.0.0.0/0; flush ruleset" });
      const first = startPod();
      await becomes(false);
      await create("web", { port: 20001 });
      await becomes(true);
      await rules.delete("web");
      await becomes(false);

      await create("web", { port: 20001 });
      await becomes(true);
      await first.stop("SIGKILL");
      await rules.delete("web");
      expect(await reachable(20001)).toEqual([true, true]);
      const second = startPod();
      await becomes(false);

      await second.logs("Refused a PortRule");
      const { items } = await new Kubernetes(plane.connection).coreV1.events("default").list();
      expect(items.filter(({ reason }) => reason === "Refused")).toMatchObject([
        { type: "Warning", involvedObject: { kind: "PortRule", name: "bad" } },
      ]);
      expect(await second.stop("SIGTERM")).toBe(0);
      expect(await reachable(20001)).toEqual([false, false]);
      await expectNothingElseTouched();
    });
  });
});
