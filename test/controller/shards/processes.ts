// KUBELOOM_SHARD_ROUNDS=20 is the long form, which also times the handovers and makes a rolling
// update. KUBELOOM_OLD_REPLICA names the fixture as bundled with an earlier release, for its start.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isConditionTrue, renderRbac, shardOf } from "kubeloom/controller";
import { leases } from "kubeloom/kubernetes/coordination.k8s.io/v1";
import { expect, onTestFinished, test, vi } from "vitest";
import { bundle } from "../../support/bundle.js";
import { newNamespace } from "../../support/cluster.js";
import { startFaultProxy } from "../../support/fault-proxy.js";
import { chooser } from "../promises/simulation/world.js";
import { mapping, mappings } from "../support.js";

const LONG = process.env.KUBELOOM_SHARD_ROUNDS !== undefined;
const ROUNDS = Number(process.env.KUBELOOM_SHARD_ROUNDS ?? 3);
const SHARDS = 8;
const NAMES = Array.from({ length: LONG ? 24 : 8 }, (_, index) => `m${index}`);

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 100 });

/**
 * Finds what must not happen in a journal, whose order is that of the appends. A process that is
 * paused cannot end its reconciles, and may have been about to begin one. Those must not write.
 */
function faultsIn(lines) {
  const [open, counts, paused, faults] = [new Map(), new Map(), new Set(), []];
  for (const [pid, step, name, count] of lines) {
    const run = open.get(`${pid} ${name}`);
    const runs = [...open.values()];
    if (step === "exit" || step === "pause") {
      for (const each of runs) if (each.pid === pid) each.frozen = true;
      paused.add(pid);
    } else if (step === "begin") {
      const others = runs.filter((each) => each.name === name);
      const frozen = paused.delete(pid);
      const beside = others.some((each) => !each.frozen);
      const stale = Number(count) < (counts.get(name) ?? 0);
      if (!frozen && beside) faults.push(`${pid} began ${name} beside another`);
      if (!frozen && stale) faults.push(`${pid} began ${name} at ${count}, after a later write`);
      if (!beside) for (const each of others) each.replaced = true;
      open.set(`${pid} ${name}`, { pid, name, frozen, replaced: beside || stale });
    } else if (step === "send") run.sentLate = run.replaced;
    else if (step === "end") open.delete(`${pid} ${name}`);
    else {
      if (run.sentLate) faults.push(`${pid} wrote ${name} after another had taken it`);
      counts.set(name, Math.max(Number(count), counts.get(name) ?? 0));
    }
  }
  return faults;
}

/** Processes under the operator's derived RBAC, each behind its own proxy. */
async function newDeployment(plane) {
  const built = await bundle("test/controller/fixtures/sharded-replica.ts");
  const namespace = await newNamespace(plane.connection);
  const journal = join(built.folder, "journal");
  writeFileSync(journal, "");
  const reader = openSync(journal);
  const live = new Set();
  let over = false;
  onTestFinished(async () => {
    over = true;
    closeSync(reader);
    await Promise.all([...live].map(({ child, exit }) => (child.kill("SIGKILL"), exit)));
    await built.remove();
  });
  const operator = {
    name: "counter",
    leaderElection: { namespace, shards: SHARDS },
    cache: { namespace },
    setup: (manager) => void manager.controller(mappings),
  };
  writeFileSync(join(built.folder, "rbac.yaml"), await renderRbac(operator, { namespace }));
  await plane.apply(join(built.folder, "rbac.yaml"));
  const user = { token: plane.token, as: `system:serviceaccount:${namespace}:counter` };
  const client = plane.connection.client(mappings, namespace);
  for (const name of NAMES) await client.create(mapping(name));

  // Only what is new is parsed, since every request of every replica waits for this process.
  const parsed = [];
  let rest = "";
  function lines() {
    const added = (rest + readFileSync(reader, "utf8")).split("\n");
    rest = added.pop();
    for (const line of added) parsed.push(line.split(" "));
    return parsed;
  }
  const leaseList = async () => (await plane.connection.client(leases, namespace).list()).items;
  let port = 1000;
  async function spawnReplica(shards, program) {
    const proxy = await startFaultProxy(plane);
    if (over) return proxy.close();
    const env = { JOURNAL: journal, NAMESPACE: namespace, KUBECONFIG: proxy.kubeconfig(user) };
    const child = spawn(process.execPath, [program], {
      env: { ...env, ...(shards && { SHARDS: String(shards) }) },
      stdio: "ignore",
    });
    const exit = once(child, "exit").then(([code]) => {
      appendFileSync(journal, `${child.pid} exit\n`);
      live.delete(replica);
      proxy.close();
      // Like a kubelet, this starts again a leader that lost its Lease.
      if (code === 1 && !replica.isStopping && !over) void spawnReplica(shards, program);
      return code;
    });
    const replica = { child, proxy, exit };
    live.add(replica);
    return replica;
  }
  return {
    live,
    lines,
    leaseList,
    namespace,
    note: ({ child }, step) => appendFileSync(journal, `${child.pid} ${step}\n`),
    async start(shards, program = built.path) {
      const replica = await spawnReplica(shards, program);
      await eventually(() =>
        expect(replica.proxy.requests.some(({ path }) => path.endsWith("/counter"))).toBe(true),
      );
      return replica;
    },
    /** Resolves when every object has been begun anew by someone other than a replica. */
    async servedWithout({ child }, from = lines().length) {
      await eventually(() => {
        const begun = lines()
          .slice(from)
          .filter(([pid, step]) => step === "begin" && Number(pid) !== child.pid);
        expect(new Set(begun.map(([, , name]) => name)).size).toBe(NAMES.length);
      });
    },
    /** Resolves when every shard is held, and every replica has its share. */
    evensOut: (count) =>
      eventually(async () => {
        const shares = new Map();
        const ofShards = (await leaseList()).filter(({ metadata }) => /\d$/.test(metadata.name));
        for (const { holderIdentity: holder } of ofShards.map(({ spec }) => spec))
          shares.set(holder, (shares.get(holder) ?? 0) + 1);
        expect([ofShards.length, shares.size, shares.has("")]).toEqual([count, live.size, false]);
        expect(Math.max(...shares.values()) - Math.min(...shares.values())).toBeLessThan(2);
      }),
    edit: () => Promise.all(NAMES.map((name) => client.patch(name, { spec: { port: port++ } }))),
    converges: () =>
      eventually(async () => {
        const { items } = await client.list();
        expect(items.filter((each) => !isConditionTrue(each, "Counted"))).toEqual([]);
      }),
  };
}

