import * as http from "node:http";
import * as https from "node:https";
import type { Socket } from "node:net";
import { addressOf } from "./address.js";

/**
 * Starts an HTTP/1.1 request on a socket that is open to `peer`. The request names the peer and its
 * scheme too: a runtime that dials by itself would otherwise send it to localhost, unencrypted.
 */
export function requestOn(
  socket: Socket,
  peer: URL,
  options: http.RequestOptions,
): http.ClientRequest {
  const { request } = peer.protocol === "https:" ? https : http;
  return request({ ...options, ...addressOf(peer), createConnection: () => socket });
}
