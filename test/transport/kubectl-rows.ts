import { chmodSync } from "node:fs";
import { createPrivateKey } from "node:crypto";
import { delimiter } from "node:path";
import { base64 } from "../support/loopback.js";

export const REFUSED = "refused";
const ANN = "system:serviceaccount:default:ann";
const BOB = "system:serviceaccount:default:bob";
const V1 = "client.authentication.k8s.io/v1";

// A row is its name, who the server then takes the caller for, and a function from the scene to
// `user`, `cluster`, `env`, `context`, and `save`, which turns the kubeconfig into one or more files.

const data = ({ chain, key }) => ({
  "client-certificate-data": base64(chain),
  "client-key-data": base64(key),
});
const trusting = (pem, more) => ({ "certificate-authority-data": pem && base64(pem), ...more });
const sni = (name) => ({ "tls-server-name": `${name}.kubeloom.test` });
const credential = (status, more) =>
  JSON.stringify({ apiVersion: V1, kind: "ExecCredential", status, ...more });
const shell = (script, more, ...args) => ({
  exec: {
    apiVersion: V1,
    interactiveMode: "Never",
    command: "sh",
    args: ["-c", script, ...args],
    ...more,
  },
});
const printing = (output, more) => shell('printf %s "$0"', more, output);
const giving = (token, more) => printing(credential({ token }), more);
const oidc = (s, changes) => ({
  "auth-provider": {
    name: "oidc",
    config: s.issuer.expired("olga", {
      "idp-certificate-authority-data": base64(s.root.cert),
      ...changes,
    }),
  },
});

