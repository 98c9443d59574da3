import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { onAbort } from "../../util/signals.js";
import type { TlsMaterial } from "../config/credentials.js";
import { isExposed, loginHeader } from "./address.js";
import { Dialer } from "./dialer.js";
import { requestOn } from "./request-on.js";

/** A request to something other than an apiserver. */
export interface WebRequest {
  /** Makes it a POST of this form. */
  readonly form?: Record<string, string> | undefined;
  /** Goes to the URL's own origin only, as a login within the URL does. */
  readonly authorization?: string | undefined;
  /** What to trust in place of the system's roots, in PEM. */
  readonly ca?: string | undefined;
  /** Also ends the reading of the body. */
  readonly signal: AbortSignal;
}

/** The answer at the end of any redirects. */
export interface WebResponse {
  readonly ok: boolean;
  /** Such as `404 Not Found`. */
  readonly status: string;
  readonly contentType: string;
  /** Read it to the end, or destroy it. */
  readonly body: Readable;
}

const MAX_REDIRECTS = 20;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

/**
 * Fetches a URL through the proxies, and with the trust, that a cluster is reached with. Node's
 * `fetch` knows neither `HTTPS_PROXY` nor the system's roots. No error quotes the URL.
 */
export async function webRequest(address: string, request: WebRequest): Promise<WebResponse> {
  const first = webUrl(address);
  const { authorization = loginHeader("authorization", first).authorization, form } = request;
  const tls = { ca: request.ca };
  for (let url = first, redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const own = url.origin === first.origin ? authorization : undefined;
    const incoming = await send(url, { ...request, authorization: own }, tls);
    const { statusCode = 0, headers } = incoming;
    if (!REDIRECTS.has(statusCode) || !headers.location) return responseOf(incoming);
    const next = webUrl(headers.location, url);
    // A form holds credentials, and any other redirect of a POST asks for it to be dropped.
    if (form && (statusCode < 307 || next.origin !== first.origin)) return responseOf(incoming);
    incoming.destroy();
    if (url.protocol === "https:" && isExposed(next))
      throw new Error("it redirects from https to plain http");
    url = next;
  }
  throw new Error(`it redirects more than ${MAX_REDIRECTS} times`);
}

function webUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw new Error(base ? "it redirects to no valid URL" : "not a valid URL");
}

async function send(
  url: URL,
  { form, authorization, signal }: WebRequest,
  tls: TlsMaterial,
): Promise<IncomingMessage> {
  const dialer = new Dialer({ server: url.origin }, signal);
  // Proxies commonly tunnel to port 443 only, and expect to be handed a plain request whole.
  const relay = !dialer.secure && dialer.proxy?.protocol.startsWith("http") && dialer.proxy;
  const socket = await (relay ? dialer.dialProxy(relay, tls) : dialer.dial(tls, ["http/1.1"]));
  const outgoing = requestOn(socket, relay || url, {
    method: form ? "POST" : "GET",
    path: (relay ? url.origin : "") + url.pathname + url.search,
    headers: {
      host: url.host,
      accept: "*/*",
      "accept-encoding": "gzip",
      "user-agent": "kubeloom",
      ...(form && { "content-type": "application/x-www-form-urlencoded" }),
      ...(authorization && { authorization }),
      ...(relay && loginHeader("proxy-authorization", relay)),
    },
  });
  let pending: { destroy(reason: Error): void } = outgoing;
  const unlink = onAbort(signal, () => pending.destroy(signal.reason as Error));
  // A failure after the headers also fails the body, where the caller meets it.
  outgoing.once("close", unlink).on("error", () => {});
  outgoing.end(form && String(new URLSearchParams(form)));
  const [incoming] = (await once(outgoing, "response")) as [IncomingMessage];
  return (pending = incoming);
}

function responseOf(incoming: IncomingMessage): WebResponse {
  const { statusCode = 0, statusMessage = "", headers } = incoming;
  const isCompressed = headers["content-encoding"] === "gzip";
  return {
    ok: statusCode >= 200 && statusCode < 300,
    status: `${statusCode} ${statusMessage}`.trim(),
    contentType: headers["content-type"] ?? "",
    body: isCompressed ? pipeline(incoming, createGunzip(), () => {}) : incoming,
  };
}
