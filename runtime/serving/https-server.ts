import type { IncomingMessage, ServerResponse } from "node:http";
import type { Registry } from "prom-client";
import { messageOf } from "../util/errors.js";
import type { Logger } from "../util/logger.js";
import type { OptionNames } from "../util/options.js";
import { sleep } from "../util/signals.js";
import { CertificateFiles, type CertificateSource, countReads } from "./certificates.js";
import { Listener, type ListenerOptions } from "./listener.js";

/** Where a server listens, and with which certificate. */
export interface ServingOptions {
  /** The folder of `tls.crt` and `tls.key`, which are read again when they change. */
  readonly certDir?: string | undefined;
  /** An `OwnCertificate` that its Manager keeps, in place of `certDir`. */
  readonly certificate?: CertificateSource | undefined;
  /** By default 9443 for webhooks, and 7443 for APIs. 0 takes any free port. */
  readonly port?: number | undefined;
  /** Every interface by default. */
  readonly host?: string | undefined;
  /**
   * How long to go on serving once told to stop, since a Service sends requests to a pod for a
   * moment after its deletion. 5 seconds in a pod, and none elsewhere.
   */
  readonly shutdownDelayMs?: number | undefined;
}

export const SERVING_OPTIONS: OptionNames<ServingOptions> = {
  certDir: true,
  certificate: true,
  port: true,
  host: true,
  shutdownDelayMs: true,
};

/** What tells one sort of server from another. */
export interface ServerSort {
  /** Its class, such as `WebhookServer`. */
  readonly owner: string;
  /** As logs call it, such as `webhook server`. */
  readonly title: string;
  /** What it serves, such as `webhooks`. */
  readonly serves: string;
  readonly defaultPort: number;
}

/** What answers a server's requests. */
export interface Service {
  /** Set once the server is told to stop. Readiness then fails, and each answer ends its connection. */
  draining: boolean;
  readonly listenerOptions?: ListenerOptions;
  /** It never rejects. */
  respond(request: IncomingMessage, response: ServerResponse): unknown;
  /** Called with the listener before that accepts a connection. */
  attach?(listener: Listener): void;
  /** Ends the answers that would otherwise go on for ever. */
  endStreams?(): void;
}

const SHUTDOWN_DELAY_IN_POD_MS = 5000;

/** One run of an HTTPS server: it opens, follows its certificate, drains and closes. */
export class HttpsServer {
  /** Gives the port once `run` has opened it, or rejects as `run` does. */
  readonly listening: Promise<number>;
  readonly #sort: ServerSort;
  readonly #options: ServingOptions & { readonly clientCaFile?: string | undefined };
  #settleListening: (port: Promise<number>) => void = () => {};
  #state: "new" | "started" | "ready" = "new";

  constructor(sort: ServerSort, options: ServingOptions & { clientCaFile?: string | undefined }) {
    const { certDir, certificate, clientCaFile, shutdownDelayMs: delay = 0 } = options;
    const article = /^[AEIOU]/.test(sort.owner) ? "An" : "A";
    if (!certDir === !certificate)
      throw new TypeError(
        `${article} ${sort.owner} needs a certDir or a certificate, and not both`,
      );
    if (certificate && clientCaFile !== undefined)
      throw new TypeError(`${article} ${sort.owner} with a clientCaFile needs a certDir`);
    if (!(delay >= 0)) throw new RangeError(`shutdownDelayMs must be 0 or more, not ${delay}`);
    this.#sort = sort;
    this.#options = options;
    this.listening = new Promise((resolve) => (this.#settleListening = resolve));
    // `run` reports the same failure, and nobody has to ask for this one.
    this.listening.catch(() => {});
  }

  /** Whether it is serving, and has not been told to stop. */
  get isReady(): boolean {
    return this.#state === "ready";
  }

  /** Serves what `prepare` gives until `signal` aborts, then finishes the requests in flight. */
  async run(
    signal: AbortSignal,
    { logger, registry }: { logger: Logger; registry: Registry | undefined },
    prepare: () => Promise<Service>,
  ): Promise<void> {
    const { owner, title, serves, defaultPort } = this.#sort;
    if (this.#state !== "new") throw new Error(`This ${owner} has already been run`);
    this.#state = "started";
    const {
      certDir = "",
      certificate,
      clientCaFile,
      port: wanted = defaultPort,
      host,
    } = this.#options;
    const source = certificate ?? new CertificateFiles(title, certDir, clientCaFile);

    const open = async (): Promise<{ service: Service; listener: Listener; port: number }> => {
      if (registry && source instanceof CertificateFiles) await countReads(registry, source);
      await source.read(signal);
      const service = await prepare();
      const respond = service.respond.bind(service);
      // Again, since preparing can take minutes.
      const listener = new Listener(await source.read(signal), respond, service.listenerOptions);
      service.attach?.(listener);
      const port = await listener.listen(wanted, host, logger).catch((cause: unknown) => {
        throw new Error(`The ${title} cannot listen: ${messageOf(cause)}`, { cause });
      });
      this.#state = "ready";
      logger.info({ port }, `Serving ${serves}`);
      return { service, listener, port };
    };
    const opening = open();
    this.#settleListening(opening.then(({ port }) => port));
    const opened = await opening.catch((error: unknown) => {
      if (!signal.aborted || error !== signal.reason) throw error;
    });
    if (!opened) return;
    const { service, listener } = opened;

    await source.follow((credentials) => listener.use(credentials), logger, signal);
    this.#state = "started";
    service.draining = true;
    await sleep(this.#options.shutdownDelayMs ?? defaultShutdownDelayMs());
    service.endStreams?.();
    await listener.close();
  }
}

function defaultShutdownDelayMs(): number {
  return process.env.KUBERNETES_SERVICE_HOST ? SHUTDOWN_DELAY_IN_POD_MS : 0;
}
