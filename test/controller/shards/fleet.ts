import { Manager } from "kubeloom/controller";
import { leases } from "kubeloom/kubernetes/coordination.k8s.io/v1";
import { onTestFinished, vi } from "vitest";
import { sleep } from "../../../runtime/util/signals.js";
import { recordingLogger } from "../../support/recorders.js";
import { fakeServer, mappings } from "../support.js";

export const wait = (ms) =>
  ms > 0 ? new Promise((resolve) => setTimeout(resolve, ms)) : Promise.resolve();

/** A status that notes a port, and the way back. */
export function statusFor(port) {
  const fixed = { type: "Seen", status: "True", lastTransitionTime: "2020-01-01T00:00:00Z" };
  return { conditions: [{ ...fixed, reason: "Seen", message: String(port) }] };
}
export const portIn = (status) => Number(status?.conditions[0].message ?? 0);

/** One replica's way to the server, which can be cut, made slow, or made to lose answers. */
export function newLink() {
  const link = { cut: false, lagMs: 0, requests: [], refuses: () => false, loses: () => false };
  link.middleware = async (request, next) => {
    if (link.cut || link.refuses(request)) throw new Error("cut");
    link.requests.push(request);
    if (link.slowMs) await wait(link.slowMs);
    const response = await next(request);
    const answerMs = link.answerMs?.(request);
    if (answerMs) await sleep(answerMs, request.signal);
    if (link.loses(request)) throw new Error("the answer was lost");
    if (!request.stream) return response;
    const source = response.body[Symbol.asyncIterator]();
    const readAhead = () =>
      source.next().then(
        (step) => {
          const lagMs = request.path.includes("/leases") ? (link.leaseLagMs ?? 0) : link.lagMs;
          const due = performance.now() + lagMs;
          return { ...step, due, rest: step.done || readAhead() };
        },
        (error) => ({ error }),
      );
    async function* late() {
      for (let step = await readAhead(); !step.done; step = await step.rest) {
        if (step.error) throw step.error;
        await wait(step.due - performance.now());
        if (link.cut) throw new Error("cut");
        yield step.value;
      }
    }
    return { ...response, body: late() };
  };
  return link;
}

/** Replicas of one operator on a fake server, with the default timings and under fake timers. */
export function newFleet(setUp) {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
  const server = fakeServer();
  const other = server.connect();
  const all = [];

  /** In small steps, since the fake and the queues also wait for turns of the event loop. */
  async function pass(ms, stepMs = 100) {
    for (let left = ms; left > 0; left -= stepMs) {
      await vi.advanceTimersByTimeAsync(Math.min(stepMs, left));
      for (let turn = 0; turn < 4; turn++) await new Promise(setImmediate);
    }
  }
  onTestFinished(async () => {
    for (const replica of all) replica.stop();
    while (all.some(({ ended }) => !ended)) await pass(1000, 500);
    vi.useRealTimers();
  });

  return {
    server,
    other,
    pass,
    client: other.client(mappings, "default"),
    leases: other.client(leases, "default"),
    /** The replicas that have not ended, or been told to. */
    get live() {
      return all.filter(({ ended, stopped }) => !ended && !stopped);
    },
    /** How many shards each of them has. */
    shares() {
      return this.live.map(({ manager }) => manager.shards.length);
    },
    join(shards, { election, ...options } = {}) {
      const name = `r${all.length}`;
      const [link, logger, stopping] = [newLink(), recordingLogger(), new AbortController()];
      const connection = server.connect({ logger, middleware: [link.middleware] });
      const leaderElection = { identity: name, shards, ...election };
      const manager = new Manager(connection, { name: "op", leaderElection, ...options });
      const replica = {
        name,
        shards,
        manager,
        link,
        logs: logger.lines,
        stop() {
          replica.stopped = true;
          stopping.abort();
        },
        /** Nothing of it reaches the server again. */
        kill() {
          replica.killed = link.cut = true;
          replica.stop();
        },
      };
      setUp(manager, replica);
      void manager
        .run(stopping.signal)
        .catch((error) => (replica.error = error))
        .then(() => (replica.ended = true));
      all.push(replica);
      return replica;
    },
  };
}
