import { checkOptions, type OptionNames } from "../../util/options.js";
import type { OfficialKubeConfig } from "./official.js";

/** What a kubeconfig may do on this machine. */
export interface KubeconfigRights {
  /** Run the program that its `exec`, or its `gcp` or `azure` provider, names. */
  programs?: boolean | undefined;
  /** Read the certificates, keys and tokens that it names by path. */
  files?: boolean | undefined;
}

/** Which cluster and identity to use. Give one of `kubeconfig`, `kubeconfigText` and `server`, or none. */
export interface ProfileOptions {
  /**
   * A kubeconfig file, several to merge, or a `KubeConfig` of @kubernetes/client-node 1 or 2.
   * By default: the files in `KUBECONFIG`, else `~/.kube/config`, else the pod's ServiceAccount.
   */
  kubeconfig?: string | readonly string[] | OfficialKubeConfig | undefined;
  /** A kubeconfig's content. It may run no program and name no file, unless `allow` says so. */
  kubeconfigText?: string | Uint8Array;
  /** What `kubeconfigText` may do on this machine. Nothing by default. */
  allow?: KubeconfigRights | undefined;
  /** The kubeconfig's `current-context` by default. */
  context?: string | undefined;
  /** The apiserver's URL, in place of any kubeconfig. */
  server?: string;
  /** The authority that signed the certificate of `server`, in PEM. The system's roots by default. */
  ca?: string | Uint8Array | undefined;
  /** A bearer token for `server`. */
  token?: string | undefined;
  /** A client certificate for `server`, in PEM. */
  cert?: string | Uint8Array | undefined;
  /** The private key of `cert`, in PEM. */
  key?: string | Uint8Array | undefined;
}

export const PROFILE_OPTIONS: OptionNames<ProfileOptions> = {
  kubeconfig: true,
  kubeconfigText: true,
  allow: true,
  context: true,
  server: true,
  ca: true,
  token: true,
  cert: true,
  key: true,
};

type Name = keyof ProfileOptions;

const NEEDS: readonly [Name, Name][] = [
  ["ca", "server"],
  ["token", "server"],
  ["cert", "server"],
  ["key", "server"],
  ["cert", "key"],
  ["key", "cert"],
  ["allow", "kubeconfigText"],
];

const EXCLUDES: readonly [Name, Name][] = [
  ["kubeconfig", "kubeconfigText"],
  ["server", "kubeconfig"],
  ["server", "kubeconfigText"],
  ["server", "context"],
  // The server would take the certificate's word, and ignore the token.
  ["token", "cert"],
];

/** Throws unless the options name one cluster and one identity. No error shows a value. */
export function checkProfileOptions(options: ProfileOptions): void {
  const has = (name: Name): boolean => options[name] !== undefined;
  function refuse(problem: string): never {
    throw new TypeError(`connect() ${problem}`);
  }

  // An unset variable or a missing key of a Secret must not end in acting as whoever runs this.
  const isAmbient = !has("server") && !has("kubeconfigText") && !has("kubeconfig");
  for (const name of ["server", "kubeconfigText", "token", "cert", "key"] as const) {
    if (isAmbient && name in options && !has(name)) refuse(`was given an undefined ${name}`);
  }
  for (const [one, other] of EXCLUDES)
    if (has(one) && has(other)) refuse(`takes ${one} or ${other}, not both`);
  for (const [one, other] of NEEDS)
    if (has(one) && !has(other)) refuse(`takes ${one} only together with ${other}`);

  for (const name of ["server", "token"] as const) {
    if (has(name) && !isText(options[name])) refuse(`needs ${name} to be text that is not empty`);
  }
  for (const name of ["ca", "cert", "key"] as const) {
    if (has(name) && !(isContent(options[name]) && textOf(options[name]).includes("-----BEGIN ")))
      refuse(`needs ${name} in PEM, not a path or base64`);
  }
  const { kubeconfig, kubeconfigText, allow = {} } = options;
  if (has("kubeconfigText") && !isContent(kubeconfigText))
    refuse("needs kubeconfigText to be text or bytes");
  if (has("kubeconfig") && !isOfficial(kubeconfig)) {
    const paths = [kubeconfig].flat();
    if (paths.length === 0 || !paths.every(isText))
      refuse(
        "needs kubeconfig to be one or more paths, or a KubeConfig. Content goes in kubeconfigText",
      );
  }
  checkOptions("allow", allow, { programs: true, files: true });
}

/** Whether the `kubeconfig` option is an object of the official client. */
export function isOfficial(kubeconfig: unknown): kubeconfig is OfficialKubeConfig {
  return typeof kubeconfig === "object" && kubeconfig !== null && "getContextObject" in kubeconfig;
}

/** Text, given as itself or as bytes. */
export function textOf(content: string | Uint8Array): string {
  return typeof content === "string" ? content : Buffer.from(content).toString();
}

function isText(value: unknown): boolean {
  return typeof value === "string" && value.trim() !== "";
}

function isContent(value: unknown): value is string | Uint8Array {
  return typeof value === "string" || value instanceof Uint8Array;
}