// prettier-ignore
const USERS = [
  ["a token", ANN, (s) => ({ token: s.ann })],
  ["a wrong token", REFUSED, () => ({ token: "wrong" })],
  ["no credentials", REFUSED, () => ({})],
  ["a tokenFile that ends in CRLF", ANN, (s) => ({ tokenFile: s.write("t", `${s.ann}\r\n`) })],
  ["a relative tokenFile", ANN, (s) => (s.write("t", s.ann), { tokenFile: "t" })],
  ["a missing tokenFile", REFUSED, () => ({ tokenFile: "absent" })],
  ["a token beside a tokenFile", BOB, (s) => ({ token: s.ann, tokenFile: s.write("t", s.bob) })],
  ["a token beside a missing tokenFile", ANN, (s) => ({ token: s.ann, tokenFile: "absent" })],
  ["a token beside an empty tokenFile", ANN, (s) => ({ token: s.ann, tokenFile: s.write("t", "\n") })],
  ["a token beside a password", REFUSED, (s) => ({ token: s.ann, username: "a", password: "b" })],
  ["a tokenFile beside a username", REFUSED, (s) => ({ tokenFile: s.write("t", s.ann), username: "a" })],
  ["a token among nulls and empty fields", ANN, (s) => ({ token: s.ann, exec: null, "auth-provider": null, as: "", "as-groups": null, "client-key": "", username: "" })],
  ["a token among unknown fields", ANN, (s) => ({ token: s.ann, colour: 7 })],
  ["a token under a key in capitals", REFUSED, (s) => ({ Token: s.ann })],
  ["a password", REFUSED, () => ({ username: "a", password: "b" })],

  ["a certificate", "carol", (s) => data(s.carol)],
  ["a certificate in relative files", "carol", (s) => (s.write("c", s.carol.cert), s.write("k", s.carol.key), { "client-certificate": "c", "client-key": "./k" })],
  ["a certificate and its key in one file", "carol", (s) => (s.write("both", s.carol.key + s.carol.cert), { "client-certificate": "both", "client-key": "both" })],
  ["a certificate with CRLF", "carol", (s) => data({ chain: s.carol.cert.replaceAll("\n", "\r\n"), key: s.carol.key.replaceAll("\n", "\r\n") })],
  ["a key in SEC 1", "carol", (s) => data({ ...s.carol, key: createPrivateKey(s.carol.key).export({ type: "sec1", format: "pem" }) })],
  ["an encrypted key", REFUSED, (s) => data({ ...s.carol, key: createPrivateKey(s.carol.key).export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "p" }) })],
  ["a certificate with its intermediate", "dave", (s) => data(s.dave)],
  ["a certificate without its intermediate", REFUSED, (s) => data({ ...s.dave, chain: s.dave.cert })],
  ["an expired certificate", REFUSED, (s) => data(s.lapsed)],
  ["an expired certificate beside a token", ANN, (s) => ({ ...data(s.lapsed), token: s.ann })],
  ["a certificate beside a token", "carol", (s) => ({ ...data(s.carol), token: s.ann })],
  ["a certificate with another's key", REFUSED, (s) => ({ ...data({ ...s.carol, key: s.dave.key }), token: s.ann })],
  ["a certificate with no key", REFUSED, (s) => ({ "client-certificate-data": base64(s.carol.cert), token: s.ann })],
  ["a key with no certificate", ANN, (s) => ({ "client-key": "absent", token: s.ann })],
  ["a certificate as data and as a file", REFUSED, (s) => ({ ...data(s.carol), "client-certificate": s.write("c", s.carol.cert) })],
  ["base64 broken into lines", "carol", (s) => ({ ...data(s.carol), "client-key-data": base64(s.carol.key).replace(/.{64}/g, "$&\n") })],
  ["PEM where base64 is due", REFUSED, (s) => ({ ...data(s.carol), "client-key-data": s.carol.key })],

  ["as", "zoë", (s) => ({ token: s.admin, as: "zoë" })],
  ["as, with a uid, groups and extras", "zoe", (s) => ({ token: s.admin, as: "zoe", "as-uid": "7", "as-groups": ["a, b", "c"], "as-user-extra": { "acme.io/team": ["x", "y"], none: [] } })],
  ["as, without the right to", REFUSED, (s) => ({ token: s.ann, as: "zoe" })],
  ["an empty as-user-extra", ANN, (s) => ({ token: s.ann, "as-user-extra": {}, "as-groups": [] })],
  ["as-groups without as", REFUSED, (s) => ({ token: s.admin, "as-groups": ["a"] })],
  ["as-groups that is no list", REFUSED, (s) => ({ token: s.admin, as: "zoe", "as-groups": "a" })],

  ["a plugin", ANN, (s) => giving(s.ann)],
  ["a plugin of v1beta1, with no interactiveMode", ANN, (s) => printing(credential({ token: s.ann }, { apiVersion: `${V1}beta1` }), { apiVersion: `${V1}beta1`, interactiveMode: undefined })],
  ["a plugin of v1, with no interactiveMode", REFUSED, (s) => giving(s.ann, { interactiveMode: undefined })],
  ["a plugin of v1alpha1", REFUSED, (s) => printing(credential({ token: s.ann }, { apiVersion: `${V1}alpha1` }), { apiVersion: `${V1}alpha1` })],
  ["a plugin that answers in another version", REFUSED, (s) => giving(s.ann, { apiVersion: `${V1}beta1` })],
  ["a plugin that answers in no version", REFUSED, (s) => printing(credential({ token: s.ann }, { apiVersion: undefined }))],
  ["a plugin that answers with no kind", ANN, (s) => printing(credential({ token: s.ann }, { kind: undefined }))],
  ["a plugin that answers with another kind", REFUSED, (s) => printing(credential({ token: s.ann }, { kind: "Pod" }))],
  ["a plugin that would like a terminal", ANN, (s) => giving(s.ann, { interactiveMode: "IfAvailable" })],
  ["a plugin that needs a terminal", REFUSED, (s) => giving(s.ann, { interactiveMode: "Always" })],
  ["a plugin that prints YAML", ANN, (s) => printing(`apiVersion: ${V1}\nkind: ExecCredential\nstatus:\n  expirationTimestamp: 2099-01-01T00:00:00Z\n  token: ${s.ann}\n`)],
  ["a plugin that prints a greeting first", REFUSED, (s) => printing(`Welcome\n${credential({ token: s.ann })}`)],
  ["a plugin that prints nothing", REFUSED, () => printing("")],
  ["a plugin whose child keeps its stderr", ANN, (s) => shell('(for i in $(seq 200); do [ -d "$1" ] && sleep 0.1; done) >/dev/null & printf %s "$0"', {}, credential({ token: s.ann }), s.folder)],
  ["a plugin that reads its input to the end", ANN, (s) => shell('cat; printf %s "$0"', {}, credential({ token: s.ann }))],
  ["a plugin that answers and fails", REFUSED, (s) => shell('printf %s "$0"; exit 1', {}, credential({ token: s.ann }))],
  ["a plugin that is not installed", REFUSED, (s) => giving(s.ann, { command: "kubeloom-no-such-plugin" })],
  ["a plugin beside the kubeconfig", ANN, (s) => (chmodSync(s.write("plugin", `#!/bin/sh\necho '${credential({ token: s.ann })}'`), 0o755), shell("", { command: "./plugin", args: null, env: null }))],
  ["a plugin with variables", ANN, (s) => shell('printf %s "$OUT$EMPTY"', { env: [{ name: "OUT", value: credential({ token: s.ann }) }, { name: "EMPTY" }] })],
  ["a plugin that wants to know the cluster", ANN, (s) => shell('case "$KUBERNETES_EXEC_INFO" in *certificate-authority-data*) printf %s "$0";; esac', { provideClusterInfo: true }, credential({ token: s.ann }))],
  ["a plugin whose token has expired by its own word", ANN, (s) => printing(credential({ token: s.ann, expirationTimestamp: "2001-01-01T00:00:00Z" }))],
  ["a plugin with a null expiry", ANN, (s) => printing(credential({ token: s.ann, expirationTimestamp: null }))],
  ["a plugin with an expiry that is no time", REFUSED, (s) => printing(credential({ token: s.ann, expirationTimestamp: "soon" }))],
  ["a plugin that gives a certificate", "dave", (s) => printing(credential({ clientCertificateData: s.dave.chain, clientKeyData: s.dave.key }))],
  ["a plugin that gives a token and half a certificate", REFUSED, (s) => printing(credential({ token: s.ann, clientCertificateData: s.dave.chain }))],
  ["a plugin beside a token", BOB, (s) => ({ ...giving(s.ann), token: s.bob })],
  ["a plugin beside a password", REFUSED, (s) => ({ ...giving(s.ann), username: "a", password: "b" })],
  ["a failing plugin beside a certificate", "carol", (s) => ({ ...shell("exit 1"), ...data(s.carol) })],
  ["a plugin's certificate beside a certificate", "carol", (s) => ({ ...printing(credential({ clientCertificateData: s.dave.chain, clientKeyData: s.dave.key })), ...data(s.carol) })],
  ["a plugin beside as", "zoe", (s) => ({ ...giving(s.admin), as: "zoe" })],
  ["a plugin beside an auth-provider", REFUSED, (s) => ({ ...giving(s.ann), ...oidc(s) })],

  ["OIDC with a good token", "olga", (s) => oidc(s, { "id-token": s.issuer.idToken("olga"), "refresh-token": undefined })],
  ["OIDC with the secret in the header", "olga", (s) => oidc(s)],
  ["OIDC with the secret in the form", "olga", (s) => oidc(s, { "client-id": "post" })],
  ["OIDC with a public client", "olga", (s) => oidc(s, { "client-id": "public", "client-secret": undefined })],
  ["OIDC with only a refresh token", "olga", (s) => oidc(s, { "id-token": undefined })],
  ["OIDC with a redirected discovery document", "olga", (s) => oidc(s, { "idp-issuer-url": `${s.issuer.url}/moved/` })],
  ["OIDC trusting an intermediate", "olga", (s) => oidc(s, { "idp-certificate-authority-data": base64(s.intermediate.cert) })],
  ["OIDC trusting a file", "olga", (s) => oidc(s, { "idp-certificate-authority-data": undefined, "idp-certificate-authority": s.write("idp", s.root.cert) })],
  ["OIDC trusting nobody", REFUSED, (s) => oidc(s, { "idp-certificate-authority-data": undefined })],
  ["OIDC with a wrong secret", REFUSED, (s) => oidc(s, { "client-secret": "wrong" })],
  ["OIDC with a void refresh token", REFUSED, (s) => oidc(s, { "refresh-token": "void" })],
  ["OIDC with no refresh token", REFUSED, (s) => oidc(s, { "refresh-token": undefined })],
  ["OIDC with an id-token that is no JWT", REFUSED, (s) => oidc(s, { "id-token": "plain" })],
  ["OIDC with no client-id", REFUSED, (s) => oidc(s, { "id-token": s.issuer.idToken("olga"), "client-id": undefined })],
  ["OIDC beside a token", ANN, (s) => ({ ...oidc(s), token: s.ann })],
  ["an unknown auth-provider", REFUSED, () => ({ "auth-provider": { name: "other" } })],
  ["an unknown auth-provider beside a token", REFUSED, (s) => ({ "auth-provider": { name: "other" }, token: s.ann })],
];

