import { once } from "node:events";
import { readFile, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { decodeText } from "../../meta/reading/parse.js";
import { parseJson } from "../../util/errors.js";
import { LinkedAbort } from "../../util/signals.js";
import { readText } from "../body.js";
import { readMaterial } from "./material.js";
import type { CredentialPlugin, Material } from "./profile.js";

type Texts = Record<string, string | undefined>;

const TIMEOUT_MS = 30_000;
const RENEW_EARLY_MS = 10_000;

/** A plugin for the `oidc` auth-provider. Renewed tokens are saved to `kubeconfig`, as kubectl saves them. */
export function oidcPlugin(
  config: Texts,
  ca: Material | undefined,
  kubeconfig: string | undefined,
): CredentialPlugin {
  return async (rejected, signal) => {
    const expired = expiryOf(config["id-token"]) <= Date.now();
    if (expired || (rejected && config["refresh-token"])) {
      const deadline = new LinkedAbort(signal).abortAfter(
        TIMEOUT_MS,
        "The OIDC issuer did not answer",
      );
      const renewed = await renew(config, await readMaterial(ca), deadline.signal).finally(() =>
        deadline.unlink(),
      );
      const old = { ...config };
      Object.assign(config, renewed);
      if (kubeconfig) await save(kubeconfig, old, renewed);
    }
    return {
      authorization: `Bearer ${config["id-token"]}`,
      expiresAt: expiryOf(config["id-token"]),
    };
  };
}

function expiryOf(idToken: string | undefined): number {
  const payload = idToken?.split(".")[1];
  if (!payload) return 0;
  const { exp } = parseJson(Buffer.from(payload, "base64url").toString(), "The OIDC id-token") as {
    exp?: number;
  };
  return (exp ?? 0) * 1000 - RENEW_EARLY_MS;
}

async function renew(config: Texts, ca: string | undefined, signal: AbortSignal): Promise<Texts> {
  const {
    "idp-issuer-url": issuer,
    "client-id": id,
    "client-secret": secret,
    "refresh-token": token,
  } = config;
  if (!issuer || !id || !token) {
    throw new Error(
      "The OIDC id-token has expired, and renewing it needs idp-issuer-url, client-id and refresh-token",
    );
  }

  async function call(url: string, form?: Record<string, string>): Promise<Texts> {
    const auth =
      form && secret ? `${encodeURIComponent(id ?? "")}:${encodeURIComponent(secret)}` : undefined;
    const headers = form && { "content-type": "application/x-www-form-urlencoded" };
    const sent = request(url, {
      method: form ? "POST" : "GET",
      ca,
      auth,
      headers,
      signal,
      agent: false,
    });
    const [response] = (await once(
      sent.end(form && String(new URLSearchParams(form))),
      "response",
    )) as [IncomingMessage];
    const text = await readText(response, 2 ** 20);
    if (response.statusCode !== 200) {
      throw new Error(
        `Cannot renew the OIDC token: ${url} answered ${response.statusCode}. Log in again`,
      );
    }
    return parseJson(text, `The answer of ${url}`) as Texts;
  }

  const { token_endpoint = "" } = await call(
    `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`,
  );
  const answer = await call(token_endpoint, {
    grant_type: "refresh_token",
    refresh_token: token,
    client_id: id,
  });
  if (!answer.id_token) throw new Error(`Cannot renew the OIDC token: ${issuer} gave no id_token`);
  return { "id-token": answer.id_token, "refresh-token": answer.refresh_token ?? token };
}

/** Many issuers void a refresh token on use, so leaving the old one in the file would log its owner out. */
async function save(kubeconfig: string, old: Texts, renewed: Texts): Promise<void> {
  try {
    const file = await realpath(kubeconfig);
    // Replacing the values in the text keeps the file's comments and layout.
    const text = decodeText(await readFile(file), file).replace(
      /((id-token|refresh-token)["']?:\s+)(["']?)([^\s"',}]+)\3/g,
      (whole, prefix: string, key: string, _quote, value: string) =>
        value === old[key] ? prefix + JSON.stringify(renewed[key]) : whole,
    );
    const temporary = `${file}.${process.pid}.tmp`;
    await writeFile(temporary, text, { mode: (await stat(file)).mode, flag: "wx", flush: true });
    // A file that is mounted by itself cannot be replaced, and its copy holds the tokens.
    await rename(temporary, file).catch(() => rm(temporary));
  } catch {
    // A mounted kubeconfig is read-only. The renewed tokens still serve this process.
  }
}
