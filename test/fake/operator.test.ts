import { scrypt } from "node:crypto";
import { promisify } from "node:util";
import { TerminalError } from "kubeloom/controller";
import { configMaps, secrets, services } from "kubeloom/kubernetes/core/v1";
import { schemas } from "kubeloom/kubernetes/fake";
import { startOperator } from "kubeloom/testing";
import { Webhooks } from "kubeloom/webhook";
import { afterEach, expect, test, vi } from "vitest";
import { configMap } from "./support.js";

const logger = { debug() {}, info() {}, warn() {}, error() {} };

/** Starts an operator that gives each ConfigMap a Secret, after `before`. */
function start(before = (_map, _context) => {}, options = {}) {
  const setup = (manager) =>
    void manager
      .allow(configMaps, ["patch"])
      .controller(configMaps)
      .owns(secrets)
      .reconcile(async (map, context) => {
        await before(map, context);
        await context.applyOwned(secrets, { metadata: { name: map.metadata.name } });
      });
  return startOperator(
    { name: "copier", leaderElection: true, health: { port: 1 }, setup },
    { schemas: [schemas], objects: [configMap("a")], logger, ...options },
  );
}

const annotate = ({ metadata }, { connection }) =>
  connection.client(configMaps, "default").patch(metadata.name, { data: { seen: "yes" } });

afterEach(() => void vi.useRealTimers());

test("it runs under its webhooks, with no election or port", async () => {
  const webhooks = new Webhooks().default(secrets, ({ metadata }, { request }) => {
    metadata.annotations = { by: request.userInfo.username };
  });
  await using run = await start(undefined, { webhooks, namespace: "ops" });
  await run.quiet();
  expect(run.server.objects(secrets)).toMatchObject([
    { metadata: { annotations: { by: "system:serviceaccount:ops:copier" } } },
  ]);
  expect([run.server.writes.map(({ resource }) => resource), run.manager.ports]).toEqual([
    ["secrets"],
    {},
  ]);
});

test("quiet rejects with what a reconcile threw, for as long as it does", async () => {
  let isBroken = true;
  await using run = await start((map) => isBroken && map.data.missing);
  const failure = {
    message: expect.stringContaining("The reconcile of ConfigMap default/a threw: Cannot read"),
    cause: expect.any(TypeError),
  };
  await expect(run.quiet()).rejects.toMatchObject(failure);
  await expect(run.quiet()).rejects.toMatchObject(failure);
  await new Promise((resolve) => setTimeout(resolve, 30));
  isBroken = false;
  await run.quiet();
  expect(run.server.objects(secrets)).toHaveLength(1);
});

test("a throw is told even if its retry succeeded, and a terminal one only once", async () => {
  const errors = [new Error("once"), new TerminalError("for good")];
  await using run = await start(({ metadata }) => {
    if (metadata.name === "b" && errors.length > 0) throw errors.shift();
  });
  await run.connection.client(configMaps, "default").create(configMap("b"));
  await expect.poll(() => errors).toEqual([]);
  await expect(run.quiet()).rejects.toThrow("once");
  await run.quiet();
});

test("what the operator did not declare is forbidden", async () => {
  await using run = await start((_, { connection }) =>
    connection.client(services, "default").list(),
  );
  await expect(run.quiet()).rejects.toThrow('cannot list resource "services"');
});

test("one lost race is waited out, and a second is told", async () => {
  await using run = await start(annotate, { objects: [] });
  const maps = run.connection.client(configMaps, "default");
  run.server.once({ verb: "patch", name: "a" }).fail("NotFound");
  await maps.create(configMap("a"));
  await run.quiet();
  expect(run.server.objects(secrets)).toHaveLength(1);
  run.server.always({ verb: "patch", name: "b" }).fail("Conflict");
  await maps.create(configMap("b"));
  await expect(run.quiet()).rejects.toThrow(/default\/b threw.*Conflict/);
});

test("under fake timers, quiet waits for real work, and names what waits for the clock", async () => {
  vi.useFakeTimers();
  await using run = await start(({ metadata }) =>
    metadata.name === "a"
      ? promisify(scrypt)("secret", "salt", 8)
      : new Promise((resolve) => setTimeout(resolve, 5000)),
  );
  await run.quiet();
  expect(run.server.objects(secrets)).toHaveLength(1);
  await run.connection.client(configMaps, "default").create(configMap("b"));
  await expect(run.quiet({ timeoutMs: 50 })).rejects.toThrow(/ConfigMap default\/b.*allowPending/);
  await run.quiet({ allowPending: true });
});

test("under fake timers, quiet names a retry that is due", async () => {
  vi.useFakeTimers();
  await using run = await start(annotate, { objects: [] });
  run.server.once({ verb: "patch" }).fail("NotFound");
  await run.connection.client(configMaps, "default").create(configMap("a"));
  await expect(run.quiet()).rejects.toThrow("waits for its retry");
  await vi.advanceTimersByTimeAsync(1000);
  await run.quiet();
});

test("a runnable that fails rejects quiet, or else the stop", async () => {
  let crash;
  const failing = () => new Promise((_, reject) => (crash = () => reject(new Error("broke"))));
  const operator = { name: "test", setup: (manager) => void manager.add({ run: failing }) };
  for (const then of ["quiet", "stop"]) {
    const run = await startOperator(operator, { schemas: [schemas], logger });
    await run.quiet();
    crash();
    await expect.poll(() => run.manager.isLeader).toBe(false);
    await expect(run[then]()).rejects.toThrow("broke");
    await run.stop();
  }
});

test("a kind that is not served, or an unknown option, is refused at once", async () => {
  await expect(start(undefined, { schemas: [], objects: [] })).rejects.toThrow(
    "configmaps is not among the server's schemas",
  );
  await expect(start(undefined, { seeds: [] })).rejects.toThrow('has no option "seeds"');
});

test("a stop does not wait for a hanging reconcile that quiet has named", async () => {
  const run = await start(() => new Promise(() => {}));
  await expect(run.quiet({ timeoutMs: 20 })).rejects.toThrow("ConfigMap default/a");
  await expect(run.stop()).resolves.toBeUndefined();
});

test.for(["real", "fake"])("under %s timers, quiet names an endless requeue", async (timers) => {
  if (timers === "fake") vi.useFakeTimers();
  // Ends a loop that starves the event loop, which no timeout could.
  let left = 200_000;
  const setup = (manager) =>
    void manager
      .controller(configMaps)
      .reconcile(() => (--left > 0 ? { requeueAfterMs: 0 } : undefined));
  await using run = await startOperator(
    { name: "test", setup },
    { schemas: [schemas], objects: [configMap("a")], logger },
  );
  await expect(run.quiet({ timeoutMs: 20 })).rejects.toThrow("ConfigMap default/a");
  expect(left).toBeGreaterThan(0);
});
