import { execFile } from "node:child_process";
import { parseJson } from "../../util/errors.js";
import { readMaterial } from "./material.js";
import type { CredentialPlugin, Endpoint } from "./profile.js";

/** The `exec` of a kubeconfig's user. */
export interface ExecConfig {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: "Never" | "IfAvailable" | "Always";
  provideClusterInfo?: boolean;
}

interface ExecCredential {
  status?: {
    token?: string;
    clientCertificateData?: string;
    clientKeyData?: string;
    expirationTimestamp?: string;
  };
}

/** Long enough for a person to log in through a browser. */
const TIMEOUT_MS = 5 * 60_000;

/** A plugin that runs a command, as the client.authentication.k8s.io protocol lays down. */
export function execPlugin(
  config: ExecConfig,
  endpoint: Endpoint,
  clusterConfig: unknown,
): CredentialPlugin {
  const name = `The credential plugin "${config.command}"`;
  return async (_rejected, signal) => {
    if (config.interactiveMode === "Always") {
      throw new Error(
        `${name} needs standard input (interactiveMode: Always), which is not passed on`,
      );
    }
    const cluster = config.provideClusterInfo
      ? await clusterInfo(endpoint, clusterConfig)
      : undefined;
    const info = {
      apiVersion: config.apiVersion ?? "client.authentication.k8s.io/v1",
      kind: "ExecCredential",
      spec: { interactive: false, cluster },
    };
    const output = await run(name, config, JSON.stringify(info), signal);
    const { status } = (parseJson(output, `${name}'s output`) ?? {}) as ExecCredential;
    if (!status?.token && !(status?.clientCertificateData && status.clientKeyData)) {
      throw new Error(`${name} gave neither a token nor a certificate with its key`);
    }
    return {
      authorization: status.token ? `Bearer ${status.token}` : undefined,
      cert: status.clientCertificateData,
      key: status.clientKeyData,
      expiresAt: Date.parse(status.expirationTimestamp ?? "") || undefined,
    };
  };
}

async function clusterInfo(endpoint: Endpoint, config: unknown): Promise<object> {
  const ca = await readMaterial(endpoint.ca);
  return {
    server: endpoint.server,
    "tls-server-name": endpoint.tlsServerName,
    "insecure-skip-tls-verify": endpoint.insecureSkipTlsVerify || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": endpoint.proxyUrl,
    config,
  };
}

function run(name: string, config: ExecConfig, info: string, signal: AbortSignal): Promise<string> {
  const added = Object.fromEntries(config.env?.map((each) => [each.name, each.value]) ?? []);
  const env = { ...process.env, ...added, KUBERNETES_EXEC_INFO: info };
  return new Promise((resolve, reject) => {
    const child = execFile(
      config.command,
      config.args ?? [],
      { env, signal, timeout: TIMEOUT_MS },
      (error, stdout) => {
        if (!error) return resolve(stdout);
        // The error's own message repeats the arguments, which often hold a client secret.
        const fault =
          error.code === "ENOENT"
            ? `was not found. ${config.installHint ?? ""}`
            : `failed (${error.signal ?? error.code}); see its standard error`;
        reject(new Error(`${name} ${fault}`.trim()));
      },
    );
    child.stdin?.end();
    // Plugins print login instructions there.
    child.stderr?.on("data", (chunk: Buffer) => process.stderr.write(chunk));
  });
}
