import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import type { OfficialKubeConfig } from "./official.js";
import type { Profile } from "./profile.js";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** Which cluster and identity to use. */
export interface ProfileOptions {
  /**
   * A kubeconfig file, several to merge, or a `KubeConfig` of @kubernetes/client-node 1 or 2.
   * By default: the files in `KUBECONFIG`, else `~/.kube/config`, else the pod's ServiceAccount.
   */
  kubeconfig?: string | readonly string[] | OfficialKubeConfig | undefined;
  /** The kubeconfig's `current-context` by default. */
  context?: string | undefined;
}

/** Finds the profile that the options and the environment ask for. */
export async function findProfile({ kubeconfig, context }: ProfileOptions): Promise<Profile> {
  if (typeof kubeconfig === "object" && "getContextObject" in kubeconfig) {
    return (await import("./official.js")).profileOfOfficial(kubeconfig, context);
  }
  const files = kubeconfig === undefined ? defaultFiles() : [kubeconfig].flat();
  if (files) return (await import("./kubeconfig.js")).readKubeconfig(files, context);
  const profile = context === undefined ? inClusterProfile(process.env) : undefined;
  if (profile) return profile;
  throw new Error(
    "No cluster to connect to: KUBECONFIG is not set, ~/.kube/config does not exist, and " +
      (context === undefined ? "this is not a pod" : `context "${context}" needs a kubeconfig`),
  );
}

function defaultFiles(): string[] | undefined {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (listed.length === 0) {
    const home = join(homedir(), ".kube", "config");
    return existsSync(home) ? [home] : undefined;
  }
  // Like kubectl, pass over missing files. Unlike it, never fall back on some other cluster.
  const present = listed.filter((file) => existsSync(file));
  return present.length > 0 ? present : listed;
}

/** The profile of the pod's ServiceAccount, if this is a pod. */
export function inClusterProfile(
  environment: NodeJS.ProcessEnv,
  folder = SERVICE_ACCOUNT,
): Profile | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = environment;
  if (!host || !port) return undefined;
  if (!existsSync(join(folder, "token"))) {
    throw new Error(`This pod has no token in ${folder}: set automountServiceAccountToken to true`);
  }
  const namespaceFile = join(folder, "namespace");
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    ca: { file: join(folder, "ca.crt") },
    token: { file: join(folder, "token") },
    namespace: existsSync(namespaceFile) ? readFileSync(namespaceFile, "utf8").trim() : undefined,
  };
}
