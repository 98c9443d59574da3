import { dirname, resolve } from "node:path";
import type { Impersonation } from "../impersonation.js";
import { execPlugin } from "./exec-plugin.js";
import type { ClusterEntry, UserEntry } from "./kubeconfig-format.js";
import { oidcPlugin } from "./oidc.js";
import { OidcStore } from "./oidc-store.js";
import type { CredentialPlugin, Endpoint, Material, Profile } from "./profile.js";
import { cloudProviderPlugin } from "./provider.js";

/** An entry with the file that it came from, against which its paths are resolved. */
export interface Located<T> {
  readonly entry: T;
  readonly name?: string | undefined;
  readonly file?: string | undefined;
}

type Text = string | null | undefined;

function pathIn({ file }: Located<unknown>, path: string): string {
  return resolve(file ? dirname(file) : ".", path);
}

function material(from: Located<unknown>, base64: Text, path: Text): Material | undefined {
  if (base64) return { text: Buffer.from(base64, "base64").toString() };
  return path ? { file: pathIn(from, path) } : undefined;
}

/** The profile that a cluster and a user make together. */
export function profileOf(
  cluster: Located<ClusterEntry>,
  user: Located<UserEntry>,
  namespace: string | undefined,
): Profile {
  const { entry } = user;
  const endpoint = endpointOf(cluster, entry);
  const cert = material(user, entry["client-certificate-data"], entry["client-certificate"]);
  const token = tokenOf(user);
  const { username, password } = entry;
  const basic = username ? { username, password: password ?? "" } : undefined;
  const plugin = pluginOf(user, cluster, endpoint);
  // As in client-go, a credential that is written down wins over one that must be fetched.
  const isSettled = token ?? basic ?? (entry.exec && cert);
  return {
    ...endpoint,
    namespace,
    cert,
    key: cert && material(user, entry["client-key-data"], entry["client-key"]),
    token,
    basic,
    plugin: isSettled ? undefined : plugin,
    impersonate: impersonationOf(entry),
  };
}

function tokenOf(user: Located<UserEntry>): Material | undefined {
  const { token, tokenFile } = user.entry;
  if (tokenFile) return { file: pathIn(user, tokenFile), fallback: token || undefined };
  return token ? { text: token } : undefined;
}

function impersonationOf(entry: UserEntry): Impersonation | undefined {
  if (!entry.as) return undefined;
  const extra = Object.entries(entry["as-user-extra"] ?? {});
  return {
    user: entry.as,
    uid: entry["as-uid"] ?? undefined,
    groups: entry["as-groups"] ?? undefined,
    extra: Object.fromEntries(extra.flatMap(([key, all]) => (all?.length ? [[key, all]] : []))),
  };
}

function endpointOf(cluster: Located<ClusterEntry>, user: UserEntry): Endpoint {
  const { entry } = cluster;
  const server = entry.server ?? "";
  const ca = material(cluster, entry["certificate-authority-data"], entry["certificate-authority"]);
  const insecureSkipTlsVerify = entry["insecure-skip-tls-verify"] === true;
  // As for kubectl, a bare address with no TLS settings is plain HTTP. Unlike for it, not with credentials.
  const scheme =
    ca || insecureSkipTlsVerify || Object.values(user).some(Boolean) ? "https" : "http";
  return {
    server: server.includes("://") ? server : `${scheme}://${server}`,
    ca,
    insecureSkipTlsVerify,
    tlsServerName: entry["tls-server-name"] || undefined,
    proxyUrl: entry["proxy-url"] || undefined,
  };
}

function pluginOf(
  user: Located<UserEntry>,
  cluster: Located<ClusterEntry>,
  endpoint: Endpoint,
): CredentialPlugin | undefined {
  const { exec, "auth-provider": provider } = user.entry;
  if (exec) {
    // A bare name is looked up on PATH; a path is relative to the kubeconfig.
    const given = exec.command ?? "";
    const command = /[/\\]/.test(given) ? pathIn(user, given) : given;
    const extension = cluster.entry.extensions?.find(
      ({ name }) => name === "client.authentication.k8s.io/exec",
    );
    return execPlugin({ ...exec, command }, endpoint, extension?.extension);
  }
  if (!provider) return undefined;
  const config = { ...provider.config };
  if (provider.name !== "oidc") return cloudProviderPlugin(provider.name ?? "", config);
  const ca = material(
    user,
    config["idp-certificate-authority-data"],
    config["idp-certificate-authority"],
  );
  const { file, name } = user;
  return oidcPlugin(config, ca, file && name ? new OidcStore(file, name) : undefined);
}
