import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { type Address, authorityOf, loginHeader } from "./address.js";
import { requestOn } from "./request-on.js";

/** Turns a socket to an HTTP or HTTPS proxy into a TCP tunnel. */
export async function httpTunnel(
  socket: Socket,
  proxy: URL,
  target: Address,
  signal: AbortSignal,
): Promise<Socket> {
  const path = authorityOf(target);
  const request = requestOn(socket, proxy, {
    method: "CONNECT",
    path,
    headers: { host: path, ...loginHeader("proxy-authorization", proxy) },
    signal,
  });
  const [{ statusCode }] = (await once(request.end(), "connect")) as [IncomingMessage];
  if (statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`the proxy ${proxy.host} answered ${statusCode}`);
}
