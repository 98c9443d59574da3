import assert from "node:assert";
import { ALL_NAMESPACES } from "kubeloom";
import { type ControlPlane, startControlPlane } from "kubeloom/testing";
import { printIfMain, type Row } from "./report.js";
import { inParallel } from "./subjects/in-parallel.ts";
import { pods, workloads } from "./subjects/kinds.ts";
import { dataMaker, store, workloadCrd } from "./support/data.js";
import { startReplay } from "./support/replay.js";
import { type Measured, medians, startSubject, type SubjectName } from "./support/subject.js";

const COUNT = Number(process.env.BENCH_OBJECTS ?? 10_000);
const RUNS = 5;
const UPDATES = 5;
const FIGURES = {
  cpu: ["CPU", "ms"],
  heap: ["retained heap", "MB"],
  rss: ["growth of RSS", "MB"],
  stall: ["longest stall", "ms"],
};

const data = dataMaker(Number(process.env.BENCH_SEED ?? 1));
const many = (count: number) => count.toLocaleString("en");

type Targets = Partial<Record<keyof typeof FIGURES, number | undefined>>;

function compare(
  work: string,
  ours: Measured,
  name: string,
  theirs: Measured,
  targets: Targets,
): Row[] {
  return Object.entries(targets).map(([figure, atMost]) => ({
    work: `${work}: ${FIGURES[figure][0]}`,
    unit: FIGURES[figure][1],
    ours: ours[figure],
    against: { name, value: theirs[figure] },
    ...(atMost && { target: { atMost } }),
  }));
}

async function syncOnce(
  name: SubjectName,
  kubeconfig: string,
  resource: object,
  count: number,
): Promise<Measured> {
  using subject = await startSubject(name, kubeconfig);
  const measured = await subject.call("sync", resource);
  assert.equal(measured.result, count, `${name} synced every object`);
  return measured;
}

async function firstSync(
  plane: ControlPlane,
  work: string,
  resource: object,
  targets: Targets,
): Promise<Row[]> {
  const all = await medians(["kubeloom", "client-node", "fluent client"], RUNS, (name) =>
    syncOnce(name, plane.kubeconfigPath, resource, COUNT),
  );
  return [
    ...compare(work, all.kubeloom, "client-node", all["client-node"], targets),
    ...compare(work, all.kubeloom, "fluent client", all["fluent client"], {
      cpu: undefined,
      heap: undefined,
    }),
  ];
}

/** Updates every pod five times, in shuffled order, as a kubelet and a deployer would. Returns the new versions. */
async function updateAll({ connection }: ControlPlane, stored): Promise<string[]> {
  const versions: string[] = [];
  for (let round = 1; round <= UPDATES; round++) {
    await inParallel(COUNT, 16, async (step) => {
      const { metadata, status } = stored[(step * 7919 + round) % COUNT];
      const client = connection.client(pods, metadata.namespace);
      const conditions = status.conditions.map((each) =>
        each.type === "Ready" ? { ...each, lastTransitionTime: data.time() } : each,
      );
      const containerStatuses = status.containerStatuses.map((each) => ({
        ...each,
        restartCount: round,
      }));
      const updated = await (round % 2 === 0
        ? client.patch(
            metadata.name,
            { metadata: { annotations: { round: `${round}` } } },
            { fieldManager: "deployer" },
          )
        : client.patchStatus(
            metadata.name,
            { status: { conditions, containerStatuses } },
            { fieldManager: "agent" },
          ));
      versions.push(JSON.stringify(updated));
    });
  }
  return versions;
}

/** Real updates, watched by three clients at once, and then a relist. */
async function liveEvents(
  plane: ControlPlane,
  stored,
): Promise<{ rows: Row[]; versions: string[] }> {
  using ours = await startSubject("kubeloom", plane.kubeconfigPath);
  using peer = await startSubject("client-node", plane.kubeconfigPath);
  using floor = await startSubject("read and parse", plane.kubeconfigPath);
  const subjects = [ours, peer, floor];
  const [synced] = await Promise.all(subjects.map((each) => each.call("sync", pods)));
  await Promise.all(subjects.map((each) => each.call("updates", COUNT * UPDATES)));
  const versions = await updateAll(plane, stored);
  const [updated, theirs, least] = await Promise.all(subjects.map((each) => each.receive()));
  const work = `${many(COUNT * UPDATES)} live pod events`;
  const rows = [
    ...compare(`After ${UPDATES} updates of every pod`, updated, "first sync", synced, {
      heap: 1.15,
    }),
    ...compare("After a relist too", await ours.call("relist"), "first sync", synced, {
      heap: 1.15,
    }),
    ...eventRows(work, updated, theirs, least),
  ];
  return { rows, versions };
}

