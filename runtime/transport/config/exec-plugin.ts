import { spawn } from "node:child_process";
import { once } from "node:events";
import { isatty } from "node:tty";
import { parseManifests } from "../../meta/reading/parse.js";
import { codeOf } from "../../util/errors.js";
import { type Fields, isObject } from "../../util/json.js";
import { abortable, LinkedAbort } from "../../util/signals.js";
import { readText } from "../body.js";
import type { ExecConfig } from "./kubeconfig-format.js";
import { readMaterial } from "./material.js";
import type { CredentialPlugin, Endpoint, IssuedCredential } from "./profile.js";

type Command = ExecConfig & { command: string };

/** Long enough for a person to log in through a browser. */
const TIMEOUT_MS = 5 * 60_000;
const MAX_OUTPUT_BYTES = 2 ** 20;

/** A plugin that runs a command, as the client.authentication.k8s.io protocol lays down. */
export function execPlugin(
  config: Command,
  endpoint: Endpoint,
  clusterConfig: unknown,
): CredentialPlugin {
  const name = `The credential plugin "${config.command}"`;
  return async (_rejected, signal) => {
    const interactive = config.interactiveMode !== "Never" && isatty(0);
    if (config.interactiveMode === "Always" && !interactive)
      throw new Error(`${name} has interactiveMode: Always, but standard input is not a terminal`);
    const cluster = config.provideClusterInfo
      ? await clusterInfo(endpoint, clusterConfig)
      : undefined;
    const info = {
      apiVersion: config.apiVersion ?? "client.authentication.k8s.io/v1",
      kind: "ExecCredential",
      spec: { interactive, cluster },
    };
    const output = await run(name, config, JSON.stringify(info), interactive, signal);
    return credentialIn(output, name, config.apiVersion);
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

async function run(
  name: string,
  { command, args, env, installHint }: Command,
  info: string,
  interactive: boolean,
  signal: AbortSignal,
): Promise<string> {
  const added = Object.fromEntries(env?.map((each) => [each.name ?? "", each.value ?? ""]) ?? []);
  signal.throwIfAborted();
  const deadline = new LinkedAbort(signal).abortAfter(TIMEOUT_MS, `${name} did not finish`);
  let fault: string;
  try {
    // Plugins print login instructions to standard error. A pipe there would stay open for as long
    // as a browser or an agent that the plugin started.
    const child = spawn(command, args ?? [], {
      env: { ...process.env, ...added, KUBERNETES_EXEC_INFO: info },
      stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    });
    const finished = Promise.all([readText(child.stdout, MAX_OUTPUT_BYTES), once(child, "exit")]);
    const [output] = await abortable(finished, deadline.signal).finally(() => {
      if (child.pid !== undefined) child.kill();
      child.stdout.destroy();
    });
    if (child.exitCode === 0) return output;
    fault = `failed (${child.signalCode ?? child.exitCode}); see its standard error`;
  } catch (error) {
    deadline.signal.throwIfAborted();
    // Node's own errors repeat the arguments, which often hold a client secret.
    if (error instanceof RangeError) fault = `printed over ${MAX_OUTPUT_BYTES} bytes`;
    else if (codeOf(error) === "ENOENT") fault = `was not found. ${installHint ?? ""}`;
    else fault = `could not be started (${codeOf(error)})`;
  } finally {
    deadline.unlink();
  }
  throw new Error(`${name} ${fault}`.trim());
}

function credentialIn(
  output: string,
  name: string,
  apiVersion: ExecConfig["apiVersion"],
): IssuedCredential {
  let answer: Fields;
  try {
    answer = parseManifests(output, name)[0]?.object ?? {};
  } catch {
    throw new Error(`${name}'s output is not valid JSON or YAML (${output.length} characters)`);
  }
  const status = isObject(answer.status) ? answer.status : {};
  const field = (key: string): string | undefined => {
    const value = status[key] ?? "";
    if (typeof value !== "string") throw new Error(`${name} gave a ${key} that is not text`);
    return value || undefined;
  };
  const [token, cert, key] = ["token", "clientCertificateData", "clientKeyData"].map(field);
  if (!token && !(cert && key))
    throw new Error(`${name} gave neither a token nor a certificate with its key`);
  if (!cert !== !key) throw new Error(`${name} gave only one of a certificate and its key`);
  if (answer.kind && answer.kind !== "ExecCredential")
    throw new Error(`${name} did not answer with an ExecCredential`);
  if (apiVersion && answer.apiVersion !== apiVersion)
    throw new Error(`${name} did not answer in ${apiVersion}, the kubeconfig's exec.apiVersion`);
  const expiry = field("expirationTimestamp");
  const expiresAt = expiry === undefined ? undefined : Date.parse(expiry);
  if (Number.isNaN(expiresAt))
    throw new Error(`${name} gave an expirationTimestamp that is no time`);
  return {
    authorization: token && `Bearer ${token}`,
    cert,
    key,
    // Go's zero time, in the year 1, means that there is no expiry.
    expiresAt: expiresAt !== undefined && expiresAt < 0 ? undefined : expiresAt,
  };
}
