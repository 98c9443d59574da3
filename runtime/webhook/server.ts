import type { RunContext, Runnable } from "../controller/runnable.js";
import { HttpsServer, SERVING_OPTIONS, type ServingOptions } from "../serving/https-server.js";
import { createLogger } from "../util/logger.js";
import { checkOptions, type OptionNames } from "../util/options.js";
import { createMeter } from "./metrics.js";
import { type BodyLimits, Responder } from "./responder.js";
import type { Webhooks } from "./webhooks.js";

/** Options of a `WebhookServer`. */
export interface WebhookServerOptions extends ServingOptions, BodyLimits {
  /** Accept only clients with a certificate from an authority in this file. */
  readonly clientCaFile?: string | undefined;
}

const OPTIONS: OptionNames<WebhookServerOptions> = {
  ...SERVING_OPTIONS,
  clientCaFile: true,
  maxAdmissionBytes: true,
  maxConversionBytes: true,
};

const SORT = {
  owner: "WebhookServer",
  title: "webhook server",
  serves: "webhooks",
  defaultPort: 9443,
};

/** Serves webhooks over HTTPS. Run it alone, or add it to a Manager, which runs it on every replica. */
export class WebhookServer implements Runnable {
  readonly name = "webhooks";
  readonly early = true;
  readonly #webhooks: Webhooks;
  readonly #limits: BodyLimits;
  readonly #server: HttpsServer;

  constructor(webhooks: Webhooks, options: WebhookServerOptions) {
    checkOptions("WebhookServer", options, OPTIONS);
    this.#server = new HttpsServer(SORT, options);
    for (const option of ["maxAdmissionBytes", "maxConversionBytes"] as const) {
      const value = options[option] ?? 0;
      if (!(value >= 0)) throw new RangeError(`${option} must be 0 or more, not ${value}`);
    }
    this.#webhooks = webhooks;
    this.#limits = options;
  }

  /** Whether it is serving, and has not been told to stop. */
  isReady(): boolean {
    return this.#server.isReady;
  }

  /** Gives the port once `run` has opened it, or rejects as `run` does. */
  listening(): Promise<number> {
    return this.#server.listening;
  }

  /** Serves until `signal` aborts, then finishes the requests in flight. A server runs once. */
  run(signal: AbortSignal, context: Partial<RunContext> = {}): Promise<void> {
    const { logger = createLogger(), registry } = context;
    const { hooks } = this.#webhooks;
    return this.#server.run(signal, { logger, registry }, async () => {
      const meter = registry && (await createMeter(registry, hooks.keys()));
      return new Responder(hooks, this.#limits, logger, meter);
    });
  }
}
