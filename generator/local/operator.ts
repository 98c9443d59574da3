import { hostname } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ResourceClient } from "../../runtime/client/resource-client.js";
import { InputError } from "../../runtime/manifests/index.js";
import { identityOf } from "../../runtime/manifests/plan.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { API_HOST_NAME, reach, registerApis } from "../../runtime/testing/envtest/apis.js";
import type { ControlPlane } from "../../runtime/testing/envtest/control-plane.js";
import { type Endpoint, openEndpoint } from "../../runtime/testing/envtest/endpoint.js";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { type Program, Sandbox } from "../../runtime/testing/envtest/sandbox.js";
import { CRD_KIND, readSources } from "../../runtime/testing/envtest/sources.js";
import { waitUntilLoaded, withConversion } from "../../runtime/testing/envtest/webhooks.js";
import { isApiError } from "../../runtime/transport/api-error.js";
import { messageOf } from "../../runtime/util/errors.js";
import { abortable } from "../../runtime/util/signals.js";
import { webhookConfigurations } from "../../runtime/webhook/manifests.js";
import { type Installation, readInstallation } from "./installation.js";
import { MAIN, Standby, terminate, waitUntilReady } from "./process.js";

/** A server on this machine, and the way to administer it. A `ControlPlane` is one. */
export interface Host extends Pick<ControlPlane, "connection" | "ca" | "apply" | "kubeconfigFor"> {
  /** A fake stores webhook configurations, but never loads them. */
  readonly isFake?: boolean;
  /** Other programs on this machine may hold Leases there. */
  readonly isShared?: boolean;
}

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
  /** How long it may take to stop before it is killed. Five seconds by default. */
  readonly graceMs?: number | undefined;
}

const DEFAULT_TIMEOUT_MS = 60_000;

