import fc from "fast-check";
import { WorkQueue } from "kubeloom";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { recordingLogger } from "../support/recorders.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const take = async (queue) => (await queue.keys().next()).value;

async function drain(queue) {
  const keys = [];
  while (queue.length > 0) queue.done(keys[keys.push(await take(queue)) - 1]);
  return keys;
}

test("a key waits once, in its first place", async () => {
  const queue = new WorkQueue();
  for (const key of "abacb") queue.add(key);
  expect(await drain(queue)).toEqual([..."abc"]);
});

test("adds during work collapse into one rerun after done", async () => {
  const queue = new WorkQueue();
  queue.add("a");
  await take(queue);
  queue.add("a");
  queue.add("a");
  expect(queue.length).toBe(0);
  queue.done("a");
  queue.done("a");
  expect(await drain(queue)).toEqual(["a"]);
});

test("the earliest delay of a key wins, on one timer for all keys", async () => {
  const queue = new WorkQueue();
  [
    ["a", 300],
    ["a", 100],
    ["a", 200],
    ["b", 50],
    ["c", 0],
    ["far", 2 ** 33],
  ].forEach(([key, ms]) => queue.addAfter(key, ms));
  expect([vi.getTimerCount(), await drain(queue)]).toEqual([1, ["c"]]);
  vi.advanceTimersByTime(100);
  expect(await drain(queue)).toEqual(["b", "a"]);
  vi.advanceTimersByTime(2 ** 32);
  expect(queue.length).toBe(0);
  vi.advanceTimersByTime(2 ** 32);
  expect(await drain(queue)).toEqual(["far"]);
});

test("backoff doubles for each key up to its cap, until the key is forgotten", () => {
  const logger = recordingLogger();
  const queue = new WorkQueue({ logger });
  const delays = Array.from({ length: 2000 }, () => queue.addRateLimited("a"));
  expect([...delays.slice(0, 4), delays.at(-1), queue.addRateLimited("b")]).toEqual([
    5, 10, 20, 40, 1_000_000, 5,
  ]);
  queue.forget("a");
  queue.retry("a", "why");
  expect(logger.lines).toMatchObject([{ level: "error", key: "a", err: "why", retryInMs: 5 }]);
});

test("a retry rate also spaces out different keys", () => {
  const queue = new WorkQueue({ retryRate: { perSecond: 10, burst: 2 } });
  expect([..."abcd"].map((key) => queue.addRateLimited(key))).toEqual([5, 5, 100, 200]);
});

test("background keys give way without starving, and a fresh add promotes one", async () => {
  const queue = new WorkQueue();
  for (const key of "XYZ") queue.add(key, { background: true });
  for (const key of "Zabcdefgh") queue.add(key);
  queue.add("a", { background: true });
  expect((await drain(queue)).join("")).toBe("ZabcXdefgYh");
});

test("shutting down finishes waiting keys, and drops later and delayed ones", async () => {
  const queue = new WorkQueue();
  const finished = [];
  const worker = (async () => {
    for await (const key of queue.keys()) {
      await new Promise((resolve) => setTimeout(resolve, 10));
      finished.push(key);
      queue.done(key);
    }
  })();
  queue.add("a");
  queue.add("b");
  queue.addAfter("delayed", 5);
  const drained = queue.shutDown().then(() => [...finished]);
  queue.add("late");
  await vi.runAllTimersAsync();
  expect(await drained).toEqual(["a", "b"]);
  await worker;
});

test("a worker that is stopped just as it is woken passes the key on", async () => {
  const queue = new WorkQueue();
  const abort = new AbortController();
  const [stopped, other] = [queue.keys(abort.signal).next(), queue.keys().next()];
  queue.add("a");
  abort.abort();
  expect([(await stopped).done, (await other).value]).toEqual([true, "a"]);
});

test("a key that requeues itself at once does not starve the event loop", async () => {
  vi.useRealTimers();
  const queue = new WorkQueue();
  let rounds = 0;
  queue.add("a");
  for await (const key of queue.keys(AbortSignal.timeout(20))) {
    queue.add(key);
    queue.done(key);
    if (++rounds === 20_000_000) break;
  }
  expect(rounds).toBeLessThan(20_000_000);
});

test("whatever the schedule, no key is held twice and every add is followed by a run", async () => {
  const step = fc.record({
    key: fc.nat(6),
    gapMs: fc.nat(8),
    delayMs: fc.nat(30),
    workMs: fc.nat(12),
    background: fc.boolean(),
  });
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 60, size: "max" }),
    fc.integer({ min: 1, max: 4 }),
    async (steps, workers) => {
      const queue = new WorkQueue();
      const [held, owed] = [new Set(), new Set()];
      let runs = 0;
      const work = async () => {
        for await (const key of queue.keys()) {
          expect(held.has(key)).toBe(false);
          held.add(key);
          owed.delete(key);
          await new Promise((resolve) => setTimeout(resolve, steps[runs++ % steps.length].workMs));
          held.delete(key);
          queue.done(key);
        }
      };
      const running = Promise.all(Array.from({ length: workers }, work));
      for (const { key, gapMs, delayMs, background } of steps) {
        owed.add(key);
        if (delayMs > 15) queue.addAfter(key, delayMs);
        else queue.add(key, { background });
        await vi.advanceTimersByTimeAsync(gapMs);
      }
      await vi.runAllTimersAsync();
      await queue.shutDown();
      await running;
      expect([...owed]).toEqual([]);
      expect(runs).toBeLessThanOrEqual(steps.length);
    },
  );
  await fc.assert(property, { seed: 2, numRuns: 60 });
});

test("delayed keys come out in the order of their deadlines", async () => {
  const property = fc.asyncProperty(
    fc.uniqueArray(fc.integer({ min: 1, max: 5000 }), { maxLength: 80, size: "max" }),
    async (delays) => {
      const queue = new WorkQueue();
      const earliest = new Map();
      delays.forEach((ms, index) => {
        queue.addAfter(index % 50, ms);
        earliest.set(index % 50, Math.min(ms, earliest.get(index % 50) ?? ms));
      });
      vi.runAllTimers();
      expect(await drain(queue)).toEqual(
        [...earliest].sort((a, b) => a[1] - b[1]).map(([key]) => key),
      );
    },
  );
  await fc.assert(property, { seed: 3 });
});

test("a delayed key keeps the process alive only while a worker could take it", async () => {
  vi.useRealTimers();
  const timers = () => process.getActiveResourcesInfo().filter((each) => each === "Timeout").length;
  const [queue, abort] = [new WorkQueue(), new AbortController()];
  const timersOf = (step) => {
    const before = timers();
    step();
    return timers() - before;
  };
  let next;
  expect(timersOf(() => queue.addAfter("a", 3_600_000))).toBe(0);
  expect(timersOf(() => (next = queue.keys(abort.signal).next()))).toBe(1);
  expect(timersOf(() => queue.addAfter("b", 1_800_000))).toBe(0);
  abort.abort();
  await next;
  expect(timersOf(() => queue.shutDown())).toBe(0);
});

test("a delay that is longer than any timer is kept", () => {
  const queue = new WorkQueue();
  queue.addAfter("a", 2 ** 32);
  vi.advanceTimersByTime(2 ** 32 - 10);
  expect(queue.length).toBe(0);
  vi.advanceTimersByTime(10);
  expect(queue.length).toBe(1);
});
