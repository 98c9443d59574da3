import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import type { Socket } from "node:net";
import { abortable } from "../../util/signals.js";
import { type Address, addressOf, authorityOf } from "./address.js";

/** Opens a TCP tunnel through an HTTP, HTTPS or SOCKS5 proxy. */
export async function tunnel(proxy: URL, target: Address, signal: AbortSignal): Promise<Socket> {
  const userId = decodeURIComponent(proxy.username);
  const password = decodeURIComponent(proxy.password);
  if (proxy.protocol.startsWith("socks")) {
    const { SocksClient } = await import("socks");
    const connecting = SocksClient.createConnection({
      command: "connect",
      proxy: { ...addressOf(proxy), type: 5, userId, password },
      destination: target,
    }).then(
      ({ socket }) => (signal.aborted ? socket.destroy() : socket),
      (error: Error) => {
        // The library's error carries its options, and so the password.
        throw new Error(`the proxy ${proxy.host} failed: ${error.message}`);
      },
    );
    return abortable(connecting, signal);
  }
  const path = authorityOf(target);
  const basic = userId && {
    "proxy-authorization": `Basic ${Buffer.from(`${userId}:${password}`).toString("base64")}`,
  };
  const send = proxy.protocol === "https:" ? httpsRequest : httpRequest;
  const options = { ...addressOf(proxy), method: "CONNECT", path, agent: false, signal };
  // Without its own servername, TLS would check the proxy's certificate against the Host header.
  const servername = /^[\d.]+$|:/.test(options.host) ? "" : options.host;
  const request = send({ ...options, servername, headers: { host: path, ...basic } }).end();
  const [response, socket] = (await once(request, "connect")) as [IncomingMessage, Socket];
  if (response.statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`the proxy ${proxy.host} answered ${response.statusCode}`);
}