const CRD = { apiVersion: "apiextensions.k8s.io/v1", kind: CRD_KIND };
const LEASE = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" };
const IDENTITY = /"identity":"([^"]+)"/;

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
  readonly #standby: Standby;
  /** The names under which the running process has said that it holds Leases. */
  readonly #identities = new Set<string>();
  #endpoint: Endpoint | undefined;
  #installation: Installation | undefined;
  /** The roles, bindings, settings and webhook configurations that the host has from us. */
  #applied: readonly UnknownObject[] = [];
  #configurations: readonly UnknownObject[] = [];
  /** The configurations that the apiserver is known to have loaded. */
  #loaded: readonly UnknownObject[] = [];
  #kubeconfig: string | undefined;
  #program: Program | undefined;
  #apiPort: number | undefined;

  constructor(root: string, host: Host, options: LocalOptions = {}) {
    this.#root = root;
    this.#host = host;
    this.#options = options;
    const { args = [] } = options;
    const onLine = (line: string): void => {
      const [, identity] = IDENTITY.exec(line) ?? [];
      if (identity) this.#identities.add(identity);
      options.onLine?.(line);
    };
    const env = {
      METRICS_PORT: undefined,
      WEBHOOK_CERT_DIR: undefined,
      // In a pod, it would wait for the Service to drop it before it stops.
      KUBERNETES_SERVICE_HOST: undefined,
      ...options.env,
    };
    this.#standby = new Standby(this.#sandbox, root, [MAIN, ...args], { env, onLine });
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
    await this.#checkServed(installation);
    await this.#install(installation).catch(async (error: unknown) => {
      // The operator's own webhooks, being down or wrong, must not keep out the version that mends them.
      if (!/(admission|calling) webhook "/.test(messageOf(error))) throw error;
      for (const configuration of this.#configurations) await this.#delete(configuration);
      this.#loaded = [];
      await this.#untilLoaded(this.#configurations);
      await this.#install(installation);
    });
    return (this.#installation = installation);
  }

  async #install(installation: Installation): Promise<void> {
    const { namespace, serviceAccount, rbac, settings, webhooks, apiServices } = installation;
    const { ca, apply } = this.#host;
    const certDir = join(this.#sandbox.folder, "webhooks");
    this.#endpoint ??= await openEndpoint(ca, certDir, API_HOST_NAME);
    const target = { name: serviceAccount, url: urlOf(this.#endpoint), ca: ca.cert };
    const crds = withConversion(await readSources(installation.crds), webhooks, target);
    const configurations = webhookConfigurations(webhooks, target);
    const namespaces = namespacesOf(installation).map((name) => ({
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name },
    }));

    const wanted = [...rbac, ...settings, ...configurations, ...apiServices];
    const kept = new Map(wanted.map((object) => [identityOf(object), object]));
    const unwanted = this.#applied.filter((object) => !kept.has(identityOf(object)));
    // A binding cannot be given another role.
    for (const object of this.#applied)
      if (!isDeepStrictEqual(object.roleRef, (kept.get(identityOf(object)) ?? object).roleRef))
        await this.#delete(object);
    // Noted first, so that what a failed attempt has made is removed later too.
    this.#applied = [...wanted, ...unwanted];
    // A CRD cannot take over a group that an APIService still has.
    for (const object of unwanted) if (object.kind === "APIService") await this.#delete(object);
    await apply(...namespaces, ...crds.map(({ object }) => object), ...rbac, ...settings);
    this.#kubeconfig = await this.#host.kubeconfigFor({ serviceAccount, namespace });
    await apply(...configurations);
    this.#configurations = configurations;
    for (const object of unwanted) if (object.kind !== "APIService") await this.#delete(object);
    this.#applied = wanted;
  }

  /** The apiserver would go on serving such a kind itself. */
  async #checkServed({ served }: Installation): Promise<void> {
    for (const name of served) {
      const crds = await this.#clientOf(CRD);
      if (!(await crds.get(name).catch(unlessNotFound))) continue;
      throw new InputError(
        `${name} is now served by your API server; run \`kubectl delete crd ${name}\`, which deletes its objects`,
      );
    }
  }

  /** Gets the next process ready, so that `start` is quick. `afresh` replaces one that is. */
  prepare(afresh = false): void {
    this.#standby.prepare(afresh);
  }

  /**
   * Stops the operator if it runs, starts it, and resolves once it is ready and its webhooks are
   * called. `signal` ends the wait for that, and leaves it running.
   */
  async start(signal?: AbortSignal): Promise<void> {
    const { webhooks, apiServices } = this.#installation ?? (await this.install());
    const { timeoutMs = DEFAULT_TIMEOUT_MS } = this.#options;
    const endpoint = this.#endpoint as Endpoint;
    await this.stop();
    const health = await freePort();
    const port = (this.#apiPort ??= await freePort());
    signal?.throwIfAborted();
    const serves = webhooks.hooks.size > 0 || apiServices.length > 0;
    this.#program = this.#standby.release({
      KUBECONFIG: this.#kubeconfig,
      BIND_ADDRESS: endpoint.host,
      HEALTH_PORT: String(health),
      WEBHOOK_PORT: String(endpoint.port),
      API_PORT: String(port),
      WEBHOOK_CERT_DIR: serves ? endpoint.certDir : undefined,
    });
    await abortable(waitUntilReady(this.#program, health, timeoutMs), signal);

    if (apiServices.length > 0) {
      // An operator that is ready has opened all its ports.
      await reach({ ...endpoint, port }, this.#host.ca.cert).catch(refuseMain);
      await abortable(
        registerApis(this.#host, apiServices, { ...endpoint, port }, timeoutMs),
        signal,
      );
    }
    // Only now, because the probe passes through the operator's own webhooks.
    if (isDeepStrictEqual(this.#loaded, this.#configurations)) return;
    await abortable(this.#untilLoaded(this.#configurations), signal);
    this.#loaded = this.#configurations;
  }

  async #untilLoaded(configurations: readonly UnknownObject[]): Promise<void> {
    const { timeoutMs = DEFAULT_TIMEOUT_MS } = this.#options;
    const url = urlOf(this.#endpoint as Endpoint);
    for (const configuration of this.#host.isFake ? [] : configurations)
      await waitUntilLoaded(this.#host, configuration, url, timeoutMs);
  }

  /** Ends the operator. What is installed stays, but no Lease for the next one to wait out. */
  async stop(): Promise<void> {
    const program = this.#program;
    this.#program = undefined;
    if (!program) return;
    await terminate(program, this.#options.graceMs);
    // A Lease that cannot be deleted expires.
    await this.#deleteLeases().catch(() => {});
    this.#identities.clear();
  }

  /** Ends the operator, and removes its files. That also happens when this process dies. */
  async close(): Promise<void> {
    await this.stop();
    await this.#sandbox.close();
  }

  /** Only the ended process's own. On a shared host, its log is the only proof of that. */
  async #deleteLeases(): Promise<void> {
    const installation = this.#installation as Installation;
    const wasOurs = (holder: string): boolean =>
      this.#host.isShared ? this.#identities.has(holder) : holder.startsWith(`${hostname()}_`);
    for (const namespace of namespacesOf(installation)) {
      const leases = await this.#clientOf(LEASE, namespace);
      for (const { metadata, spec } of (await leases.list()).items) {
        const { holderIdentity = "" } = spec as { holderIdentity?: string };
        if (wasOurs(holderIdentity)) await leases.delete(metadata.name ?? "");
      }
    }
  }

  async #delete(object: UnknownObject): Promise<void> {
    const { name = "", namespace } = object.metadata;
    await (await this.#clientOf(object, namespace)).delete(name).catch(unlessNotFound);
  }

  async #clientOf(
    type: Pick<UnknownObject, "apiVersion" | "kind">,
    namespace?: string,
  ): Promise<ResourceClient<UnknownObject>> {
    const { connection } = this.#host;
    return new ResourceClient(connection, await connection.discovery.resourceFor(type), namespace);
  }
}

function namespacesOf({ namespace, rbac }: Installation): string[] {
  return [...new Set([namespace, ...rbac.flatMap(({ metadata }) => metadata.namespace ?? [])])];
}

function unlessNotFound(error: unknown): undefined {
  if (!isApiError(error, "NotFound")) throw error;
}

function refuseMain(): never {
  throw new InputError(
    `${MAIN} serves no API at API_PORT; add \`new ApiServer(apis, { ...listenOn(process.env.API_PORT), ...tls })\` beside its WebhookServer`,
  );
}
