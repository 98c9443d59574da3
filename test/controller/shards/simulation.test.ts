// KUBELOOM_SHARD_SIMULATIONS=300 sets how many runs there are, and KUBELOOM_SEED=N where they begin.
import { controllerReference, LeadershipLostError } from "kubeloom/controller";
import { leases } from "kubeloom/kubernetes/coordination.k8s.io/v1";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { aborted } from "../../../runtime/util/signals.js";
import { expect, onTestFinished, test, vi } from "vitest";
import { chooser } from "../promises/simulation/world.js";
import { mapping, mappings } from "../support.js";
import { newFleet, portIn, statusFor, wait } from "./fleet.js";

const RUNS = Number(process.env.KUBELOOM_SHARD_SIMULATIONS ?? 2);
const FIRST = Number(process.env.KUBELOOM_SEED ?? 1);
const NAMES = [..."abcdefgh"];
const COUNTS = [undefined, 3, 5, 5];
const ACTIONS = 24;

const seeds = Array.from({ length: RUNS }, (_, index) => FIRST + index);

test.for(seeds)("replicas that come, go, fail and change their shards, seed %i", async (seed) => {
  const { pick, flip } = chooser(seed);
  const jitters = chooser(seed + 1);
  const random = vi.spyOn(Math, "random").mockImplementation(() => jitters.pick([0, 0.3, 0.9]));
  onTestFinished(() => random.mockRestore());
  const faults = [];
  const working = new Map();
  const rounds = new Map();
  async function alone(what, replica, work) {
    const other = working.get(what);
    if (replica.killed) return;
    if (other && !other.killed) faults.push(`${replica.name} and ${other.name} both had ${what}`);
    working.set(what, replica);
    await work().finally(() => working.get(what) === replica && working.delete(what));
  }

  const fleet = newFleet((manager, replica) => {
    manager.add({ run: (signal) => alone("the task", replica, () => aborted(signal)) });
    manager
      .controller(mappings, { backoff: { initialMs: 200, maxMs: 2000 } })
      .owns(configMaps)
      .reconcile((object, context) =>
        alone(object.metadata.name, replica, async () => {
          const {
            metadata: { name },
            spec,
            status,
          } = object;
          // Replicas without shards may begin on an old version, whose event then follows.
          const round = portIn(status);
          if (replica.shards && round < (rounds.get(name) ?? 0))
            faults.push(`${replica.name} missed a write to ${name}`);
          await wait(jitters.pick([0, 0, 50, 400]));
          if ((await context.listOwned(configMaps)).length === 0) {
            const metadata = {
              generateName: `${name}-`,
              ownerReferences: [controllerReference(object)],
            };
            await context.connection.client(configMaps, "default").create({ metadata });
          }
          await context.applyStatus(statusFor(spec.port));
          rounds.set(name, spec.port);
        }),
      );
  });
  const { client, pass, server } = fleet;

  let count = pick(COUNTS);
  let port = 80;
  const join = () => {
    const election = pick([{}, {}, { leaseDurationMs: 24_000, renewDeadlineMs: 20_000 }]);
    fleet.join(count, { election });
  };
  const some = (act) => () => fleet.live.length > 0 && act(pick(fleet.live));
  const actions = [
    () => fleet.live.length < 5 && join(),
    () => fleet.live.length < 5 && join(),
    () => (count = pick(COUNTS)),
    some((replica) => (join(), replica.stop())),
    some((replica) => replica.stop()),
    some((replica) => replica.kill()),
    some(({ link }) => (link.cut = true)),
    some(({ link }) => (link.lagMs = pick([300, 3000]))),
    some(({ link }) => (link.loses = ({ method }) => /PUT|PATCH/.test(method) && jitters.flip())),
    some(({ link }) => (link.refuses = ({ path }) => path.includes("-shard-1"))),
    some(heal),
    () => vi.setSystemTime(Date.now() + pick([-3_600_000, 3_600_000])),
  ];
  function heal({ link }) {
    Object.assign(link, { cut: false, lagMs: 0, loses: () => false, refuses: () => false });
  }

  join();
  join();
  for (const name of NAMES) await client.create(mapping(name));
  const everyone = new Set();
  for (let step = 0; step < ACTIONS; step++) {
    pick(actions)();
    fleet.live.forEach((replica) => everyone.add(replica));
    port++;
    for (const name of NAMES) if (flip()) await client.patch(name, { spec: { port } });
    await pass(pick([100, 500, 3000, 12_000]), 250);
  }

  // The rolling update ends.
  fleet.live.forEach(heal);
  for (const replica of fleet.live) if (replica.shards !== count) replica.stop();
  await pass(12_000, 500);
  while (fleet.live.length < 2) join();
  await pass(90_000, 500);

  expect(faults).toEqual([]);
  for (const { error } of everyone) if (error) expect(error).toBeInstanceOf(LeadershipLostError);
  for (const { spec, status } of server.objects(mappings)) expect(portIn(status)).toBe(spec.port);
  const children = server.objects(configMaps).map(({ metadata }) => metadata.generateName);
  expect(children.sort()).toEqual(NAMES.map((name) => `${name}-`));
  expect(fleet.live.filter(({ manager }) => manager.isLeader)).toEqual([working.get("the task")]);
  if (!count) return;
  const held = () => fleet.live.map(({ manager }) => manager.shards);
  const settled = held();
  expect(settled.flat().sort()).toEqual([...Array(count).keys()]);
  expect(Math.max(...fleet.shares()) - Math.min(...fleet.shares())).toBeLessThanOrEqual(1);
  expect(server.objects(leases)).toHaveLength(count + 2);
  await pass(10_000, 500);
  expect(held()).toEqual(settled);
});
