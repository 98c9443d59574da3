import { once } from "node:events";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { checkServerIdentity, connect as connectTls } from "node:tls";
import { LinkedAbort } from "../../util/signals.js";
import type { TlsMaterial } from "../config/credentials.js";
import type { Endpoint } from "../config/profile.js";
import { type Address, addressOf, proxyFor } from "./address.js";

/** For the proxy, TCP and TLS together. */
const DIAL_TIMEOUT_MS = 10_000;

/** HTTP/1.1 has no ping. After this silence the kernel probes ten times, a second apart. */
const KEEPALIVE_MS = 4000;

/** Opens sockets to one server, through its proxy and TLS. */
export class Dialer {
  readonly url: URL;
  readonly address: Address;
  readonly secure: boolean;
  readonly #endpoint: Endpoint;
  readonly #proxy: URL | undefined;
  readonly #signal: AbortSignal;

  constructor(endpoint: Endpoint, signal: AbortSignal) {
    const url = URL.parse(endpoint.server);
    if (!url || !/^https?:$/.test(url.protocol)) {
      throw new Error(
        `The cluster's server must be an http or https URL, not "${endpoint.server}"`,
      );
    }
    if (endpoint.ca && endpoint.insecureSkipTlsVerify) {
      throw new Error(
        "The cluster has both a certificate authority and insecure-skip-tls-verify: remove one",
      );
    }
    this.url = url;
    this.address = addressOf(url);
    this.secure = url.protocol === "https:";
    this.#endpoint = endpoint;
    this.#proxy = proxyFor(url, endpoint.proxyUrl, process.env);
    this.#signal = signal;
  }

  /** Resolves with a socket that is ready for one of `protocols`. */
  async dial(tls: TlsMaterial, protocols: string[]): Promise<Socket> {
    const deadline = new LinkedAbort(this.#signal).abortAfter(
      DIAL_TIMEOUT_MS,
      `no connection within ${DIAL_TIMEOUT_MS} ms`,
    );
    const { signal } = deadline;
    let socket: Socket | undefined;
    try {
      if (this.#proxy)
        socket = await (await import("./proxy.js")).tunnel(this.#proxy, this.address, signal);
      else await once((socket = connectTcp(this.address)), "connect", { signal });
      socket.setNoDelay(true).setKeepAlive(true, KEEPALIVE_MS);
      if (this.secure)
        await once((socket = this.#encrypt(socket, tls, protocols)), "secureConnect", { signal });
      return socket;
    } catch (error) {
      socket?.destroy();
      throw signal.aborted ? signal.reason : error;
    } finally {
      deadline.unlink();
    }
  }

  #encrypt(socket: Socket, tls: TlsMaterial, protocols: string[]): Socket {
    const name = this.#endpoint.tlsServerName || this.address.host;
    return connectTls({
      ...tls,
      socket,
      ALPNProtocols: protocols,
      servername: isIP(name) ? "" : name,
      checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
      // Given outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot switch it off.
      rejectUnauthorized: !this.#endpoint.insecureSkipTlsVerify,
    });
  }
}
