import { open as openClient } from "./client-node.ts";

/** client-node makes a dispatcher, and so a TLS connection, for each request. This one keeps its first. */
export const open = (kubeconfig) =>
  openClient(kubeconfig, (config) => {
    const create = config.createDispatcher.bind(config);
    let dispatcher;
    config.createDispatcher = (...options) => (dispatcher ??= create(...options));
  });
