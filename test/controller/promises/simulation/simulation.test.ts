// KUBELOOM_SIMULATIONS=2000,200 sets how many runs there are on the fake and on a real apiserver,
// and KUBELOOM_SEED=N where they begin.
import { once } from "node:events";
import { isControlledBy } from "kubeloom/controller";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { jobs } from "kubeloom/kubernetes/batch/v1";
import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { networkPolicies } from "kubeloom/kubernetes/networking.k8s.io/v1";
import { FakeServer } from "kubeloom/testing";
import { expect, test, vi } from "vitest";
import { delay } from "../../support.js";
import { decoded, newScene, onBothServers, schemas } from "../scene.js";
import { setUp, summary, wanted, webhooks } from "./operator.js";
import { chooser, NAMES, World } from "./world.js";

const [onFake = 24, onReal = 8] = process.env.KUBELOOM_SIMULATIONS?.split(",").map(Number) ?? [];
const firstSeed = Number(process.env.KUBELOOM_SEED ?? 1);
const AT_ONCE = 8;
const ACTIONS = 14;

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 });
const namesIn = (items = []) => items.map(({ name }) => name);

async function expectSeen({ client, of }, name) {
  const app = await client.find(name);
  if (!app) return undefined;
  expect(app.metadata.deletionTimestamp, "its deletion finishes").toBeUndefined();
  expect(app.status?.seen, "the last change was seen").toBe(
    summary(app, await of(configMaps).get("settings")),
  );
  expect(app.status.failing).toEqual(wanted.failing(app.spec));
  expect(app.status.conditions.find(({ type }) => type === "Ready").status).toBe("True");
  return app;
}

async function expectChildren({ of }, app, world) {
  const { name } = app.metadata;
  const { revision, port, recreate, policy } = app.spec;
  const owned = async (kind) =>
    (await of(kind).list()).items.filter((each) => isControlledBy(each, app));
  expect(decoded(await of(secrets).get(`${name}-keys`))).toEqual(wanted.keys(app.spec));
  expect((await owned(networkPolicies)).map(({ spec }) => spec.ingress)).toEqual(
    policy ? [undefined] : [],
  );
  expect((await owned(jobs))[0]?.spec.template.spec.containers[0].image).toBe(`job:${port}`);
  expect(await owned(configMaps), "one child by generateName").toHaveLength(1);

  const [{ metadata, spec }] = await owned(deployments);
  const pod = spec.template.spec;
  const container = pod.containers.find(({ name }) => name === "app");
  expect(spec.strategy.type).toBe(recreate ? "Recreate" : "RollingUpdate");
  expect(container).toMatchObject({
    image: `mirror/app:${revision}`,
    ports: [{ containerPort: port }],
  });
  const added = (world.additions.get(metadata.uid) ?? []).sort();
  const [ours, theirs] = [revision % 2 ? ["ODD"] : [], "others' fields are intact"];
  expect(namesIn(container.env).sort(), theirs).toEqual([...ours, ...added]);
  expect(namesIn(pod.containers).sort(), theirs).toEqual([...added, "app"]);
  expect(namesIn(pod.volumes).sort(), theirs).toEqual(added);
}

async function simulate(connect, seed) {
  const endings = [];
  const scene = await newScene(connect, (end) => endings.push(end));
  const { client, network, of, reconciles } = scene;
  const choose = chooser(seed);
  const { flip, pick } = choose;
  const traits = {
    selective: flip(),
    lean: flip() && flip(),
    finalizes: flip(),
    stamps: flip(),
    hangs: flip(),
    workers: pick([2, 10]),
  };
  const world = new World(scene, choose);
  const values = [];
  const hang = (signal) => signal.aborted || once(signal, "abort");
  const start = () =>
    scene.operate((manager) => setUp(manager, traits, (...given) => values.push(given), hang));
  const history = [];
  const activity = () =>
    reconciles.filter(({ name }) => name !== "sick").length + network.writes.length;
  const converged = () =>
    eventually(async () => {
      for (const name of NAMES) {
        const app = await expectSeen(scene, name);
        if (app) await expectChildren(scene, app, world);
      }
    });

  try {
    await of(configMaps).create({ metadata: { name: "settings" }, data: { value: "0" } });
    await client.create({ metadata: { name: "sick" } });
    for (const name of NAMES) await world.editSpec(name);
    if (flip()) network.loseAnswer("configmaps", flip() ? delay(200) : undefined);
    let operator = await start();
    if (flip()) await converged();
    for (let step = 0; step < ACTIONS; step++) {
      history.push(await world.act());
      if (pick([...Array(ACTIONS).keys()]) > 0) continue;
      history.push("restart");
      await operator.stop();
      await network.drained();
      history.push(await world.act());
      operator = await start();
    }
    network.heal();
    await converged();

    const lineages = new Map();
    for (const [uid, secret, value] of values) {
      const id = `${secret} of ${world.lineages.get(uid)}`;
      lineages.set(id, new Set(lineages.get(id)).add(value));
    }
    for (const { metadata } of (await client.list()).items) {
      for (const secret of metadata.name === "sick" ? [] : ["password", "token"])
        expect(
          lineages.get(`${secret} of ${world.lineages.get(metadata.uid)}`),
          secret,
        ).toHaveLength(1);
    }

    history.push("a healthy App moves while a child's watch fails");
    await world.editSpec("a");
    await converged();
    const heal = network.fail(pick(["deployments", "networkpolicies"]));
    await world.editSpec("a");
    await eventually(() => expectSeen(scene, "a"));
    heal();
    await converged();

    history.push("writes stop");
    let calm = { activity: -1, checks: 0 };
    await eventually(() => {
      calm = { activity: activity(), checks: activity() === calm.activity ? calm.checks + 1 : 0 };
      expect(calm.checks).toBeGreaterThan(2);
    });
    expect(scene.logs.filter(({ message }) => message.includes("keep rewriting"))).toEqual([]);

    history.push("a restart writes nothing");
    await operator.stop();
    await client.delete("sick");
    if (traits.finalizes) await client.patch("sick", { metadata: { finalizers: null } });
    network.writes.length = reconciles.length = 0;
    await start();
    await eventually(() => expect(reconciles.map(({ name }) => name)).toContain("a"));
    const unasked = network.writes.filter(({ subresource }) => !(traits.stamps && subresource));
    expect(unasked.map(({ path }) => path)).toEqual([]);
  } catch (error) {
    const lastErrors = scene.logs.filter(({ name, err }) => err && name !== "sick").slice(-3);
    const story = [JSON.stringify(traits), ...history, ...lastErrors.map(({ err }) => err.message)];
    error.message = `Seed ${seed}: ${error.message}\n${story.join("\n")}`;
    throw error;
  } finally {
    for (const end of endings) await end();
  }
}

onBothServers(
  (connectToShared, server) => {
    const runs = server === "fake" ? onFake : onReal;
    test(`${runs} seeded runs keep the five promises`, { timeout: 0 }, async () => {
      const seeds = Array.from({ length: runs }, (_, index) => firstSeed + index);
      const work = async () => {
        for (let seed; (seed = seeds.shift());) {
          const own = server === "fake" && new FakeServer({ schemas, webhooks });
          await simulate(own ? (options) => own.connect(options) : connectToShared, seed).catch(
            (error) => {
              seeds.length = 0;
              throw error;
            },
          );
        }
      };
      await Promise.all(Array.from({ length: AT_ONCE }, work));
    });
  },
  { webhooks },
);
