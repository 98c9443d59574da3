import { fileURLToPath } from "node:url";
import { connect } from "kubeloom";
import { Manager } from "kubeloom/controller";
import { schemas as builtIns } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { describe, onTestFinished } from "vitest";
import { schemasOf } from "../../conformance/servers.js";
import { newNamespace } from "../../support/cluster.js";
import { describeWithPlane } from "../../support/control-plane.js";
import { delay } from "../support.js";
import { Network } from "./network.js";

export const crdFile = fileURLToPath(new URL("../fixtures/apps.yaml", import.meta.url));
export const schemas = [builtIns, schemasOf(crdFile)];

export const apps = {
  group: "test.example.com",
  version: "v1",
  kind: "App",
  plural: "apps",
  scope: "Namespaced",
  subresources: ["status"],
};

/** KUBELOOM_SHARDS=4 holds operators with that many shards to the same promises. */
const shards = Number(process.env.KUBELOOM_SHARDS ?? 0);

/** Runs suites on the fake and on a real apiserver with its garbage collector. Each gets a way to connect. */
export function onBothServers(suites, { webhooks } = {}) {
  describe("on the fake", () => {
    const server = new FakeServer({ schemas, ...(webhooks && { webhooks }) });
    suites((options) => server.connect(options), "fake");
  });
  const options = {
    crds: [crdFile],
    webhooks,
    controllerManager: ["--controllers=garbage-collector-controller"],
  };
  describeWithPlane("on a real apiserver", options, (plane) => {
    suites((options) => connect({ kubeconfig: plane.kubeconfigPath, ...options }), "real");
  });
}

/** A namespace, someone else's clients in it, and operators that reach it over a `Network`. */
export async function newScene(connectTo, atEnd = onTestFinished) {
  const quiet = { debug() {}, info() {}, warn() {}, error() {} };
  const other = await connectTo({ fieldManager: "other", logger: quiet });
  const namespace = await newNamespace(other);
  const network = new Network();
  let operators = 0;
  const [logs, reconciles, stops] = [[], [], []];
  const at = (level) => (fields, message) =>
    (shards && fields.lease) || logs.push({ level, message, ...fields });
  const debug = (fields, message) => message === "Reconciled" && reconciles.push(fields);
  const logger = { debug, info: at("info"), warn: at("warn"), error: at("error") };
  atEnd(async () => {
    network.heal();
    await Promise.all(stops.map((stop) => stop()));
    await other.close();
  });

  return {
    namespace,
    network,
    logs,
    /** The debug line of each reconcile. */
    reconciles,
    client: other.client(apps, namespace),
    of: (resource) => other.client(resource, namespace),

    /** Starts an operator, and resolves when it leads or, given `standby`, when its caches have synced. */
    async operate(setup, { standby, cache, ...options } = {}) {
      const connection = await connectTo({ logger, middleware: [network.middleware] });
      const manager = new Manager(connection, {
        name: "test",
        cache: { namespace, ...cache },
        leaderElection: shards > 0 && { namespace, name: `operator-${operators++}`, shards },
        ...options,
      });
      setup(manager);
      const stopping = new AbortController();
      const running = manager.run(stopping.signal).finally(() => connection.close());
      const stop = () => (stopping.abort(), running);
      stops.push(stop);
      await (standby ? manager.cache.waitForCacheSync() : manager.elected);
      while (!standby && !options.leaderElection && manager.shards.length < shards) await delay(5);
      return { manager, stop };
    },

    /** Resolves once there has been no reconcile and no write for a while. */
    async calm(ms = 300) {
      const activity = () => reconciles.length + network.writes.length;
      for (let rounds = 0, before; before !== activity(); rounds++) {
        if (rounds > 100) throw new Error("The operator does not settle");
        before = activity();
        await delay(ms);
      }
    },
  };
}

/** A Deployment of one container, with changes to its spec and to that container. */
export function deployment(name, spec = {}, container = {}, pod = {}) {
  const labels = { app: name };
  const containers = [{ name: "app", image: "app:1", ...container }];
  return {
    metadata: { name },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers, ...pod } },
      ...spec,
    },
  };
}

export const decoded = ({ data = {} }) =>
  Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
