import { createHash } from "node:crypto";
import { parseJson } from "../../util/errors.js";
import { isObject } from "../../util/json.js";
import { readMaterial } from "./material.js";
import { type OidcClient, type OidcTokens, renewTokens } from "./oidc-issuer.js";
import { type OidcStore, type ProviderConfig, tokensIn } from "./oidc-store.js";
import type { CredentialPlugin, Material } from "./profile.js";

const RENEW_EARLY_MS = 10_000;

/** How many of a login's refresh tokens still lead to it: the first, and the latest. */
const REMEMBERED_TOKENS = 16;

/** Keyed by a hash that includes the refresh token, so that only who holds one can join its login. */
const logins = new Map<string, Login>();

/** Many issuers void a refresh token on use, so all the connections that start from one share it. */
class Login {
  tokens: OidcTokens;
  wasRenewed = false;
  readonly #client: OidcClient;
  readonly #keys: string[] = [];
  #turn: Promise<unknown> = Promise.resolve();

  private constructor(client: OidcClient, tokens: OidcTokens) {
    this.#client = client;
    this.tokens = tokens;
    this.#remember();
  }

  static of(client: OidcClient, tokens: OidcTokens): Login {
    return logins.get(keyOf(client, tokens)) ?? new Login(client, tokens);
  }

  /** Runs `work` when all earlier work has ended. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => {});
    return result;
  }

  async renew(ca: string | undefined): Promise<void> {
    const { "refresh-token": token } = this.tokens;
    if (!token) throw new Error("The OIDC id-token has expired, and there is no refresh-token");
    this.tokens = await renewTokens(this.#client, token, ca);
    this.wasRenewed = true;
    this.#remember();
  }

  #remember(): void {
    const key = keyOf(this.#client, this.tokens);
    if (!this.tokens["refresh-token"] || this.#keys.includes(key)) return;
    logins.set(key, this);
    if (this.#keys.push(key) > REMEMBERED_TOKENS) logins.delete(this.#keys.splice(1, 1)[0] ?? "");
  }
}

/** A plugin for the `oidc` auth-provider. It keeps in step with kubectl through `store`. */
export function oidcPlugin(
  config: ProviderConfig,
  ca: Material | undefined,
  store: OidcStore | undefined,
): CredentialPlugin {
  const { "idp-issuer-url": issuer, "client-id": id } = config;
  if (!issuer || !id) throw new Error("The oidc auth-provider needs idp-issuer-url and client-id");
  const client = { issuer, id, secret: config["client-secret"] ?? "" };
  let stored = tokensIn(config);
  let login = Login.of(client, stored);
  let lastGiven: string | undefined;

  return async (rejected) => {
    // kubectl, or another process, may have used up the refresh token and saved the next.
    const now = await store?.read();
    if (now?.["idp-issuer-url"] === issuer && now["client-id"] === id) {
      const tokens = tokensIn(now);
      if (keyOf(client, tokens) !== keyOf(client, stored)) login = Login.of(client, tokens);
      stored = tokens;
    }
    return login.inTurn(async () => {
      const { "id-token": held, "refresh-token": canRenew } = login.tokens;
      if (expiryOf(held) <= Date.now() || (rejected && canRenew && held === lastGiven))
        await login.renew(await readMaterial(ca));
      if (login.wasRenewed) await store?.replace(stored, login.tokens);
      lastGiven = login.tokens["id-token"];
      return { authorization: `Bearer ${lastGiven}`, expiresAt: expiryOf(lastGiven) };
    });
  };
}

function keyOf({ issuer, id, secret }: OidcClient, tokens: OidcTokens): string {
  const parts = [issuer, id, secret, tokens["refresh-token"] || [tokens["id-token"]]];
  return createHash("sha256").update(JSON.stringify(parts)).digest("base64");
}

function expiryOf(idToken: string): number {
  if (idToken === "") return 0;
  const [, payload = "", ...rest] = idToken.split(".");
  if (rest.length !== 1) throw new Error("The OIDC id-token is not a JWT");
  const claims = parseJson(Buffer.from(payload, "base64url").toString(), "The OIDC id-token");
  return (isObject(claims) ? Number(claims.exp) || 0 : 0) * 1000 - RENEW_EARLY_MS;
}
