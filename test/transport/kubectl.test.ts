import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { connect } from "kubeloom";
import { Clientset } from "kubeloom/kubernetes";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { base64, credentialFolder } from "../support/loopback.js";
import { NO_PROXIES, startProxy } from "./forward-proxy.js";
import { startIssuer } from "./issuer.js";
import { REFUSED, ROWS } from "./kubectl-rows.js";
import { certify } from "./pki.js";

const past = { until: "2001-01-01" };
const root = await certify("root", { isCa: true });
const lapsedRoot = await certify("root", { isCa: true, ...past });
const namesake = await certify("root", { isCa: true });
const under = { parent: root, isCa: true };
const intermediate = await certify("intermediate", under);
const sibling = await certify("sibling", under);
const lapsedIntermediate = await certify("lapsed intermediate", { ...under, ...past });
const carol = await certify("carol", { parent: root });
const dave = await certify("dave", { parent: intermediate });
const lapsed = await certify("lapsed", { parent: root, ...past });

const server = (name, more) =>
  certify(`${name}.kubeloom.test`, {
    parent: intermediate,
    hosts: [`${name}.kubeloom.test`],
    ...more,
  });
/** The apiserver picks one by the name that it is asked for. */
const serving = {
  chain: await server("chain"),
  bare: await server("bare").then((pair) => ({ ...pair, chain: pair.cert })),
  orphan: await server("orphan", { parent: lapsedIntermediate }),
  forged: await server("forged", { parent: carol }),
  expired: await server("expired", past),
  self: await server("self", { parent: undefined }).then((pair) => ({ ...pair, chain: pair.cert })),
  full: await server("full").then((pair) => ({ ...pair, chain: pair.chain + root.cert })),
  shuffled: await server("shuffled").then((pair) => ({
    ...pair,
    chain: pair.cert + sibling.cert + root.cert + intermediate.cert,
  })),
  wild: await server("wild", { hosts: ["*.kubeloom.test"] }),
  common: await server("common", { hosts: undefined }),
};
const local = await server("idp", { hosts: ["127.0.0.1", "idp.kubeloom.test"] });
const [issuer, proxy, tlsProxy] = [
  await startIssuer(local),
  await startProxy(),
  await startProxy(local),
];

const files = credentialFolder();
const rootFile = files.write("root", root.cert);
const apiServerFlags = [
  `--client-ca-file=${rootFile}`,
  `--oidc-issuer-url=${issuer.url}`,
  `--oidc-ca-file=${rootFile}`,
  "--oidc-client-id=kubernetes",
  "--oidc-username-prefix=-",
  ...Object.entries(serving).map(
    ([name, { chain, key }]) =>
      `--tls-sni-cert-key=${files.write(name, chain)},${files.write(`${name}.key`, key)}:${name}.kubeloom.test`,
  ),
];

afterAll(() => ([issuer, proxy, tlsProxy].forEach(({ close }) => close()), files.remove()));
afterEach(() => void vi.unstubAllEnvs());

const review = {
  method: "POST",
  path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
  body: {},
};
const whoIs = async (connection, more) =>
  (await connection.request({ ...review, ...more })).status.userInfo;
const nameOf = async (connection, more) => (await whoIs(connection, more)).username;

