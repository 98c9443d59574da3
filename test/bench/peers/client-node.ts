import {
  AppsV1Api,
  CoreV1Api,
  CustomObjectsApi,
  KubeConfig,
  makeInformer,
  setHeaderOptions,
  VersionApi,
} from "@kubernetes/client-node";
import { countRead, pathOf } from "../subjects/kinds.ts";

const sentAs = (type) => setHeaderOptions("Content-Type", type);

export async function open(kubeconfig, adjust = (_config) => {}) {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  adjust(config);
  await config.makeApiClient(VersionApi).getCode();
  const core = config.makeApiClient(CoreV1Api);
  const custom = config.makeApiClient(CustomObjectsApi);
  const lists = {
    pods: () => core.listPodForAllNamespaces(),
    secrets: () => core.listSecretForAllNamespaces(),
    events: () => core.listEventForAllNamespaces(),
    nodes: () => core.listNode(),
    deployments: () => config.makeApiClient(AppsV1Api).listDeploymentForAllNamespaces(),
  };
  const at = ({ metadata: { name, namespace } }) => ({ name, namespace });
  const client = {
    async sync(resource, onUpdate) {
      const list = lists[resource.plural] ?? (() => custom.listClusterCustomObject(resource));
      client.informer = makeInformer(config, pathOf(resource), list);
      client.informer.on("add", () => {});
      client.informer.on("update", onUpdate);
      // Its watches end after a while, and it leaves restarting them to its user.
      client.informer.on("error", () => void client.informer.start());
      await client.informer.start();
      return countRead(client.informer.list());
    },
    get: (pod) => core.readNamespacedPod(at(pod)),
    create: (body) => core.createNamespacedPod({ ...at(body), body }),
    patch: (pod) =>
      core.patchNamespacedPod(
        { ...at(pod), body: { metadata: { labels: { patched: "yes" } } } },
        sentAs("application/merge-patch+json"),
      ),
    apply: (body) =>
      core.patchNamespacedPod(
        { ...at(body), body, fieldManager: "bench", force: true },
        sentAs("application/apply-patch+yaml"),
      ),
  };
  return client;
}
