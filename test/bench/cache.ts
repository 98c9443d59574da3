import assert from "node:assert";
import { ALL_NAMESPACES } from "kubeloom";
import { type ControlPlane, startControlPlane } from "kubeloom/testing";
import { median, printIfMain, type Row } from "./report.js";
import { inParallel } from "./subjects/in-parallel.ts";
import { pods, workloads } from "./subjects/kinds.ts";
import { dataMaker, store, workloadCrd } from "./support/data.js";
import { startReplay } from "./support/replay.js";
import { shapes } from "./support/shapes.js";
import { type Measured, medians, startSubject, type SubjectName } from "./support/subject.js";

const COUNT = Number(process.env.BENCH_OBJECTS ?? 10_000);
const RUNS = Number(process.env.BENCH_RUNS ?? 5);
/** For the rows that take longest, and those without a target. */
const FEW_RUNS = Math.min(RUNS, 3);
const UPDATES = 2;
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
  // The server adds a few Events of its own.
  const isAll = resource.kind === "Event" ? measured.result >= count : measured.result === count;
  assert(isAll, `${name} synced every object`);
  return measured;
}

/** A streamed and a paged first sync. The peers list in one request, so one figure serves for both. */
async function firstSyncs(
  plane: ControlPlane,
  name: string,
  resource: object,
  targets: { streamed: Targets; paged: Targets },
): Promise<Row[]> {
  const sync = (subject: SubjectName) => syncOnce(subject, plane.kubeconfigPath, resource, COUNT);
  const all = await medians(["kubeloom", "kubeloom, by pages", "client-node"], RUNS, sync);
  const fluent = await sync("fluent client");
  const [peer, what] = [all["client-node"], `${many(COUNT)} ${name}`];
  return [
    ...compare(`First sync, ${what}`, all.kubeloom, "client-node", peer, targets.streamed),
    ...compare(`First sync, ${what}`, all.kubeloom, "fluent client, one run", fluent, {
      cpu: undefined,
      heap: undefined,
    }),
    ...compare(
      `Paged sync, ${what}`,
      all["kubeloom, by pages"],
      "client-node",
      peer,
      targets.paged,
    ),
  ];
}

/** Updates every pod twice, in shuffled order, as a kubelet and a deployer would. Returns the new versions. */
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

/** Real updates and then a relist, which must not wear the sharing out. */
async function liveEvents(
  plane: ControlPlane,
  stored,
): Promise<{ rows: Row[]; versions: string[] }> {
  using ours = await startSubject("kubeloom", plane.kubeconfigPath);
  using peer = await startSubject("client-node", plane.kubeconfigPath);
  const subjects = [ours, peer];
  const [synced] = await Promise.all(subjects.map((each) => each.call("sync", pods)));
  await Promise.all(subjects.map((each) => each.call("updates", COUNT * UPDATES)));
  const versions = await updateAll(plane, stored);
  const [updated, theirs] = await Promise.all(subjects.map((each) => each.receive()));
  const heap = { heap: undefined };
  const rows = [
    ...compare(
      `After ${UPDATES} updates of every pod, one run`,
      updated,
      "first sync",
      synced,
      heap,
    ),
    ...compare(
      "After a relist too, one run",
      await ours.call("relist"),
      "first sync",
      synced,
      heap,
    ),
    ...compare(
      `${many(versions.length)} live pod events, one run`,
      updated,
      "client-node",
      theirs,
      { cpu: undefined },
    ),
  ];
  return { rows, versions };
}

