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

/** An HTTPS server that closes without cutting a request short. */
export class Listener {
  readonly #server: Server;
  /** Node's own list lacks those still in their handshake, which would hold up `close`. */
  readonly #sockets = new Set<Socket>();
  #inFlight = 0;
  #onIdle: (() => void) | undefined;

  constructor(
    credentials: Credentials,
    respond: (request: IncomingMessage, response: ServerResponse) => void,
  ) {
    const options = {
      ...credentials,
      requestCert: credentials.ca !== undefined,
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

  /** Presents other credentials to new connections. */
  use(credentials: Credentials): void {
    this.#server.setSecureContext(credentials);
  }

  /** Stops accepting, waits for the requests in flight, and ends every connection. */
  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#onIdle = () => this.#sockets.forEach((socket) => socket.destroy());
    const cancel = startTimer(this.#inFlight > 0 ? REQUEST_TIMEOUT_MS : 0, this.#onIdle);
    await closed;
    cancel();
  }
}
