import { setTimeout as delay } from "node:timers/promises";
import { connect } from "kubeloom";
import { Clientset, SharedInformerFactory } from "kubeloom/kubernetes";
import { countRead } from "./kinds.ts";

export async function open(kubeconfig, middleware = []) {
  let watch;
  let expire = false;
  /** Makes the open watch end with a 410, as it would after an outage. */
  const expiring = async (request, next) => {
    if (!request.stream) return next(request);
    if (!expire) return (watch = await next(request));
    expire = false;
    return { status: 410, headers: {}, body: [] };
  };
  const connection = await connect({ kubeconfig, middleware: [...middleware, expiring] });
  await connection.discovery.version();
  const { coreV1 } = new Clientset(connection);
  const podsOf = ({ metadata }) => coreV1.pods(metadata.namespace);
  let informer;
  return {
    async sync(resource, onUpdate) {
      const factory = new SharedInformerFactory(connection);
      const both = factory.cache.informer(resource);
      informer = both.informer;
      const handler = informer.addEventHandler({ onAdd() {}, onUpdate });
      void factory.start();
      await handler.waitForSync();
      return countRead(both.lister.list());
    },
    async relist() {
      const { relists } = informer.health;
      expire = true;
      await watch.body[Symbol.asyncIterator]().return();
      while (informer.health.relists === relists) await delay(20);
    },
    resync: (onUpdate) => informer.addEventHandler({ onUpdate }, { resyncMs: 1000 }),
    get: (pod) => podsOf(pod).get(pod.metadata.name),
    create: (pod) => podsOf(pod).create(pod),
    patch: (pod) =>
      podsOf(pod).patch(pod.metadata.name, { metadata: { labels: { patched: "yes" } } }),
    apply: (pod) => podsOf(pod).apply(pod, { fieldManager: "bench", force: true }),
  };
}
