import { type ChildProcessByStdio, spawn } from "node:child_process";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { DaemonSet } from "kubeloom/kubernetes/apps/v1";
import type { ControlPlane } from "kubeloom/testing";
import type { Bundle } from "./bundle.js";
import { shippedSettings } from "./node-settings.js";
import { root } from "./paths.js";

/** The controller's process, whose log is on standard error. */
export type Pod = ChildProcessByStdio<null, null, Readable>;

/**
 * Applies the example's manifests. The result stands in for a kubelet: it runs the bundle with the
 * DaemonSet's own arguments, environment and ServiceAccount, and `folder` in place of its volume.
 */
export async function deploy(
  plane: ControlPlane,
  bundle: Bundle,
): Promise<{ kubeconfig: string; startPod(folder: string): Pod }> {
  const objects = await plane.apply(
    join(root, "apis/authorized-key"),
    join(root, "examples/authorized-key/manifests"),
  );
  const daemonSet = objects.find(({ kind }) => kind === "DaemonSet") as DaemonSet | undefined;
  const pod = daemonSet?.spec?.template.spec;
  const { args = [], env = [], volumeMounts } = pod?.containers[0] ?? {};
  const mountPath = volumeMounts?.[0]?.mountPath;
  if (
    !pod?.serviceAccountName ||
    !mountPath ||
    !args.some((arg) => arg.includes(`=${mountPath}/`))
  ) {
    throw new Error("The DaemonSet must name a ServiceAccount, and a file within its volume");
  }
  const kubeconfig = await plane.kubeconfigFor({
    serviceAccount: pod.serviceAccountName,
    namespace: daemonSet?.metadata?.namespace,
  });
  const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const image = shippedSettings("examples/authorized-key/Dockerfile");
  const startPod = (folder: string): Pod =>
    spawn(
      process.execPath,
      [...image.flags, bundle.path, ...args.map((arg) => arg.replace(mountPath, () => folder))],
      {
        cwd: bundle.folder,
        env: { ...image.env, ...variables, KUBECONFIG: kubeconfig },
        stdio: ["ignore", "ignore", "pipe"],
      },
    );
  return { kubeconfig, startPod };
}
