import type { OutgoingHttpHeaders } from "node:http";
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { WebSocket } from "ws";
import type { HttpRequest, HttpResponse, Upgrade } from "../transport.js";
import { authorityOf } from "./address.js";
import type { Dialer } from "./dialer.js";
import { Exchange } from "./exchange.js";
import type { Http1Agent } from "./http1-agent.js";

/** With the default health check, these make client-go's ping every 5 s and its limit of a minute. */
const PING_SHARE_OF_HEALTH_CHECK = 5 / 12;
const PINGS_UNTIL_DEAD = 12;

/** The way to the server. */
export interface Route {
  readonly dialer: Dialer;
  readonly agent: Http1Agent;
  readonly healthCheckMs: number;
}

/** Asks for a WebSocket. A refusal is an answer like any other, with its body. */
export function openWebSocket(
  request: HttpRequest,
  headers: OutgoingHttpHeaders,
  { protocols, onOpen }: Upgrade,
  { dialer, agent, healthCheckMs }: Route,
): Promise<HttpResponse> {
  request.signal?.throwIfAborted();
  const origin = `${dialer.secure ? "wss" : "ws"}://${authorityOf(dialer.address)}`;
  const socket = new WebSocket(origin + request.path, protocols, {
    agent,
    headers: { ...headers, host: dialer.url.host },
    perMessageDeflate: false,
  });
  const exchange = new Exchange(request, () => socket.terminate());
  socket.on("error", (error) => exchange.break(error, true));
  socket.once("unexpected-response", (_outgoing, incoming) => {
    exchange.follow(incoming);
    incoming.once("end", () => socket.terminate());
  });
  socket.once("upgrade", (incoming) =>
    socket.once("open", () => {
      keepAlive(socket, incoming.socket, healthCheckMs * PING_SHARE_OF_HEALTH_CHECK);
      onOpen(socket);
      exchange.respond(101, incoming.headers, Readable.from([]));
      exchange.end();
    }),
  );
  return exchange.response;
}

/** Pings, so that no load balancer takes the socket for idle, and fails it when the answers stop. */
function keepAlive(socket: WebSocket, wire: Socket, intervalMs: number): void {
  let { bytesRead, bytesWritten } = wire;
  let sent = 0;
  let answered = 0;
  let firstAfterData = 0;
  let unanswered = 0;
  socket.on("pong", (number) => (answered = Number(String(number))));
  const timer = setInterval(() => {
    sent++;
    if (wire.bytesWritten !== bytesWritten) firstAfterData = sent;
    // A ping waits behind input that the container has not read, and its answer behind our own pause.
    const isHeldUp = answered < firstAfterData || socket.isPaused;
    unanswered = isHeldUp || wire.bytesRead !== bytesRead ? 0 : unanswered + 1;
    if (unanswered >= PINGS_UNTIL_DEAD) {
      socket.emit("error", new Error(`the server has answered none of ${unanswered} pings`));
      return socket.terminate();
    }
    socket.ping(String(sent));
    ({ bytesRead, bytesWritten } = wire);
  }, intervalMs).unref();
  socket.once("close", () => clearInterval(timer));
}
