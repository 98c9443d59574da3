import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { Manager } from "kubeloom/controller";
import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { root } from "../support/paths.js";
import { configMap, informOn, start } from "./support.js";

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Runs a controller that gives each ConfigMap a Secret, after `before`. */
function operate({ connection }, before = async () => {}) {
  const manager = new Manager(connection, { name: "test" });
  manager
    .controller(configMaps)
    .owns(secrets)
    .reconcile(async ({ metadata: { name } }, context) => {
      await before();
      await context.applyOwned(secrets, { metadata: { name } });
    });
  const stop = new AbortController();
  const running = manager.run(stop.signal);
  onTestFinished(() => {
    stop.abort();
    return running;
  });
}

afterEach(() => void vi.useRealTimers());

describe.for(["real", "fake"])("with %s timers, quiet", (timers) => {
  const begin = (options) => {
    if (timers === "fake") vi.useFakeTimers();
    return start(options);
  };

  test("covers handlers that write in turn", async () => {
    const fake = begin();
    const { informer, lister } = await informOn(fake);
    informer.addEventHandler({
      onAdd: ({ metadata: { name } }) =>
        void (name.length < 50 && fake.maps.create(configMap(`${name}a`))),
    });
    await fake.maps.create(configMap("a"));
    await fake.server.quiet();
    expect(lister.list()).toHaveLength(50);
  });

  test("covers a Manager from its start, through more work than one turn holds", async () => {
    const fake = begin({ objects: Array.from({ length: 1500 }, (_, i) => configMap(`m${i}`)) });
    operate(fake);
    await fake.server.quiet({ timeoutMs: 50_000 });
    expect(fake.server.objects(secrets)).toHaveLength(1500);
  });

  test("covers file operations", async () => {
    const { server, maps } = begin();
    void (async () => {
      for (let i = 0; i < 5; i++) await readFile(import.meta.filename);
      await maps.create(configMap("a"));
    })();
    await server.quiet();
    expect(server.objects(configMaps)).toHaveLength(1);
  });

  test("names the request of a loop that never ends", async () => {
    const { server, maps } = begin();
    void (async () => {
      for (;;) await maps.list();
    })().catch(() => {});
    await expect(server.quiet({ timeoutMs: 20 })).rejects.toThrow(
      /not quiet after 20 ms.*GET \/api\/v1\/namespaces\/default\/configmaps/,
    );
  });
});

describe("with real timers, quiet", () => {
  test("waits for a reconcile that sleeps, and for a delayed request", async () => {
    const fake = start({ objects: [configMap("a")] });
    fake.server.once({ verb: "patch" }).delay(20);
    operate(fake, () => pause(20));
    await fake.server.quiet();
    expect(fake.server.objects(secrets)).toHaveLength(1);
  });

  test("waits for other work while a request is held", async () => {
    const fake = start({ objects: [configMap("a"), configMap("b")] });
    fake.server.once({ resource: secrets, name: "a" }).delay(new Promise(() => {}));
    const pauses = [pause(0), pause(50)];
    operate(fake, () => pauses.shift());
    await fake.server.quiet();
    expect(fake.server.objects(secrets)).toMatchObject([{ metadata: { name: "b" } }]);
    await fake.server.close();
  });

  test("names work that does not end", async () => {
    const { server } = start();
    const end = server.track("my upload");
    await expect(server.quiet({ timeoutMs: 20 })).rejects.toThrow("still running: my upload");
    end();
    await server.quiet();
  });
});

describe("with fake timers", () => {
  test("quiet does not wait for what only the test's clock can end", async () => {
    vi.useFakeTimers({ now: new Date("2030-01-01T00:00:00Z") });
    const fake = start({ objects: [configMap("a")] });
    fake.server.once({ verb: "patch" }).delay(5000);
    operate(fake);
    await fake.server.quiet();
    expect(fake.server.objects(secrets)).toEqual([]);
    await vi.advanceTimersByTimeAsync(5000);
    await fake.server.quiet();
    expect(fake.server.objects(secrets)).toMatchObject([
      { metadata: { creationTimestamp: "2030-01-01T00:00:05Z" } },
    ]);
  });

  test("quiet warns of work that it leaves, unless the test expects that", async () => {
    vi.useFakeTimers();
    using warn = vi.spyOn(process, "emitWarning").mockReturnValue();
    const { server } = start();
    server.track("my upload");
    await server.quiet({ allowPending: true });
    expect(warn).not.toHaveBeenCalled();
    await server.quiet();
    expect(warn.mock.calls).toEqual([[expect.stringContaining("my upload"), "FakeServerWarning"]]);
  });

  test("watches get a bookmark each minute, and end at their timeout", async () => {
    vi.useFakeTimers();
    const query = {
      watch: true,
      resourceVersion: "1",
      allowWatchBookmarks: true,
      timeoutSeconds: 150,
    };
    const body = await start().connection.stream({ path: "/api/v1/configmaps", query });
    await vi.advanceTimersByTimeAsync(150_000);
    let text = "";
    for await (const chunk of body) text += chunk;
    expect([text.match(/BOOKMARK/g).length, vi.getTimerCount()]).toEqual([3, 0]);
  });
});

test("works under node:test and its mock timers", async () => {
  const file = join(import.meta.dirname, "fixtures/node-test.ts");
  const { stdout } = await promisify(execFile)(join(root, "hack/run"), [file]);
  expect(stdout).toMatch(/pass 2\b/);
});
