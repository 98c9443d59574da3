import { setTimeout as delay } from "node:timers/promises";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { conditionsWithoutSummary, readiness } from "../../runtime/meta/readiness.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { messageOf } from "../../runtime/util/errors.js";
import type { Finding } from "../olm/model.js";
import { type Activity, resourceOf, targetOf } from "./activity.js";
import { controls, type Family, labelOf, type Objects } from "./objects.js";
import type { Reconciles } from "./reconciles.js";

/** What the steps of a trial share. */
export interface Trial {
  readonly objects: Objects;
  readonly activity: Activity;
  readonly reconciles: Reconciles;
  readonly timeoutMs: number;
  readonly quietMs: number;
  /** True once there is no point in waiting for the operator. */
  hasEnded(): boolean;
}

const POLL_MS = 100;
/** Long enough for the reconciles that follow from one change. */
const SETTLE_MS = 500;
const MOST_TARGETS = 5;
/** These run once, or cannot go without a kubelet or a controller manager. */
const NOT_REPAIRED = new Set(["Job", "Namespace"]);

const inSeconds = (ms: number): string => `${ms / 1000} s`;

/** Polls until `obstacle` gives nothing. Returns its last answer, or its error's message. */
async function waitOut(
  { timeoutMs, hasEnded }: Trial,
  obstacle: () => Promise<string | undefined>,
): Promise<string | undefined> {
  const deadline = performance.now() + timeoutMs;
  for (; ; await delay(POLL_MS)) {
    const isLast = performance.now() > deadline || hasEnded();
    const answer = await obstacle().catch(messageOf);
    if (answer === undefined || isLast) return answer;
  }
}

/** Whether the operator comes to write nothing for `quietMs`, starting within `timeoutMs`. */
async function comesToRest({ activity, timeoutMs, quietMs }: Trial): Promise<boolean> {
  const start = performance.now();
  let [count, since] = [activity.writes.length, start];
  while (since - start <= timeoutMs) {
    if (performance.now() - since >= quietMs) return true;
    await delay(POLL_MS);
    if (activity.writes.length > count)
      [count, since] = [activity.writes.length, performance.now()];
  }
  return false;
}

/** Waits for a sample to be Ready. */
export async function becomesReady(
  trial: Trial,
  sample: UnknownObject,
  schema?: JsonSchema,
): Promise<Finding[]> {
  const expected = schema?.properties?.status;
  const obstacle = await waitOut(trial, async () => {
    const object = await trial.objects.current(sample);
    if (!object) return "It was deleted";
    // `readiness` takes an object that reports nothing for a ready one.
    const status = object.status as { conditions?: unknown[] } | undefined;
    if (expected?.properties?.conditions && !status?.conditions?.length)
      return "It has no conditions";
    if (expected && !status) return "It has no status";
    const { state, message } = readiness(object);
    return state === "Ready" ? undefined : message;
  });
  if (!obstacle) return [];
  return [
    {
      problem: `${labelOf(sample)} was not Ready within ${inSeconds(trial.timeoutMs)}. ${obstacle}`,
      remedy:
        "have its reconcile end by setting the Ready condition; a sample that needs more than an apiserver belongs in config/samples/drafts",
    },
  ];
}

/** Warns of a sample that counts as Ready only because no condition sums up its others. */
export async function hasVerdict({ objects }: Trial, sample: UnknownObject): Promise<Finding[]> {
  const object = await objects.current(sample).catch(() => undefined);
  if (!object || readiness(object).state !== "Ready") return [];
  const unmet = conditionsWithoutSummary(object).filter(({ status }) => status !== "True");
  if (unmet.length === 0) return [];
  return [
    {
      problem: `${labelOf(sample)} has no Ready condition, so it counts as Ready with ${unmet.map(({ type, status }) => `${type}=${status}`).join(", ")}`,
      remedy: "set a Ready condition that sums up the others",
      isWarning: true,
    },
  ];
}

/** Waits for a sample's first reconcile to end, as a slow one may yet fail or make children. */
export async function finishesReconcile(
  trial: Trial,
  sample: UnknownObject,
  schema: JsonSchema,
): Promise<Finding[]> {
  const obstacle = await waitOut(trial, async () =>
    trial.reconciles.hasEndedFor(sample) ? undefined : `no reconcile of ${labelOf(sample)} ended`,
  );
  // A status is proof enough for an operator whose logger drops these lines.
  if (!obstacle || schema.properties?.status) return [];
  return [
    {
      problem: `${obstacle} within ${inSeconds(trial.timeoutMs)}`,
      remedy:
        "let it return, or give a longer --timeout; a logger of your own must print debug lines, as JSON",
    },
  ];
}

