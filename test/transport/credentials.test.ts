import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createHttp } from "node:http";
import { connect as connectTcp, createServer as createTcp } from "node:net";
import { delimiter } from "node:path";
import { inspect } from "node:util";
import { KubeConfig } from "@kubernetes/client-node";
import { connect, Connection } from "kubeloom";
import { createCertificateAuthority } from "kubeloom/testing";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { inClusterProfile } from "../../runtime/transport/config/find-profile.js";
import { proxyFor } from "../../runtime/transport/network/address.js";
import { NetworkTransport } from "../../runtime/transport/network/network-transport.js";
import { base64, listen } from "../support/loopback.js";
import { ca, PROTOCOLS, refuse, standIn } from "./stand-in.js";

const get = { path: "/x" };
const tokensOf = ({ requests }) =>
  requests.map(({ headers }) => headers.authorization?.replace("Bearer ", ""));
const accepting = (isGood) => (request, response) =>
  isGood(request.headers.authorization) ? response.end("{}") : refuse(response, 401);

function skipAhead(ms) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms });
}

afterEach(() => (vi.useRealTimers(), vi.unstubAllEnvs()));

describe("kubeconfig", () => {
  test("in merged files the first to define a name wins, and paths follow their own file", async () => {
    const [server, other] = [await standIn(), await standIn()];
    other.folder.write("token", "from-second\n");
    const first = server.folder.write(
      "first",
      `\ufeffcurrent-context: a\r\nclusters: [{name: c, cluster: ${JSON.stringify(server.cluster)}}]\r\nusers: null\r\n`,
    );
    const second = other.folder.write(
      "second",
      `current-context: b
clusters: [{name: c, cluster: ${JSON.stringify(other.cluster)}}]
users: [{name: u, user: {tokenFile: token}}]
contexts: [{name: a, context: {cluster: c, user: u, namespace: ops}}, {name: b, context: {cluster: c}}]`,
    );
    const empty = server.folder.write("empty", "");
    vi.stubEnv("KUBECONFIG", [`${first}-missing`, empty, first, "", second].join(delimiter));
    await using connection = await connect();
    await using anonymous = await connect({ context: "b" });
    await connection.request(get);
    await anonymous.request(get);
    expect([connection.namespace, anonymous.namespace]).toEqual(["ops", "default"]);
    expect(tokensOf(server)).toEqual(["from-second", undefined]);
  });

  test("faults name the file and the fix, and quote no credential", async () => {
    const { folder, cluster } = await standIn();
    const good = folder.kubeconfig(cluster);
    await expect(connect({ kubeconfig: good, context: "prod" })).rejects.toThrow(
      `There is no context "prod" in kubeconfig ${good}. It has: test`,
    );
    await expect(connect({ kubeconfig: folder.write("none", "{}") })).rejects.toThrow(
      "no current-context",
    );
    vi.stubEnv("KUBECONFIG", `${good}-missing`);
    await expect(connect()).rejects.toThrow(`Cannot read kubeconfig ${good}-missing`);
    const error = await connect({
      kubeconfig: folder.write("bad", "users:\n- token: hunter2\n a: ["),
    }).catch((each) => each);
    expect(error.message).toMatch(/bad:3: not valid YAML/);
    expect(inspect(error)).not.toContain("hunter2");
  });

  const yaml = (server, user = "{token: t}") => `current-context: c
clusters:
- name: c
  cluster:
    server: ${server}
    insecure-skip-tls-verify: true
contexts: [{name: c, context: {cluster: c, user: u}}]
users:
- name: u
  user: ${user}
`;

  test.for(
    Object.entries({
      "UTF-16 and CRLF": (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le"),
      "a repeated key, whose last value counts": (text) => `current-context: old\n${text}`,
      "yes for true": (text) => text.replace("true", "yes"),
      "a merge key": (text) => text.replace("{token: t}", "{<<: {token: t}}"),
      "numbers where no text is due": (text) =>
        `${text}extensions: [{extension: {name: 1}}]\nother: 1`,
    }),
  )("is read as kubectl reads it, with %s", async ([, save]) => {
    const server = await standIn();
    const kubeconfig = server.folder.write("config", save(yaml(server.url)));
    await using connection = await connect({ kubeconfig });
    await connection.request(get);
    expect(tokensOf(server)).toEqual(["t"]);
  });

  test.for([
    ["{token: 0123456}", "config:10: users[0].user.token must be text; put it in quotes"],
    [
      "{exec: {command: a, args: [-p, 123456]}}",
      "config:10: users[0].user.exec.args[1] must be text",
    ],
    ["{password: *123456 }", "config:10: not valid YAML or JSON: unidentified alias"],
  ])("the user %s is refused, with its line and not its value", async ([user, message]) => {
    const { folder, url } = await standIn();
    const kubeconfig = folder.write("config", yaml(url, user));
    const error = await connect({ kubeconfig }).catch((each) => each);
    expect(error.message).toContain(message);
    expect(inspect(error)).not.toContain("123456");
  });

  test("a server without a scheme is reached over TLS if there is anything to protect", async () => {
    const server = await standIn();
    const cluster = { server: `127.0.0.1:${server.port}` };
    await (await server.open({ cluster })).request(get);
    const kubeconfig = server.folder.kubeconfig(cluster, { token: "t" });
    await using connection = await connect({ kubeconfig });
    await expect(connection.request(get)).rejects.toThrow("certificate");
  });

  test("credentials do not go over plain HTTP to another machine", async () => {
    const { folder } = await standIn();
    const kubeconfig = folder.kubeconfig({ server: "http://cluster.invalid" }, { token: "t" });
    await expect(connect({ kubeconfig })).rejects.toThrow("unencrypted");
  });

  test("basic authentication and impersonation become headers", async () => {
    const server = await standIn();
    const user = {
      username: "a",
      password: "b",
      as: "zoë",
      "as-uid": "7",
      "as-groups": ["x", "y"],
      "as-user-extra": { "acme.io/Team": ["1"] },
    };
    const connection = await server.open({ user });
    await connection.request(get);
    expect(server.requests[0].headers).toMatchObject({
      authorization: `Basic ${base64("a:b")}`,
      "impersonate-user": Buffer.from("zoë").toString("latin1"),
      "impersonate-uid": "7",
      "impersonate-group": "x, y",
      "impersonate-extra-acme.io%2f%54eam": "1",
    });
    expect(() => connection.with({ impersonate: { user: "" } })).toThrow("needs a user name");
    expect(() => connection.with({ impersonate: { user: "a\nb" } })).toThrow("control characters");
  });

  test("the official client's KubeConfig is taken, with authenticators added to it", async () => {
    const server = await standIn();
    const plain = new KubeConfig();
    plain.loadFromFile(server.folder.kubeconfig(server.cluster, { token: "plain" }));
    const custom = new KubeConfig();
    custom.loadFromFile(server.folder.kubeconfig(server.cluster));
    custom.addAuthenticator({
      isAuthProvider: () => true,
      applyAuthentication: async (_user, { headers }) =>
        void (headers.Authorization = "Bearer custom"),
    });
    for (const kubeconfig of [plain, custom]) {
      await using connection = await connect({ kubeconfig });
      await connection.request(get);
    }
    expect(tokensOf(server)).toEqual(["plain", "custom"]);
  });

  test("a cloud auth-provider's token is used", async () => {
    const server = await standIn();
    const config = { "access-token": "cloud", expiry: "2999-01-01T00:00:00Z" };
    await (await server.open({ user: { "auth-provider": { name: "gcp", config } } })).request(get);
    expect(tokensOf(server)).toEqual(["cloud"]);
  });

  test("a pod uses its ServiceAccount", async () => {
    const server = await standIn();
    const environment = {
      KUBERNETES_SERVICE_HOST: "127.0.0.1",
      KUBERNETES_SERVICE_PORT: String(server.port),
    };
    expect(() => inClusterProfile(environment, server.folder.path)).toThrow(
      "automountServiceAccountToken",
    );
    Object.entries({ token: "pod", "ca.crt": ca.cert, namespace: "ops\n" }).forEach(
      ([name, text]) => server.folder.write(name, text),
    );
    const profile = inClusterProfile(environment, server.folder.path);
    await using connection = new Connection(new NetworkTransport(profile, 12_000));
    await connection.request(get);
    expect([profile.namespace, ...tokensOf(server)]).toEqual(["ops", "pod"]);
    expect(
      inClusterProfile({ ...environment, KUBERNETES_SERVICE_HOST: "::1" }, server.folder.path)
        .server,
    ).toBe(`https://[::1]:${server.port}`);
    expect(inClusterProfile({})).toBeUndefined();
  });
});

describe.for(PROTOCOLS.slice(0, 2))("TLS with %s", (protocol) => {
  test("is verified, whatever NODE_TLS_REJECT_UNAUTHORIZED says, unless the kubeconfig says not to", async () => {
    vi.stubEnv("NODE_TLS_REJECT_UNAUTHORIZED", "0");
    vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    const server = await standIn(undefined, { protocol });
    const cluster = { "certificate-authority-data": undefined };
    await expect((await server.open({ cluster })).request(get)).rejects.toThrow(/certificate/);
    expect(server.requests).toEqual([]);
    await (
      await server.open({ cluster: { ...cluster, "insecure-skip-tls-verify": true } })
    ).request(get);
  });

  test("checks the name in tls-server-name", async () => {
    const server = await standIn(undefined, {
      protocol,
      ...(await ca.issueServer(["api.example.com"])),
    });
    await expect((await server.open()).request(get)).rejects.toThrow("altnames");
    expect(
      await (await server.open({ cluster: { "tls-server-name": "api.example.com" } })).request(get),
    ).toEqual({});
  });

  test("picks up a rotated client certificate", async () => {
    const server = await standIn(undefined, { protocol });
    const install = ({ cert, key }) => ({
      "client-certificate": server.folder.write("crt", cert),
      "client-key": server.folder.write("key", key),
    });
    const connection = await server.open({ user: install(await ca.issueClient("old")) });
    await connection.request(get);
    install(await ca.issueClient("new"));
    skipAhead(11_000);
    await connection.request(get);
    expect(server.requests.map(({ client }) => client)).toEqual(["old", "new"]);
  });

  test("picks up a rotated authority", async () => {
    const server = await standIn(undefined, { protocol });
    const cluster = {
      "certificate-authority-data": undefined,
      "certificate-authority": server.folder.write("ca", ca.cert),
    };
    const connection = await server.open({ cluster });
    await connection.request(get);
    const next = await createCertificateAuthority("next");
    server.server.setSecureContext(await next.issueServer());
    server.folder.write("ca", next.cert);
    server.drop();
    await expect.poll(() => connection.request(get), { timeout: 5000 }).toEqual({});
  });
});

describe("a token file", () => {
  test("is read again after ten seconds, and an empty or missing one keeps the old token", async () => {
    const server = await standIn();
    const tokenFile = server.folder.write("token", "one\n");
    const connection = await server.open({ user: { tokenFile } });
    for (const change of [
      () => {},
      () => server.folder.write("token", ""),
      () => rmSync(tokenFile),
      () => server.folder.write("token", "two"),
    ]) {
      change();
      skipAhead(11_000);
      await connection.request(get);
    }
    expect(tokensOf(server)).toEqual(["one", "one", "one", "two"]);
  });

  test("is read again at once on a 401, which the caller sees only if the token is unchanged", async () => {
    const server = await standIn(accepting((header) => header === "Bearer two"));
    const connection = await server.open({
      user: { tokenFile: server.folder.write("token", "one") },
    });
    await expect(connection.request(get)).rejects.toMatchObject({ reason: "Unauthorized" });
    server.folder.write("token", "two");
    await connection.request({ method: "POST", path: "/x", body: {} });
    expect(tokensOf(server)).toEqual(["one", "one", "two"]);
  });
});

describe("an exec plugin", () => {
  /** A plugin whose tokens count its runs. */
  function plugin({ folder }, status = {}, more = {}) {
    const log = folder.write("runs", "");
    const script = folder.write(
      "plugin.cjs",
      `const fs = require("node:fs");
       fs.appendFileSync(process.env.LOG, process.env.KUBERNETES_EXEC_INFO + "\\n");
       const token = "run-" + fs.readFileSync(process.env.LOG, "utf8").trim().split("\\n").length;
       console.log(JSON.stringify({ status: { token, ...JSON.parse(process.argv[2]) } }));`,
    );
    const exec = {
      apiVersion: "client.authentication.k8s.io/v1",
      command: process.execPath,
      args: [script, JSON.stringify(status)],
      env: [{ name: "LOG", value: log }],
      ...more,
    };
    return {
      user: { exec },
      runs: () =>
        readFileSync(log, "utf8")
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line)),
    };
  }
  const many = (connection) =>
    Promise.allSettled(Array.from({ length: 20 }, () => connection.request(get)));

  test("runs once for all requests, however long, and is told about the cluster", async () => {
    const server = await standIn();
    const { user, runs } = plugin(server, {}, { provideClusterInfo: true });
    const connection = await server.open({ user });
    await many(connection);
    skipAhead(86_400_000);
    await many(connection);
    expect(runs()).toEqual([
      {
        apiVersion: "client.authentication.k8s.io/v1",
        kind: "ExecCredential",
        spec: { interactive: false, cluster: server.cluster },
      },
    ]);
    expect(new Set(tokensOf(server))).toEqual(new Set(["run-1"]));
  });

  test("runs again at its expiry, and can give a certificate", async () => {
    const server = await standIn();
    const { cert, key } = await ca.issueClient("plugged");
    const expirationTimestamp = new Date(Date.now() + 600_000).toISOString();
    const connection = await server.open(
      plugin(server, { expirationTimestamp, clientCertificateData: cert, clientKeyData: key }),
    );
    await connection.request(get);
    skipAhead(601_000);
    await connection.request(get);
    await connection.request(get);
    expect(tokensOf(server)).toEqual(["run-1", "run-2", "run-2"]);
    expect(server.requests[0].client).toBe("plugged");
  });

  test("runs once more for any number of 401s, and no caller sees one", async () => {
    let good = "Bearer run-1";
    const server = await standIn(accepting((header) => header === good));
    const { user, runs } = plugin(server);
    const connection = await server.open({ user });
    await connection.request(get);
    good = "Bearer run-2";
    expect((await many(connection)).filter(({ status }) => status === "rejected")).toEqual([]);
    expect(runs()).toHaveLength(2);
  });

  test("is not run for each request when every token is refused", async () => {
    const server = await standIn(accepting(() => false));
    const { user, runs } = plugin(server);
    const connection = await server.open({ user });
    skipAhead(0);
    for (let count = 0; count < 10; count++)
      await expect(connection.request(get)).rejects.toMatchObject({ code: 401 });
    expect(runs()).toHaveLength(2);
  });

  test.for([
    {
      exec: { command: "kubeloom-no-such-plugin", installHint: "Install it." },
      message: "was not found. Install it.",
    },
    {
      exec: { command: process.execPath, args: ["-e", "process.exit(7)", "hunter2"] },
      message: "failed (7)",
    },
    { exec: { command: process.execPath, args: ["-p", "'hunter2'"] }, message: "not valid JSON" },
    { exec: { command: process.execPath, args: ["-p", "'{}'"] }, message: "neither a token nor" },
  ])("that $message says so, and leaks nothing", async ({ exec, message }) => {
    const error = await (
      await (await standIn()).open({ user: { exec } })
    )
      .request(get)
      .catch((each) => each);
    expect(error.message).toContain(message);
    expect(inspect(error)).not.toContain("hunter2");
  });
});