// prettier-ignore
const CLUSTERS = [
  ["an authority in a relative file", ANN, (s) => (s.write("ca", s.ca), trusting(undefined, { "certificate-authority": "ca" }))],
  ["an authority in a missing file", REFUSED, () => trusting(undefined, { "certificate-authority": "absent" })],
  ["an authority as data and as a file", REFUSED, (s) => ({ "certificate-authority": s.write("ca", s.ca) })],
  ["an authority last in a bundle with comments", ANN, (s) => trusting(`# one\n${s.root.cert}\n# two\n${s.ca}`)],
  ["an authority after a damaged one", ANN, (s) => trusting(`-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n${s.ca}`)],
  ["an authority that is no PEM", REFUSED, () => trusting("nonsense")],
  ["another authority", REFUSED, (s) => trusting(s.root.cert)],
  ["no authority", REFUSED, () => trusting(undefined)],
  ["insecure-skip-tls-verify", ANN, () => trusting(undefined, { "insecure-skip-tls-verify": true })],
  ["insecure-skip-tls-verify in quotes", REFUSED, () => ({ "insecure-skip-tls-verify": "false" })],
  ["insecure-skip-tls-verify beside an authority", REFUSED, () => ({ "insecure-skip-tls-verify": true })],
  ["the root of a chain", ANN, (s) => trusting(s.root.cert, sni("chain"))],
  ["the intermediate of a chain", ANN, (s) => trusting(s.intermediate.cert, sni("chain"))],
  ["the server's own certificate as the authority", ANN, (s) => trusting(s.serving.chain.cert, sni("chain"))],
  ["an intermediate that the server leaves out", ANN, (s) => trusting(s.intermediate.cert, sni("bare"))],
  ["a root whose intermediate the server leaves out", REFUSED, (s) => trusting(s.root.cert, sni("bare"))],
  ["a self-signed server as its own authority", ANN, (s) => trusting(s.serving.self.cert, sni("self"))],
  ["the intermediate of a chain that is sent with its root", ANN, (s) => trusting(s.intermediate.cert, sni("full"))],
  ["the server's own certificate, sent with its root", ANN, (s) => trusting(s.serving.full.cert, sni("full"))],
  ["another authority, and a chain that is sent with its root", REFUSED, () => sni("full")],
  ["a chain that is sent out of order", ANN, (s) => trusting(s.root.cert, sni("shuffled"))],
  ["an expired intermediate beside its root", REFUSED, (s) => trusting(s.lapsedIntermediate.cert + s.root.cert, sni("orphan"))],
  ["an expired root beside a good intermediate", ANN, (s) => trusting(s.lapsedRoot.cert + s.intermediate.cert, sni("chain"))],
  ["an expired root beside its successor", ANN, (s) => trusting(s.lapsedRoot.cert + s.root.cert, sni("chain"))],
  ["a root after another of the same name", ANN, (s) => trusting(s.namesake.cert + s.root.cert, sni("chain"))],
  ["a root before another of the same name", ANN, (s) => trusting(s.root.cert + s.namesake.cert, sni("chain"))],
  ["only others of the root's name", REFUSED, (s) => trusting(s.namesake.cert + s.lapsedRoot.cert, sni("chain"))],
  ["a wildcard certificate", ANN, (s) => trusting(s.root.cert, sni("wild"))],
  ["the sibling of the intermediate", REFUSED, (s) => trusting(s.sibling.cert, sni("chain"))],
  ["an expired intermediate", REFUSED, (s) => trusting(s.lapsedIntermediate.cert, sni("orphan"))],
  ["an authority that may not sign", REFUSED, (s) => trusting(s.carol.cert, sni("forged"))],
  ["an expired server certificate", REFUSED, (s) => trusting(s.intermediate.cert, sni("expired"))],
  ["a server named only in its common name", REFUSED, (s) => trusting(s.root.cert, sni("common"))],
  ["a tls-server-name that the server lacks", REFUSED, () => sni("other")],
  ["a server with a trailing slash", ANN, (s) => ({ server: `${s.url}/` })],
  ["a server with a scheme in capitals", ANN, (s) => ({ server: s.url.replace("https", "HTTPS") })],
  ["a server with plain http", REFUSED, (s) => ({ server: s.url.replace("https", "http") })],
  ["no server", REFUSED, () => ({ server: undefined })],
  ["disable-compression and extensions", ANN, () => ({ "disable-compression": true, extensions: [{ name: "a", extension: { name: 1 } }] })],
  ["a proxy-url", ANN, (s) => trusting(s.root.cert, { server: s.named, "proxy-url": s.proxy.url })],
  ["a TLS proxy under the cluster's intermediate", ANN, (s) => trusting(s.intermediate.cert, { server: s.named, "proxy-url": s.tlsProxy.url })],
  ["a TLS proxy under another authority", REFUSED, (s) => ({ "proxy-url": s.tlsProxy.url })],
  ["a TLS proxy with insecure-skip-tls-verify", ANN, (s) => trusting(undefined, { "proxy-url": s.tlsProxy.url, "insecure-skip-tls-verify": true })],
  ["a proxy-url of an unknown scheme", REFUSED, (s) => ({ "proxy-url": s.proxy.url.replace("http", "ftp") })],
];

