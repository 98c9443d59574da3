import { isApiError, isExpired } from "../transport/api-error.js";
import type { WatchSource } from "../watch/source.js";
import type { Mirror, Snapshot } from "../watch/mirror.js";
import type { WatchEvent } from "../meta/object.js";
import { Reflector, type ReflectorSink } from "../watch/reflector.js";
import type { Logger } from "../util/logger.js";
import type { Stored } from "../meta/views.js";
import { ConnectionError } from "../transport/connection-error.js";
import { backoffMs, jitter } from "../util/backoff.js";
import { LinkedAbort, sleep } from "../util/signals.js";
import { messageOf } from "../util/errors.js";
import { apiVersionOf, qualifiedName, type Resource } from "../meta/resource.js";

/** What a watch needs of its informer. */
export interface WatchHost {
  readonly logger: Logger;
  /** Whether the server may lack the kind. */
  readonly optional: boolean;
  /** Where namespaces come and go, the right to watch one may come after it. */
  readonly selection: { admit(namespace: string): void } | undefined;
  onListBegun(): void;
  /** The watch has listed, failed, or moved on to a later resourceVersion. */
  onProgress(): void;
  onServedChange(wasAbsent: boolean): void;
  /** Whether it is for this watch to keep asking for a kind that is absent. */
  isScout(watch: NamespaceWatch): boolean;
  count(what: "errors" | "relists"): void;
}

/** The same failure is logged again only after this long. */
const REPEAT_LOG_MS = 60_000;

/** How often a watch asks whether its CRD, or its RoleBinding, has come. */
const ASK_AGAIN = { initialMs: 250, maxMs: 4000 };

/** After this many refusals, about half a minute, a RoleBinding is no longer just late. */
const REFUSALS_UNTIL_WARNING = 10;

/** Thrown through the reflector, to end its attempts until there is reason for another. */
const REST = Symbol("rest");

/** One watch of an informer, which has one for each of its namespaces, and how that watch is faring. */
export class NamespaceWatch implements ReflectorSink {
  readonly namespace: string | undefined;
  readonly mirror: Mirror;
  /** Whether the cache holds a list of it, though perhaps from an earlier source. */
  hasEverListed = false;
  /** Whether it is of a selected namespace, and has been refused from the first. */
  isShutOut = false;
  /** What the server last said of the kind, if it said anything. */
  isServed: boolean | undefined;
  connected = false;
  lastContact = 0;
  error: Error | undefined;
  readonly #host: WatchHost;
  #source: WatchSource;
  #reflector: Reflector;
  /** Ends the reflector's run, or the rest after it. */
  #turn: LinkedAbort | undefined;
  #isResting = false;
  /** Whether there is reason to think that `error` is about to clear. */
  #isHopeful = false;
  #refusals = 0;
  #logged = { message: "", at: 0 };

  constructor(source: WatchSource, namespace: string | undefined, mirror: Mirror, host: WatchHost) {
    this.namespace = namespace;
    this.mirror = mirror;
    this.#reflector = new Reflector(source, this);
    this.#source = source;
    this.#host = host;
  }

  /** Everything up to this version is in the cache. */
  get resourceVersion(): string | undefined {
    return this.#reflector.resourceVersion;
  }

  get hasListed(): boolean {
    return this.resourceVersion !== undefined;
  }

  /** Whether it has listed or failed, so that there is nothing to wait for. */
  get hasSettled(): boolean {
    return this.error ? !this.#isHopeful : this.hasListed;
  }

