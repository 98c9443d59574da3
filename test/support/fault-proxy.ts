import { connect as connectHttp2, constants, createSecureServer } from "node:http2";
import { connect as connectTcp, createServer } from "node:net";
import { base64, credentialFolder, listen } from "./loopback.js";

/**
 * Stands between a client and a control plane, on loopback. Its front is plain TCP, which can be
 * reset or made a black hole; behind that it speaks HTTP/2, and can answer or alter any request.
 * The client's bearer token is passed on, so `kubeconfig()` defaults to the administrator's.
 */
export async function startFaultProxy(plane) {
  const folder = credentialFolder();
  let upstream;
  let silent = false;

  function forward(stream, headers, request) {
    if (!upstream || upstream.closed || upstream.destroyed) {
      upstream = connectHttp2(plane.url, { ca: plane.ca.cert }).on("error", () => {});
    }
    const { ":authority": _authority, ...rest } = headers;
    const outgoing = upstream.request(rest, { endStream: headers[":method"] === "GET" });
    const { session } = stream;
    if (headers[":method"] !== "GET") stream.pipe(outgoing);
    stream.on("close", () => outgoing.close(constants.NGHTTP2_CANCEL));
    outgoing.on("error", () => {});
    outgoing.on("response", (answer) => stream.destroyed || stream.respond(answer));
    let written = Promise.resolve();
    outgoing.on("data", (chunk) => {
      const write = (bytes) =>
        new Promise((resolve) => (stream.writable ? stream.write(bytes, resolve) : resolve()));
      const relay = proxy.relay ?? ((bytes) => write(bytes));
      written = written.then(() => relay(chunk, { request, write, end: () => stream.end() }));
    });
    outgoing.on("close", async () => {
      await written;
      // A server that died is passed on as a connection that died.
      if (!outgoing.rstCode) stream.end();
      else if (!stream.destroyed) session.destroy();
    });
  }

  const back = createSecureServer({
    ...(await plane.ca.issueServer()),
    settings: { maxConcurrentStreams: 250 },
  });
  back.on("stream", (stream, received) => {
    const headers = { ...received };
    const url = new URL(headers[":path"], plane.url);
    const request = {
      at: performance.now(),
      method: headers[":method"],
      path: url.pathname,
      query: url.searchParams,
      headers,
    };
    proxy.requests.push(request);
    stream.on("error", () => {});
    const answer = proxy.intercept?.(request);
    if (!answer) return forward(stream, headers, request);
    stream.respond({
      ":status": answer.status,
      "content-type": "application/json",
      ...answer.headers,
    });
    stream.end(`${JSON.stringify(answer.body)}\n`);
  });
  const inner = await listen(back);

  const front = await listen(
    createServer({ noDelay: true }, (client) => {
      const server = connectTcp({ host: "127.0.0.1", port: inner.port, noDelay: true }).on(
        "error",
        () => {},
      );
      // Bytes that a black hole swallowed leave the connection useless, even after it is lifted.
      client.dead = silent;
      client.on("data", (bytes) => client.dead || server.write(bytes));
      server.on("data", (bytes) => client.dead || client.write(bytes));
      client.on("close", () => server.destroy());
      server.on("close", () => client.dead || client.destroy());
    }),
  );

  const proxy = {
    url: `https://127.0.0.1:${front.port}`,
    /** Every request that got as far as HTTP. */
    requests: [],
    /** How many TCP connections were made. */
    dials: front.accepted,
    /** `(request) => { status, headers, body }` answers in the server's place. It may also edit `request.headers`. */
    intercept: undefined,
    /** `(chunk, { request, write, end }) => Promise` passes on a chunk of a response as it likes. */
    relay: undefined,
    /** Resets every connection. */
    reset: () => front.sockets.forEach((socket) => socket.resetAndDestroy()),
    /** Swallows the traffic of all connections, old and new, until `heal`. */
    blackHole() {
      silent = true;
      for (const socket of front.sockets) socket.dead = true;
    },
    /** Lifts every fault, for new connections and requests. */
    heal() {
      silent = false;
      proxy.intercept = proxy.relay = undefined;
    },
    /** The path of a kubeconfig that goes through the proxy. */
    kubeconfig: (user = { token: plane.token }) =>
      folder.kubeconfig(
        { server: proxy.url, "certificate-authority-data": base64(plane.ca.cert) },
        user,
      ),
    folder,
    close() {
      front.close();
      inner.close();
      upstream?.destroy();
      folder.remove();
    },
  };
  return proxy;
}

/** A failure as the apiserver words it. */
export const failure = (code, reason, more = {}) => ({
  kind: "Status",
  apiVersion: "v1",
  status: "Failure",
  code,
  reason,
  message: `injected ${reason}`,
  ...more,
});
