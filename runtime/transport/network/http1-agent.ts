import type { ClientRequestArgs, OutgoingHttpHeaders } from "node:http";
import type { Duplex } from "node:stream";
import type { TlsMaterial } from "../config/credentials.js";
import type { HttpRequest, HttpResponse } from "../transport.js";
import type { Dialer } from "./dialer.js";
import { Exchange } from "./exchange.js";

// Importing node:http touches its WebSocket exports, which loads all of undici.
const { Agent, request: httpRequest } = process.getBuiltinModule("node:http");

/** Under the 5 s after which many servers drop an idle socket, perhaps just as a write is sent on it. */
const IDLE_MS = 4000;

/** HTTP/1.1 connections, for servers and proxies that lack HTTP/2 and for WebSockets. */
export class Http1Agent extends Agent {
  /**
   * The dialer adds TLS, so Node needs only that requests name the same scheme. A runtime that
   * ignores agents goes by that scheme, and so never sends credentials unencrypted.
   */
  readonly protocol: string;
  readonly #dialer: Dialer;
  readonly #open = new Set<Duplex>();
  #tls: TlsMaterial = {};
  #rotations = 0;

  constructor(dialer: Dialer) {
    super({ keepAlive: true, keepAliveMsecs: IDLE_MS, timeout: IDLE_MS, maxFreeSockets: 64 });
    this.protocol = dialer.url.protocol;
    this.#dialer = dialer;
  }

  /** Makes later requests use connections made with `tls`. */
  use(tls: TlsMaterial): void {
    this.#tls = tls;
    this.#rotations++;
  }

  /** An `Agent` reuses the sockets that have the same name. */
  override getName(): string {
    return String(this.#rotations);
  }

  override createConnection(
    _options: ClientRequestArgs,
    done?: (error: Error | null, socket: Duplex) => void,
  ): undefined {
    this.#dialer.dial(this.#tls, ["http/1.1"]).then(
      (socket) => {
        this.#open.add(socket.once("close", () => this.#open.delete(socket)));
        done?.(null, socket);
      },
      (error: Error) => (done as (error: Error) => void)(error),
    );
  }

  send(request: HttpRequest, headers: OutgoingHttpHeaders): Promise<HttpResponse> {
    const { method, path, body } = request;
    headers.host = this.#dialer.url.host;
    const { host, port } = this.#dialer.address;
    const { protocol } = this;
    const outgoing = httpRequest({ protocol, host, port, agent: this, method, path, headers });
    const exchange = new Exchange(request, () => outgoing.destroy());
    outgoing.on("error", (error) => exchange.break(error, Boolean(outgoing.socket)));
    outgoing.on("response", (incoming) => exchange.follow(incoming));
    outgoing.end(body);
    return exchange.response;
  }

  /** Closes every socket, upgraded ones too, which an `Agent` forgets. */
  override destroy(): void {
    for (const socket of this.#open) socket.destroy();
  }
}