  /** Resolves once `signal` has aborted and the watch has closed. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const turn = (this.#turn = new LinkedAbort(signal));
      try {
        await this.#reflector.run(turn.signal);
      } catch (error) {
        if (error !== REST) throw error;
        const waitsForScout = this.isServed === false && !this.#host.isScout(this);
        const ms = waitsForScout
          ? Infinity
          : jitter(backoffMs(ASK_AGAIN, this.#refusals - 1), 0.25);
        await sleep(ms, turn.signal).catch(() => {});
      } finally {
        this.#isResting = false;
        turn.unlink();
      }
    }
  }

  /** Ends a wait for a CRD or a RoleBinding. */
  wake(): void {
    if (!this.#isResting) return;
    this.#isHopeful = true;
    this.#turn?.abort();
  }

  /** Lists again from another source, whose versions may have nothing to do with those so far. */
  restart(source: WatchSource): void {
    this.#source = source;
    this.#reflector = new Reflector(source, this);
    this.connected = false;
    this.error = undefined;
    this.#turn?.abort();
  }

  beginSnapshot(): Snapshot {
    this.#host.onListBegun();
    const { add, commit } = this.mirror.beginSnapshot();
    return { add, commit: () => (this.#onListArrived(), commit()) };
  }

  onListed(): void {
    if (this.hasEverListed) this.#host.count("relists");
    this.hasEverListed = true;
    if (this.#refusals > 0) this.error = undefined;
    this.#refusals = 0;
    this.#setServed(true);
    this.#host.onProgress();
  }

  apply(event: WatchEvent<Stored>): void {
    this.mirror.apply(event);
  }

  onContact(): undefined {
    this.connected = true;
    this.lastContact = Date.now();
    this.error = undefined;
    this.#host.onProgress();
  }

  onError(cause: unknown): void {
    const { logger, optional, selection } = this.#host;
    const wasConnected = this.connected;
    this.connected = this.#isHopeful = false;
    const fields = { namespace: this.namespace };
    // Expiry is routine: the list that follows mends it.
    if (isExpired(cause))
      return logger.debug(fields, "The watch has expired, so the informer lists again");
    const message = explainFailure(cause, this.#source.resource, this.namespace);
    this.error = new Error(message, { cause });
    if (optional && isApiError(cause) && cause.code === 404) return this.#rest(false);
    if (selection && !this.hasEverListed && isApiError(cause, "Forbidden")) {
      if (this.#refusals === REFUSALS_UNTIL_WARNING)
        logger.warn(fields, `The namespace is selected, and waits for its RoleBinding: ${message}`);
      this.isShutOut = true;
      return this.#rest(undefined);
    }
    this.#host.count("errors");
    this.#host.onProgress();
    // So is one dropped connection, if the next attempt succeeds.
    if (wasConnected && cause instanceof ConnectionError)
      return logger.debug(fields, `The watch broke: ${message}`);
    if (message === this.#logged.message && Date.now() - this.#logged.at < REPEAT_LOG_MS) return;
    this.#logged = { message, at: Date.now() };
    logger.error(fields, `The informer cannot watch, and keeps trying: ${message}`);
  }

  /** Comes before the list's objects are heard of, so that those who hear wait for the other kinds too. */
  #onListArrived(): void {
    this.#isHopeful = true;
    this.isShutOut = false;
    if (!this.hasEverListed) this.#host.selection?.admit(this.namespace as string);
  }

  #rest(isServed: false | undefined): never {
    if (isServed === false) this.isShutOut = false;
    this.#refusals++;
    this.#setServed(isServed);
    this.#isResting = true;
    this.#host.onProgress();
    throw REST;
  }

  #setServed(isServed: boolean | undefined): void {
    const was = this.isServed;
    this.isServed = isServed;
    if (was !== isServed) this.#host.onServedChange(was === false);
  }
}

/** Why an informer's request failed, with what to grant or install where that is the cause. */
function explainFailure(error: unknown, resource: Resource, namespace: string | undefined): string {
  if (isApiError(error, "Forbidden")) {
    const role = namespace === undefined ? "a ClusterRole" : `a Role in namespace "${namespace}"`;
    const rule = `{ apiGroups: ["${resource.group}"], resources: ["${resource.plural}"], verbs: ["list", "watch"] }`;
    return `${error.message}. Grant ${rule} with ${role}`;
  }
  if (isApiError(error, "NotFound")) {
    return `the server does not serve ${resource.plural} in ${apiVersionOf(resource)}. Install the CRD ${qualifiedName(resource)} with version ${resource.version}`;
  }
  return messageOf(error);
}
