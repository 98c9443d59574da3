import { profileOf } from "./entries.js";
import type { UserEntry } from "./kubeconfig-format.js";
import type { Profile } from "./profile.js";
import { headerPlugin } from "./provider.js";

type Text<Name extends string> = { readonly [K in Name]?: string | null | undefined };

/** The part of @kubernetes/client-node's `KubeConfig` that is used, alike in versions 1 and 2. */
export interface OfficialKubeConfig {
  /** The name of the context in use. */
  getCurrentContext(): string;
  /** The context of this name. */
  getContextObject(
    name: string,
  ): { cluster: string; user: string; namespace?: string | undefined } | null;
  /** The cluster of this name. */
  getCluster(name: string):
    | (Text<"server" | "caData" | "caFile" | "tlsServerName" | "proxyUrl"> & {
        readonly skipTLSVerify?: boolean | undefined;
      })
    | null;
  /** The user of this name. */
  getUser(name: string):
    | (Text<
        | "certData"
        | "certFile"
        | "keyData"
        | "keyFile"
        | "token"
        | "username"
        | "password"
        | "impersonateUser"
      > & {
        readonly exec?: unknown;
        readonly authProvider?: unknown;
      })
    | null;
  /** Adds the user's credentials to a request's options. */
  applyToHTTPSOptions(options: object): Promise<void>;
}

/** The profile of a context in the official client's `KubeConfig`. */
export function profileOfOfficial(
  config: OfficialKubeConfig,
  contextName = config.getCurrentContext(),
): Profile {
  const context = config.getContextObject(contextName);
  const cluster = context && config.getCluster(context.cluster);
  if (!cluster) throw new Error(`The KubeConfig has no context "${contextName}" with a cluster`);
  const user = config.getUser(context.user) ?? {};
  const provider = user.authProvider as UserEntry["auth-provider"];
  const profile = profileOf(
    {
      entry: {
        server: cluster.server ?? undefined,
        "certificate-authority": cluster.caFile ?? undefined,
        "certificate-authority-data": cluster.caData ?? undefined,
        "insecure-skip-tls-verify": cluster.skipTLSVerify,
        "tls-server-name": cluster.tlsServerName ?? undefined,
        "proxy-url": cluster.proxyUrl ?? undefined,
      },
    },
    {
      entry: {
        "client-certificate": user.certFile ?? undefined,
        "client-certificate-data": user.certData ?? undefined,
        "client-key": user.keyFile ?? undefined,
        "client-key-data": user.keyData ?? undefined,
        token: user.token ?? undefined,
        tokenFile: provider?.config?.tokenFile,
        username: user.username ?? undefined,
        password: user.password ?? undefined,
        exec: (user.exec ?? provider?.config?.exec) as UserEntry["exec"],
        "auth-provider": provider?.name === "oidc" ? provider : undefined,
        as: user.impersonateUser ?? undefined,
      },
    },
    context.namespace,
  );
  if (profile.plugin ?? profile.token ?? profile.basic ?? profile.cert) return profile;
  // What is left is known only to the KubeConfig: cloud providers, and authenticators added to it.
  const inContext = Object.assign(Object.create(config) as OfficialKubeConfig, {
    currentContext: contextName,
  });
  return { ...profile, plugin: headerPlugin((options) => inContext.applyToHTTPSOptions(options)) };
}
