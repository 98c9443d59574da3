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
    // The package's index loads every generated API, which costs 350 ms and adds 5 MB to a bundle.
    // These paths are not its public interface, so package.json names one exact version.
    const authenticator =
      name === "gcp"
        ? new (await import("@kubernetes/client-node/dist/gcp_auth.js")).GoogleCloudPlatformAuth()
        : new (await import("@kubernetes/client-node/dist/azure_auth.js")).AzureAuth();
    await authenticator.applyAuthentication(user, options);
  });
}
