import { messageOf, parseJson } from "../../util/errors.js";
import { type Fields, isObject } from "../../util/json.js";
import { readText } from "../body.js";
import { basicAuthorization, isExposed } from "../network/address.js";
import type { WebRequest } from "../network/web-request.js";

/** Who asks which issuer for tokens. */
export interface OidcClient {
  readonly issuer: string;
  readonly id: string;
  readonly secret: string;
}

/** The tokens of one login, by their names in a kubeconfig. */
export interface OidcTokens {
  readonly "id-token": string;
  readonly "refresh-token": string;
}

const TIMEOUT_MS = 30_000;
const MAX_ANSWER_BYTES = 2 ** 20;

/** Trades a refresh token for new tokens. It takes no signal: giving up halfway could lose them. */
export async function renewTokens(
  { issuer, id, secret }: OidcClient,
  refreshToken: string,
  ca: string | undefined,
): Promise<OidcTokens> {
  const common = { ca, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const discovery = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
  const found = await call(discovery, common);
  const endpoint = found.answer.token_endpoint;
  if (!found.ok) throw failure(discovery, `it answered ${found.status}`);
  if (typeof endpoint !== "string") throw failure(discovery, "it names no token_endpoint");

  // An issuer takes the client's name in the header or in the form, never both, and need not say which.
  const form = { grant_type: "refresh_token", refresh_token: refreshToken };
  const inHeader = {
    form,
    authorization: basicAuthorization(formEncoded(id), formEncoded(secret)),
  };
  const inForm = { form: { ...form, client_id: id, ...(secret && { client_secret: secret }) } };
  const refusals = new Set<string>();
  for (const style of secret ? [inHeader, inForm] : [inForm, inHeader]) {
    const { ok, status, answer } = await call(endpoint, { ...common, ...style });
    const { id_token: idToken, refresh_token: next, error } = answer;
    if (ok && !error) {
      if (typeof idToken !== "string") throw failure(endpoint, "it gave no id_token");
      const rotated = typeof next === "string" && next;
      return { "id-token": idToken, "refresh-token": rotated || refreshToken };
    }
    // Only the standard's code is quoted, because a description may repeat the token.
    refusals.add(/^[a-z]+(_[a-z]+){1,3}$/.test(String(error)) ? `${status} (${error})` : status);
  }
  throw failure(endpoint, `it answered ${[...refusals].join(", then ")}. Log in again`);
}

async function call(
  address: string,
  request: WebRequest,
): Promise<{ ok: boolean; status: string; answer: Fields }> {
  try {
    if (isExposed(new URL(address))) throw new Error("it is not an https address");
    const { webRequest } = await import("../network/web-request.js");
    const { ok, status, contentType, body } = await webRequest(address, request);
    const text = await readText(body, MAX_ANSWER_BYTES);
    // Some issuers answer in the encoding of the request, which kubectl takes too.
    if (contentType.includes("x-www-form-urlencoded"))
      return { ok, status, answer: Object.fromEntries(new URLSearchParams(text)) };
    const answer = ok || contentType.includes("json") ? parseJson(text || "{}", "its answer") : {};
    return { ok, status, answer: isObject(answer) ? answer : {} };
  } catch (error) {
    throw failure(address, messageOf(error));
  }
}

function failure(address: string, problem: string): Error {
  const { origin = "its issuer", pathname = "" } = URL.parse(address) ?? {};
  return new Error(`Cannot renew the OIDC token at ${origin}${pathname}: ${problem}`);
}

function formEncoded(text: string): string {
  return String(new URLSearchParams({ "": text })).slice(1);
}
