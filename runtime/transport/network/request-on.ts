import type { ClientRequest, RequestOptions } from "node:http";
import type { Socket } from "node:net";
import { addressOf } from "./address.js";

/**
 * Starts an HTTP/1.1 request on a socket that is open to `peer`. The request names the peer and its
 * scheme too: a runtime that dials by itself would otherwise send it to localhost, unencrypted.
 */
export function requestOn(socket: Socket, peer: URL, options: RequestOptions): ClientRequest {
  // An import of node:http would load fetch and WebSocket too, which take megabytes.
  const { request } = process.getBuiltinModule(
    peer.protocol === "https:" ? "node:https" : "node:http",
  ) as typeof import("node:http");
  return request({ ...options, ...addressOf(peer), createConnection: () => socket });
}
