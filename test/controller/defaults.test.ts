import { once } from "node:events";
import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { createLogger } from "kubeloom";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { delay, eventually, gate, mapping, mappings, noting, onFake } from "./support.js";

describe("the defaults", () => {
  const MINUTE = 60_000;

  async function withFakeClock(reconcile, declare = (builder) => builder) {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const fake = onFake();
    onTestFinished(() => void vi.useRealTimers());
    declare(fake.manager.controller(mappings)).reconcile(reconcile);
    await fake.client.create(mapping("a"));
    await fake.settle();
    const pass = async (ms) => {
      await vi.advanceTimersByTimeAsync(ms);
      await fake.server.quiet();
    };
    return { ...fake, pass };
  }

  test("a reconcile gets a warning after 30 s, and is aborted after 10 minutes", async () => {
    const { logs, pass } = await withFakeClock((_, { signal }) => once(signal, "abort"));
    const messages = () => logs.map(({ message }) => message);
    await pass(29_000);
    expect(messages()).toEqual([]);
    await pass(9 * MINUTE);
    expect(messages()).toEqual(["The reconcile has been running for 30 s"]);
    await pass(MINUTE);
    expect(messages()).toContain("The reconcile timed out");
  });

  test("every object is reconciled again after 9 to 11 hours", async () => {
    const [calls, note] = noting();
    const { pass } = await withFakeClock(note);
    await pass(9 * 60 * MINUTE - 1);
    expect(calls).toEqual(["a"]);
    await pass(2 * 60 * MINUTE + 1);
    expect(calls).toEqual(["a", "a"]);
  });

  test.for([
    { fault: "throws", map: () => Promise.reject(new Error("broken")) },
    { fault: "hangs", map: () => gate() },
  ])("a mapping function that always $fault reconciles every object", async ({ map }) => {
    const [calls, note] = noting();
    const { core, pass, server } = await withFakeClock(note, (builder) =>
      builder.watches(configMaps, map),
    );
    await core.configMaps("default").create({ metadata: { name: "x" } });
    await server.quiet();
    await pass(6 * MINUTE);
    expect(calls).toEqual(["a", "a"]);
  });

  test("ten objects are reconciled at once", async () => {
    const { manager, client, start } = onFake();
    const [calls, held] = [[], gate()];
    manager.controller(mappings).reconcile(({ metadata }) => (calls.push(metadata.name), held));
    for (const name of "abcdefghijkl") await client.create(mapping(name));
    void start();
    await eventually(() => expect(calls).toHaveLength(10));
    await delay(20);
    expect(calls).toHaveLength(10);
    held.open();
  });

  test("a misspelt option is refused", () => {
    const { manager } = onFake();
    expect(() => manager.controller(mappings, { concurency: 2 })).toThrow('"concurency"');
    expect(() => manager.controller(mappings).owns(secrets, { selector: "" })).toThrow(
      '"selector"',
    );
  });
});

test("a logged error keeps its causes, and none of their other properties", () => {
  const print = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => print.mockRestore());
  const root = Object.assign(new Error("root", { cause: { token: "hunter2" } }), {
    body: "hunter2",
  });
  const circle = new Error("circle");
  circle.cause = circle;
  const err = new Error("outer", { cause: new AggregateError([root, circle], "both") });
  createLogger().error({ err }, "Failed");
  const [[line]] = print.mock.calls;
  expect(JSON.parse(line).err.cause).toMatchObject({
    message: "both",
    errors: [{ message: "root" }, { cause: { message: "circle" } }],
  });
  expect(line).not.toContain("hunter2");
});
