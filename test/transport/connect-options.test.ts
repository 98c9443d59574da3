import { existsSync, readFileSync } from "node:fs";
import { inspect } from "node:util";
import { dump } from "js-yaml";
import { connect } from "kubeloom";
import { afterEach, describe, expect, test, vi } from "vitest";
import { base64 } from "../support/loopback.js";
import { ca, get, standIn, tokensOf } from "./stand-in.js";

afterEach(() => void vi.unstubAllEnvs());

const server = "https://127.0.0.1:1";
const pair = await ca.issueClient("someone");
const content = {
  "current-context": "c",
  clusters: [{ name: "c", cluster: { server } }],
  contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
  users: [{ name: "u", user: { token: "hunter2" } }],
};
const yaml = dump(content);

/** What connecting and one request fail with, beside an ambient kubeconfig that must stay unused. */
async function failureOf(options, env = {}) {
  const ambient = await standIn();
  vi.stubEnv("KUBECONFIG", ambient.folder.kubeconfig(ambient.cluster, { token: "ambient" }));
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const error = await connect(options)
    .then((connection) => connection.request(get).finally(() => connection.close()))
    .catch((each) => each);
  expect(ambient.requests).toEqual([]);
  for (const secret of [
    "hunter2",
    base64(yaml).slice(-40),
    pair.key.split("\n")[1],
    base64(pair.key).slice(40, 80),
  ])
    expect(inspect(error)).not.toContain(secret);
  return error.message;
}

test.for(
  [
    [{ url: server, bearerToken: "hunter2" }, 'has no option "url", "bearerToken"'],
    [yaml, "must be an object"],
    [{ token: "hunter2" }, "token only together with server"],
    [{ server: undefined, token: "hunter2" }, "an undefined server"],
    [{ kubeconfigText: undefined }, "an undefined kubeconfigText"],
    [{ token: undefined }, "an undefined token"],
    [{ kubeconfigText: "" }, "no current-context in kubeconfigText"],
    [{ kubeconfigText: content }, "text or bytes"],
    [{ kubeconfigText: `${yaml} a: [` }, "kubeconfigText:"],
    [{ kubeconfigText: yaml.replace("hunter2", "*hunter2") }, "alias"],
    [{ kubeconfigText: yaml.replace("hunter2", "!hunter2 [a]") }, "kubeconfigText:"],
    [{ kubeconfigText: yaml, kubeconfig: "a" }, "not both"],
    [{ kubeconfigText: yaml, token: "hunter2" }, "token only together with server"],
    [{ kubeconfigText: yaml, allow: { exec: true } }, 'allow has no option "exec"'],
    [{ server, context: "a" }, "not both"],
    [{ server, token: "hunter2", ...pair }, "token or cert, not both"],
    [{ server, key: pair.key }, "key only together with cert"],
    [{ server, cert: pair.cert, key: base64(pair.key) }, "key in PEM"],
    [{ server, ca: "/etc/ca.crt" }, "ca in PEM"],
    [{ server, token: "" }, "not empty"],
    [{ server, token: "hunter2\nx" }, "control characters"],
    [{ server: "ftp://me:hunter2@127.0.0.1" }, "http or https URL"],
    [{ server, healthCheckMs: 0 }, "above 0"],
    [{ kubeconfig: "" }, "one or more paths"],
    [{ kubeconfig: null }, "one or more paths"],
    ...[yaml, [yaml], JSON.stringify(content), base64(yaml), Buffer.from(yaml), content].map(
      (kubeconfig) => [{ kubeconfig }, "kubeconfigText"],
    ),
    ...[pair.key, base64(pair.key)].map((key) => [
      {
        kubeconfigText: yaml.replace("token: hunter2", `tokenFile: ${JSON.stringify(key)}`),
        allow: { files: true },
      },
      "where a file's path is due",
    ]),
  ].map(([options, message]) => [message, options]),
)("bad options (%#) are refused with: %s", async ([message, options]) => {
  expect(await failureOf(options)).toContain(message);
});

test("a kubeconfig's content in KUBECONFIG is not printed", async () => {
  expect(await failureOf({}, { KUBECONFIG: yaml })).toContain("kubeconfigText");
});

describe("kubeconfigText", () => {
  test.for([
    ["exec", "programs", {}, { exec: { command: "true" } }],
    [
      "auth-provider",
      "programs",
      {},
      { "auth-provider": { name: "gcp", config: { "cmd-path": "true" } } },
    ],
    ["certificate-authority", "files", { "certificate-authority": "a" }, {}],
    ["client-certificate", "files", {}, { "client-certificate": "a" }],
    ["client-key", "files", {}, { "client-key": "a" }],
    ["tokenFile", "files", {}, { tokenFile: "a" }],
    [
      "idp-certificate-authority",
      "files",
      {},
      { "auth-provider": { name: "oidc", config: { "idp-certificate-authority": "a" } } },
    ],
  ])("may not use %s unless %s are allowed", async ([field, right, cluster, user]) => {
    const kubeconfigText = dump({
      ...content,
      clusters: [{ name: "c", cluster: { server, ...cluster } }],
      users: [{ name: "u", user }],
    });
    const message = `through ${field}. If you trust its author, pass allow: { ${right}: true }`;
    const allow = { programs: true, files: true, [right]: false };
    expect(await failureOf({ kubeconfigText })).toContain(message);
    expect(await failureOf({ kubeconfigText, allow })).toContain(message);
  });

  test("runs a program or reads a file once that is allowed", async () => {
    const { folder, cluster, requests } = await standIn();
    const apiVersion = "client.authentication.k8s.io/v1beta1";
    const answer = JSON.stringify({ apiVersion, status: { token: "run" } });
    const mark = `${folder.path}/ran`;
    const args = ["-c", 'touch "$0"; echo "$1"', mark, answer];
    const program = readFileSync(
      folder.kubeconfig(cluster, { exec: { apiVersion, command: "sh", args } }),
    );
    const file = readFileSync(folder.kubeconfig(cluster, { tokenFile: folder.write("t", "read") }));
    await failureOf({ kubeconfigText: program });
    expect(existsSync(mark)).toBe(false);
    await using running = await connect({ kubeconfigText: program, allow: { programs: true } });
    await using reading = await connect({ kubeconfigText: file, allow: { files: true } });
    await running.request(get);
    await reading.request(get);
    expect(tokensOf({ requests })).toEqual(["run", "read"]);
  });
});
