import { GenericKind, K8s, kind, RegisterKind, WatchEvent } from "kubernetes-fluent-client";
import { countRead } from "../subjects/kinds.ts";

export async function open(kubeconfig) {
  process.env.KUBECONFIG = kubeconfig;
  const objects = new Map();
  return {
    async sync(resource) {
      class Custom extends GenericKind {}
      if (resource.group) RegisterKind(Custom, resource);
      // It has no cache of its own, so its objects go into a Map.
      const watcher = K8s(resource.group ? Custom : kind.Pod).Watch(
        (object) =>
          void objects.set(`${object.metadata.namespace}/${object.metadata.name}`, object),
      );
      const connected = new Promise((resolve) => watcher.events.once(WatchEvent.CONNECT, resolve));
      await Promise.all([watcher.start(), connected]);
      return countRead([...objects.values()]);
    },
    get: ({ metadata }) => K8s(kind.Pod).InNamespace(metadata.namespace).Get(metadata.name),
  };
}
