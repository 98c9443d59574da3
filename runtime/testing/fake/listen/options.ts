import type { Rules } from "../rbac/rules.js";

/** Options of `listen`. */
export interface FakeListenOptions {
  /** A free one by default. */
  port?: number | undefined;
  /** The RBAC rules that the token's holder must keep to. Without them, they may do anything. */
  rules?: Rules | undefined;
  /** The user's name, which webhooks see and a refusal gives. */
  user?: string | undefined;
}

/** A fake that is being served on loopback. */
export interface FakeListener extends AsyncDisposable {
  /** A kubeconfig file with the address, the authority and the token. */
  readonly kubeconfigPath: string;
  /** Such as `https://127.0.0.1:20123`. */
  readonly url: string;
  /** The bearer token that every request needs. */
  readonly token: string;
  /** The certificate, in PEM, of the authority that signed the server's. */
  readonly ca: string;
  /** Ends the connections and removes the kubeconfig. The fake itself runs on. */
  readonly close: () => Promise<void>;
}
