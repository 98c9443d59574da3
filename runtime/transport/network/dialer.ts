import { once } from "node:events";
import { connect as connectTcp, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { importCommonJs } from "../../util/commonjs.js";
import { codeOf } from "../../util/errors.js";
import { LinkedAbort } from "../../util/signals.js";
import type { TlsMaterial } from "../config/credentials.js";
import type { Endpoint } from "../config/profile.js";
import { type Address, addressOf, proxyFor } from "./address.js";
import { nameMismatch, type Peer, tlsOptions, withoutNamesakes } from "./trust.js";

/** For the proxy, TCP and TLS together. */
const DIAL_TIMEOUT_MS = 10_000;

/** HTTP/1.1 has no ping. After this silence the kernel probes ten times, a second apart. */
const KEEPALIVE_MS = 4000;

/** Opens sockets to one server, through its proxy and TLS. */
export class Dialer {
  readonly url: URL;
  readonly address: Address;
  readonly secure: boolean;
  readonly proxy: URL | undefined;
  readonly #endpoint: Endpoint;
  readonly #signal: AbortSignal;

  constructor(endpoint: Endpoint, signal: AbortSignal) {
    const url = URL.parse(endpoint.server);
    // The text is left out of the message because it may hold a password.
    if (!url || !/^https?:$/.test(url.protocol))
      throw new Error("The cluster's server must be a valid http or https URL");
    if (endpoint.ca && endpoint.insecureSkipTlsVerify) {
      throw new Error(
        "The cluster has both a certificate authority and insecure-skip-tls-verify: remove one",
      );
    }
    this.url = url;
    this.address = addressOf(url);
    this.secure = url.protocol === "https:";
    this.proxy = proxyFor(url, endpoint.proxyUrl, process.env);
    this.#endpoint = endpoint;
    this.#signal = signal;
  }

  /** Resolves with a socket to the server that is ready for one of `protocols`. */
  async dial(tls: TlsMaterial, protocols: string[]): Promise<Socket> {
    let untried: TlsMaterial[] | undefined;
    for (let material: TlsMaterial | undefined = tls; ;) {
      try {
        return await this.#dial(material, protocols);
      } catch (error) {
        if (codeOf(error) !== "CERT_SIGNATURE_FAILURE") throw error;
        material = (untried ??= withoutNamesakes(tls)).pop();
        if (!material) throw error;
      }
    }
  }

  /** Resolves with a socket to an HTTP or HTTPS proxy itself. */
  dialProxy(proxy: URL, tls: TlsMaterial): Promise<Socket> {
    return this.#inTime(async (signal) => {
      const address = addressOf(proxy);
      const socket = await ready(connectTcp(address), "connect", signal);
      if (proxy.protocol !== "https:") return socket;
      const insecure = this.#endpoint.insecureSkipTlsVerify;
      const peer = { name: address.host, insecure, isProxy: true };
      return encrypt(socket, tls, peer, ["http/1.1"], signal);
    });
  }

  #dial(tls: TlsMaterial, protocols: string[]): Promise<Socket> {
    return this.#inTime(async (signal) => {
      const socket = await this.#reach(tls, signal);
      socket.setNoDelay(true).setKeepAlive(true, KEEPALIVE_MS);
      if (!this.secure) return socket;
      const { tlsServerName, insecureSkipTlsVerify: insecure } = this.#endpoint;
      const peer = { name: tlsServerName || this.address.host, insecure };
      return encrypt(socket, tls, peer, protocols, signal);
    });
  }

  async #reach(tls: TlsMaterial, signal: AbortSignal): Promise<Socket> {
    const { proxy, address } = this;
    if (!proxy) return ready(connectTcp(address), "connect", signal);
    if (proxy.protocol.startsWith("socks")) {
      const { socksTunnel } = await importCommonJs(() => import("./socks-proxy.js"));
      return socksTunnel(proxy, address, signal);
    }
    const { httpTunnel } = await import("./http-proxy.js");
    return httpTunnel(await this.dialProxy(proxy, tls), proxy, address, signal);
  }

  async #inTime(open: (signal: AbortSignal) => Promise<Socket>): Promise<Socket> {
    const deadline = new LinkedAbort(this.#signal).abortAfter(
      DIAL_TIMEOUT_MS,
      `no connection within ${DIAL_TIMEOUT_MS} ms`,
    );
    try {
      return await open(deadline.signal);
    } catch (error) {
      throw deadline.signal.aborted ? deadline.signal.reason : error;
    } finally {
      deadline.unlink();
    }
  }
}

async function encrypt(
  socket: Socket,
  tls: TlsMaterial,
  peer: Peer,
  protocols: string[],
  signal: AbortSignal,
): Promise<Socket> {
  // The socket may break while the roots are read, and nothing else listens to it yet.
  socket.on("error", () => {});
  try {
    const options = await tlsOptions(tls, peer);
    if (socket.destroyed) throw socket.errored ?? new Error("the connection was closed");
    const secure = connectTls({ ...options, socket, ALPNProtocols: protocols });
    await ready(secure, "secureConnect", signal);
    // Not every runtime calls `checkServerIdentity` for a socket that it did not open itself.
    const mismatch = nameMismatch(secure.getPeerCertificate(), peer);
    if (!mismatch) return secure;
    secure.destroy();
    throw mismatch;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

async function ready(socket: Socket, event: string, signal: AbortSignal): Promise<Socket> {
  try {
    await once(socket, event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
