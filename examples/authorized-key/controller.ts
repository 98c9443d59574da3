import { setTimeout as delay } from "node:timers/promises";
import {
  type Cached,
  type Connection,
  type InformerFor,
  isApiError,
  isDefinitionGone,
  type Logger,
  WorkQueue,
} from "kubeloom";
import type {
  AuthorizedKey,
  authorizedKeys,
} from "../../generated/examples/node.chrishein.com/v1alpha1/index.js";
import { type Edit, setLines } from "./lines.js";
import { parsePublicKey } from "./public-key.js";
import { SharedFile } from "./shared-file.js";

type AuthorizedKeys = InformerFor<typeof authorizedKeys>;

/** How long a stop waits for someone who opened the file just before its last replacement. */
const LAST_APPEND_MS = 50;

/** What the controller manages, and how eagerly. */
export interface ControllerOptions {
  /** The `authorized_keys` file. */
  readonly file: string;
  /** Confirms that the CRD is gone. */
  readonly connection: Connection;
  readonly logger: Logger;
  /** How long changes are gathered into one write. */
  readonly batchMs?: number;
  /** How often the file is checked for changes by others, and the informer for a missing CRD. */
  readonly driftCheckMs?: number;
}

/**
 * Keeps an `authorized_keys` file in step with the cluster's AuthorizedKey objects.
 *
 * The unit of work is the file, so every event queues the same key. Many changes then become one
 * write, no two workers write at once, and a key whose deletion was never seen is revoked too.
 */
export class Controller {
  readonly #keys: AuthorizedKeys;
  readonly #options: Required<ControllerOptions>;
  readonly #queue: WorkQueue;
  readonly #file: SharedFile;
  #lastEdit: Edit | undefined;
  /** The CRD is gone, so whatever the cache still holds is too. */
  #gone = false;
  /** The informer's last failure that the apiserver was asked about. */
  #explained: Error | undefined;
  /** The line of each cached object, or undefined for one that was refused. */
  readonly #lines = new WeakMap<object, string | undefined>();

  constructor(keys: AuthorizedKeys, options: ControllerOptions) {
    this.#keys = keys;
    this.#options = { batchMs: 250, driftCheckMs: 1000, ...options };
    this.#file = new SharedFile(options.file);
    // A revocation may be waiting, so retries stay frequent.
    this.#queue = new WorkQueue({
      backoff: { initialMs: 50, maxMs: 5000 },
      logger: options.logger,
    });
    keys.informer.addEventHandler({
      onAdd: this.#enqueue,
      onUpdate: this.#enqueue,
      onDelete: this.#enqueue,
    });
  }

  /** Works until `signal` aborts, then writes what is pending and resolves. */
  async run(workers: number, signal: AbortSignal): Promise<void> {
    const { file } = this.#options;
    const failed = new AbortController();
    const stop = AbortSignal.any([signal, failed.signal]);
    const working = Array.from({ length: workers }, () => this.#runWorker());
    try {
      await Promise.all([this.#syncOnceCached(stop), this.#keepChecking(stop)]);
    } catch (error) {
      failed.abort();
      if (!signal.aborted) throw error;
    } finally {
      // Shutting down drops delayed keys, and the last batch may be one.
      for (const waitMs of [LAST_APPEND_MS, 0]) {
        this.#queue.add(file);
        await delay(waitMs);
      }
      await Promise.all([this.#queue.shutDown(), ...working]);
      this.#file.close();
    }
  }

  readonly #enqueue = (): void => {
    this.#queue.addAfter(this.#options.file, this.#options.batchMs);
  };

  async #syncOnceCached(signal: AbortSignal): Promise<void> {
    await this.#keys.informer.waitForSync({ signal, timeoutMs: Infinity });
    // With no objects there are no events, and the file may still hold revoked keys.
    this.#queue.add(this.#options.file);
  }

  /** Looks for the changes that no event reports, until `signal` aborts. */
  async #keepChecking(signal: AbortSignal): Promise<void> {
    const { driftCheckMs, logger } = this.#options;
    for (;;) {
      await delay(driftCheckMs, undefined, { signal });
      const wasGone = this.#gone;
      await this.#checkDefinition(signal).catch((err: unknown) => {
        if (!signal.aborted) logger.error({ err }, "Could not ask whether the CRD is gone");
      });
      if (this.#gone !== wasGone || this.#file.isStale) this.#enqueue();
    }
  }

  /** A node that was cut off when the CRD was deleted hears of no deletion. Its lists just fail. */
  async #checkDefinition(signal: AbortSignal): Promise<void> {
    const { connection, logger } = this.#options;
    const { health, resource } = this.#keys.informer;
    // A watch opens only after a list has refilled the cache.
    if (health.connected) this.#gone = false;
    if (
      this.#gone ||
      health.error === this.#explained ||
      !isApiError(health.error?.cause, "NotFound")
    )
      return;
    this.#explained = health.error;
    this.#gone = await isDefinitionGone(connection, resource, { signal });
    if (this.#gone)
      logger.warn({ crd: resource.plural }, "The CRD is gone, so every key is revoked");
  }

  async #runWorker(): Promise<void> {
    for await (const file of this.#queue.keys()) {
      try {
        this.#syncHandler(file);
        this.#queue.forget(file);
      } catch (error) {
        this.#queue.retry(file, error);
      } finally {
        this.#queue.done(file);
      }
    }
  }

  /** Makes the file hold the valid keys in the cache, and no other managed key. */
  #syncHandler(file: string): void {
    const { logger } = this.#options;
    const { informer, lister } = this.#keys;
    // An empty cache would look like the deletion of every key.
    if (!informer.hasSynced && !this.#gone) return;
    const keys = new Map<string, string>();
    for (const object of this.#gone ? [] : lister.list()) {
      // Somebody's finalizer must not keep a deleted key working.
      const line = object.metadata.deletionTimestamp ? undefined : this.#lineOf(object);
      if (line !== undefined) keys.set(object.metadata.name, line);
    }

    let edit: Edit | undefined;
    const changed = this.#file.edit(
      (before) => (edit = setLines(before, keys, this.#lastEdit)).content,
    );
    this.#lastEdit = edit;
    if (!changed || !edit) return;
    logger.info({ file, keys: keys.size }, "Wrote the file");
    const { copied, damaged } = edit;
    if (copied.size > 0)
      logger.warn(
        { file, names: [...copied] },
        "These keys are also on lines with no mark, which are never revoked",
      );
    if (damaged.length > 0)
      logger.warn(
        { file, names: damaged },
        "Removed lone markers; check the lines that were beside them",
      );
  }

  /** Checks each version of an object once, so that a bad one is reported once. */
  #lineOf(object: Cached<AuthorizedKey>): string | undefined {
    if (!this.#lines.has(object)) {
      try {
        this.#lines.set(object, parsePublicKey(object.data?.key));
      } catch (err) {
        this.#lines.set(object, undefined);
        this.#options.logger.warn({ err, name: object.metadata.name }, "Refused an AuthorizedKey");
      }
    }
    return this.#lines.get(object);
  }
}