/** The tests of replicas with shards, on a plane that serves Mappings. */
export function shardedReplicas(plane) {
  test(
    `with shards never share an object, and converge, through ${ROUNDS} rounds of trouble`,
    { timeout: 90_000 + ROUNDS * 30_000 },
    async () => {
      const deployment = await newDeployment(plane);
      const { live, start, servedWithout, note } = deployment;
      const { pick } = chooser(Number(process.env.KUBELOOM_SEED ?? 1));
      const handovers = [];
      const troubles = {
        async stop(replica) {
          const began = performance.now();
          replica.isStopping = true;
          replica.child.kill("SIGTERM");
          await servedWithout(replica);
          handovers.push(Math.round(performance.now() - began));
          await replica.exit;
        },
        async pause(replica) {
          replica.child.kill("SIGSTOP");
          note(replica, "pause");
          await servedWithout(replica);
          replica.child.kill("SIGCONT");
        },
        join: () => start(SHARDS),
        async kill(replica) {
          replica.child.kill("SIGKILL");
          await Promise.all([replica.exit, servedWithout(replica)]);
        },
        async partition(replica) {
          replica.proxy.blackHole();
          await servedWithout(replica);
          replica.proxy.heal();
          replica.proxy.reset();
        },
      };
      const order = ["join", "stop", "pause", "kill", "partition"];

      for (let round = 0; round < ROUNDS; round++) {
        const wanted = 2 + (LONG ? Math.floor(round / order.length + 1) % 4 : 0);
        const trouble = order[round % order.length];
        while (live.size < (trouble === "join" ? Math.min(wanted, 4) : wanted)) await start(SHARDS);
        while (live.size > (trouble === "join" ? 4 : wanted) && LONG)
          await troubles.stop(pick([...live]));
        await deployment.evensOut(SHARDS);
        await Promise.all([deployment.edit(), troubles[trouble](pick([...live]))]);
        // One that led has been replaced by the time that the others have evened out.
        await deployment.evensOut(SHARDS);
        await deployment.converges();
      }

      expect(faultsIn(deployment.lines())).toEqual([]);
      expect(await deployment.leaseList()).toHaveLength(SHARDS + 2);
      if (!LONG) return;
      const shards = NAMES.map((name) => shardOf(`${deployment.namespace}/${name}`, SHARDS));
      const reconciles = deployment.lines().filter(([, step]) => step === "begin").length;
      console.log(
        `${reconciles} reconciles in ${new Set(shards).size} shards. After a stop, all were served in ${handovers.join(", ")} ms`,
      );
      expect(Math.max(...handovers)).toBeLessThan(2000);
    },
  );

  test.runIf(LONG)(
    "never share an object while shards are turned on, changed and turned off",
    { timeout: 300_000 },
    async () => {
      const deployment = await newDeployment(plane);
      const { live, start } = deployment;
      for (let index = 0; index < 3; index++) await start(0, process.env.KUBELOOM_OLD_REPLICA);
      await deployment.converges();
      for (const shards of [8, 3, 5, 0]) {
        for (const [index, old] of [...live].entries()) {
          await start(shards);
          old.isStopping = true;
          old.child.kill(index === 1 ? "SIGKILL" : "SIGTERM");
          await Promise.all([old.exit, deployment.edit()]);
          await deployment.converges();
        }
        if (shards) await deployment.evensOut(shards);
      }
      expect(faultsIn(deployment.lines())).toEqual([]);
      expect(await deployment.leaseList()).toHaveLength(1);
    },
  );
}
