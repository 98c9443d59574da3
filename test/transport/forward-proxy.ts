import { createServer as createHttp, request as httpRequest } from "node:http";
import { createServer as createHttps } from "node:https";
import { connect } from "node:net";
import { listen } from "../support/loopback.js";

/** A proxy that takes every host for 127.0.0.1, so that tests can use names which never resolve. */
export async function startProxy(tls) {
  const asked = [];
  const server = tls ? createHttps({ cert: tls.chain, key: tls.key }) : createHttp();
  server.on("connect", ({ url }, client) => {
    asked.push(`CONNECT ${url}`);
    const target = connect(Number(url.split(":").at(-1)), "127.0.0.1", () =>
      client.write("HTTP/1.1 200 OK\r\n\r\n"),
    );
    target.on("error", () => client.destroy());
    client.on("error", () => {}).on("close", () => target.destroy());
    client.pipe(target).pipe(client);
  });
  server.on("request", (request, response) => {
    const { method, url, headers } = request;
    asked.push(`${method} ${url}`);
    const { port, pathname, search } = new URL(url);
    const path = pathname + search;
    request.pipe(
      httpRequest({ host: "127.0.0.1", port, path, method, headers, agent: false }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      ),
    );
  });
  const listener = await listen(server);
  return { ...listener, asked, url: `${tls ? "https" : "http"}://127.0.0.1:${listener.port}` };
}

/** The environment of a machine with no proxy. */
export const NO_PROXIES = Object.fromEntries(
  ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"].flatMap((name) => [
    [name, ""],
    [name.toLowerCase(), ""],
  ]),
);
