import type { Impersonation } from "../impersonation.js";

/** A certificate, key or token: the text itself, or a file that is read again as it rotates. */
export type Material =
  | { readonly text: string }
  | {
      readonly file: string;
      /** Serves until the file can be read. */
      readonly fallback?: string | undefined;
    };

/** What a credential plugin yields. */
export interface IssuedCredential {
  readonly authorization?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  /** In milliseconds since 1970. Without it, the credential lasts until the server rejects it. */
  readonly expiresAt?: number | undefined;
}

/** Obtains a credential. `rejected` says that the server refused the last one. */
export type CredentialPlugin = (
  rejected: boolean,
  signal: AbortSignal,
) => Promise<IssuedCredential>;

/** Where a server is, and how to trust it. */
export interface Endpoint {
  readonly server: string;
  readonly ca?: Material | undefined;
  readonly insecureSkipTlsVerify?: boolean | undefined;
  readonly tlsServerName?: string | undefined;
  readonly proxyUrl?: string | undefined;
}

/** Everything that one kubeconfig context, or a pod's environment, says about connecting. */
export interface Profile extends Endpoint {
  readonly namespace?: string | undefined;
  readonly cert?: Material | undefined;
  readonly key?: Material | undefined;
  readonly token?: Material | undefined;
  readonly basic?: { readonly username: string; readonly password: string } | undefined;
  readonly plugin?: CredentialPlugin | undefined;
  readonly impersonate?: Impersonation | undefined;
}
