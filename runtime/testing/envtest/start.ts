import { connect } from "../../client/connect.js";
import type { Connection } from "../../client/connection.js";
import { messageOf } from "../../meta/errors.js";
import { applyAll } from "./apply.js";
import { findBinaries, type Binaries } from "./binaries.js";
import type { ControlPlane, ControlPlaneOptions } from "./control-plane.js";
import { createCredentials, kubeconfigText } from "./credentials.js";
import { freePort } from "./ports.js";
import { Sandbox } from "./sandbox.js";
import { Servers } from "./servers.js";
import { CRD_KIND, readSources } from "./sources.js";

const DEFAULT_TIMEOUT_MS = 60_000;
const TOKEN_SECONDS = 30 * 24 * 3600;
const ATTEMPTS = 3;

async function requestToken(
  connection: Connection,
  namespace: string,
  name: string,
): Promise<string> {
  const [inside, account] = [namespace, name].map(encodeURIComponent);
  const { status } = await connection.request<{ status: { token: string } }>({
    method: "POST",
    path: `/api/v1/namespaces/${inside}/serviceaccounts/${account}/token`,
    body: { spec: { expirationSeconds: TOKEN_SECONDS } },
  });
  return status.token;
}

async function launch(
  sandbox: Sandbox,
  binaries: Binaries,
  options: ControlPlaneOptions,
): Promise<ControlPlane> {
  const timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  const credentials = await createCredentials(sandbox);
  const servers = new Servers(sandbox, binaries, credentials, await freePort(), timeoutMs);
  const { url, kubeconfigPath } = servers;
  const { ca, token } = credentials;
  let { apiServerFlags } = options;

  await servers.startEtcd(options.etcdFlags);
  // Connecting sends nothing, and loads its libraries while the apiserver starts.
  const [, connection] = await Promise.all([
    servers.startApiServer(apiServerFlags),
    connect({ kubeconfig: kubeconfigPath }),
  ]);
  await Promise.all(
    (["controllerManager", "scheduler"] as const).map(async (component) => {
      const wanted = options[component];
      if (wanted) await servers.startComponent(component, wanted === true ? [] : wanted);
    }),
  );

  async function stop(): Promise<void> {
    try {
      await connection.close();
    } finally {
      await sandbox.close();
    }
  }

  let kubeconfigs = 0;
  return {
    connection,
    kubeconfigPath,
    url,
    token,
    ca,
    etcdUrl: servers.etcdUrl,
    binaries,
    apply: async (...sources) => applyAll(connection, await readSources(sources), timeoutMs),
    async kubeconfigFor(identity) {
      const namespace = ("namespace" in identity && identity.namespace) || "default";
      const login =
        "user" in identity
          ? await ca.issueClient(identity.user, identity.groups)
          : { token: await requestToken(connection, namespace, identity.serviceAccount) };
      const text = kubeconfigText(url, ca.cert, login, namespace);
      return sandbox.write(`kubeconfig-${++kubeconfigs}`, text);
    },
    kill: (signal) => servers.killApiServer(signal),
    async restart(changes) {
      apiServerFlags = changes?.apiServerFlags ?? apiServerFlags;
      await servers.killApiServer("SIGKILL");
      await servers.startApiServer(apiServerFlags);
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

/** The work of `startControlPlane`. */
export async function start(options: ControlPlaneOptions): Promise<ControlPlane> {
  const crds = await readSources(options.crds ?? [], CRD_KIND);
  const binaries = await findBinaries();
  for (let attempt = 1; ; attempt++) {
    const sandbox = new Sandbox();
    let plane: ControlPlane | undefined;
    try {
      plane = await launch(sandbox, binaries, options);
      await applyAll(plane.connection, crds, options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
      return plane;
    } catch (error) {
      await (plane?.stop() ?? sandbox.close());
      // Another process can take a port between its choice and its use.
      const raced = messageOf(error).includes("address already in use");
      if (!raced || attempt === ATTEMPTS) throw error;
    }
  }
}
