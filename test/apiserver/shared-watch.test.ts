import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { CompactedError, memoryStorage } from "kubeloom/apiserver";
import { expect, onTestFinished, test, vi } from "vitest";
import { SharedWatch } from "../../runtime/apiserver/storage/shared-watch.js";
import { recordingLogger } from "../support/recorders.js";

/** A shared watch over a storage that reports one change a turn, as a database would, and can be broken. */
function distant() {
  const storage = memoryStorage();
  const calls = new Set();
  async function watch(after, listener, signal) {
    const broken = new AbortController();
    const ended = AbortSignal.any([signal, broken.signal]);
    let delivered = Promise.resolve();
    const later = (...given) =>
      (delivered = delivered.then(turn).then(() => ended.aborted || listener(...given)));
    const report = (changes, reached) => {
      for (const change of changes) void later([change], change.revision);
      void later([], reached);
    };
    calls.add(broken);
    await storage.watch(after, report, ended).finally(() => calls.delete(broken));
    broken.signal.throwIfAborted();
  }
  return { storage, calls, watch: new SharedWatch({ ...storage, watch }, recordingLogger()).watch };
}

test("every watcher gets each change once and in order, and all end up on one watch", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const step = fc.tuple(
    fc.constantFrom("write", "write", "join", "leave", "turn", "break", "compact"),
    fc.nat(8),
  );
  const property = fc.asyncProperty(
    fc.array(step, { minLength: 20, maxLength: 60 }),
    async (steps) => {
      const { storage, calls, watch } = distant();
      const [written, watchers] = [[], []];
      let oldest = await storage.revision();
      for (const [action, n] of steps) {
        if (action === "write")
          written.push(await storage.write(`k${written.length}`, undefined, { metadata: {} }));
        if (action === "leave") watchers.splice(n, 1)[0]?.stop.abort();
        if (action === "turn") await turn().then(() => vi.advanceTimersByTime(n * 50));
        if (action === "break") [...calls][n % 2]?.abort();
        if (action === "compact" && n < 3) oldest = (storage.compact(), await storage.revision());
        if (action !== "join") continue;
        const watcher = {
          from: (await storage.revision()) - n,
          seen: [],
          stop: new AbortController(),
        };
        const record = (changes) => watcher.seen.push(...changes.map(({ revision }) => revision));
        watch(watcher.from, record, watcher.stop.signal).catch((error) => (watcher.error = error));
        watchers.push(watcher);
      }
      for (let i = 0; i < 150; i++) await turn().then(() => vi.advanceTimersByTime(10_000));

      for (const { from, seen, error } of watchers) {
        const due = written.filter((revision) => revision > from);
        expect(seen).toEqual(error ? due.slice(0, seen.length) : due);
        if (error)
          expect([error instanceof CompactedError, (seen.at(-1) ?? from) < oldest]).toEqual([
            true,
            true,
          ]);
      }
      expect(calls.size).toBe(watchers.some(({ error }) => !error) ? 1 : 0);
      for (const { stop } of watchers) stop.abort();
      await turn();
      expect(calls.size).toBe(0);
    },
  );
  await fc
    .assert(property, { seed: 1, numRuns: process.env.KUBELOOM_AGGREGATED ? 500 : 40 })
    .finally(vi.useRealTimers);
});

/** Records what a watcher gets, and how it ends. */
function watcherOf(shared, from) {
  const [watcher, stop] = [{ seen: [], error: undefined }, new AbortController()];
  onTestFinished(() => stop.abort());
  const record = (changes) => watcher.seen.push(...changes.map(({ key }) => key));
  shared.watch(from, record, stop.signal).catch((error) => (watcher.error = error));
  return watcher;
}

function withFakeTime() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
}

test("a storage's watch that falls silent is replaced, and is not heard if it wakes", async () => {
  withFakeTime();
  const storage = memoryStorage();
  const watch = vi.fn(storage.watch).mockReturnValueOnce(new Promise(() => {}));
  const shared = new SharedWatch({ ...storage, watch }, recordingLogger());
  const watcher = watcherOf(shared, await storage.revision());
  await vi.advanceTimersByTimeAsync(60_000);
  expect(watch).toHaveBeenCalledOnce();
  const revision = await storage.write("a", undefined, { metadata: {} });
  await vi.advanceTimersByTimeAsync(11_000);
  watch.mock.calls[0][1]([], revision + 1);
  await storage.write("b", undefined, { metadata: {} });
  expect(watcher).toEqual({ seen: ["a", "b"], error: undefined });
});

test("only the watchers that are ahead of the storage expire, as they join or later", async () => {
  withFakeTime();
  const storage = memoryStorage();
  const [latest, revision] = [await storage.revision(), vi.fn(storage.revision)];
  const shared = new SharedWatch({ ...storage, revision }, recordingLogger());
  const watchers = [watcherOf(shared, latest), watcherOf(shared, latest + 1)];
  const codes = () => watchers.map(({ error }) => error?.status.code);
  await turn();
  expect(codes()).toEqual([undefined, 410]);
  revision.mockResolvedValue(latest - 1);
  await vi.advanceTimersByTimeAsync(5000);
  expect(codes()).toEqual([410, 410]);
});
