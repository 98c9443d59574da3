import { join } from "node:path";
import { checkApis, isServedInstead } from "../../apiserver/served/apis.js";
import { connect } from "../../client/connect.js";
import type { Connection } from "../../client/connection.js";
import type { Crd } from "../../manifests/crd.js";
import { messageOf } from "../../util/errors.js";
import { installApis } from "./apis.js";
import { applyAll } from "./apply.js";
import { noWorkloads } from "../workloads/workloads.js";
import { findBinaries, type Binaries } from "./binaries.js";
import type { ControlPlane, ControlPlaneOptions } from "./control-plane.js";
import { createCredentials, kubeconfigText } from "./credentials.js";
import { freePort } from "./ports.js";
import { Sandbox } from "./sandbox.js";
import { Servers } from "./servers.js";
import { CRD_KIND, readSources, type Sourced } from "./sources.js";
import { installWebhooks } from "./webhooks.js";
import { simulateWorkloads, WITHOUT_WORKLOAD_CONTROLLERS } from "./workloads.js";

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

/** What has been started, and its end: the last first, once only, and all of it even if a step fails. */
class Teardown {
  readonly #steps: (() => Promise<void>)[] = [];
  #done: Promise<void> | undefined;

  add(step: () => Promise<void>): void {
    this.#steps.push(step);
  }

  readonly run = (): Promise<void> =>
    (this.#done ??= this.#steps.reduceRight(
      (before, step) => before.finally(step),
      Promise.resolve(),
    ));
}

async function launch(
  teardown: Teardown,
  binaries: Binaries,
  crds: readonly Sourced[],
  options: ControlPlaneOptions,
): Promise<ControlPlane> {
  const timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  const sandbox = new Sandbox();
  teardown.add(() => sandbox.close());
  const credentials = await createCredentials(sandbox);
  const servers = new Servers(sandbox, binaries, credentials, await freePort(), timeoutMs);
  const { url, kubeconfigPath } = servers;
  const { ca, token } = credentials;
  let { apiServerFlags } = options;

  await servers.startEtcd(options.etcdFlags);
  await servers.startApiServer(apiServerFlags);
  const connection = await connect({ kubeconfig: kubeconfigPath });
  teardown.add(() => connection.close());

  const apply: ControlPlane["apply"] = async (...sources) =>
    applyAll(connection, await readSources(sources), timeoutMs);
  const webhooks =
    options.webhooks &&
    (await installWebhooks({ connection, ca, apply }, options.webhooks, {
      serve: options.serveWebhooks ?? true,
      certDir: join(sandbox.folder, "webhooks"),
      timeoutMs,
    }));
  // Ending the apiserver first leaves the webhook server no call to wait for.
  if (webhooks) teardown.add(() => servers.killApiServer("SIGKILL").then(webhooks.stop));
  await applyAll(connection, webhooks?.withConversion(crds) ?? crds, timeoutMs);

  const apis =
    options.apis &&
    (await installApis({ connection, ca, apply }, options.apis, {
      certDir: join(sandbox.folder, "apis"),
      timeoutMs,
    }));
  if (apis && options.serveApis !== false) {
    const server = await apis.serve();
    teardown.add(() => servers.killApiServer("SIGKILL").then(server.stop));
    await apis.wait();
  }

  // After the CRDs and APIs, or the garbage collector would not see them until its next discovery.
  await Promise.all(
    (["controllerManager", "scheduler"] as const).map(async (component) => {
      const wanted = options[component];
      if (!wanted) return;
      const stepsBack = options.workloads && component === "controllerManager";
      const flags = stepsBack ? [WITHOUT_WORKLOAD_CONTROLLERS] : [];
      await servers.startComponent(component, [...flags, ...(wanted === true ? [] : wanted)]);
    }),
  );

  const simulated = options.workloads ? simulateWorkloads(connection) : undefined;
  if (simulated) teardown.add(simulated.stop);

  let kubeconfigs = 0;
  return {
    connection,
    kubeconfigPath,
    url,
    token,
    ca,
    etcdUrl: servers.etcdUrl,
    binaries,
    webhookEndpoint: webhooks?.endpoint,
    apiEndpoint: apis?.endpoint,
    workloads: simulated?.workloads ?? noWorkloads("startControlPlane"),
    apply,
    async kubeconfigFor(identity) {
      const namespace = ("namespace" in identity && identity.namespace) || "default";
      const login =
        "user" in identity
          ? await ca.issueClient(identity.user, identity.groups)
          : { token: await requestToken(connection, namespace, identity.serviceAccount) };
      const text = kubeconfigText(url, ca.cert, login, namespace);
      return sandbox.write(`kubeconfig-${++kubeconfigs}`, text);
    },
    async waitForApis() {
      if (!apis) throw new TypeError("waitForApis() needs a control plane with `apis`");
      await apis.wait();
    },
    kill: (signal) => servers.killApiServer(signal),
    async restart(changes) {
      apiServerFlags = changes?.apiServerFlags ?? apiServerFlags;
      await servers.killApiServer("SIGKILL");
      await servers.startApiServer(apiServerFlags);
      if (options.serveApis !== false) await apis?.wait();
    },
    stop: teardown.run,
    [Symbol.asyncDispose]: teardown.run,
  };
}

/** The work of `startControlPlane`. */
export async function start(options: ControlPlaneOptions): Promise<ControlPlane> {
  const { apis } = options;
  if (apis) checkApis("startControlPlane", apis);
  const crds = (await readSources(options.crds ?? [], CRD_KIND)).filter(
    ({ object }) => !(apis && isServedInstead(apis, object as unknown as Crd)),
  );
  const binaries = await findBinaries();
  for (let attempt = 1; ; attempt++) {
    const teardown = new Teardown();
    try {
      return await launch(teardown, binaries, crds, options);
    } catch (error) {
      await teardown.run();
      // Another process can take a port between its choice and its use.
      const raced = messageOf(error).includes("address already in use");
      if (!raced || attempt === ATTEMPTS) throw error;
    }
  }
}
