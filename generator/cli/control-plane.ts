import { once } from "node:events";
import { Command, Option } from "commander";
import { InputError } from "../../runtime/meta/reading/error.js";
import { messageOf } from "../../runtime/util/errors.js";
import type {
  ControlPlane,
  ControlPlaneOptions,
} from "../../runtime/testing/envtest/control-plane.js";
import type { FakeServer } from "../../runtime/testing/fake/server.js";
import { shellWord } from "../scaffold/shell.js";

/** The flags that choose a throwaway server. */
export interface ServerFlags extends ControlPlaneOptions {
  fake?: boolean;
}

/** A server that runs, and what to say of it. */
export interface Started {
  readonly kubeconfigPath: string;
  readonly summary: string;
  stop(): Promise<void>;
}

/** How long a CRD may take to be served. */
export const CRD_TIMEOUT_MS = 60_000;

/** Adds the flags that choose a throwaway server. */
export function withServerOptions(command: Command): Command {
  const fake = new Option("--fake", "serve the in-memory fake, which needs no download");
  return command
    .option("--controller-manager", "also run kube-controller-manager, which collects garbage")
    .option("--scheduler", "also run kube-scheduler")
    .addOption(fake.conflicts(["controllerManager", "scheduler"]));
}

/** `kubeloom control-plane`. */
export function controlPlaneCommand(): Command {
  const command = new Command("control-plane")
    .description("run a throwaway etcd and kube-apiserver until Ctrl-C, and print its kubeconfig")
    .option("--crds <source...>", "install the CRDs in these files, folders or globs")
    .option("--workloads", "make workloads ready and Jobs complete, with no pods");
  return withServerOptions(command).action(runControlPlane);
}

/** The line with which a shell's kubectl reaches a server. */
export const exportLine = (kubeconfigPath: string): string =>
  `export KUBECONFIG=${shellWord(kubeconfigPath)}`;

function refuse(cause: unknown): never {
  throw new InputError(messageOf(cause), { cause });
}

/** Starts etcd and kube-apiserver. */
export async function startReal(
  options: ControlPlaneOptions,
): Promise<Started & { plane: ControlPlane }> {
  const { startControlPlane } = await import("../../runtime/testing/envtest/control-plane.js");
  console.error("Starting etcd and kube-apiserver. The first run may have to download them.");
  const plane = await startControlPlane(options).catch(refuse);
  const { kubeconfigPath, url, binaries, stop } = plane;
  const summary = `Serving at ${url}. Its kubectl is ${binaries.kubectl}.`;
  return { plane, kubeconfigPath, summary, stop };
}

/** Starts the fake, on loopback. */
export async function startFake({
  crds = [],
  workloads,
  webhooks,
}: ControlPlaneOptions): Promise<Started & { server: FakeServer }> {
  const [{ FakeServer }, { applyAll }, { CRD_KIND, readSources }, { schemas }] = await Promise.all([
    import("../../runtime/testing/fake/server.js"),
    import("../../runtime/testing/envtest/apply.js"),
    import("../../runtime/testing/envtest/sources.js"),
    // oxlint-disable-next-line no-restricted-imports -- Only a fake needs it, so the other commands run without it.
    import("../../generated/kubernetes/fake.js"),
  ]);
  const server = new FakeServer({
    schemas: [schemas],
    requireNamespaces: true,
    workloads,
    webhooks,
  });
  await readSources(crds, CRD_KIND)
    .then((found) => applyAll(server.connect(), found, CRD_TIMEOUT_MS))
    .catch(refuse);
  const { kubeconfigPath, url } = await server.listen();
  const summary = `Serving a fake at ${url}.`;
  return { server, kubeconfigPath, summary, stop: () => server.close() };
}

async function runControlPlane({ fake, ...options }: ServerFlags): Promise<void> {
  const { shutdownSignal } = await import("../../runtime/controller/shutdown-signal.js");
  // Until it has started, a signal ends the process at once, and the server cleans up after that.
  const server = await (fake ? startFake : startReal)(options);
  const stopped = once(shutdownSignal(), "abort");
  console.log(exportLine(server.kubeconfigPath));
  console.error(server.summary);
  console.error("Ctrl-C stops it and removes its data.");
  await stopped;
  await server.stop();
}
