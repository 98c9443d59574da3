import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { unescape } from "node:querystring";
import { abortable } from "../../util/signals.js";
import { type Address, addressOf, authorityOf, loginHeader } from "./address.js";

/** Opens a TCP tunnel through a SOCKS5 proxy. */
export async function socksTunnel(
  proxy: URL,
  target: Address,
  signal: AbortSignal,
): Promise<Socket> {
  const { SocksClient } = await import("socks");
  const login = { userId: unescape(proxy.username), password: unescape(proxy.password) };
  const connecting = SocksClient.createConnection({
    command: "connect",
    proxy: { ...addressOf(proxy), type: 5, ...login },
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

/** Turns a socket to an HTTP or HTTPS proxy into a TCP tunnel. */
export async function httpTunnel(
  socket: Socket,
  proxy: URL,
  target: Address,
  signal: AbortSignal,
): Promise<Socket> {
  const path = authorityOf(target);
  const request = httpRequest({
    method: "CONNECT",
    path,
    headers: { host: path, ...loginHeader("proxy-authorization", proxy) },
    createConnection: () => socket,
    signal,
  });
  const [{ statusCode }] = (await once(request.end(), "connect")) as [IncomingMessage];
  if (statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`the proxy ${proxy.host} answered ${statusCode}`);
}
