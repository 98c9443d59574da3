import { createServer } from "node:http2";
import { connect as connectTcp } from "node:net";
import { ConnectionError, InformerCache } from "kubeloom";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { schemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { Http2Session } from "../../runtime/transport/network/http2-session.js";
import { listen } from "../support/loopback.js";
import { recordingLogger } from "../support/recorders.js";

// How soon faults are acted on, by a fake clock, which no load on the machine can slow.
beforeEach(() => void vi.useFakeTimers({ toNotFake: ["nextTick", "setImmediate"] }));
afterEach(() => (vi.useRealTimers(), vi.restoreAllMocks()));

test("a silent connection is dropped after its health check, and one tick more at most", async () => {
  const { port, close } = await listen(createServer());
  onTestFinished(close);
  const socket = connectTcp(port, "127.0.0.1");
  const session = new Http2Session(new URL(`http://127.0.0.1:${port}`), socket, 12_000, () => {});
  await session.ready;
  const answer = session.send({ method: "GET", path: "/", headers: {} }, {});
  // No I/O happens while the clock is moved in one step, so no ping is answered.
  vi.advanceTimersByTime(11_000);
  expect(socket.destroyed).toBe(false);
  vi.advanceTimersByTime(2000);
  expect(socket.destroyed).toBe(true);
  await expect(answer).rejects.toThrow("has not answered a ping");
});

test.for([3000, 20_000, 55_000])(
  "an informer resumes within two seconds of a token that comes %i ms late",
  async (lateMs) => {
    vi.spyOn(Math, "random").mockReturnValue(0.999);
    const server = new FakeServer({ schemas: [schemas] });
    onTestFinished(() => server.close());
    const cache = new InformerCache(server.connect({ logger: recordingLogger() }));
    const { informer } = cache.informer(configMaps);
    void cache.start();
    await informer.waitForSync();
    const revoked = server.always({}).fail({ code: 401, reason: "Unauthorized" });
    server.dropWatches();
    await vi.advanceTimersByTimeAsync(lateMs);
    expect(informer.health.error.cause.reason).toBe("Unauthorized");
    revoked.remove();
    await vi.advanceTimersByTimeAsync(2000);
    expect(informer.health).toMatchObject({ connected: true, error: undefined });
  },
);

test.for([
  { last: "a write", requests: ["limit 1", "name b"] },
  { last: "a bookmark", requests: ["limit 500", "name b"] },
])(
  "an outage after $last costs a healthy server one check, and no list",
  async ({ last, requests }) => {
    const server = new FakeServer({ schemas: [schemas] });
    onTestFinished(() => server.close());
    const connection = server.connect({ logger: recordingLogger() });
    const cache = new InformerCache(connection, { namespace: "default" });
    const { informer } = cache.informer(configMaps);
    void cache.start();
    await informer.waitForSync();
    for (const name of "ab")
      await connection.client(configMaps, "default").create({ metadata: { name } });
    if (last === "a bookmark") {
      await connection.client(configMaps, "elsewhere").create({ metadata: { name: "c" } });
      server.sendBookmarks();
    }
    await server.quiet();
    server.clearActions();
    server.once({ verb: "watch" }).fail(new ConnectionError("GET", "reset", true));
    server.dropWatches();
    await vi.advanceTimersByTimeAsync(2500);
    // Changes that come before the check must not pass for a disagreement.
    await connection.client(configMaps, "default").delete("a");
    await connection.client(configMaps, "default").patch("b", { data: { k: "v" } });
    await vi.advanceTimersByTimeAsync(60_000);
    const lists = server.actions.filter(({ verb }) => verb === "list");
    expect(
      lists.map(
        ({ query }) =>
          query.fieldSelector?.replace("metadata.name=", "name ") ?? `limit ${query.limit}`,
      ),
    ).toEqual(requests);
    expect(informer.health).toMatchObject({ connected: true, relists: 0, size: 1 });
  },
);
