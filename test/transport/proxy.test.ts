import { createServer as createHttp } from "node:http";
import { connect as connectTcp, createServer as createTcp } from "node:net";
import { inspect } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { proxyFor } from "../../runtime/transport/network/address.js";
import { base64, listen } from "../support/loopback.js";
import { get, PROTOCOLS, standIn } from "./stand-in.js";

describe("a proxy", () => {
  function join(client, port, greeting) {
    const target = connectTcp(port, "127.0.0.1", () => client.write(greeting)).on(
      "error",
      () => {},
    );
    client
      .on("close", () => target.destroy())
      .pipe(target)
      .pipe(client);
  }

  test.for(PROTOCOLS)("tunnels %s with CONNECT and a password", async (protocol) => {
    const server = await standIn(undefined, { protocol });
    const proxy = await listen(
      createHttp().on("connect", ({ url, headers }, client) => {
        const allowed =
          url === `127.0.0.1:${server.port}` &&
          headers["proxy-authorization"] === `Basic ${base64("me:p@ss")}`;
        return allowed
          ? join(client, server.port, "HTTP/1.1 200 OK\r\n\r\n")
          : client.end("HTTP/1.1 407 No\r\n\r\n");
      }),
    );
    onTestFinished(proxy.close);
    const through = async (password) =>
      (
        await server.open({
          cluster: { "proxy-url": `http://me:${password}@127.0.0.1:${proxy.port}` },
        })
      ).request(get);
    expect(await through("p%40ss")).toEqual({});
    const error = await through("hunter2").catch((each) => each);
    expect(error.message).toContain("answered 407");
    expect(inspect(error)).not.toContain("hunter2");
  });

  test("tunnels with SOCKS5", async () => {
    const server = await standIn();
    const proxy = await listen(
      createTcp((client) =>
        client.once("data", () => {
          client.write(Buffer.of(5, 0));
          client.once("data", (request) =>
            join(
              client,
              request.readUInt16BE(request.length - 2),
              Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0),
            ),
          );
        }),
      ),
    );
    onTestFinished(proxy.close);
    await (
      await server.open({ cluster: { "proxy-url": `socks5://127.0.0.1:${proxy.port}` } })
    ).request(get);
    expect([proxy.accepted(), server.requests.length]).toEqual([1, 1]);
  });

  test.for([
    ["https://api.example.com", "", true],
    ["http://api.example.com", "", false],
    ["https://127.0.0.1", "", false],
    ["https://api.example.com", "*", false],
    ["https://api.example.com", "other.org, example.com", false],
    ["https://api.example.com", ".example.com", false],
    ["https://api.example.com", "ample.com", true],
    ["https://api.example.com:6443", "api.example.com:443", true],
    ["https://192.0.2.9", "192.0.2.0/24", false],
    ["https://192.0.2.9", "192.0.3.0/24,2.9", true],
    ["https://[2001:db8::1]", "2001:db8::/32", false],
  ])("from HTTPS_PROXY, for %s with NO_PROXY=%j, is chosen: %s", ([server, no_proxy, chosen]) => {
    const proxy = proxyFor(new URL(server), undefined, {
      HTTPS_PROXY: "proxy.example.com:3128",
      no_proxy,
    });
    expect(proxy?.href).toBe(chosen ? "http://proxy.example.com:3128/" : undefined);
  });
});
