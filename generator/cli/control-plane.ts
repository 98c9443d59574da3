import { once } from "node:events";
import { Command, Option } from "commander";
import { InputError } from "../../runtime/meta/reading/error.js";
import { messageOf } from "../../runtime/util/errors.js";
import type { ControlPlaneOptions } from "../../runtime/testing/envtest/control-plane.js";
import { shellWord } from "../scaffold/shell.js";

/** A server that runs, and what to say of it. */
interface Started {
  readonly kubeconfigPath: string;
  readonly summary: string;
  stop(): Promise<void>;
}

const CRD_TIMEOUT_MS = 60_000;

/** `kubeloom control-plane`. */
export function controlPlaneCommand(): Command {
  const fake = new Option("--fake", "serve the in-memory fake, which needs no download");
  return new Command("control-plane")
    .description("run a throwaway etcd and kube-apiserver until Ctrl-C, and print its kubeconfig")
    .option("--crds <source...>", "install the CRDs in these files, folders or globs")
    .option("--workloads", "make workloads ready and Jobs complete, with no pods")
    .option("--controller-manager", "also run kube-controller-manager, which collects garbage")
    .option("--scheduler", "also run kube-scheduler")
    .addOption(fake.conflicts(["controllerManager", "scheduler"]))
    .action(runControlPlane);
}

async function startReal(options: ControlPlaneOptions): Promise<Started> {
  const { startControlPlane } = await import("../../runtime/testing/envtest/control-plane.js");
  console.error("Starting etcd and kube-apiserver. The first run may have to download them.");
  const { kubeconfigPath, url, binaries, stop } = await startControlPlane(options);
  return {
    kubeconfigPath,
    summary: `Serving at ${url}. Its kubectl is ${binaries.kubectl}.`,
    stop,
  };
}

async function startFake({ crds = [], workloads }: ControlPlaneOptions): Promise<Started> {
  const [{ FakeServer }, { applyAll }, { CRD_KIND, readSources }, { schemas }] = await Promise.all([
    import("../../runtime/testing/fake/server.js"),
    import("../../runtime/testing/envtest/apply.js"),
    import("../../runtime/testing/envtest/sources.js"),
    // oxlint-disable-next-line no-restricted-imports -- No other command loads it, so they run without it.
    import("../../generated/kubernetes/fake.js"),
  ]);
  const server = new FakeServer({ schemas: [schemas], requireNamespaces: true, workloads });
  await applyAll(server.connect(), await readSources(crds, CRD_KIND), CRD_TIMEOUT_MS);
  const { kubeconfigPath, url } = await server.listen();
  return { kubeconfigPath, summary: `Serving a fake at ${url}.`, stop: () => server.close() };
}

async function runControlPlane({
  fake,
  ...options
}: ControlPlaneOptions & { fake?: boolean }): Promise<void> {
  const { shutdownSignal } = await import("../../runtime/controller/shutdown-signal.js");
  // Until it has started, a signal ends the process at once, and the server cleans up after that.
  const server = await (fake ? startFake : startReal)(options).catch((cause: unknown) => {
    throw new InputError(messageOf(cause), { cause });
  });
  const stopped = once(shutdownSignal(), "abort");
  console.log(`export KUBECONFIG=${shellWord(server.kubeconfigPath)}`);
  console.error(server.summary);
  console.error("Ctrl-C stops it and removes its data.");
  await stopped;
  await server.stop();
}
