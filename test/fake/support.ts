import { onTestFinished } from "vitest";
import { Clientset, SharedInformerFactory } from "kubeloom/kubernetes";
import { schemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";

export const configMap = (name, more = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  ...more,
  metadata: { name, ...more.metadata },
});

const logger = { debug() {}, info() {}, warn() {}, error() {} };

/** A fake with the built-ins, which closes with the test. */
export function start(options = {}) {
  const server = new FakeServer({ schemas: [schemas], ...options });
  onTestFinished(() => server.close());
  const connection = server.connect({ logger });
  const clientset = new Clientset(connection);
  return { server, connection, clientset, maps: clientset.coreV1.configMaps("default") };
}

/** A synced informer of ConfigMaps, with the events that it has handled since. */
export async function informOn({ server, connection }) {
  const factory = new SharedInformerFactory(connection);
  const { informer, lister } = factory.core.v1.configMaps();
  const events = [];
  const log = (type) => (object) => void events.push(`${type} ${object.metadata.name}`);
  informer.addEventHandler({ onAdd: log("add"), onUpdate: log("update"), onDelete: log("delete") });
  const stop = new AbortController();
  const running = factory.start(stop.signal);
  onTestFinished(() => {
    stop.abort();
    return running;
  });
  await server.quiet();
  events.length = 0;
  return { informer, lister, events };
}
