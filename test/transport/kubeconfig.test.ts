import { execFile } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { devNull } from "node:os";
import { delimiter } from "node:path";
import { inspect, promisify } from "node:util";
import { KubeConfig } from "@kubernetes/client-node";
import { connect, Connection } from "kubeloom";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { findProfile } from "../../runtime/transport/config/find-profile.js";
import { inClusterProfile } from "../../runtime/transport/config/pod.js";
import { NetworkTransport } from "../../runtime/transport/network/network-transport.js";
import { base64, credentialFolder } from "../support/loopback.js";
import { root } from "../support/paths.js";
import { ca, get, standIn, tokensOf } from "./stand-in.js";

afterEach(() => void vi.unstubAllEnvs());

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
    await using anonymous = await connect({ server: "http://cluster.invalid" });
    const headers = { authorization: "Bearer t" };
    await expect(anonymous.request({ ...get, headers })).rejects.toThrow("unencrypted");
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

  test.for(["gcp", "azure"])("the token of the %s auth-provider is used", async (name) => {
    const server = await standIn();
    const config = { "access-token": "cloud", expiry: "2999-01-01T00:00:00Z" };
    await (await server.open({ user: { "auth-provider": { name, config } } })).request(get);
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

describe("in a pod, as in client-go", () => {
  const POD = "https://127.0.0.1:1";
  const OTHER = "https://127.0.0.1:2";

  test.for([
    { with: "no kubeconfig", is: [POD, "mounted"] },
    { with: "POD_NAMESPACE", env: { POD_NAMESPACE: "set" }, is: [POD, "set"] },
    { with: "an empty POD_NAMESPACE", env: { POD_NAMESPACE: "" }, is: [POD, "mounted"] },
    { with: "an empty ~/.kube/config", home: "", is: [POD, "mounted"] },
    { with: "no current-context", home: "apiVersion: v1\nclusters: null", is: [POD, "mounted"] },
    { with: "an empty KUBECONFIG file", env: { KUBECONFIG: devNull }, is: [POD, "mounted"] },
    { with: "a context with no namespace", context: {}, is: [OTHER, "mounted"] },
    {
      with: "that and POD_NAMESPACE",
      context: {},
      env: { POD_NAMESPACE: "set" },
      is: [OTHER, "set"],
    },
    {
      with: "a context in default",
      context: { namespace: "default" },
      env: { POD_NAMESPACE: "set" },
      is: [OTHER, "default"],
    },
    {
      with: "no sign of a pod",
      context: {},
      env: { POD_NAMESPACE: "set", KUBERNETES_SERVICE_HOST: "" },
      is: [OTHER, undefined],
    },
    {
      with: "the server option",
      options: { server: OTHER },
      env: { POD_NAMESPACE: "set" },
      is: [OTHER, undefined],
    },
  ])("the server and namespace with $with", async ({ env, home, context, options = {}, is }) => {
    const folder = credentialFolder();
    onTestFinished(folder.remove);
    vi.stubEnv("HOME", folder.path);
    folder.write("token", "pod");
    folder.write("namespace", "mounted\n");
    mkdirSync(`${folder.path}/.kube`);
    if (home !== undefined) folder.write(".kube/config", home);
    const environment = {
      KUBERNETES_SERVICE_HOST: "127.0.0.1",
      KUBERNETES_SERVICE_PORT: "1",
      KUBECONFIG: context && folder.kubeconfig({ server: OTHER }, {}, context),
      ...env,
    };
    const { server, namespace } = await findProfile(options, environment, folder.path);
    expect([server, namespace]).toEqual(is);
  });
});

test("connecting loads no part of the official client", async () => {
  const { folder, cluster, requests } = await standIn();
  const program = `import { connect } from "kubeloom";
    await (await connect({ kubeconfig: process.argv[1] })).request({ path: "/x" });`;
  const flags = ["--input-type=module", "-e", program, folder.kubeconfig(cluster, { token: "t" })];
  const env = { ...process.env, NODE_DEBUG: "esm" };
  const { stderr } = await promisify(execFile)(`${root}hack/run`, flags, {
    cwd: root,
    env,
    maxBuffer: 2 ** 28,
  });
  expect([
    requests.length,
    stderr.includes("network-transport"),
    stderr.includes("node_modules/@kubernetes"),
  ]).toEqual([1, true, false]);
});

test("the official client has one exact version, since files inside it are imported", () => {
  const { dependencies } = JSON.parse(readFileSync(`${root}package.json`, "utf8"));
  expect(dependencies["@kubernetes/client-node"]).toMatch(/^\d+\.\d+\.\d+$/);
});
