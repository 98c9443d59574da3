import { generateKeyPairSync, randomBytes } from "node:crypto";
import {
  createCertificateAuthority,
  type CertificateAuthority,
  type KeyPair,
} from "./certificates.js";
import type { Sandbox } from "./sandbox.js";

/** A control plane's secrets, and the files that hold them. */
export interface Credentials {
  /** Signs the serving certificate and users' certificates. */
  readonly ca: CertificateAuthority;
  /** The administrator's bearer token. */
  readonly token: string;
  readonly files: {
    readonly ca: string;
    readonly serving: KeyPair;
    readonly frontProxyCa: string;
    readonly frontProxy: KeyPair;
    readonly serviceAccountKey: string;
    readonly tokens: string;
  };
}

/** The name under which the apiserver calls aggregated servers. */
export const FRONT_PROXY_USER = "front-proxy-client";

/** Makes new secrets, and writes them into the sandbox. */
export async function createCredentials(sandbox: Sandbox): Promise<Credentials> {
  const ca = await createCertificateAuthority();
  // A separate authority, or any user's certificate could pass for the proxy's.
  const frontProxyCa = await createCertificateAuthority("kubeloom-front-proxy-ca");
  const token = randomBytes(24).toString("hex");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const writePair = (name: string, { cert, key }: KeyPair): KeyPair => ({
    cert: sandbox.write(`${name}.crt`, cert),
    key: sandbox.write(`${name}.key`, key),
  });
  const files = {
    ca: sandbox.write("ca.crt", ca.cert),
    serving: writePair("serving", await ca.issueServer()),
    frontProxyCa: sandbox.write("front-proxy-ca.crt", frontProxyCa.cert),
    frontProxy: writePair("front-proxy", await frontProxyCa.issueClient(FRONT_PROXY_USER)),
    serviceAccountKey: sandbox.write(
      "service-account.key",
      privateKey.export({ type: "sec1", format: "pem" }).toString(),
    ),
    tokens: sandbox.write("tokens.csv", `${token},admin,admin,system:masters\n`),
  };
  return { ca, token, files };
}

/** The text of a kubeconfig with one context. */
export function kubeconfigText(
  server: string,
  ca: string,
  login: KeyPair | { token: string },
  namespace: string = "default",
): string {
  const base64 = (pem: string): string => Buffer.from(pem).toString("base64");
  const name = "kubeloom";
  const user =
    "token" in login
      ? login
      : { "client-certificate-data": base64(login.cert), "client-key-data": base64(login.key) };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server, "certificate-authority-data": base64(ca) } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    "current-context": name,
  };
  return `${JSON.stringify(config, null, 2)}\n`;
}