const json = JSON.stringify;
const only = (config, ...keys) => json(Object.fromEntries(keys.map((key) => [key, config[key]])));

// prettier-ignore
const OTHERS = [
  ["the system's roots in SSL_CERT_FILE", ANN, (s) => ({ cluster: trusting(undefined), env: { SSL_CERT_FILE: s.write("roots", s.ca) } })],
  ["the system's roots in SSL_CERT_DIR", ANN, (s) => (s.write("root.pem", s.ca), { cluster: trusting(undefined), env: { SSL_CERT_DIR: `absent${delimiter}${s.folder}` } })],
  ["an intermediate among the system's roots", ANN, (s) => ({ cluster: trusting(undefined, sni("bare")), env: { SSL_CERT_FILE: s.write("roots", s.intermediate.cert) } })],
  ["the system's roots beside another authority", REFUSED, (s) => ({ cluster: trusting(s.root.cert), env: { SSL_CERT_FILE: s.write("roots", s.ca) } })],
  ["HTTPS_PROXY", ANN, (s) => ({ cluster: trusting(s.root.cert, { server: s.named }), env: { HTTPS_PROXY: s.proxy.url } })],
  ["https_proxy with no scheme", ANN, (s) => ({ cluster: trusting(s.root.cert, { server: s.named }), env: { https_proxy: `127.0.0.1:${s.proxy.port}` } })],
  ["OIDC under the system's roots", "olga", (s) => ({ user: oidc(s, { "idp-certificate-authority-data": undefined }), env: { SSL_CERT_FILE: s.write("roots", s.root.cert) } })],
  ["OIDC through HTTPS_PROXY", "olga", (s) => ({ user: oidc(s, { "idp-issuer-url": `https://idp.kubeloom.test:${s.issuer.port}` }), env: { HTTPS_PROXY: s.proxy.url } })],

  ["a byte order mark and CRLF", ANN, () => ({ save: (c) => `\ufeff${json(c, undefined, 2).replaceAll("\n", "\r\n")}` })],
  ["no apiVersion or kind", ANN, () => ({ save: (c) => json({ ...c, apiVersion: undefined, kind: undefined }) })],
  ["another kind", REFUSED, () => ({ save: (c) => json({ ...c, kind: "Secret" }) })],
  ["another apiVersion", REFUSED, () => ({ save: (c) => json({ ...c, apiVersion: "v2" }) })],
  ["a second document", ANN, () => ({ save: (c) => `---\n${json(c)}\n---\ncurrent-context: other\n` })],
  ["a user defined twice in one file", REFUSED, () => ({ save: (c) => json({ ...c, users: [...c.users, ...c.users] }) })],
  ["a faulty user that is not in use", ANN, () => ({ save: (c) => json({ ...c, users: [...c.users, { name: "x", user: { "client-certificate": "absent", exec: {} } }, { name: "y", user: null }] }) })],
  ["bad base64 in a user that is not in use", REFUSED, () => ({ save: (c) => json({ ...c, users: [...c.users, { name: "x", user: { "client-key-data": "DATA+OMITTED!" } }] }) })],
  ["users as a map", REFUSED, () => ({ save: (c) => json({ ...c, users: c.users[0] }) })],
  ["a context whose user is missing", REFUSED, () => ({ save: (c) => json({ ...c, users: [] }) })],
  ["a current-context that is missing", REFUSED, () => ({ save: (c) => json({ ...c, "current-context": "other" }) })],
  ["a chosen context, where the current one is missing", ANN, () => ({ context: "test", save: (c) => json({ ...c, "current-context": "other" }) })],
  ["a chosen context that is missing", REFUSED, () => ({ context: "other" })],
  ["parts in several files", ANN, () => ({ save: (c) => ["", only(c, "users"), json({ "current-context": "" }), only(c, "clusters", "contexts", "current-context")] })],
  ["a user in two files", BOB, (s) => ({ save: (c) => [json({ users: [{ name: "test", user: { token: s.bob } }] }), json(c)] })],
  ["a user in two files, with other fields in the second", BOB, (s) => ({ user: data(s.carol), save: (c) => [json({ users: [{ name: "test", user: { token: s.bob } }] }), json(c)] })],
  ["a broken file after a good one", REFUSED, () => ({ save: (c) => [json(c), "users: ["] })],
];

export const ROWS = [
  ...USERS.map(([name, who, user]) => [name, who, (s) => ({ user: user(s) })]),
  ...CLUSTERS.map(([name, who, cluster]) => [name, who, (s) => ({ cluster: cluster(s) })]),
  ...OTHERS,
];
