import type { Connection } from "../../client/connection.js";
import { dns1035Label, dnsSubdomain } from "../../meta/names.js";
import type { CertificateSource, Credentials } from "../../serving/certificates.js";
import type { Logger } from "../../util/logger.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import { abortable, aborted } from "../../util/signals.js";
import type { Permissions } from "../rbac/permissions.js";
import { secrets } from "../secrets.js";
import { type Caller, callersOf, type ServedApis, type ServedWebhooks } from "./callers.js";

/** Options of an `OwnCertificate`. The Secret and the Services are in the operator's namespace. */
export interface OwnCertificateOptions {
  /** Where the replicas share it. Without one, each process makes its own, which nobody can verify. */
  readonly secret?: string | undefined;
  /** The Services that it is for. */
  readonly services?: readonly string[] | undefined;
  /** Some `Webhooks`, whose configurations and converted CRDs are made to trust it. */
  readonly webhooks?: object | undefined;
  /** The name of both webhook configurations. The Manager's name by default. */
  readonly webhookConfiguration?: string | undefined;
  /** Some `Apis`, whose APIServices are made to trust it. An `ApiServer` that uses it adds its own. */
  readonly apis?: object | undefined;
  /** How long each certificate is valid. A year by default. It is renewed with a third of that left. */
  readonly lifetimeMs?: number | undefined;
}

const OPTIONS: OptionNames<OwnCertificateOptions> = {
  secret: true,
  services: true,
  webhooks: true,
  webhookConfiguration: true,
  apis: true,
  lifetimeMs: true,
};

const YEAR_MS = 365 * 86_400_000;

/** A certificate's dates are whole seconds. */
const MIN_LIFETIME_MS = 6000;

/**
 * A certificate that an operator issues and renews by itself. Give it to a Manager, which keeps it
 * current, and to each server in place of a `certDir`.
 */
export class OwnCertificate implements CertificateSource {
  readonly #options: OwnCertificateOptions;
  readonly #users = new Set<(credentials: Credentials) => void>();
  readonly #apis = new Set<object>();
  #current: Credentials | undefined;
  #isKept = false;

  constructor(options: OwnCertificateOptions = {}) {
    checkOptions("OwnCertificate", options, OPTIONS);
    const { secret, services = [], webhooks, apis, lifetimeMs = YEAR_MS } = options;
    if (!(lifetimeMs >= MIN_LIFETIME_MS && lifetimeMs <= 100 * YEAR_MS))
      throw new RangeError(`lifetimeMs must be from 6 seconds to 100 years, not ${lifetimeMs}`);
    if (secret === undefined ? webhooks || apis : services.length === 0)
      throw new TypeError("An OwnCertificate that others trust needs a secret and its services");
    if ((webhooks && !("hooks" in webhooks)) || (apis && !("served" in apis)))
      throw new TypeError("An OwnCertificate's webhooks must be a Webhooks, and its apis an Apis");
    if (secret !== undefined && dnsSubdomain(secret).length > 0)
      throw new TypeError(`${JSON.stringify(secret)} cannot be the name of a Secret`);
    for (const service of services) {
      if (typeof service !== "string" || dns1035Label(service).length > 0)
        throw new TypeError(`${JSON.stringify(service)} cannot be the name of a Service`);
    }
    this.#options = options;
    if (apis) this.#apis.add(apis);
  }

  /** @internal Makes the APIServices of a server's `Apis` trust it. */
  addApis(apis: object): void {
    if (this.#isKept && !this.#apis.has(apis))
      throw new Error(
        "No APIService would trust this ApiServer, because its OwnCertificate is in use already; make the server before the Manager runs, or give the certificate its `apis`",
      );
    this.#apis.add(apis);
  }

  /** Gives the certificate, once there is one. */
  async read(signal: AbortSignal): Promise<Credentials> {
    if (this.#current) return this.#current;
    let use = (_credentials: Credentials): void => {};
    const first = new Promise<Credentials>((resolve) => this.#users.add((use = resolve)));
    return abortable(first, signal).finally(() => this.#users.delete(use));
  }

  /** Hands over the certificate as soon as there is one, and each renewal, until `signal` aborts. */
  async follow(
    use: (credentials: Credentials) => void,
    _logger: Logger,
    signal: AbortSignal,
  ): Promise<void> {
    if (this.#current) use(this.#current);
    this.#users.add(use);
    await aborted(signal);
    this.#users.delete(use);
  }

  /** @internal Adds the rules that `keep` needs, each for one object. */
  allow(permissions: Permissions, manager: string, namespace: string): void {
    const { secret } = this.#options;
    if (secret === undefined) return;
    const verbs = ["get", "list", "patch", "watch"];
    permissions.allow(secrets, [...verbs, "create", "update"], { namespace, names: [secret] });
    for (const { resource, name } of this.#callers(manager))
      permissions.allow(resource, verbs, { names: [name] });
  }

  /** @internal Issues and renews it until `signal` aborts. */
  async keep(connection: Connection, manager: string, signal: AbortSignal): Promise<void> {
    const { secret, services = [], lifetimeMs = YEAR_MS } = this.#options;
    const serve = (credentials: Credentials): void => {
      this.#current = credentials;
      for (const use of this.#users) use(credentials);
    };
    if (secret === undefined) {
      const { issue } = await import("./rollover.js");
      return serve((await issue(["localhost", ...services], 100 * YEAR_MS)).pair);
    }
    this.#isKept = true;
    const { Keeper } = await import("./keeper.js");
    const charge = { secret, services, callers: this.#callers(manager), lifetimeMs, serve };
    await new Keeper(connection, connection.logger, charge).run(signal);
  }

  #callers(manager: string): Caller[] {
    const { webhookConfiguration = manager, webhooks } = this.#options;
    const apis = [...this.#apis] as ServedApis[];
    return callersOf(webhookConfiguration, webhooks as ServedWebhooks, apis);
  }
}
