import fc from "fast-check";
import { expect, test } from "vitest";
import { Subscription } from "../../runtime/cache/subscription.js";
import { recordingLogger, replayer } from "../support/recorders.js";

const version = (name, uid, resourceVersion) => ({ metadata: { name, uid, resourceVersion } });

test("a stuck handler's backlog is bounded, and still replays to the right state", async () => {
  const step = fc.tuple(fc.nat(7), fc.boolean());
  const property = fc.asyncProperty(
    fc.array(step, { minLength: 50, maxLength: 90 }),
    async (pattern) => {
      const [replay, logger, server] = [replayer(), recordingLogger(), new Map()];
      let onSynced;
      const synced = new Promise((resolve) => (onSynced = resolve));
      const subscription = new Subscription(replay, { logger, onSynced, track: () => () => {} });
      // Nothing is delivered until this loop ends, as if the handler were stuck.
      for (let count = 0; count < 30_000; count++) {
        const [index, remove] = pattern[count % pattern.length];
        // Names keep changing, as those of generated objects do.
        const name = index < 4 ? `lasting-${index}` : `passing-${index}-${count >> 7}`;
        const previous = server.get(name);
        const object = version(name, previous?.metadata.uid ?? `${count}`, count);
        const type = !previous ? "add" : remove || index >= 4 ? "delete" : "update";
        if (type === "delete") server.delete(name);
        else server.set(name, object);
        subscription.push({ type, object, previous }, server.size);
      }
      subscription.push({ type: "synced" }, server.size);
      await synced;
      expect([replay.faults, replay.state]).toEqual([[], server]);
      expect(replay.events.length).toBeLessThan(10_000 + 3 * server.size + 20);
      expect(logger.lines).toMatchObject([{ level: "warn" }]);
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 8 });
});

test("a stuck handler is warned of once, however many objects come and go", async () => {
  const logger = recordingLogger();
  const subscription = new Subscription({}, { logger, onSynced() {}, track: () => () => {} });
  for (let count = 0; count < 6000; count++) {
    const object = version(`job-${count}`, `${count}`, count);
    for (const type of ["add", "delete"]) subscription.push({ type, object }, 0);
  }
  await subscription.stop();
  expect(logger.lines).toHaveLength(1);
});

test.for([
  { change: "its megabyte of data", data: (count) => ({ big: `${count}`.padEnd(2 ** 20) }) },
  {
    change: "a list of small parts",
    data: (count) => Array.from({ length: 30_000 }, () => ({ count })),
  },
])(
  "a stuck handler's backlog is bounded in size, when each update changes $change",
  async ({ data }) => {
    const [replay, logger] = [replayer(), recordingLogger()];
    const previous = await flood(replay, logger, data);
    expect(replay.events.length).toBeLessThan(45);
    expect([replay.faults, replay.state.get("a") === previous]).toEqual([[], true]);
    expect(logger.lines).toMatchObject([{ level: "warn" }]);
  },
);

test("updates that share their megabyte of data are all delivered", async () => {
  const [replay, logger] = [replayer(), recordingLogger()];
  const data = { big: "x".repeat(2 ** 20) };
  await flood(replay, logger, () => data);
  expect([replay.events.length, logger.lines]).toEqual([205, []]);
});

/** Gives a handler 205 versions of an object before it can take one, and resolves with the last once it has. */
async function flood(handler, logger, data) {
  let previous;
  await new Promise((onSynced) => {
    const subscription = new Subscription(handler, { logger, onSynced, track: () => () => {} });
    for (let count = 0; count < 205; count++) {
      const object = { ...version("a", "a", count), data: data(count) };
      subscription.push({ type: previous ? "update" : "add", object, previous }, 1);
      previous = object;
    }
    subscription.push({ type: "synced" }, 1);
  });
  return previous;
}

test("a handler that would hear of nothing is refused", () => {
  for (const handler of [{ onAdded() {} }, () => {}])
    expect(() => new Subscription(handler, {})).toThrow("at least one of onAdd");
});
