import type { ProviderConfig } from "./oidc-store.js";
import type { CredentialPlugin } from "./profile.js";

/** The request options that the official client's authenticators fill in. */
interface Authenticated {
  headers: Record<string, string>;
  cert?: string | Buffer;
  key?: string | Buffer;
}

/** Those authenticators keep their own expiry times, so they are asked again this often. */
const ASK_AGAIN_MS = 10_000;

/** A plugin from one of the official client's authenticators. */
export function headerPlugin(
  authenticate: (options: Authenticated) => Promise<void>,
): CredentialPlugin {
  return async () => {
    const options: Authenticated = { headers: {} };
    await authenticate(options);
    return {
      authorization: options.headers.Authorization ?? options.headers.authorization,
      cert: options.cert?.toString(),
      key: options.key?.toString(),
      expiresAt: Date.now() + ASK_AGAIN_MS,
    };
  };
}

/** A plugin for the `gcp` or `azure` auth-provider of a kubeconfig. */
export function cloudProviderPlugin(name: string, config: ProviderConfig): CredentialPlugin {
  if (name !== "gcp" && name !== "azure") {
    throw new Error(
      `The kubeconfig's auth-provider "${name}" is not known: use oidc, gcp, azure or an exec plugin`,
    );
  }
  const user = { name, authProvider: { name, config } };
  return headerPlugin(async (options) => {
    // Loading the package costs 350 ms and 70 MB, which only these two providers should pay.
    const { KubeConfig } = await import("@kubernetes/client-node");
    const official = new KubeConfig();
    official.loadFromOptions({
      clusters: [],
      users: [user],
      contexts: [{ name, user: name, cluster: "" }],
      currentContext: name,
    });
    await official.applyToHTTPSOptions(options);
  });
}
