import type { Socket } from "node:net";
import { unescape } from "node:querystring";
import { SocksClient } from "socks";
import { abortable } from "../../util/signals.js";
import { type Address, addressOf } from "./address.js";

/** Opens a TCP tunnel through a SOCKS5 proxy. */
export async function socksTunnel(
  proxy: URL,
  target: Address,
  signal: AbortSignal,
): Promise<Socket> {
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
