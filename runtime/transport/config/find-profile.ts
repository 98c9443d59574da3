import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { looksLikeContent } from "./material.js";
import { isOfficial, type ProfileOptions, textOf } from "./options.js";
import { inClusterProfile, podNamespace } from "./pod.js";
import type { Material, Profile } from "./profile.js";

/** Finds the profile that the options ask for. `account` is the folder of a pod's ServiceAccount. */
export async function findProfile(
  options: ProfileOptions,
  environment: NodeJS.ProcessEnv = process.env,
  account?: string,
): Promise<Profile> {
  const { server, kubeconfig, kubeconfigText, allow = {}, context } = options;
  if (server !== undefined) return givenProfile(server, options);
  if (isOfficial(kubeconfig))
    return (await import("./official.js")).profileOfOfficial(kubeconfig, context);
  // A pod without a kubeconfig is spared the YAML parser.
  const reader = async () => (await import("./kubeconfig.js")).MergedKubeconfig;
  if (kubeconfigText !== undefined)
    return (await reader()).fromText(kubeconfigText, allow).profile(context);

  const files = kubeconfig === undefined ? defaultFiles(environment) : [kubeconfig].flat();
  const merged = files && (await (await reader()).fromFiles(files));
  if (kubeconfig === undefined && !context && !merged?.currentContext) {
    const pod = inClusterProfile(environment, account);
    if (pod) return pod;
  }
  if (!merged) {
    throw new Error(
      "No cluster to connect to: KUBECONFIG is not set, ~/.kube/config does not exist, and " +
        (context ? `context "${context}" needs a kubeconfig` : "this is not a pod"),
    );
  }
  const profile = merged.profile(context);
  return { ...profile, namespace: profile.namespace ?? podNamespace(environment, account) };
}

function givenProfile(server: string, { ca, cert, key, token }: ProfileOptions): Profile {
  const material = (content: string | Uint8Array | undefined): Material | undefined =>
    content === undefined ? undefined : { text: textOf(content) };
  return {
    server: server.includes("://") ? server : `https://${server}`,
    ca: material(ca),
    cert: material(cert),
    key: material(key),
    token: material(token),
  };
}

/** The kubeconfig files that kubectl would read. */
export function defaultFiles({
  KUBECONFIG: variable = "",
}: NodeJS.ProcessEnv): string[] | undefined {
  const listed = variable.split(delimiter).filter(Boolean);
  if (listed.length === 0) {
    const home = join(homedir(), ".kube", "config");
    return existsSync(home) ? [home] : undefined;
  }
  // Like kubectl, pass over missing files. Unlike it, take no other cluster when all are missing.
  const present = listed.filter((file) => existsSync(file));
  if (present.length > 0) return present;
  // A kubeconfig's content, cut at its colons, would no longer be recognised and kept out of the error.
  return looksLikeContent(variable) ? [variable] : listed;
}
