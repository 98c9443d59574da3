import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isConditionTrue } from "kubeloom/controller";
import { services } from "kubeloom/kubernetes/core/v1";
import { expect, onTestFinished, test } from "vitest";
import { bundle } from "../support/bundle.js";
import { describeWithPlane } from "../support/control-plane.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { shardedReplicas } from "./shards/processes.js";
import { eventually, mapping, mappings } from "./support.js";

const ROUNDS = Number(process.env.KUBELOOM_FAILOVERS ?? 3);

/** Replays the journal, whose order is that of the appends. */
function replay(journal) {
  const open = new Map();
  const overlaps = [];
  let leader;
  let terms = 0;
  for (const line of readFileSync(journal, "utf8").split("\n").filter(Boolean)) {
    const [step, pid] = line.split(" ");
    open.set(pid, step === "exit" ? 0 : (open.get(pid) ?? 0) + (step === "begin" ? 1 : -1));
    if (step !== "begin") continue;
    if ([...open].some(([other, count]) => other !== pid && count > 0)) overlaps.push(line);
    if (leader !== Number(pid)) terms++;
    leader = Number(pid);
  }
  return { overlaps, leader, terms };
}

describeWithPlane("replicas as processes", { crds: ["apis/mapping"] }, (plane) => {
  test(
    `with one leader never reconcile at once, and converge, through ${ROUNDS} kills, stops and partitions`,
    { timeout: 60_000 + ROUNDS * 20_000 },
    async () => {
      const built = await bundle("test/controller/fixtures/replica.ts");
      onTestFinished(built.remove);
      const journal = join(built.folder, "journal");
      appendFileSync(journal, "");

      let over = false;
      const replicas = [];
      onTestFinished(async () => {
        over = true;
        for (const { child, exit, proxy } of replicas) {
          child.kill("SIGKILL");
          await exit;
          proxy.close();
        }
      });
      // Like a kubelet, this starts a replica again whenever it ends.
      function supervise(replica) {
        const child = spawn(process.execPath, [built.path], {
          env: { JOURNAL: journal, KUBECONFIG: replica.proxy.kubeconfig() },
          stdio: "ignore",
        });
        replica.child = child;
        replica.exit = once(child, "exit").then(([code]) => {
          appendFileSync(journal, `exit ${child.pid}\n`);
          replica.proxy.heal();
          if (!over) supervise(replica);
          return code;
        });
      }
      for (let index = 0; index < 3; index++) {
        replicas.push({ proxy: await startFaultProxy(plane) });
        supervise(replicas[index]);
      }

      const client = plane.connection.client(mappings, "default");
      const serviceClient = plane.connection.client(services, "default");
      const names = Array.from({ length: 10 }, (_, index) => `m${index}`);
      for (const name of ["endless", ...names]) await client.create(mapping(name));

      const leading = () =>
        eventually(() => {
          const { leader } = replay(journal);
          const replica = replicas.find(({ child }) => child.pid === leader);
          expect(replica).toBeDefined();
          return replica;
        });
      const faults = [
        { cause: ({ child }) => child.kill("SIGKILL"), code: null },
        { cause: ({ child }) => child.kill("SIGTERM"), code: 0 },
        { cause: ({ proxy }) => proxy.blackHole(), code: 1 },
      ];
      for (let round = 0; round < ROUNDS; round++) {
        const leader = await leading();
        const { exit } = leader;
        const { cause, code } = faults[round % faults.length];
        const edits = names.map((name) => client.patch(name, { spec: { port: 1000 + round } }));
        await Promise.race(edits);
        cause(leader);
        await Promise.all([...edits, client.create(mapping(`round${round}`))]);
        expect(await exit).toBe(code);
      }

      await leading();
      await eventually(async () => {
        const { items } = await client.list();
        expect(items).toHaveLength(names.length + 1 + ROUNDS);
        for (const object of items) {
          const { spec } = await serviceClient.get(object.metadata.name);
          expect([isConditionTrue(object, "Ready"), spec.ports[0].port]).toEqual([
            true,
            object.spec.port,
          ]);
        }
      });
      const { overlaps, terms } = replay(journal);
      expect(overlaps).toEqual([]);
      expect(terms).toBeGreaterThan(ROUNDS);
    },
  );

  shardedReplicas(plane);
});
