import type { OutgoingHttpHeaders } from "node:http";
import { abortable, LinkedAbort } from "../../util/signals.js";
import { discard, header } from "../body.js";
import { type Credentials, CredentialSource } from "../config/credentials.js";
import type { Profile } from "../config/profile.js";
import { ConnectionError, describeRequest } from "../connection-error.js";
import type { HttpRequest, HttpResponse, Transport, UpgradeRoute } from "../transport.js";
import { authorityOf, isLoopback } from "./address.js";
import { Dialer } from "./dialer.js";
import { noAnswer } from "./exchange.js";
import { Pool } from "./pool.js";

const MAX_REDIRECTS = 5;
const MAX_REFUSED_STREAMS = 5;

/** Bounds the dialling done for one request, against a server that allows no streams at all. */
const MAX_DIALS = 1000;

/** The transport to a real server: credentials, redirects and the pool of connections. */
export class NetworkTransport implements Transport {
  readonly host: string;
  readonly #lifetime = new AbortController();
  readonly #url: URL;
  readonly #prefix: string;
  readonly #credentials: CredentialSource;
  readonly #pool: Pool;
  readonly #healthCheckMs: number;

  constructor(profile: Profile, healthCheckMs: number) {
    const dialer = new Dialer(profile, this.#lifetime.signal);
    const exposed =
      !dialer.secure && !isLoopback(dialer.address.host) && !profile.insecureSkipTlsVerify;
    if (exposed && (profile.token ?? profile.basic ?? profile.plugin)) {
      throw new Error(
        `Credentials would go to ${dialer.url.origin} unencrypted: use https, remove them, or set insecure-skip-tls-verify`,
      );
    }
    this.host = authorityOf(dialer.address);
    this.#url = dialer.url;
    this.#prefix = dialer.url.pathname.replace(/\/+$/, "");
    this.#credentials = new CredentialSource(profile, this.#lifetime.signal);
    this.#pool = new Pool(dialer, healthCheckMs);
    this.#healthCheckMs = healthCheckMs;
  }

  get silenceLimitMs(): number | undefined {
    return this.#pool.multiplexes ? undefined : this.#healthCheckMs;
  }

  async send(original: HttpRequest): Promise<HttpResponse> {
    let request = this.#prefix ? { ...original, path: this.#prefix + original.path } : original;
    let renewed = false;
    for (let redirects = 0, refusals = 0, dials = 0; ;) {
      const credentials =
        this.#credentials.fresh ?? (await this.#within(request, this.#credentials.load()));
      this.#lifetime.signal.throwIfAborted();
      request.signal?.throwIfAborted();
      const carrier = this.#pool.carrier(credentials.tls);
      let response: HttpResponse;
      try {
        if (!carrier) {
          await this.#within(request, this.#dial(request, ++dials));
          continue;
        }
        response = await carrier.send(request, headersFor(request, credentials));
      } catch (error) {
        if (!(error instanceof ConnectionError)) throw error;
        this.#credentials.doubt();
        // The server promises that it did not act on a stream it refused, as it does after GOAWAY.
        if (
          carrier &&
          this.#pool.multiplexes &&
          !error.mayHaveArrived &&
          ++refusals <= MAX_REFUSED_STREAMS
        )
          continue;
        throw error;
      }
      if (response.status === 401) {
        // Authentication comes before any work, so this repeats no write.
        const replacement = renewed ? undefined : await this.#renew(request, credentials, response);
        if (!replacement) return response;
        renewed = true;
      } else {
        this.#credentials.accepted();
        const path = this.#redirectOf(request, response);
        if (path === undefined || ++redirects > MAX_REDIRECTS) return response;
        request = { ...request, path };
      }
      await discard(response);
    }
  }

  async upgrade<T>(open: (route: UpgradeRoute) => Promise<T>): Promise<T> {
    this.#lifetime.signal.throwIfAborted();
    const openWith = ({ authorization, tls }: Credentials): Promise<T> =>
      open({
        server: `http://${this.host}${this.#prefix}`,
        agent: this.#pool.agent(tls),
        headers: { host: this.#url.host, ...(authorization && { authorization }) },
      });
    const credentials = await this.#credentials.load();
    try {
      return await openWith(credentials);
    } catch (error) {
      const replacement =
        (error as { code?: unknown }).code === 401 &&
        (await this.#credentials.replace(credentials));
      if (!replacement) throw error;
      return openWith(replacement);
    }
  }

  async close(): Promise<void> {
    const cause = new Error("The connection is closed");
    this.#lifetime.abort(cause);
    this.#pool.destroy(cause);
  }

  async #dial(request: HttpRequest, dials: number): Promise<void> {
    try {
      if (dials > MAX_DIALS) throw new Error("the server takes no requests on its connections");
      await this.#pool.grow();
    } catch (cause) {
      throw new ConnectionError(
        `${describeRequest(request)}: cannot connect to ${this.host}`,
        cause,
        false,
      );
    }
  }

  async #renew(
    request: HttpRequest,
    rejected: Credentials,
    response: HttpResponse,
  ): Promise<Credentials | undefined> {
    try {
      return await this.#within(request, this.#credentials.replace(rejected));
    } catch (error) {
      await discard(response);
      throw error;
    }
  }

  /** Waits for work that several requests share, for no longer than this one may. */
  async #within<T>(request: HttpRequest, work: Promise<T>): Promise<T> {
    const deadline = new LinkedAbort(request.signal);
    deadline.abortAfter(request.timeoutMs ?? Infinity, () => noAnswer(request));
    try {
      return await abortable(work, deadline.signal);
    } finally {
      deadline.unlink();
    }
  }

  /** Where a read is redirected to, if that is this same server. Credentials go nowhere else. */
  #redirectOf(
    { method, path }: HttpRequest,
    { status, headers }: HttpResponse,
  ): string | undefined {
    if (status < 301 || status > 308 || method !== "GET") return undefined;
    const location = header(headers, "location");
    const target = location === undefined ? null : URL.parse(location, this.#url.origin + path);
    return target?.origin === this.#url.origin ? target.pathname + target.search : undefined;
  }
}

function headersFor(
  { headers, body }: HttpRequest,
  { authorization }: Credentials,
): OutgoingHttpHeaders {
  const all: OutgoingHttpHeaders = { ...headers };
  if (authorization) all.authorization ??= authorization;
  if (body !== undefined) all["content-length"] = Buffer.byteLength(body);
  return all;
}
