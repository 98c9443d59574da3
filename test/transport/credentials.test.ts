import { readFileSync, rmSync } from "node:fs";
import { inspect } from "node:util";
import { connect } from "kubeloom";
import { createCertificateAuthority } from "../../runtime/testing/envtest/certificates.js";
import { afterEach, describe, expect, test, vi } from "vitest";
import { ca, get, PROTOCOLS, refuse, standIn, tokensOf } from "./stand-in.js";

const accepting = (isGood) => (request, response) =>
  isGood(request.headers.authorization) ? response.end("{}") : refuse(response, 401);

function skipAhead(ms) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms });
}

afterEach(() => (vi.useRealTimers(), vi.unstubAllEnvs()));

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

  test("shows no client certificate on a request that brings its own token", async () => {
    const server = await standIn(undefined, { protocol });
    const { cert, key } = await ca.issueClient("admin");
    await using connection = await connect({ server: server.url, ca: ca.cert, cert, key });
    for (const headers of [{}, { authorization: "Bearer a" }, {}, { authorization: "Bearer b" }])
      await connection.request({ ...get, headers });
    expect(server.requests.map(({ client }) => client)).toEqual([
      "admin",
      undefined,
      "admin",
      undefined,
    ]);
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
  const protocol = { apiVersion: "client.authentication.k8s.io/v1", interactiveMode: "Never" };

  /** A plugin whose tokens count its runs. */
  function plugin({ folder }, status = {}, more = {}) {
    const log = folder.write("runs", "");
    const script = folder.write(
      "plugin.cjs",
      `const fs = require("node:fs");
       fs.appendFileSync(process.env.LOG, process.env.KUBERNETES_EXEC_INFO + "\\n");
       const token = "run-" + fs.readFileSync(process.env.LOG, "utf8").trim().split("\\n").length;
       const { apiVersion } = JSON.parse(process.env.KUBERNETES_EXEC_INFO);
       console.log(JSON.stringify({ apiVersion, status: { token, ...JSON.parse(process.argv[2]) } }));`,
    );
    const exec = {
      ...protocol,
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
    const status = { expirationTimestamp, clientCertificateData: cert, clientKeyData: key };
    const connection = await server.open({ user: plugin(server, status).user });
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

  test("is not run for a request that brings its own token", async () => {
    const server = await standIn();
    const connection = await server.open({ user: { exec: { ...protocol, command: "false" } } });
    await connection.request({ ...get, headers: { authorization: "Bearer own" } });
    expect(tokensOf(server)).toEqual(["own"]);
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
    {
      exec: { command: "sh", args: ["-c", "yes hunter2 2>&-"] },
      message: "printed over 1048576 bytes",
    },
    { exec: { command: "sh", args: ["hunter2\0"] }, message: "could not be started" },
  ])("that $message says so, and leaks nothing", async ({ exec, message }) => {
    const error = await (
      await (await standIn()).open({ user: { exec: { ...protocol, ...exec } } })
    )
      .request(get)
      .catch((each) => each);
    expect(error.message).toContain(message);
    expect(inspect(error)).not.toContain("hunter2");
  });
});