/** Waits until no object's last reconcile has failed. A sample can be Ready, or have no status, meanwhile. */
export async function stopsFailing(trial: Trial): Promise<Finding[]> {
  await waitOut(trial, async () => trial.reconciles.findings[0]?.problem);
  return trial.reconciles.findings;
}

/** Waits for the operator to stop writing. */
export async function stopsWriting(trial: Trial): Promise<Finding[]> {
  const before = trial.activity.writes.length;
  if (await comesToRest(trial)) return [];
  const counts = new Map<string, number>();
  for (const target of trial.activity.writes.slice(before).map(targetOf))
    counts.set(target, (counts.get(target) ?? 0) + 1);
  const busiest = [...counts].sort(([, a], [, b]) => b - a).slice(0, MOST_TARGETS);
  return [
    {
      problem: `after ${inSeconds(trial.timeoutMs)} it was still writing: ${busiest.map(([target, count]) => `${target} (${count}×)`).join(", ")}`,
      remedy:
        "write only what differs, with applyOwned and applyStatus, and keep the time and random values out of it",
    },
  ];
}

/** The samples as they are now, with their children among the kinds that the operator has written. */
export async function familiesOf(
  { objects, activity }: Trial,
  samples: readonly UnknownObject[],
): Promise<Family[]> {
  const written = activity.writes
    .filter(({ objectRef }) => !objectRef?.subresource)
    .map(resourceOf);
  // It may have tried a kind that is not served, or one whose conversion fails. Other checks tell of that.
  const lists = await Promise.all(
    [...new Set(written)].map((name) => objects.all(name).catch(() => [])),
  );
  const candidates = lists.flat();
  return Promise.all(
    samples.map(async (sample) => ({
      sample: (await objects.current(sample).catch(() => undefined)) ?? sample,
      children: candidates.filter((each) => controls(sample, each)),
    })),
  );
}

/** One child of each kind that an operator should bring back. */
export function expendable({ children }: Family): UnknownObject[] {
  const lasting = children.filter(
    ({ kind, metadata }) => !NOT_REPAIRED.has(kind) && !metadata.finalizers?.length,
  );
  return [
    ...new Map(lasting.map((child) => [`${child.apiVersion} ${child.kind}`, child])).values(),
  ];
}

/** Deletes children one at a time, as the reconcile that repairs one would repair all. */
export async function repairsChildren(trial: Trial, family: Family): Promise<Finding[]> {
  const { objects } = trial;
  const findings: Finding[] = [];
  for (const child of expendable(family)) {
    await comesToRest({ ...trial, quietMs: SETTLE_MS, timeoutMs: 2 * SETTLE_MS });
    const known = new Set(family.children.map(({ metadata }) => metadata.uid));
    // An earlier repair may have replaced it, and its successor may get another name.
    const siblings = async (): Promise<UnknownObject[]> =>
      (await objects.beside(child)).filter((each) => controls(family.sample, each));
    const obstacle = await siblings()
      .then(async (before) => {
        for (const { metadata } of before) known.add(metadata.uid);
        await objects.delete(child);
        return waitOut(trial, async () =>
          (await siblings()).some(({ metadata }) => !known.has(metadata.uid))
            ? undefined
            : `It was not back within ${inSeconds(trial.timeoutMs)}`,
        );
      })
      .catch(messageOf);
    if (!obstacle) continue;
    findings.push({
      problem: `${labelOf(family.sample)} did not repair its deleted ${labelOf(child)}. ${obstacle}`,
      remedy:
        "declare the kind with .owns(), under a selector that the child matches, and apply the child in every reconcile",
    });
  }
  return findings;
}

/** Deletes a sample, and waits until it has gone. */
export async function finishesDeletion(trial: Trial, sample: UnknownObject): Promise<Finding[]> {
  const { objects } = trial;
  let isAccepted = false;
  const obstacle = await waitOut(trial, async () => {
    // A webhook may refuse until another sample has gone.
    if (!isAccepted) await objects.delete(sample);
    isAccepted = true;
    const object = await objects.current(sample);
    return object && readiness(object).message;
  });
  if (!obstacle) return [];
  return [
    {
      problem: `${labelOf(sample)} was still there ${inSeconds(trial.timeoutMs)} after its deletion. ${obstacle}`,
      remedy: "let its clean-up succeed, also when what it removes has gone already",
    },
  ];
}
