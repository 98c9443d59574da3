import fc from "fast-check";
import { ConnectionError, InformerCache } from "kubeloom";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { schemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { afterEach, expect, test, vi } from "vitest";
import { failure } from "../support/fault-proxy.js";
import { byKey, recordingLogger, replayer } from "../support/recorders.js";

const bytes = (value) => [Buffer.from(`${JSON.stringify(value)}\n`)];
const refusal = (code, reason, headers = {}) => ({
  status: code,
  headers,
  body: bytes(failure(code, reason)),
});
const inBand = (code, reason) => ({
  status: 200,
  headers: {},
  body: bytes({ type: "ERROR", object: failure(code, reason) }),
});
const broken = (mayHaveArrived) => new ConnectionError("GET", "injected", mayHaveArrived);

/** Passes a body on in small pieces, and ends or breaks it after `limit` bytes. */
async function* cut(body, limit, how) {
  for await (const chunk of body) {
    for (let at = 0; at < chunk.length; at += 61) {
      const piece = chunk.subarray(at, at + Math.min(61, limit));
      yield piece;
      if ((limit -= piece.length) > 0) continue;
      if (how === "reset") throw broken(true);
      return;
    }
  }
}

const cutting = (how) => async (request, next, size) => {
  const response = await next(request);
  return { ...response, body: cut(response.body, size, how) };
};

const FAULTS = {
  refused: () => Promise.reject(broken(false)),
  unauthorized: () => refusal(401, "Unauthorized"),
  forbidden: () => refusal(403, "Forbidden"),
  missing: () => refusal(404, "NotFound"),
  throttled: () => refusal(429, "TooManyRequests", { "retry-after": "1" }),
  unavailable: () => refusal(503, "ServiceUnavailable"),
  expired: (request) => (request.stream ? inBand(410, "Expired") : refusal(410, "Expired")),
  failing: (request) =>
    request.stream ? inBand(500, "InternalError") : refusal(500, "InternalError"),
  unstreamed: (request, next) =>
    request.path.includes("sendInitialEvents") ? refusal(422, "Invalid") : next(request),
  empty: () => ({ status: 200, headers: {}, body: [] }),
  reset: cutting("reset"),
  ended: cutting("end"),
};

const target = {
  name: fc.constantFrom("a", "b", "c", "d"),
  namespace: fc.constantFrom("one", "two"),
};
const step = fc.oneof(
  { weight: 5, arbitrary: fc.record({ do: fc.constant("write"), ...target, selected: fc.nat(3) }) },
  { weight: 2, arbitrary: fc.record({ do: fc.constant("delete"), ...target }) },
  {
    weight: 3,
    arbitrary: fc.record({
      do: fc.constant("fault"),
      fault: fc.constantFrom("none", ...Object.keys(FAULTS)),
      size: fc.integer({ min: 1, max: 2500 }),
    }),
  },
  {
    weight: 3,
    arbitrary: fc.record({ do: fc.constant("wait"), ms: fc.constantFrom(0, 100, 1000, 6000) }),
  },
  {
    weight: 2,
    arbitrary: fc.record({
      do: fc.constantFrom("compact", "sendBookmarks", "dropWatches", "addHandler"),
    }),
  },
);

afterEach(() => (vi.useRealTimers(), vi.restoreAllMocks()));

test(
  "through random writes and faults, the cache converges and its events replay to the server's state",
  { timeout: 240_000 },
  async () => {
    vi.useFakeTimers();
    const scenario = fc.tuple(fc.array(step, { maxLength: 40, size: "max" }), fc.boolean());
    const property = fc.asyncProperty(scenario, async ([steps, perNamespace]) => {
      vi.clearAllTimers();
      // Jitter must repeat with the seed.
      vi.spyOn(Math, "random").mockReturnValue(steps.length / 41);
      const server = new FakeServer({ schemas: [schemas] });
      const direct = server.connect();
      let fault = { fault: "none" };
      const requestTimes = [];
      const faulty = async (request, next) => {
        requestTimes.push(performance.now());
        // Two objects to a page, so that faults also fall between pages.
        const paged = { ...request, path: request.path.replace("limit=500", "limit=2") };
        return fault.fault === "none" ? next(paged) : FAULTS[fault.fault](paged, next, fault.size);
      };
      const cache = new InformerCache(
        server.connect({ logger: recordingLogger(), middleware: [faulty] }),
      );
      const { informer, lister } = cache.informer(configMaps, {
        labelSelector: "selected",
        namespace: perNamespace ? ["one", "two"] : undefined,
      });
      const replays = [replayer()];
      informer.addEventHandler(replays[0]);
      const abort = new AbortController();
      const running = cache.start(abort.signal);
      const began = performance.now();

      for (const [index, each] of steps.entries()) {
        const maps = direct.client(configMaps, each.namespace);
        const labels = each.selected ? { selected: "yes" } : {};
        if (each.do === "write")
          await maps.apply(
            { metadata: { name: each.name, labels }, data: { text: `é🙂${index}` } },
            { fieldManager: "model" },
          );
        else if (each.do === "delete") await maps.delete(each.name).catch(() => {});
        else if (each.do === "fault") {
          fault = each;
          server.dropWatches();
        } else if (each.do === "wait") await vi.advanceTimersByTimeAsync(each.ms);
        else if (each.do === "addHandler")
          informer.addEventHandler(replays[replays.push(replayer()) - 1]);
        else server[each.do]();
      }
      // Beyond an opening burst, which further pages can be part of.
      const allowed = (perNamespace ? 2 : 1) * (12 + (5 * (performance.now() - began)) / 1000);
      expect(requestTimes.length).toBeLessThanOrEqual(allowed);

      fault = { fault: "none" };
      server.dropWatches();
      await vi.advanceTimersByTimeAsync(40_000);
      const expected = byKey(
        server.objects(configMaps).filter(({ metadata }) => metadata.labels?.selected),
      );
      expect(byKey(lister.list())).toEqual(expected);
      for (const replay of replays)
        expect([byKey(replay.state.values()), replay.faults]).toEqual([expected, []]);
      expect(informer.health).toMatchObject({ connected: true, error: undefined });
      abort.abort();
      await running;
      await server.close();
      expect(vi.getTimerCount()).toBe(0);
    });
    await fc.assert(property, { seed: Number(process.env.MODEL_SEED ?? 7), numRuns: 1000 });
  },
);
