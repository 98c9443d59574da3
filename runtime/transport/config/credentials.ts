import { headerValue } from "../impersonation.js";
import { basicAuthorization } from "../network/address.js";
import { readMaterial } from "./material.js";
import type { IssuedCredential, Profile } from "./profile.js";

/** What a TLS connection is made with. */
export interface TlsMaterial {
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
}

/** The credentials in force at one time. */
export interface Credentials {
  readonly authorization: string | undefined;
  /** The same object for as long as its content is the same. */
  readonly tls: TlsMaterial;
}

const REREAD_FILES_MS = 10_000;

/** A plugin that fails, or whose credentials keep being refused or expired, is not run more often than this. */
const PLUGIN_PAUSE_MS = 1000;

/** Keeps a profile's credentials current, loading once for all the requests that wait. */
export class CredentialSource {
  readonly #profile: Profile;
  readonly #signal: AbortSignal;
  #current: Credentials | undefined;
  #goodUntil = 0;
  #loading: Promise<Credentials> | undefined;
  #token: string | undefined;
  #issued: Promise<IssuedCredential> | undefined;
  #issuedExpiresAt = 0;
  #pluginPausedUntil = 0;
  #rejected = false;

  constructor(profile: Profile, signal: AbortSignal) {
    this.#profile = profile;
    this.#signal = signal;
  }

  /** The credentials, if they need no loading. */
  get fresh(): Credentials | undefined {
    return Date.now() < this.#goodUntil ? this.#current : undefined;
  }

  /** Reads files again, and runs the plugin if its credential has lapsed. */
  load(): Promise<Credentials> {
    return (this.#loading ??= this.#load().finally(() => (this.#loading = undefined)));
  }

  /** Notes that the server accepted the current credentials. */
  accepted(): void {
    if (this.#issuedExpiresAt > this.#pluginPausedUntil) this.#pluginPausedUntil = 0;
  }

  /** Returns different credentials to try after a 401, if any can be had. */
  async replace(rejected: Credentials): Promise<Credentials | undefined> {
    await this.#loading;
    if (this.#current === rejected) {
      this.#rejected = true;
      await this.load();
    }
    return this.#current === rejected ? undefined : this.#current;
  }

  /** Makes the next request read the files again, in case a failed handshake was due to a rotation. */
  doubt(): void {
    this.#goodUntil = 0;
  }

  async #load(): Promise<Credentials> {
    const { ca, cert, key, token, basic } = this.#profile;
    const old = this.#current;
    const issued = await this.#issue();
    const tls = {
      ca: await readMaterial(ca, old?.tls.ca),
      cert: issued?.cert ?? (await readMaterial(cert, old?.tls.cert)),
      key: issued?.key ?? (await readMaterial(key, old?.tls.key)),
    };
    this.#token = await readMaterial(token, this.#token);
    const given =
      issued?.authorization ??
      (this.#token
        ? `Bearer ${this.#token.trim()}`
        : basic && basicAuthorization(basic.username, basic.password));
    const authorization = given && headerValue(given);
    const sameTls =
      old && old.tls.ca === tls.ca && old.tls.cert === tls.cert && old.tls.key === tls.key;
    if (!sameTls || old.authorization !== authorization)
      this.#current = { authorization, tls: sameTls ? old.tls : tls };
    const pluginDue = issued ? Math.max(this.#issuedExpiresAt, this.#pluginPausedUntil) : Infinity;
    this.#goodUntil = Math.min(Date.now() + REREAD_FILES_MS, pluginDue);
    return this.#current as Credentials;
  }

  async #issue(): Promise<IssuedCredential | undefined> {
    const { plugin } = this.#profile;
    const rejected = this.#rejected;
    this.#rejected = false;
    const lapsed = rejected || Date.now() >= this.#issuedExpiresAt;
    if (!plugin || !lapsed || Date.now() < this.#pluginPausedUntil) return this.#issued;
    this.#issuedExpiresAt = 0;
    try {
      const issued = await (this.#issued = plugin(rejected, this.#signal));
      this.#issuedExpiresAt = issued.expiresAt ?? Infinity;
      return issued;
    } finally {
      const soon = Date.now() + PLUGIN_PAUSE_MS;
      if (rejected || this.#issuedExpiresAt < soon) this.#pluginPausedUntil = soon;
    }
  }
}