/** The same events with no gaps between them, where the client's own work is nearly all there is. */
async function replayedEvents(texts: string[], versions: string[]): Promise<Row[]> {
  const uidOf = (text: string) => JSON.parse(text).metadata.uid;
  const latest = [...new Map([...texts, ...versions].map((text) => [uidOf(text), text])).values()];
  let listed = texts;
  using replay = await startReplay(texts.length, (index) => listed[index]);
  const heaps = { synced: [], relisted: [] };
  const all = await medians(["kubeloom", "client-node"], FEW_RUNS, async (name) => {
    using subject = await startSubject(name, replay.kubeconfig);
    listed = texts;
    const synced = await subject.call("sync", pods);
    await subject.call("updates", versions.length);
    replay.modify(versions);
    listed = latest;
    const updated = await subject.receive();
    if (name === "kubeloom") {
      heaps.synced.push(synced.heap);
      heaps.relisted.push((await subject.call("relist")).heap);
    }
    return updated;
  });
  const work = `${many(versions.length)} replayed pod events`;
  const withHeap = (runs: number[]) => ({ ...all.kubeloom, heap: median(runs) });
  const first = withHeap(heaps.synced);
  return [
    ...compare(work, all.kubeloom, "client-node", all["client-node"], { cpu: 0.6 }),
    ...compare("After those events", all.kubeloom, "first sync", first, { heap: 1.15 }),
    ...compare("After a relist too", withHeap(heaps.relisted), "first sync", first, { heap: 1.15 }),
  ];
}

/** Kinds that are unlike pods, in numbers that follow that of the pods. */
async function otherShapes(plane: ControlPlane): Promise<Row[]> {
  const rows: Row[] = [];
  for (const shape of shapes) {
    const count = Math.ceil((shape.count * COUNT) / 10_000);
    await shape.store(plane.connection, data, count);
    const all = await medians(["kubeloom", "client-node"], FEW_RUNS, (name) =>
      syncOnce(name, plane.kubeconfigPath, shape.resource, count),
    );
    const work = `First sync, ${many(count)} ${shape.name}`;
    rows.push(
      ...compare(work, all.kubeloom, "client-node", all["client-node"], {
        cpu: undefined,
        heap: undefined,
      }),
    );
  }
  return rows;
}

/** Ten times the pods, each copy in other namespaces. */
async function tenfold(texts: string[]): Promise<Row[]> {
  const copy = (index: number) =>
    texts[index % texts.length].replace('"namespace":"', `$&${Math.floor(index / texts.length)}-`);
  const count = texts.length * 10;
  using small = await startReplay(texts.length, copy);
  using large = await startReplay(count, copy);
  const { kubeloom: usual } = await medians(["kubeloom"], FEW_RUNS, (name) =>
    syncOnce(name, small.kubeconfig, pods, texts.length),
  );
  const stalls = { "first sync": [], relist: [], resync: [] };
  const { kubeloom: synced } = await medians(["kubeloom"], FEW_RUNS, async (name) => {
    using subject = await startSubject(name, large.kubeconfig);
    const measured = await subject.call("sync", pods);
    assert.equal(measured.result, count);
    stalls["first sync"].push(measured.stall);
    stalls.relist.push((await subject.call("relist")).stall);
    stalls.resync.push((await subject.call("resync", count)).stall);
    return measured;
  });
  const work = `${many(count)} replayed pods`;
  return [
    ...compare(
      work,
      synced,
      `10 × ${many(texts.length)}`,
      { ...usual, cpu: usual.cpu * 10, heap: usual.heap * 10 },
      { cpu: 1.2, heap: 1.2 },
    ),
    ...Object.entries(stalls).map(([name, runs]) => ({
      work: `${work}: longest stall, ${name}`,
      unit: "ms",
      ours: median(runs),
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
  const builtIn = { cpu: 0.35, heap: 0.17, rss: 0.25, stall: 0.1 };
  const paged = { ...builtIn, cpu: 0.45 };
  const rows = [
    ...(await firstSyncs(plane, "pods", pods, { streamed: builtIn, paged })),
    ...(await firstSyncs(plane, "custom resources", workloads, {
      streamed: custom,
      paged: custom,
    })),
  ];

  const { items } = await plane.connection.client(pods, ALL_NAMESPACES).list();
  const texts = items.map((each) => JSON.stringify(each));
  const live = await liveEvents(plane, items);
  rows.push(...(await otherShapes(plane)));
  await plane.stop();
  return [
    ...rows,
    ...live.rows,
    ...(await replayedEvents(texts, live.versions)),
    ...(await tenfold(texts)),
  ];
}

await printIfMain(import.meta.filename, benchmark);
