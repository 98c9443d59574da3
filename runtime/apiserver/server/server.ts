import { InformerCache } from "../../cache/informer-cache.js";
import type { Connection } from "../../client/connection.js";
import type { RunContext, Runnable } from "../../controller/runnable.js";
import {
  HttpsServer,
  type Service,
  SERVING_OPTIONS,
  type ServingOptions,
} from "../../serving/https-server.js";
import { messageOf } from "../../util/errors.js";
import { createLogger } from "../../util/logger.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import type { Api } from "../api.js";
import { type Apis, checkApis, storesInNamespaces } from "../served/apis.js";
import { API_PORT } from "../served/manifests.js";
import { Doorkeeper } from "./access.js";
import { apiOf } from "./api.js";
import { FrontProxy } from "./front-proxy.js";
import { type ApiLimits, type Limits, limitsOf } from "./limits.js";
import { createMeter } from "./metrics.js";
import { NamespaceGuard } from "./namespaces.js";
import { Responder } from "./responder.js";

/** Options of an `ApiServer`. */
export interface ApiServerOptions extends ServingOptions, ApiLimits {
  /** How it reaches the main apiserver, to check callers and namespaces. Its Manager's by default. */
  readonly connection?: Connection | undefined;
}

const OPTIONS: OptionNames<ApiServerOptions> = {
  ...SERVING_OPTIONS,
  connection: true,
  maxBodyBytes: true,
  maxRequests: true,
  maxWatches: true,
  requestTimeoutMs: true,
  slowReaderTimeoutMs: true,
};

const SORT = { owner: "ApiServer", title: "API server", serves: "APIs", defaultPort: API_PORT };

/** Serves an extension API over HTTPS. Run it alone, or add it to a Manager, which runs it on every replica. */
export class ApiServer implements Runnable {
  readonly name = "apis";
  readonly early = true;
  readonly #apis: Apis;
  readonly #limits: Limits;
  readonly #connection: Connection | undefined;
  readonly #server: HttpsServer;

  constructor(apis: Apis, options: ApiServerOptions) {
    checkApis("An ApiServer", apis);
    checkOptions("ApiServer", options, OPTIONS);
    this.#server = new HttpsServer(SORT, options);
    this.#apis = apis;
    this.#limits = limitsOf(options);
    this.#connection = options.connection;
    options.certificate?.addApis?.(apis);
  }

  /** Whether it is serving, and has not been told to stop. */
  isReady(): boolean {
    return this.#server.isReady;
  }

  /** Gives the port once `run` has opened it, or rejects with why it did not. */
  listening(): Promise<number> {
    return this.#server.listening;
  }

  /** Serves until `signal` aborts, then ends the watches and finishes the other requests. A server runs once. */
  async run(signal: AbortSignal, context: Partial<RunContext> = {}): Promise<void> {
    const connection = this.#connection ?? context.connection;
    const { logger = connection?.logger ?? createLogger(), registry } = context;
    // Its informers outlast `signal`, for the requests that are still served after it.
    const stopping = new AbortController();
    let caching: Promise<void> | undefined;
    let guard: NamespaceGuard | undefined;

    const prepare = async (): Promise<Service> => {
      if (!connection) throw new TypeError("An ApiServer needs a Manager, or a `connection`");
      const cache = new InformerCache(connection);
      const proxy = new FrontProxy(cache, logger);
      if (storesInNamespaces(this.#apis))
        guard = new NamespaceGuard(cache, () => api, logger, stopping.signal);
      const api: Api = apiOf(this.#apis, this.#limits, guard, logger);
      caching = cache.start(stopping.signal);
      await cache.waitForCacheSync(signal).catch((cause: unknown) => {
        signal.throwIfAborted();
        const message = `The API server cannot start. Has it the roles of apiServiceManifests()? ${messageOf(cause)}`;
        throw new Error(message, { cause });
      });
      guard?.reportLeftovers();
      return new Responder({
        api,
        doorkeeper: new Doorkeeper(proxy, connection),
        limits: this.#limits,
        logger,
        meter: registry && (await createMeter(registry)),
        attach: (listener) => proxy.attach(listener),
      });
    };
    try {
      await this.#server.run(signal, { logger, registry }, prepare);
    } catch (error) {
      if (!signal.aborted || error !== signal.reason) throw error;
    } finally {
      stopping.abort();
      await Promise.all([caching, guard?.idle()]);
    }
  }
}
