import { connect, InformerCache } from "kubeloom";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { expect, vi } from "vitest";
import { newNamespace } from "../support/cluster.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { byKey, recordingLogger, replayer } from "../support/recorders.js";

/** Retries an assertion until it holds. */
export const eventually = (check, timeout = 45_000) => vi.waitFor(check, { timeout, interval: 25 });

/**
 * An informer behind its own fault proxy, over a namespace that holds a, b and c. `prepare` runs
 * before it starts, and may return the kubeconfig's user.
 */
export async function scene(
  plane,
  { onTestFinished },
  { resource = configMaps, prepare, seed = "abc" } = {},
) {
  const proxy = await startFaultProxy(plane);
  const namespace = await newNamespace(plane.connection);
  const direct = plane.connection.client(resource, namespace);
  const make = (name, data = { text: "é€🙂" }) => direct.create({ metadata: { name }, data });
  for (const name of seed) await make(name);
  const logger = recordingLogger();
  const connection = await connect({
    kubeconfig: proxy.kubeconfig(await prepare?.(proxy, namespace)),
    logger,
  });
  const cache = new InformerCache(connection, { namespace });
  const { informer, lister } = cache.informer(resource);
  const replay = replayer();
  informer.addEventHandler(replay);
  const running = cache.start();
  onTestFinished(async () => {
    await connection.close();
    await running;
    proxy.close();
  });

  /** The cache and the replayed events both equal the server, a new write still arrives, and the server was spared. */
  async function converges() {
    const settled = async () => {
      const server = byKey((await direct.list()).items);
      await eventually(() =>
        expect([byKey(lister.list()), byKey(replay.state.values())]).toEqual([server, server]),
      );
    };
    await settled();
    await direct.create({ metadata: { generateName: "last-" } });
    await settled();
    expect(replay.faults).toEqual([]);
    expect(informer.health).toMatchObject({ connected: true, error: undefined });
    const times = proxy.requests.map(({ at }) => at);
    expect(times.filter((at, index) => times[index + 4] - at < 1000)).toEqual([]);
  }

  // The check that follows an outage reads one object, or metadata, and fills no cache.
  const isCheck = ({ query, headers }) =>
    query.has("fieldSelector") || headers.accept.includes("PartialObjectMetadataList");
  const checks = () => proxy.requests.filter(isCheck);
  const lists = () =>
    proxy.requests
      .filter((request) => !isCheck(request))
      .filter(({ query }) => !query.has("watch") || query.has("sendInitialEvents"));
  return {
    proxy,
    namespace,
    direct,
    make,
    logger,
    cache,
    informer,
    lister,
    replay,
    converges,
    lists,
    checks,
  };
}
