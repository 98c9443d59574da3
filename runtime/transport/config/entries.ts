import { dirname, resolve } from "node:path";
import { type ExecConfig, execPlugin } from "./exec-plugin.js";
import { oidcPlugin } from "./oidc.js";
import type { CredentialPlugin, Endpoint, Material, Profile } from "./profile.js";
import { cloudProviderPlugin } from "./provider.js";

type Maybe<T> = { [K in keyof T]?: T[K] | undefined };

/** A `cluster` of a kubeconfig. */
export type ClusterEntry = Maybe<{
  server: string;
  "certificate-authority": string;
  "certificate-authority-data": string;
  "insecure-skip-tls-verify": boolean;
  "tls-server-name": string;
  "proxy-url": string;
  extensions: { name: string; extension: unknown }[];
}>;

/** A `user` of a kubeconfig. */
export type UserEntry = Maybe<{
  "client-certificate": string;
  "client-certificate-data": string;
  "client-key": string;
  "client-key-data": string;
  token: string;
  tokenFile: string;
  username: string;
  password: string;
  exec: ExecConfig;
  "auth-provider": { name: string; config?: Record<string, string> };
  as: string;
  "as-uid": string;
  "as-groups": string[];
  "as-user-extra": Record<string, string[]>;
}>;

/** An entry with the file that it came from, against which its paths are resolved. */
export interface Located<T> {
  readonly entry: T;
  readonly file?: string | undefined;
}

function pathIn({ file }: Located<unknown>, path: string): string {
  return resolve(file ? dirname(file) : ".", path);
}

function material(
  from: Located<unknown>,
  base64: string | undefined,
  path: string | undefined,
): Material | undefined {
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
  const { token, tokenFile, username, password = "" } = entry;
  const impersonates =
    entry.as || entry["as-uid"] || entry["as-groups"]?.length || entry["as-user-extra"];
  return {
    ...endpoint,
    namespace,
    cert: material(user, entry["client-certificate-data"], entry["client-certificate"]),
    key: material(user, entry["client-key-data"], entry["client-key"]),
    token: tokenFile ? { file: pathIn(user, tokenFile) } : token ? { text: token } : undefined,
    basic: username ? { username, password } : undefined,
    plugin: token || tokenFile ? undefined : pluginOf(user, cluster, endpoint),
    impersonate: impersonates
      ? {
          user: entry.as ?? "",
          uid: entry["as-uid"],
          groups: entry["as-groups"],
          extra: entry["as-user-extra"],
        }
      : undefined,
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
    tlsServerName: entry["tls-server-name"],
    proxyUrl: entry["proxy-url"],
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
    const command = /[/\\]/.test(exec.command) ? pathIn(user, exec.command) : exec.command;
    const extension = cluster.entry.extensions?.find(
      ({ name }) => name === "client.authentication.k8s.io/exec",
    );
    return execPlugin({ ...exec, command }, endpoint, extension?.extension);
  }
  if (!provider) return undefined;
  const config = { ...provider.config };
  if (provider.name !== "oidc") return cloudProviderPlugin(provider.name, config);
  const ca = material(
    user,
    config["idp-certificate-authority-data"],
    config["idp-certificate-authority"],
  );
  return oidcPlugin(config, ca, user.file);
}
