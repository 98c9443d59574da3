import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { inspect } from "node:util";
import { dump, load } from "js-yaml";
import { connect } from "kubeloom";
import { afterAll, expect, test } from "vitest";
import { base64 } from "../support/loopback.js";
import { startIssuer } from "./issuer.js";
import { certify } from "./pki.js";
import { ca, get, standIn, tokensOf } from "./stand-in.js";

const root = await certify("root", { isCa: true });
const rotating = await startIssuer(await certify("idp", { parent: root, hosts: ["127.0.0.1"] }));
afterAll(rotating.close);

function kubeconfigOf({ cluster }, sub, changes) {
  const trust = { "idp-certificate-authority-data": base64(root.cert) };
  const config = rotating.expired(sub, { ...trust, ...changes });
  return {
    "current-context": "c",
    clusters: [{ name: "c", cluster }],
    contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
    users: [{ name: "u", user: { "auth-provider": { name: "oidc", config } } }],
  };
}

const configIn = ({ users }) => users[0].user["auth-provider"].config;
const subjectOf = (token) => JSON.parse(Buffer.from(token.split(".")[1], "base64url")).sub;

async function callWith(options) {
  await using connection = await connect(options);
  await connection.request(get);
}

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
        body: "grant_type=refresh_token&refresh_token=first",
        headers: { authorization: `Basic ${base64("id:s")}` },
      },
    ]);
    expect(
      JSON.parse(readFileSync(kubeconfig, "utf8")).users[0].user["auth-provider"].config,
    ).toEqual({ ...config, "id-token": fresh, "refresh-token": "second" });
  },
);

test.for([
  ["compact JSON", JSON.stringify, '"current-context":"c"'],
  ["JSON with escapes", (each) => JSON.stringify(each).replaceAll("/", "\\/"), "{"],
  ["YAML with comments", (each) => `# mine\n${dump(each, { lineWidth: -1 })}`, "# mine"],
  ["YAML with folded tokens", (each) => `# mine\n${dump(each, { lineWidth: 40 })}`, "# mine"],
  [
    "YAML with no id-token",
    (each) => dump(each, { lineWidth: -1 }).replace(/ +id-token.*\n/, ""),
    "users:",
  ],
])("renewed tokens are saved to %s, and nothing else changes", async ([, save, kept]) => {
  const server = await standIn();
  const before = kubeconfigOf(server, "olga");
  const kubeconfig = `${server.folder.path}/config`;
  writeFileSync(kubeconfig, save(before), { mode: 0o600 });
  await callWith({ kubeconfig });

  const text = readFileSync(kubeconfig, "utf8");
  const { "refresh-token": refresh } = configIn(load(text));
  expect(refresh).not.toBe(configIn(before)["refresh-token"]);
  Object.assign(configIn(before), { "id-token": tokensOf(server)[0], "refresh-token": refresh });
  expect(load(text)).toEqual(before);
  expect(text).toContain(kept);
  expect(statSync(kubeconfig).mode & 0o777).toBe(0o600);
  expect(readdirSync(server.folder.path)).toEqual(["config"]);
});

test("connections share a rotating refresh token, even where it cannot be saved", async () => {
  const server = await standIn();
  const [olga, oleg] = ["olga", "oleg"].map((sub) => JSON.stringify(kubeconfigOf(server, sub)));
  const before = rotating.renewals();
  await Promise.all([olga, olga, olga].map((kubeconfigText) => callWith({ kubeconfigText })));
  await callWith({ kubeconfig: server.folder.write("copy", olga) });
  await callWith({ kubeconfigText: oleg });
  expect(tokensOf(server).map(subjectOf)).toEqual(["olga", "olga", "olga", "olga", "oleg"]);
  expect(rotating.renewals() - before).toBe(2);
});

test("a refusal gives the issuer's reason, and not the token that it repeats", async () => {
  const kubeconfig = kubeconfigOf(await standIn(), "olga", { "refresh-token": "hunter2" });
  const error = await callWith({ kubeconfigText: JSON.stringify(kubeconfig) }).catch(
    (each) => each,
  );
  expect(error.message).toContain("400 Bad Request (invalid_grant)");
  expect(inspect(error)).not.toContain("hunter2");
});

test("an issuer may answer with a form", async () => {
  const fresh = rotating.idToken("olga");
  const issuer = await standIn(
    (request, response) =>
      request.method === "GET"
        ? response.end(JSON.stringify({ token_endpoint: `${issuer.url}/token` }))
        : response
            .setHeader("content-type", "application/x-www-form-urlencoded")
            .end(`access_token=unused&id_token=${fresh}`),
    { protocol: "HTTP/1.1" },
  );
  const server = await standIn();
  const kubeconfig = kubeconfigOf(server, "olga", {
    "idp-issuer-url": issuer.url,
    "idp-certificate-authority-data": base64(ca.cert),
  });
  await callWith({ kubeconfigText: JSON.stringify(kubeconfig) });
  expect(tokensOf(server)).toEqual([fresh]);
});
