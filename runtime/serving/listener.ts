import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { Logger } from "../util/logger.js";
import { startTimer } from "../util/signals.js";
import type { Credentials } from "./certificates.js";

/** The longest that an apiserver waits for a webhook. */
export const REQUEST_TIMEOUT_MS = 30_000;

/** Longer than the apiserver's 90 s, so that a connection never closes just as it is reused. */
const IDLE_TIMEOUT_MS = 120_000;

/** How a `Listener` differs from that of webhooks. */
export interface ListenerOptions {
  /** Asks each client for a certificate, and leaves it to `respond` to see whether that was good. */
  readonly asksForCertificate?: boolean;
  readonly maxHeaderSize?: number;
}

/** An HTTPS server that closes without cutting a request short. */
export class Listener {
  readonly #server: Server;
  /** Node's own list lacks those still in their handshake, which would hold up `close`. */
  readonly #sockets = new Set<Socket>();
  #credentials: Credentials;
  #inFlight = 0;
  #onIdle: (() => void) | undefined;

  constructor(
    credentials: Credentials,
    respond: (request: IncomingMessage, response: ServerResponse) => void,
    { asksForCertificate = false, ...limits }: ListenerOptions = {},
  ) {
    this.#credentials = credentials;
    const options = {
      ...credentials,
      ...limits,
      requestCert: asksForCertificate || credentials.ca !== undefined,
      rejectUnauthorized: !asksForCertificate,
      handshakeTimeout: REQUEST_TIMEOUT_MS,
      requestTimeout: REQUEST_TIMEOUT_MS,
      connectionsCheckingInterval: 1000,
      keepAliveTimeout: IDLE_TIMEOUT_MS,
    };
    const finished = (): void => {
      if (--this.#inFlight === 0) this.#onIdle?.();
    };
    this.#server = createServer(options, (request, response) => {
      this.#inFlight++;
      response.on("close", finished);
      respond(request, response);
    });
    // Their size is limited. Past a count, Node would drop the rest in silence, a user's groups among them.
    this.#server.maxHeadersCount = 0;
    // A bad signature leaves an error in OpenSSL, for which Node would reset the connection. This clears it.
    if (asksForCertificate)
      this.#server.on("secureConnection", (each) => each.getPeerCertificate());
    this.#server.on("connection", (socket: Socket) => {
      this.#sockets.add(socket);
      socket.on("close", () => this.#sockets.delete(socket));
    });
  }

  /** Starts accepting connections, and gives the port. */
  async listen(port: number, host: string | undefined, logger: Logger): Promise<number> {
    await once(this.#server.listen(port, host), "listening");
    this.#server.on("error", (err) => logger.error({ err }, "Could not accept a connection"));
    this.#server.on("tlsClientError", (err) => logger.debug({ err }, "A TLS handshake failed"));
    return (this.#server.address() as AddressInfo).port;
  }

  /** Changes what new connections are shown, or checked against. Earlier sessions cannot be resumed. */
  use(changes: Partial<Credentials>): void {
    this.#credentials = { ...this.#credentials, ...changes };
    this.#server.setSecureContext(this.#credentials);
  }

  /** Ends every connection at once. */
  dropConnections(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Stops accepting, waits for the requests in flight, and ends every connection. */
  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#onIdle = () => this.dropConnections();
    const cancel = startTimer(this.#inFlight > 0 ? REQUEST_TIMEOUT_MS : 0, this.#onIdle);
    await closed;
    cancel();
  }
}