describeWithPlane("credentials on a real apiserver", { apiServerFlags }, (plane) => {
  const scene = {
    root,
    intermediate,
    sibling,
    lapsedRoot,
    namesake,
    lapsedIntermediate,
    carol,
    dave,
    lapsed,
    serving,
    issuer,
    proxy,
    tlsProxy,
  };

  beforeAll(async () => {
    const accounts = new Clientset(plane.connection).coreV1.serviceAccounts("default");
    for (const name of ["ann", "bob"]) {
      await accounts.create({ metadata: { name } });
      const path = `/api/v1/namespaces/default/serviceaccounts/${name}/token`;
      const { status } = await plane.connection.request({ method: "POST", path, body: {} });
      scene[name] = status.token;
    }
    const { url, token: admin, ca } = plane;
    Object.assign(scene, {
      url,
      admin,
      ca: ca.cert,
      named: url.replace("127.0.0.1", "chain.kubeloom.test"),
    });
    // The apiserver fetches the issuer's keys in the background.
    await using olga = await connect({ server: url, ca: ca.cert, token: issuer.idToken("olga") });
    await vi.waitFor(() => nameOf(olga), { timeout: 30_000 });
  });

  /** Writes a row's files, afresh for each client, because renewing a token uses the old one up. */
  function prepare(make) {
    const { path, write, remove } = credentialFolder();
    onTestFinished(remove);
    const row = make({ ...scene, folder: path, write });
    const { user = { token: scene.ann }, cluster, save = JSON.stringify, env, context } = row;
    const base = { server: plane.url, "certificate-authority-data": base64(plane.ca.cert) };
    const texts = save({
      apiVersion: "v1",
      kind: "Config",
      "current-context": "test",
      clusters: [{ name: "test", cluster: { ...base, ...cluster } }],
      users: [{ name: "test", user }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    });
    const paths = [texts].flat().map((each, index) => write(`config-${index}`, each));
    const home = { HOME: path, KUBERNETES_SERVICE_HOST: "", KUBECONFIG: paths.join(delimiter) };
    // With no server in the kubeconfig, kubectl would otherwise try localhost:8080.
    const fallback = { KUBERNETES_MASTER: plane.url.replace("https", "http") };
    return { context, paths, env: { ...NO_PROXIES, ...home, ...fallback, ...env } };
  }

  async function kubectl({ env, context }) {
    const flags = ["auth", "whoami", "--output=json", ...(context ? ["--context", context] : [])];
    const child = spawn(plane.binaries.kubectl, flags, {
      env: { PATH: process.env.PATH, ...env },
      stdio: ["ignore", "pipe", "ignore"],
    });
    const [output, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
    return code === 0 ? JSON.parse(output).status.userInfo : REFUSED;
  }

  async function kubeloom({ env, context }) {
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    try {
      await using connection = await connect({ context });
      return await whoIs(connection);
    } catch (error) {
      expect(inspect(error, { depth: 9 })).not.toMatch(/eyJ|PRIVATE KEY|s3.cr|1\/[\da-f-]{36}/);
      return REFUSED;
    }
  }

  test.for(ROWS)("kubectl and kubeloom agree on %s", async ([, who, make]) => {
    const [theirs, ours] = await Promise.all([kubectl(prepare(make)), kubeloom(prepare(make))]);
    expect(theirs.username ?? theirs).toBe(who);
    expect(ours).toEqual(theirs);
  });

  test("kubectl and kubeloom take turns at one rotating refresh token", async () => {
    const config = issuer.expired("olga", { "idp-certificate-authority-data": base64(root.cert) });
    const row = prepare(() => ({ user: { "auth-provider": { name: "oidc", config } } }));
    const [kubeconfig] = row.paths;
    const before = issuer.renewals();
    await using connection = await connect({ kubeconfig });
    expect((await kubectl(row)).username).toBe("olga");
    expect(await nameOf(connection)).toBe("olga");
    expect(issuer.renewals() - before).toBe(1);

    const saved = readFileSync(kubeconfig, "utf8");
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_600_000 });
    await nameOf(connection).finally(() => vi.useRealTimers());
    expect(readFileSync(kubeconfig, "utf8")).not.toBe(saved);
    expect((await kubectl(row)).username).toBe("olga");
    expect(issuer.renewals() - before).toBe(2);
  });

  test("connect takes a server with a token or a certificate, or a kubeconfig's text", async () => {
    const { paths, env } = prepare(() => ({ user: { token: scene.admin } }));
    vi.stubEnv("KUBECONFIG", env.KUBECONFIG);
    const at = { server: plane.url, ca: plane.ca.cert };
    const kubeconfigText = readFileSync(paths[0], "utf8").replace(scene.admin, scene.bob);
    await using ann = await connect({ ...at, token: `${scene.ann}\n` });
    await using certified = await connect({ ...at, cert: Buffer.from(dave.chain), key: dave.key });
    await using bob = await connect({ kubeconfigText });
    await using nobody = await connect(at);
    expect(await Promise.all([ann, certified, bob].map((each) => nameOf(each)))).toEqual([
      "system:serviceaccount:default:ann",
      "dave",
      "system:serviceaccount:default:bob",
    ]);
    await expect(whoIs(nobody)).rejects.toThrow("system:anonymous");
  });

  describe.for([
    [
      "a certificate",
      "carol",
      () => ({
        "client-certificate-data": base64(carol.cert),
        "client-key-data": base64(carol.key),
      }),
    ],
    [
      "impersonation",
      "zoe",
      () => ({ token: scene.admin, as: "zoe", "as-groups": ["system:masters"] }),
    ],
  ])("over a kubeconfig with %s", ([, owner, user]) => {
    test.for(["authorization", "Authorization"])(
      "a request's own %s decides who it is",
      async (name) => {
        await using connection = await connect({
          kubeconfig: prepare(() => ({ user: user() })).paths,
        });
        const headers = { [name]: `Bearer ${scene.ann}` };
        const sign = (request, next) =>
          next({ ...request, headers: { ...request.headers, ...headers } });
        const names = await Promise.all([
          nameOf(connection),
          nameOf(connection, { headers }),
          nameOf(connection.with({ middleware: [sign] })),
          nameOf(connection),
        ]);
        const ann = "system:serviceaccount:default:ann";
        expect(names).toEqual([owner, ann, ann, owner]);
        await expect(
          whoIs(connection, { headers: { [name]: "Bearer wrong" } }),
        ).rejects.toMatchObject({ code: 401 });
        await expect(whoIs(connection, { headers: { [name]: "" } })).rejects.toThrow(
          "system:anonymous",
        );
      },
    );
  });
});
