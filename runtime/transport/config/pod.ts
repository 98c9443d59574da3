import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { authorityOf } from "../network/address.js";
import type { Profile } from "./profile.js";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** The profile of the pod's ServiceAccount, if this is a pod. */
export function inClusterProfile(
  environment: NodeJS.ProcessEnv,
  folder = SERVICE_ACCOUNT,
): Profile | undefined {
  const server = serverOf(environment);
  if (!server) return undefined;
  if (!existsSync(join(folder, "token"))) {
    throw new Error(`This pod has no token in ${folder}: set automountServiceAccountToken to true`);
  }
  return {
    server,
    ca: { file: join(folder, "ca.crt") },
    token: { file: join(folder, "token") },
    namespace: podNamespace(environment, folder),
  };
}

/** The pod's namespace, if this is a pod with a token. It must be client-go's: Leases are kept there. */
export function podNamespace(
  environment: NodeJS.ProcessEnv,
  folder = SERVICE_ACCOUNT,
): string | undefined {
  if (!serverOf(environment) || !existsSync(join(folder, "token"))) return undefined;
  if (environment.POD_NAMESPACE) return environment.POD_NAMESPACE;
  const file = join(folder, "namespace");
  return (existsSync(file) && readFileSync(file, "utf8").trim()) || undefined;
}

function serverOf(environment: NodeJS.ProcessEnv): string | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = environment;
  return host && port ? `https://${authorityOf({ host, port: Number(port) })}` : undefined;
}
