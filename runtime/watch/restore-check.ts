import { keyOf } from "../meta/keys.js";
import { qualifiedName } from "../meta/resource.js";
import { isNewerVersion } from "../meta/versions.js";
import type { Stored } from "../meta/views.js";
import { ApiError, isApiError } from "../transport/api-error.js";
import { jitter } from "../util/backoff.js";
import { messageOf } from "../util/errors.js";
import { LinkedAbort, sleep } from "../util/signals.js";
import { isUnreachable } from "./failure-streak.js";
import type { Mirror } from "./mirror.js";
import type { StreamEvent, WatchSource } from "./source.js";
import { Trail } from "./trail.js";

/** The check waits up to twice this long, so that a server that is just back is not met by every client's. */
const DELAY_MS = 3000;

/** The time between its requests. */
const PAUSE_MS = 1000;

/** What was known when an outage began. */
interface Outage {
  readonly version: string;
  /**
   * The object written last, before this outage and before the first that is still unchecked. If a
   * restore undid any write that the mirror holds, it undid the last.
   */
  readonly witnesses: readonly Stored[];
  /** Whether that write is the last thing seen, so that finding it in the server's history settles the matter. */
  readonly conclusive: boolean;
  /** Without a mirror: what had been delivered, and up to which version, by those same two outages. */
  readonly trails: readonly (readonly [trail: Trail, version: string])[];
}

/**
 * Finds out, beside a watch that has resumed, whether the server was restored from a backup in
 * the outage. Such a server hands out the same resourceVersions again for other writes, and
 * accepts the watch. Versions alone cannot show that once it has caught up, so objects are compared.
 */
export class RestoreCheck {
  readonly #trust: LinkedAbort;
  readonly #source: WatchSource;
  readonly #mirror: Mirror | undefined;
  readonly #version: () => string;
  #trail: Trail | undefined;
  #outage: Outage | undefined;
  #running: Promise<void> | undefined;

  /** `version` gives how far the watch has got. */
  constructor(
    source: WatchSource,
    mirror: Mirror | undefined,
    version: () => string,
    signal: AbortSignal,
  ) {
    this.#source = source;
    this.#mirror = mirror;
    this.#version = version;
    this.#trust = new LinkedAbort(signal);
    this.#trail = mirror ? undefined : new Trail(version());
  }

  /** Aborts with the given signal, or with the cause when the mirror cannot be trusted and must list again. */
  get signal(): AbortSignal {
    return this.#trust.signal;
  }

  onChange(event: StreamEvent): void {
    this.#trail &&= Trail.of(event);
  }

  onOutage(): void {
    const version = this.#version();
    const earlier = this.#outage;
    if (earlier?.version === version) {
      // A copy, so that a check that began before this failure does not count for it.
      this.#outage = { ...earlier };
      return;
    }
    const newest = newestOf(this.#mirror?.held().values() ?? []);
    const witnesses = [...new Set([earlier?.witnesses[0], newest])].filter((each) => !!each);
    // What came after an outage that is still unchecked may be of another history, and proves nothing.
    const conclusive = !earlier && newest?.metadata.resourceVersion === version;
    const trails = (earlier?.trails ?? []).slice(0, 1);
    if (this.#trail) trails.push([this.#trail, version]);
    this.#outage = { version, witnesses, conclusive, trails };
  }

  onResumed(): void {
    if (this.#outage) this.#running ??= this.#run().finally(() => (this.#running = undefined));
  }

  /** Resolves once no request of its own is under way. */
  async stop(): Promise<void> {
    this.#trust.abort();
    this.#trust.unlink();
    await this.#running;
  }

  async #run(): Promise<void> {
    const { signal } = this.#trust;
    while (this.#outage && !signal.aborted) {
      try {
        await sleep(jitter(DELAY_MS, 1), signal);
        const outage: Outage = this.#outage;
        await this.#check(outage, signal);
        if (this.#outage === outage) this.#outage = undefined;
      } catch (error) {
        if (isUnreachable(error) && !isApiError(error, "Forbidden")) continue;
        // A refused check leaves the matter open. A list settles it, but only a mirror can take one.
        if (this.#mirror) this.#trust.abort(error);
        else if (isApiError(error)) this.#outage = undefined;
        else this.#trust.abort(this.#expired(error));
      }
    }
  }

  /** Whoever watches from a version already answers a 410 with a new list. */
  #expired(cause: unknown): ApiError {
    const status = { code: 410, reason: "Expired", message: messageOf(cause) };
    return new ApiError(`Watch ${qualifiedName(this.#source.resource)}`, status, { cause });
  }

  /** Throws unless the server agrees with the mirror. */
  async #check(outage: Outage, signal: AbortSignal): Promise<void> {
    const { version, witnesses, conclusive, trails } = outage;
    const mirror = this.#mirror;
    if (mirror && !conclusive) await this.#compareVersions(mirror, signal);
    else checkReached(version, await this.#source.currentVersion(signal));
    for (const [trail, reached] of trails) {
      await sleep(PAUSE_MS, signal);
      const key = await trail.contradiction(this.#source, reached, signal);
      if (key !== undefined) throw disagreement(key);
    }
    for (const witness of witnesses) {
      await sleep(PAUSE_MS, signal);
      const found = await this.#source.find(witness, conclusive ? version : undefined, signal);
      const comparable =
        conclusive || found?.metadata.resourceVersion === witness.metadata.resourceVersion;
      if (comparable && !(found && mirror?.isSame(found, witness)))
        throw disagreement(keyOf(witness));
    }
  }

  /** A list or a bookmark vouched that nothing else had changed, which only every object's version can bear out. */
  async #compareVersions(mirror: Mirror, signal: AbortSignal): Promise<void> {
    const [version, held] = [this.#version(), mirror.held()];
    const listed = new Set<string>();
    const current = await this.#source.metadataOnly().snapshot({ signal }, () => {
      listed.clear();
      return (object) => {
        const key = keyOf(object);
        const { uid, resourceVersion } = object.metadata;
        listed.add(key);
        // The watch brings anything later.
        if (isNewerVersion(resourceVersion, version)) return;
        const ours = held.get(key)?.metadata;
        if (ours?.uid !== uid || ours?.resourceVersion !== resourceVersion) throw disagreement(key);
      };
    });
    checkReached(version, current);
    if ([...held.keys()].every((key) => listed.has(key))) return;
    // The watch may be about to bring the deletion.
    await sleep(PAUSE_MS, signal);
    for (const [key, object] of mirror.held())
      if (!listed.has(key) && held.get(key) === object) throw disagreement(key);
  }
}

function checkReached(version: string, current: string): void {
  if (isNewerVersion(version, current))
    throw new Error(`The server went back from resourceVersion ${version} to ${current}`);
}

function newestOf(objects: Iterable<Stored>): Stored | undefined {
  let newest: Stored | undefined;
  for (const object of objects) {
    const { resourceVersion } = object.metadata;
    if (!newest || isNewerVersion(resourceVersion, newest.metadata.resourceVersion))
      newest = object;
  }
  return newest;
}

function disagreement(key: string): Error {
  return new Error(
    `The server's ${key} is not what the watch delivered, as after a restore from a backup`,
  );
}
