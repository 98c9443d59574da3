import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ResourceClient } from "../../runtime/client/resource-client.js";
import { identityOf } from "../../runtime/manifests/plan.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import type { ControlPlane } from "../../runtime/testing/envtest/control-plane.js";
import { type Endpoint, openEndpoint } from "../../runtime/testing/envtest/endpoint.js";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { type Program, Sandbox } from "../../runtime/testing/envtest/sandbox.js";
import { readSources } from "../../runtime/testing/envtest/sources.js";
import { waitUntilLoaded, withConversion } from "../../runtime/testing/envtest/webhooks.js";
import { isApiError } from "../../runtime/transport/api-error.js";
import { webhookConfigurations } from "../../runtime/webhook/manifests.js";
import { type Installation, readInstallation } from "./installation.js";
import { mainArguments, terminate, waitUntilReady } from "./process.js";

/** A server on this machine, and the way to administer it. A `ControlPlane` is one. */
export type Host = Pick<ControlPlane, "connection" | "ca" | "apply" | "kubeconfigFor">;

/** Options of a `LocalOperator`. */
export interface LocalOptions {
  /** Is given each line that the operator prints. */
  readonly onLine?: ((line: string) => void) | undefined;
  /** More variables for the operator. */
  readonly env?: NodeJS.ProcessEnv | undefined;
  /** The operator's command line. */
  readonly args?: readonly string[] | undefined;
  /** How long it may take to be ready. A minute by default. */
  readonly timeoutMs?: number | undefined;
}

const DEFAULT_TIMEOUT_MS = 60_000;

const urlOf = ({ host, port }: Endpoint): string => `https://${host}:${port}`;

/**
 * A project's `src/main.ts`, run as a process that has only its ServiceAccount's rights and serves
 * its webhooks on loopback. Let each call finish before the next; `close` may come at any time.
 */
export class LocalOperator {
  readonly #root: string;
  readonly #host: Host;
  readonly #options: LocalOptions;
  readonly #sandbox = new Sandbox();
  #endpoint: Endpoint | undefined;
  #installation: Installation | undefined;
  /** The roles, bindings and webhook configurations that the host has from us. */
  #applied: readonly UnknownObject[] = [];
  #configurations: readonly UnknownObject[] = [];
  /** The configurations that the apiserver is known to have loaded. */
  #loaded: readonly UnknownObject[] = [];
  #program: Program | undefined;

  constructor(root: string, host: Host, options: LocalOptions = {}) {
    this.#root = root;
    this.#host = host;
    this.#options = options;
  }

  /** The process that was started last, until `stop`. Its `ended` tells of a crash. */
  get program(): Program | undefined {
    return this.#program;
  }

  /**
   * Applies the CRDs, RBAC and webhooks, by default as the project has them now, and removes the
   * roles and webhooks that it no longer has. A CRD stays, because its objects would go with it.
   */
  async install(given?: Installation): Promise<Installation> {
    const installation = given ?? (await readInstallation(this.#root));
    const { namespace, serviceAccount, rbac, webhooks } = installation;
    const { ca, apply } = this.#host;
    this.#endpoint ??= await openEndpoint(ca, join(this.#sandbox.folder, "webhooks"));
    const target = { name: serviceAccount, url: urlOf(this.#endpoint), ca: ca.cert };
    const crds = withConversion(await readSources(installation.crds), webhooks, target);
    const configurations = webhookConfigurations(webhooks, target);
    const names = new Set([namespace, ...rbac.flatMap(({ metadata }) => metadata.namespace ?? [])]);
    const namespaces = [...names].map((name) => ({
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name },
    }));

    await apply(...namespaces, ...crds.map(({ object }) => object), ...rbac);
    await apply(...configurations);
    const wanted = [...rbac, ...configurations];
    const kept = new Set(wanted.map(identityOf));
    for (const object of this.#applied)
      if (!kept.has(identityOf(object))) await this.#delete(object);
    this.#applied = wanted;
    this.#configurations = configurations;
    return (this.#installation = installation);
  }

  /** Stops the operator if it runs, starts it, and resolves once it is ready and its webhooks are called. */
  async start(): Promise<void> {
    const { namespace, serviceAccount, webhooks } = this.#installation ?? (await this.install());
    const { onLine, args = [], timeoutMs = DEFAULT_TIMEOUT_MS } = this.#options;
    const endpoint = this.#endpoint as Endpoint;
    await this.stop();
    const health = await freePort();
    const env = {
      ...process.env,
      METRICS_PORT: undefined,
      // In a pod, it would wait for the Service to drop it before it stops.
      KUBERNETES_SERVICE_HOST: undefined,
      ...this.#options.env,
      KUBECONFIG: await this.#host.kubeconfigFor({ serviceAccount, namespace }),
      BIND_ADDRESS: endpoint.host,
      HEALTH_PORT: String(health),
      WEBHOOK_PORT: String(endpoint.port),
      WEBHOOK_CERT_DIR: webhooks.hooks.size > 0 ? endpoint.certDir : undefined,
    };
    const command = [...mainArguments(this.#root), ...args];
    this.#program = this.#sandbox.run(process.execPath, command, env, { cwd: this.#root, onLine });
    await waitUntilReady(this.#program, health, timeoutMs);

    // Only now, because the probe passes through the operator's own webhooks.
    if (isDeepStrictEqual(this.#loaded, this.#configurations)) return;
    for (const configuration of this.#configurations)
      await waitUntilLoaded(this.#host, configuration, urlOf(endpoint), timeoutMs);
    this.#loaded = this.#configurations;
  }

  /** Ends the operator. What is installed stays. */
  async stop(): Promise<void> {
    const program = this.#program;
    this.#program = undefined;
    if (program) await terminate(program);
  }

  /** Ends the operator, and removes its files. That also happens when this process dies. */
  async close(): Promise<void> {
    await this.stop();
    await this.#sandbox.close();
  }

  async #delete(object: UnknownObject): Promise<void> {
    const { connection } = this.#host;
    const { name = "", namespace } = object.metadata;
    const resource = await connection.discovery.resourceFor(object);
    await new ResourceClient(connection, resource, namespace).delete(name).catch((error) => {
      if (!isApiError(error, "NotFound")) throw error;
    });
  }
}
