import { InformerCache } from "../../cache/informer-cache.js";
import type { Connection } from "../../client/connection.js";
import type { UnknownObject } from "../../meta/object.js";
import type { KeyPair } from "../../serving/authority.js";
import { backoffMs, jitter, TokenBucket } from "../../util/backoff.js";
import type { Logger } from "../../util/logger.js";
import { sleep } from "../../util/signals.js";
import { Wakeup } from "../leader/wakeup.js";
import { secrets } from "../secrets.js";
import { Bundles, type Caller, FIELD_MANAGER } from "./callers.js";
import { dataOf, type Keyring, keyringOf, nextStep } from "./rollover.js";

/** What a `Keeper` keeps. */
export interface Charge {
  readonly secret: string;
  readonly services: readonly string[];
  readonly callers: readonly Caller[];
  readonly lifetimeMs: number;
  /** Hands the certificate to this replica's servers. */
  serve(pair: KeyPair): void;
}

const MAX_OVERLAP_MS = 3_600_000;

/** How long apiservers get to take up a bundle, when there was no time for an overlap. */
const HASTY_OVERLAP_MS = 2000;

const RETRY = { initialMs: 100, maxMs: 10_000 };

/** Bounds a quarrel with something else that writes the same objects. */
const PACE = { perSecond: 4, burst: 40 };

/**
 * One replica's part in keeping a certificate. There is no leader: each write names the version
 * that it was decided from, so of several replicas that take the same step, one succeeds.
 */
export class Keeper {
  readonly #connection: Connection;
  readonly #logger: Logger;
  readonly #charge: Charge;
  readonly #hosts: string[];
  /** How long each stage of a rollover lasts, by this replica's own clock. */
  readonly #overlapMs: number;
  #remembered: Keyring | undefined;
  /** Since when the bundles have agreed with one version of the Secret. */
  #agreed: { readonly version: string | undefined; readonly since: number } | undefined;
  #served: KeyPair | undefined;

  constructor(connection: Connection, logger: Logger, charge: Charge) {
    this.#connection = connection;
    this.#logger = logger;
    this.#charge = charge;
    // Kustomize can rename a Service where its name stands alone, as in a ServiceMonitor.
    this.#hosts = charge.services.flatMap((name) => [`${name}.${connection.namespace}.svc`, name]);
    this.#overlapMs = Math.min(MAX_OVERLAP_MS, charge.lifetimeMs / 12);
  }

  /** Works until `signal` aborts. A failure is logged and tried again. */
  async run(signal: AbortSignal): Promise<void> {
    const wakeup = new Wakeup();
    const pace = new TokenBucket(PACE);
    const watching = this.#watch(() => wakeup.wake(), signal);
    for (let failures = 0; !signal.aborted;) {
      try {
        await sleep(pace.reserve(), signal);
        const hasStepped = await this.#sync(signal);
        failures = 0;
        if (!hasStepped) await wakeup.nap(jitter(this.#overlapMs / 4, 0.2), signal);
      } catch (err) {
        if (signal.aborted) break;
        const { reason } = err as { reason?: string };
        const lostRace = (reason === "Conflict" || reason === "AlreadyExists") && failures < 5;
        if (!lostRace)
          this.#logger.error(
            { err, secret: this.#charge.secret },
            "Cannot keep the certificate and its CA bundles current",
          );
        await wakeup.nap(jitter(backoffMs(RETRY, failures++), 0.5), signal);
      }
    }
    await watching;
  }

  #watch(wake: () => void, signal: AbortSignal): Promise<void> {
    const { secret, callers } = this.#charge;
    const { namespace } = this.#connection;
    const cache = new InformerCache(this.#connection);
    const named = (name: string) => ({ fieldSelector: `metadata.name=${name}` });
    const metadataOnly = { metadataOnly: true };
    for (const informer of [
      cache.shared(secrets, { ...named(secret), namespace }, metadataOnly),
      ...callers.map(({ resource, name }) => cache.shared(resource, named(name), metadataOnly)),
    ])
      informer.addEventHandler({ onAdd: wake, onUpdate: wake, onDelete: wake });
    return cache.start(signal);
  }

  /** Takes the Secret one step on and says so, or else brings the bundles and the servers up to it. */
  async #sync(signal: AbortSignal): Promise<boolean> {
    const connection = this.#connection;
    const { secret: name, services, callers, lifetimeMs } = this.#charge;
    const failures: unknown[] = [];
    const fail = (error: unknown): undefined => void failures.push(error);

    // The callers are read first, so that no bundle is replaced by one from an older Secret.
    const bundles: Bundles[] = [];
    for (const caller of callers) {
      const client = connection.client(caller.resource);
      const object = await client.find(caller.name, { signal }).catch(fail);
      if (object) bundles.push(new Bundles(connection, caller, object, services));
    }
    const client = connection.client(secrets, connection.namespace);
    const options = { signal, fieldManager: FIELD_MANAGER };
    // RBAC can allow an apply by name, but not a create. An empty one overwrites nothing.
    const secret: UnknownObject =
      (await client.find(name, { signal })) ??
      (await client.apply({ metadata: { name } }, options));
    const data = secret.data as Record<string, string> | undefined;
    const version = secret.metadata.resourceVersion;
    const keyring = keyringOf(data);

    const agreed = this.#agreed?.version === version ? this.#agreed : undefined;
    const ca = keyring.authorities.join("");
    const step = await nextStep(keyring, {
      hosts: this.#hosts,
      lifetimeMs,
      hasSettled:
        !!agreed &&
        performance.now() - agreed.since >= this.#overlapMs &&
        failures.length === 0 &&
        bundles.every((each) => each.holds(ca)),
      remembered: this.#remembered,
      trusted: bundles.map(({ trusted }) => trusted).join("\n"),
    });
    if (step) {
      const { "next.crt": _cert, "next.key": _key, ...others } = data ?? {};
      await client.update({ ...secret, data: { ...others, ...dataOf(step.keyring) } }, options);
      this.#logger.info({ secret: name }, step.news);
      return true;
    }

    const stale = bundles.some((each) => !each.holds(ca));
    await Promise.all(bundles.map((each) => each.trust(ca, signal).catch(fail)));
    const isAgreed = failures.length === 0;
    if (!isAgreed) this.#agreed = undefined;
    else if (stale || !agreed) this.#agreed = { version, since: performance.now() };
    await this.#adopt(keyring, isAgreed, signal);
    if (!isAgreed) throw failures[0];
    return false;
  }

  async #adopt(keyring: Keyring, isAgreed: boolean, signal: AbortSignal): Promise<void> {
    const { serving } = keyring;
    if (!serving) return;
    const wasAnnounced = this.#remembered?.next?.cert === serving.cert;
    if (serving.cert !== this.#served?.cert) {
      // Callers still trust the one in use, and may have yet to hear of this one.
      if (this.#served && !wasAnnounced) {
        if (!isAgreed) return;
        await sleep(Math.min(HASTY_OVERLAP_MS, this.#overlapMs), signal);
      }
      this.#charge.serve((this.#served = serving));
    }
    this.#remembered = keyring;
  }
}