test.for(["utf8", "utf16le"])(
  "an expired OIDC token is renewed once, and saved to a %s file",
  async (encoding) => {
    const jwt = (exp) => `h.${Buffer.from(JSON.stringify({ exp })).toString("base64url")}.s`;
    const fresh = jwt(Math.round(Date.now() / 1000) + 3600);
    const issuer = await standIn(
      (request, response) =>
        response.end(
          JSON.stringify(
            request.method === "GET"
              ? { token_endpoint: `${issuer.url}/token` }
              : { id_token: fresh, refresh_token: "second" },
          ),
        ),
      { protocol: "HTTP/1.1" },
    );
    const server = await standIn();
    const config = {
      "idp-issuer-url": issuer.url,
      "idp-certificate-authority-data": base64(ca.cert),
      "client-id": "id",
      "client-secret": "s",
      "id-token": jwt(1),
      "refresh-token": "first",
    };
    const kubeconfig = server.folder.kubeconfig(server.cluster, {
      "auth-provider": { name: "oidc", config },
    });
    writeFileSync(kubeconfig, `\ufeff${readFileSync(kubeconfig, "utf8")}`, encoding);
    await using connection = await connect({ kubeconfig });
    await Promise.all([connection.request(get), connection.request(get)]);
    expect(tokensOf(server)).toEqual([fresh, fresh]);
    expect(issuer.requests).toMatchObject([
      { url: "/.well-known/openid-configuration" },
      {
        body: "grant_type=refresh_token&refresh_token=first&client_id=id",
        headers: { authorization: `Basic ${base64("id:s")}` },
      },
    ]);
    expect(
      JSON.parse(readFileSync(kubeconfig, "utf8")).users[0].user["auth-provider"].config,
    ).toEqual({ ...config, "id-token": fresh, "refresh-token": "second" });
  },
);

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
