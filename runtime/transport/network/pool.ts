import type { OutgoingHttpHeaders } from "node:http";
import type { TLSSocket } from "node:tls";
import { importCommonJs } from "../../util/commonjs.js";
import type { TlsMaterial } from "../config/credentials.js";
import type { HttpRequest, HttpResponse, Upgrade } from "../transport.js";
import type { Dialer } from "./dialer.js";
import { Http1Agent } from "./http1-agent.js";
import { Http2Session } from "./http2-session.js";

/** Something that can take a request now. */
export interface Carrier {
  send(request: HttpRequest, headers: OutgoingHttpHeaders): Promise<HttpResponse>;
}

/** The connections to one server. It adds an HTTP/2 session whenever the others are at the stream limit. */
export class Pool {
  readonly #dialer: Dialer;
  readonly #healthCheckMs: number;
  readonly #sessions = new Set<Http2Session>();
  readonly #agent: Http1Agent;
  #tls: TlsMaterial = {};
  #http2: boolean;
  #growing: Promise<void> | undefined;

  constructor(dialer: Dialer, healthCheckMs: number) {
    this.#dialer = dialer;
    this.#healthCheckMs = healthCheckMs;
    this.#agent = new Http1Agent(dialer);
    this.#http2 = dialer.secure;
  }

  /** Whether requests go over HTTP/2. */
  get multiplexes(): boolean {
    return this.#http2;
  }

  /** What opens WebSockets, on connections made with `tls`. */
  upgrader(tls: TlsMaterial, upgrade: Upgrade): Carrier {
    const route = { dialer: this.#dialer, agent: this.#agent, healthCheckMs: this.#healthCheckMs };
    return {
      send: async (request, headers) => {
        const { openWebSocket } = await importCommonJs(() => import("./web-socket.js"));
        this.#use(tls);
        return openWebSocket(request, headers, upgrade, route);
      },
    };
  }

  /** A connection made with `tls` that has room, if there is one. If not, `grow` and ask again. */
  carrier(tls: TlsMaterial): Carrier | undefined {
    this.#use(tls);
    if (!this.#http2) return this.#agent;
    for (const session of this.#sessions) if (session.hasRoom) return session;
    return undefined;
  }

  /** Opens one more connection, shared by everyone who asks meanwhile. */
  grow(): Promise<void> {
    return (this.#growing ??= this.#open().finally(() => (this.#growing = undefined)));
  }

  destroy(cause: Error): void {
    for (const session of this.#sessions) session.destroy(cause);
    this.#agent.destroy();
  }

  #use(tls: TlsMaterial): void {
    if (tls === this.#tls) return;
    this.#tls = tls;
    this.#agent.use(tls);
    for (const session of this.#sessions) session.retire();
  }

  async #open(): Promise<void> {
    const tls = this.#tls;
    const socket = await this.#dialer.dial(tls, ["h2", "http/1.1"]);
    this.#http2 = (socket as TLSSocket).alpnProtocol === "h2";
    if (!this.#http2 || tls !== this.#tls) return void socket.destroy();
    try {
      const session = new Http2Session(this.#dialer.url, socket, this.#healthCheckMs, () =>
        this.#sessions.delete(session),
      );
      this.#sessions.add(session);
      await session.ready;
    } catch (error) {
      // With no session to close it, it would keep the process alive.
      socket.destroy();
      throw error;
    }
    // Whoever asked may have given up by now.
    socket.unref();
  }
}
