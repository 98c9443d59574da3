import { once } from "node:events";
import { Command } from "commander";
import { InputError } from "../../runtime/meta/reading/error.js";
import { messageOf } from "../../runtime/util/errors.js";
import type { ControlPlaneOptions } from "../../runtime/testing/envtest/control-plane.js";
import { shellWord } from "../scaffold/shell.js";

/** `kubeloom control-plane`. */
export function controlPlaneCommand(): Command {
  return new Command("control-plane")
    .description("run a throwaway etcd and kube-apiserver until Ctrl-C, and print its kubeconfig")
    .option("--crds <source...>", "install the CRDs in these files, folders or globs")
    .option("--controller-manager", "also run kube-controller-manager, which collects garbage")
    .option("--scheduler", "also run kube-scheduler")
    .action(runControlPlane);
}

async function runControlPlane(options: ControlPlaneOptions): Promise<void> {
  const [{ startControlPlane }, { shutdownSignal }] = await Promise.all([
    import("../../runtime/testing/envtest/control-plane.js"),
    import("../../runtime/controller/shutdown-signal.js"),
  ]);
  console.error("Starting etcd and kube-apiserver. The first run may have to download them.");
  // Until it has started, a signal ends the process at once, and the plane cleans up after that.
  const plane = await startControlPlane(options).catch((cause: unknown) => {
    throw new InputError(messageOf(cause), { cause });
  });
  const stopped = once(shutdownSignal(), "abort");
  console.log(`export KUBECONFIG=${shellWord(plane.kubeconfigPath)}`);
  console.error(`Serving at ${plane.url}. Its kubectl is ${plane.binaries.kubectl}.`);
  console.error("Ctrl-C stops it and removes its data.");
  await stopped;
  await plane.stop();
}
