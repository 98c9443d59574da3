import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { listen } from "../support/loopback.js";

const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

/**
 * An OIDC issuer whose refresh tokens work once. Like strict ones, it refuses a client that is
 * named in both the header and the form. A client's id says which of the two it must use.
 */
export async function startIssuer({ chain, key }) {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const owners = new Map();
  const secret = "s3 cr:t+";
  let renewals = 0;

  function idToken(sub, seconds = 3600) {
    const exp = Math.round(Date.now() / 1000) + seconds;
    const claims = { iss: url, aud: "kubernetes", sub, exp, nonce: randomUUID() };
    const signed = `${encode({ alg: "RS256" })}.${encode(claims)}`;
    return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
  }

  function refreshToken(sub) {
    const token = `1/${randomUUID()}`;
    owners.set(token, sub);
    return token;
  }

  function renew({ authorization }, form) {
    const login = authorization && atob(authorization.slice("Basic ".length)).split(":");
    const [id, password] = login
      ? login.map((part) => new URLSearchParams(`v=${part}`).get("v"))
      : [form.get("client_id"), form.get("client_secret")];
    const isKnown = login
      ? id === "basic" && password === secret && !form.has("client_id")
      : (id === "post" && password === secret) || (id === "public" && !password);
    if (!isKnown) return [401, { error: "invalid_client" }];
    const token = form.get("refresh_token");
    const sub = owners.get(token);
    if (!owners.delete(token))
      return [400, { error: "invalid_grant", error_description: `${token} is void` }];
    renewals++;
    const tokens = { id_token: idToken(sub), refresh_token: refreshToken(sub) };
    return [200, { access_token: "unused", ...tokens }];
  }

  const listener = await listen(
    createServer({ cert: chain, key }, async (request, response) => {
      const { url: path, headers } = request;
      if (path.startsWith("/moved/"))
        return response.writeHead(301, { location: path.slice("/moved".length) }).end();
      const base = `https://${headers.host}`;
      const [code, answer] =
        path === "/token"
          ? renew(headers, new URLSearchParams(await text(request)))
          : path === "/keys"
            ? [200, { keys: [{ ...publicKey.export({ format: "jwk" }), alg: "RS256" }] }]
            : [200, { issuer: url, token_endpoint: `${base}/token`, jwks_uri: `${base}/keys` }];
      response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(answer));
    }),
  );
  const url = `https://127.0.0.1:${listener.port}`;

  /** The `config` of an auth-provider whose id-token has expired. */
  const expired = (sub, changes) => ({
    "idp-issuer-url": url,
    "client-id": "basic",
    "client-secret": secret,
    "id-token": idToken(sub, -60),
    "refresh-token": refreshToken(sub),
    ...changes,
  });
  return { ...listener, url, idToken, expired, renewals: () => renewals };
}
