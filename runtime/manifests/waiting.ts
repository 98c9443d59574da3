import type { Connection } from "../client/connection.js";
import { WaitError } from "../client/waiting.js";
import type { UnknownObject } from "../meta/object.js";
import { awaitsStatus, readiness } from "../meta/readiness.js";
import { qualifiedName } from "../meta/resource.js";
import { inParallel } from "../util/parallel.js";
import { LinkedAbort, sleep, timeoutError } from "../util/signals.js";
import type { Crd } from "./crd.js";
import { CRD } from "./order.js";
import { type ManifestChange, type Failure, failureOf } from "./outcome.js";
import { clientOf, type Member } from "./plan.js";

const WATCHES_AT_ONCE = 100;
const DISCOVERY_POLL_MS = 25;
/** Many kinds have a status that nothing ever writes. A controller that runs writes its first one sooner than this. */
const FIRST_STATUS_MS = 3000;

/**
 * Waits for applied objects to be ready, and keeps their latest state in `changes`. It gives up
 * as soon as one has failed, and returns that one, or else all that were late.
 */
export async function waitUntilReady(
  connection: Connection,
  members: readonly Member[],
  changes: Map<Member, ManifestChange>,
  timeoutMs: number,
): Promise<Failure[]> {
  const failures: Failure[] = [];
  const start = performance.now();
  const left = (ms: number): number => start + ms - performance.now();
  const doomed = new LinkedAbort();

  async function waitFor(member: Member): Promise<void> {
    const change = changes.get(member) as ManifestChange;
    let { object } = change;
    const isSilent = (): boolean => awaitsStatus(member.resource, object);
    const isSettled = (): boolean => readiness(object).state !== "Progressing";
    const watchUntil = async (done: () => boolean, ms: number): Promise<void> => {
      if (done() || left(ms) <= 0) return;
      const see = (latest: UnknownObject): boolean => ((object = latest), done());
      const options = { signal: doomed.signal, timeoutMs: left(ms) };
      await clientOf(connection, member)
        .waitFor(object.metadata.name ?? "", see, options)
        .catch((error: unknown) =>
          error instanceof WaitError ? undefined : Promise.reject(error),
        );
    };

    await watchUntil(() => !isSilent(), Math.min(FIRST_STATUS_MS, timeoutMs));
    await watchUntil(isSettled, timeoutMs);
    changes.set(member, { ...change, object });
    const { state, message } = readiness(object);
    if (state === "Ready") return;
    const { name } = object.metadata;
    if (state !== "Progressing")
      throw new Error(
        `${name} ${member.groupKind === CRD ? "was not accepted" : "will not be ready"}: ${message}`,
      );
    const late = timeoutError(`${name} was not ready within ${timeoutMs} ms: ${message}`);
    failures.push(failureOf(object, late, member.place()));
  }

  await inParallel(members, WATCHES_AT_ONCE, async (member) => {
    if (doomed.signal.aborted) return;
    await waitFor(member).catch((error: unknown) => {
      if (!doomed.signal.aborted) failures.push(failureOf(member.object, error, member.place()));
      doomed.abort();
    });
  });
  return failures;
}

/** Waits until discovery, which lags behind a CRD's conditions, lists just the versions that each one serves. */
export async function waitUntilDiscovered(
  connection: Connection,
  crds: readonly Member[],
  timeoutMs: number,
): Promise<Failure[]> {
  const deadline = performance.now() + timeoutMs;
  for (let pending = crds; pending.length > 0; await sleep(DISCOVERY_POLL_MS)) {
    const { resources } = await connection.discovery.resources();
    const listed = new Set(resources.map((each) => `${qualifiedName(each)}/${each.version}`));
    pending = pending.filter(({ object: { metadata, spec } }) =>
      (spec as Crd["spec"]).versions.some(
        ({ name, served }) => Boolean(served) !== listed.has(`${metadata.name}/${name}`),
      ),
    );
    if (pending.length === 0 || performance.now() > deadline) {
      return pending.map(({ object, place }) => {
        const late = `${object.metadata.name} was not served within ${timeoutMs} ms`;
        return failureOf(object, timeoutError(late), place());
      });
    }
  }
  return [];
}
