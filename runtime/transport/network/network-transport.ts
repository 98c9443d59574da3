import { abortable, LinkedAbort } from "../../util/signals.js";
import { discard, header } from "../body.js";
import { type Credentials, CredentialSource } from "../config/credentials.js";
import type { Profile } from "../config/profile.js";
import { ConnectionError, describeRequest } from "../connection-error.js";
import { impersonationHeaders } from "../impersonation.js";
import type { HttpHeaders, HttpRequest, HttpResponse, Transport } from "../transport.js";
import { authorityOf, isExposed } from "./address.js";
import { Dialer } from "./dialer.js";
import { noAnswer } from "./exchange.js";
import { checkPath, headersOf } from "./outgoing.js";
import { Pool } from "./pool.js";

const MAX_REDIRECTS = 5;
const MAX_REFUSED_STREAMS = 5;

/** Bounds the dialling done for one request, against a server that allows no streams at all. */
const MAX_DIALS = 1000;

/** Credentials, and the sockets that only they are used on. */
interface Lane {
  readonly source: CredentialSource;
  readonly pool: Pool;
}

/** The transport to a real server: credentials, redirects and the pools of connections. */
export class NetworkTransport implements Transport {
  readonly host: string;
  readonly upgrades = true;
  readonly #lifetime = new AbortController();
  readonly #url: URL;
  readonly #prefix: string;
  readonly #isExposed: boolean;
  readonly #impersonation: HttpHeaders;
  readonly #own: Lane;
  /** For requests that bring their own `authorization`. A server believes a certificate first. */
  readonly #guest: Lane;
  readonly #healthCheckMs: number;

  constructor(profile: Profile, healthCheckMs: number) {
    const { signal } = this.#lifetime;
    const dialer = new Dialer(profile, signal);
    const laneOf = (identity: Profile): Lane => ({
      source: new CredentialSource(identity, signal),
      pool: new Pool(dialer, healthCheckMs),
    });
    this.host = authorityOf(dialer.address);
    this.#url = dialer.url;
    this.#prefix = dialer.url.pathname.replace(/\/+$/, "");
    this.#isExposed = isExposed(dialer.url) && !profile.insecureSkipTlsVerify;
    this.#impersonation = impersonationHeaders(profile.impersonate);
    this.#own = laneOf(profile);
    this.#guest = laneOf({ server: profile.server, ca: profile.ca });
    this.#healthCheckMs = healthCheckMs;
    if (profile.token ?? profile.basic ?? profile.plugin) this.#refuseExposure();
  }

  get silenceLimitMs(): number | undefined {
    const hasPings = this.#own.pool.multiplexes && this.#guest.pool.multiplexes;
    return hasPings ? undefined : this.#healthCheckMs;
  }

  async send(original: HttpRequest): Promise<HttpResponse> {
    checkPath(original);
    let request = this.#prefix ? { ...original, path: this.#prefix + original.path } : original;
    const headers = headersOf(request);
    const isGuest = headers.authorization !== undefined;
    if (isGuest) this.#refuseExposure();
    else if (!headers["impersonate-user"]) Object.assign(headers, this.#impersonation);
    const { source, pool } = isGuest ? this.#guest : this.#own;
    let renewed = false;
    for (let redirects = 0, refusals = 0, dials = 0; ;) {
      const credentials = source.fresh ?? (await this.#within(request, source.load()));
      const { tls, authorization } = credentials;
      this.#lifetime.signal.throwIfAborted();
      request.signal?.throwIfAborted();
      const carrier = request.upgrade ? pool.upgrader(tls, request.upgrade) : pool.carrier(tls);
      let response: HttpResponse;
      try {
        if (!carrier) {
          await this.#within(request, this.#dial(pool, request, ++dials));
          continue;
        }
        response = await carrier.send(
          request,
          authorization ? { authorization, ...headers } : { ...headers },
        );
      } catch (error) {
        if (!(error instanceof ConnectionError)) throw error;
        source.doubt();
        // The server promises that it did not act on a stream it refused, as it does after GOAWAY.
        if (
          carrier &&
          pool.multiplexes &&
          !error.mayHaveArrived &&
          ++refusals <= MAX_REFUSED_STREAMS
        )
          continue;
        throw error;
      }
      if (response.status === 401) {
        // Authentication comes before any work, so this repeats no write.
        const replacement = renewed
          ? undefined
          : await this.#renew(source, request, credentials, response);
        if (!replacement) return response;
        renewed = true;
      } else {
        source.accepted();
        const path = this.#redirectOf(request, response);
        if (path === undefined || ++redirects > MAX_REDIRECTS) return response;
        request = { ...request, path };
      }
      await discard(response);
    }
  }

  async close(): Promise<void> {
    const cause = new Error("The connection is closed");
    this.#lifetime.abort(cause);
    this.#own.pool.destroy(cause);
    this.#guest.pool.destroy(cause);
  }

  #refuseExposure(): void {
    if (!this.#isExposed) return;
    throw new Error(
      `Credentials would go to ${this.#url.origin} unencrypted: use https, remove them, or set insecure-skip-tls-verify`,
    );
  }

  async #dial(pool: Pool, request: HttpRequest, dials: number): Promise<void> {
    try {
      if (dials > MAX_DIALS) throw new Error("the server takes no requests on its connections");
      await pool.grow();
    } catch (cause) {
      throw new ConnectionError(
        `${describeRequest(request)}: cannot connect to ${this.host}`,
        cause,
        false,
      );
    }
  }

  async #renew(
    source: CredentialSource,
    request: HttpRequest,
    rejected: Credentials,
    response: HttpResponse,
  ): Promise<Credentials | undefined> {
    try {
      return await this.#within(request, source.replace(rejected));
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
