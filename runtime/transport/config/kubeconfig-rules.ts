import type { ClusterEntry, ExecConfig, UserEntry } from "./kubeconfig-format.js";
import type { KubeconfigRights } from "./options.js";

const EXEC_V1 = "client.authentication.k8s.io/v1";
const EXEC_VERSIONS = [EXEC_V1, `${EXEC_V1}beta1`];
const INTERACTIVE_MODES = ["Never", "IfAvailable", "Always"];

/** Why kubectl would refuse a cluster, if it would. */
export function clusterFault(cluster: ClusterEntry): string | undefined {
  if (!cluster.server) return "has no server";
  return both(cluster, "certificate-authority", "certificate-authority-data");
}

/** Why kubectl would refuse a user, if it would. */
export function userFault(user: UserEntry): string | undefined {
  if (user["client-certificate"] || user["client-certificate-data"]) {
    if (!user["client-key"] && !user["client-key-data"])
      return "has a certificate but no client-key";
    const fault =
      both(user, "client-certificate", "client-certificate-data") ??
      both(user, "client-key", "client-key-data");
    if (fault) return fault;
  }
  const hasExtra = Object.keys(user["as-user-extra"] ?? {}).length > 0;
  if (!user.as && (user["as-uid"] || user["as-groups"]?.length || hasExtra))
    return "has as-uid, as-groups or as-user-extra, but no user to act `as`";
  return (
    both(user, "token", "username") ??
    both(user, "token", "password") ??
    both(user, "tokenFile", "username") ??
    both(user, "exec", "auth-provider") ??
    (user.exec ? execFault(user.exec) : undefined)
  );
}

function execFault({ command, apiVersion, interactiveMode, env }: ExecConfig): string | undefined {
  if (!command) return "has no exec.command";
  if (!EXEC_VERSIONS.includes(apiVersion ?? ""))
    return `needs an exec.apiVersion of ${EXEC_VERSIONS.join(" or ")}`;
  if (interactiveMode ? !INTERACTIVE_MODES.includes(interactiveMode) : apiVersion === EXEC_V1)
    return `needs an exec.interactiveMode, one of ${INTERACTIVE_MODES.join(", ")}`;
  return env?.some(({ name }) => !name) ? "has an entry of exec.env with no name" : undefined;
}

function both<T>(entry: T, one: keyof T & string, other: keyof T & string): string | undefined {
  return entry[one] && entry[other] ? `has both ${one} and ${other}: remove one` : undefined;
}

/** What a cluster and a user would do beyond their rights, if anything. */
export function overreach(
  cluster: ClusterEntry,
  user: UserEntry,
  rights: KubeconfigRights,
): string | undefined {
  const provider = user["auth-provider"];
  const uses = {
    programs: { exec: user.exec, "auth-provider": provider && provider.name !== "oidc" },
    files: {
      "certificate-authority": cluster["certificate-authority"],
      "client-certificate": user["client-certificate"],
      "client-key": user["client-key"],
      tokenFile: user.tokenFile,
      "idp-certificate-authority": provider?.config?.["idp-certificate-authority"],
    },
  };
  for (const right of ["programs", "files"] as const) {
    const [field] = Object.entries(uses[right]).find(([, value]) => value) ?? [];
    if (field && rights[right] !== true) {
      const deed = right === "programs" ? "run a program" : "read a file";
      return `would ${deed} on this machine, through ${field}. If you trust its author, pass allow: { ${right}: true }`;
    }
  }
  return undefined;
}
