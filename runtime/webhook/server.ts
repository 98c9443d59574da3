import type { RunContext, Runnable } from "../controller/runnable.js";
import { messageOf } from "../util/errors.js";
import { createLogger } from "../util/logger.js";
import { checkOptions, type OptionNames } from "../util/options.js";
import { sleep } from "../util/signals.js";
import { CertificateFiles } from "./certificates.js";
import { Listener } from "./listener.js";
import { createMeter } from "./metrics.js";
import { type BodyLimits, Responder } from "./responder.js";
import type { Webhooks } from "./webhooks.js";

/** Options of a `WebhookServer`. */
export interface WebhookServerOptions extends BodyLimits {
  /** The folder of `tls.crt` and `tls.key`, which are read again when they change. */
  readonly certDir: string;
  /** 9443 by default. 0 takes any free port. */
  readonly port?: number | undefined;
  /** Every interface by default. */
  readonly host?: string | undefined;
  /** Accept only clients with a certificate from an authority in this file. */
  readonly clientCaFile?: string | undefined;
  /**
   * How long to go on serving once told to stop, since a Service sends requests to a pod for a
   * moment after its deletion. 5 seconds in a pod, and none elsewhere.
   */
  readonly shutdownDelayMs?: number | undefined;
}

const OPTIONS: OptionNames<WebhookServerOptions> = {
  certDir: true,
  port: true,
  host: true,
  clientCaFile: true,
  shutdownDelayMs: true,
  maxAdmissionBytes: true,
  maxConversionBytes: true,
};

const DEFAULT_PORT = 9443;
const SHUTDOWN_DELAY_IN_POD_MS = 5000;

/** Serves webhooks over HTTPS. Run it alone, or add it to a Manager, which runs it on every replica. */
export class WebhookServer implements Runnable {
  readonly name = "webhooks";
  readonly early = true;
  readonly #webhooks: Webhooks;
  readonly #options: WebhookServerOptions;
  readonly #listening: Promise<number>;
  #settleListening: (port: Promise<number>) => void = () => {};
  #state: "new" | "started" | "ready" = "new";

  constructor(webhooks: Webhooks, options: WebhookServerOptions) {
    checkOptions("WebhookServer", options, OPTIONS);
    if (!options.certDir) throw new TypeError("A WebhookServer needs a certDir");
    for (const option of ["maxAdmissionBytes", "maxConversionBytes", "shutdownDelayMs"] as const) {
      const value = options[option] ?? 0;
      if (!(value >= 0)) throw new RangeError(`${option} must be 0 or more, not ${value}`);
    }
    this.#webhooks = webhooks;
    this.#options = options;
    this.#listening = new Promise((resolve) => (this.#settleListening = resolve));
    // `run` reports the same failure, and nobody has to ask for this one.
    this.#listening.catch(() => {});
  }

  /** Whether it is serving, and has not been told to stop. */
  isReady(): boolean {
    return this.#state === "ready";
  }

  /** Gives the port once `run` has opened it, or rejects as `run` does. */
  listening(): Promise<number> {
    return this.#listening;
  }

  /** Serves until `signal` aborts, then finishes the requests in flight. A server runs once. */
  async run(signal: AbortSignal, context: Partial<RunContext> = {}): Promise<void> {
    if (this.#state !== "new") throw new Error("This WebhookServer has already been run");
    this.#state = "started";
    const { logger = createLogger(), registry } = context;
    const { certDir, clientCaFile, shutdownDelayMs = defaultShutdownDelayMs() } = this.#options;
    const files = new CertificateFiles(certDir, clientCaFile);

    const opening = this.#open(files, { logger, registry });
    this.#settleListening(opening.then(({ port }) => port));
    const { listener, responder } = await opening;

    await files.follow((credentials) => listener.use(credentials), logger, signal);
    this.#state = "started";
    responder.draining = true;
    await sleep(shutdownDelayMs);
    await listener.close();
  }

  async #open(
    files: CertificateFiles,
    { logger, registry }: RunContext,
  ): Promise<{ listener: Listener; responder: Responder; port: number }> {
    const { port: wanted = DEFAULT_PORT, host } = this.#options;
    const { hooks } = this.#webhooks;
    const meter = registry && (await createMeter(registry, hooks.keys(), files));
    const responder = new Responder(hooks, this.#options, logger, meter);
    const listener = new Listener(await files.read(), responder.respond.bind(responder));
    const port = await listener.listen(wanted, host, logger).catch((cause: unknown) => {
      throw new Error(`The webhook server cannot listen: ${messageOf(cause)}`, { cause });
    });
    this.#state = "ready";
    logger.info({ port }, "Serving webhooks");
    return { listener, responder, port };
  }
}

function defaultShutdownDelayMs(): number {
  return process.env.KUBERNETES_SERVICE_HOST ? SHUTDOWN_DELAY_IN_POD_MS : 0;
}