/** Either bound is enough, so the row that is nearer to its own carries the target. */
function eventRows(work: string, ours: Measured, peer: Measured, floor: Measured): Row[] {
  const byPeer = 0.5 * peer.cpu > 1.5 * floor.cpu;
  return [
    ...compare(work, ours, "client-node", peer, { cpu: byPeer ? 0.5 : undefined }),
    ...compare(work, ours, "read and parse", floor, { cpu: byPeer ? undefined : 1.5 }),
  ];
}

/** The same events with no gaps between them, where the client's own work is nearly all there is. */
async function replayedEvents(texts: string[], versions: string[]): Promise<Row[]> {
  using replay = await startReplay(texts.length, (index) => texts[index]);
  const all = await medians(["kubeloom", "client-node", "read and parse"], 3, async (name) => {
    using subject = await startSubject(name, replay.kubeconfig);
    await subject.call("sync", pods);
    await subject.call("updates", versions.length);
    replay.modify(versions);
    return await subject.receive();
  });
  return eventRows(
    `${many(versions.length)} replayed pod events`,
    all.kubeloom,
    all["client-node"],
    all["read and parse"],
  );
}

/** Ten times the pods, each copy in other namespaces. */
async function tenfold(texts: string[]): Promise<Row[]> {
  const copy = (index: number) =>
    texts[index % texts.length].replace('"namespace":"', `$&${Math.floor(index / texts.length)}-`);
  const count = texts.length * 10;
  using small = await startReplay(texts.length, copy);
  using large = await startReplay(count, copy);
  const { kubeloom: usual } = await medians(["kubeloom"], 3, (name) =>
    syncOnce(name, small.kubeconfig, pods, texts.length),
  );
  using subject = await startSubject("kubeloom", large.kubeconfig);
  const synced = await subject.call("sync", pods);
  assert.equal(synced.result, count);
  const stalls = {
    "first sync": synced,
    relist: await subject.call("relist"),
    resync: await subject.call("resync", count),
  };
  const work = `${many(count)} replayed pods`;
  return [
    ...compare(
      work,
      synced,
      `10 × ${many(texts.length)}`,
      { ...usual, cpu: usual.cpu * 10, heap: usual.heap * 10 },
      { cpu: 1.2, heap: 1.2 },
    ),
    ...Object.entries(stalls).map(([name, { stall }]) => ({
      work: `${work}: longest stall, ${name}`,
      unit: "ms",
      ours: stall,
      target: { atMost: 100 },
    })),
  ];
}

/** Informers: first syncs, events, decay of sharing, and scale. */
export default async function benchmark(): Promise<Row[]> {
  await using plane = await startControlPlane({ crds: [workloadCrd] });
  await store(plane.connection, pods, data.pods(COUNT));
  await store(plane.connection, workloads, data.workloads(COUNT));
  const custom = { cpu: 1, heap: 0.75, rss: 0.75 };
  const builtIn = { cpu: 0.5, heap: 0.33, rss: 0.45, stall: 0.1 };
  const rows = [
    ...(await firstSync(plane, `First sync, ${many(COUNT)} pods`, pods, builtIn)),
    ...(await firstSync(plane, `First sync, ${many(COUNT)} custom resources`, workloads, custom)),
  ];
  await plane.restart({ apiServerFlags: ["--feature-gates=WatchList=false"] });
  rows.push(
    ...(await firstSync(plane, `Paged sync, ${many(COUNT)} pods`, pods, { ...builtIn, cpu: 0.6 })),
  );
  rows.push(
    ...(await firstSync(plane, `Paged sync, ${many(COUNT)} custom resources`, workloads, custom)),
  );
  await plane.restart({ apiServerFlags: [] });

  const { items } = await plane.connection.client(pods, ALL_NAMESPACES).list();
  const texts = items.map((each) => JSON.stringify(each));
  const live = await liveEvents(plane, items);
  await plane.stop();
  return [
    ...rows,
    ...live.rows,
    ...(await replayedEvents(texts, live.versions)),
    ...(await tenfold(texts)),
  ];
}

await printIfMain(import.meta.filename, benchmark);
