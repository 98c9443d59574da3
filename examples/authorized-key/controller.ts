import { once } from "node:events";
import { type Cached, type InformerFor, type Logger, WorkQueue } from "kubeloom";
import type {
  AuthorizedKey,
  authorizedKeys,
} from "../../generated/examples/node.chrishein.com/v1alpha1/index.js";
import { type Keys, setBlocks } from "./blocks.js";
import { editFile, fileVersion } from "./edit-file.js";
import { parsePublicKey } from "./public-key.js";

type AuthorizedKeys = InformerFor<typeof authorizedKeys>;

/** What the controller manages, and how eagerly. */
export interface ControllerOptions {
  /** The `authorized_keys` file. */
  readonly file: string;
  readonly logger: Logger;
  /** How long changes are gathered into one write. */
  readonly batchMs?: number;
  /** How often the file is checked for changes by others. */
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
  #written: Keys = new Map();
  /** The version of the file that the last sync read, unless that sync replaced it. */
  #checked: string | undefined;
  /** The line of each cached object, or undefined for one that was refused. */
  readonly #lines = new WeakMap<object, string | undefined>();

  constructor(keys: AuthorizedKeys, options: ControllerOptions) {
    this.#keys = keys;
    this.#options = { batchMs: 250, driftCheckMs: 1000, ...options };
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
    const { file, driftCheckMs } = this.#options;
    const driftCheck = setInterval(() => void this.#checkForDrift(), driftCheckMs);
    try {
      // An empty cache would look like the deletion of every key.
      if (!(await this.#waitForCacheSync(signal))) return;
      // With no objects there are no events, and the file may still hold revoked keys.
      this.#queue.add(file);
      const working = Array.from({ length: workers }, () => this.#runWorker());

      if (!signal.aborted) await once(signal, "abort");
      // Shutting down drops delayed keys, and the last batch may be one.
      this.#queue.add(file);
      await Promise.all([this.#queue.shutDown(), ...working]);
    } finally {
      clearInterval(driftCheck);
      await this.#queue.shutDown();
    }
  }

  readonly #enqueue = (): void => {
    this.#queue.addAfter(this.#options.file, this.#options.batchMs);
  };

  async #checkForDrift(): Promise<void> {
    if ((await fileVersion(this.#options.file)) !== this.#checked) this.#enqueue();
  }

  async #waitForCacheSync(signal: AbortSignal): Promise<boolean> {
    try {
      await this.#keys.informer.waitForSync({ signal, timeoutMs: Infinity });
      return true;
    } catch (error) {
      if (signal.aborted) return false;
      throw error;
    }
  }

  async #runWorker(): Promise<void> {
    for await (const file of this.#queue.keys()) {
      try {
        await this.#syncHandler(file);
        this.#queue.forget(file);
      } catch (error) {
        this.#queue.retry(file, error);
      } finally {
        this.#queue.done(file);
      }
    }
  }

  /** Makes the file hold the valid keys in the cache, and no other managed key. */
  async #syncHandler(file: string): Promise<void> {
    const { logger } = this.#options;
    const keys = new Map<string, string>();
    for (const object of this.#keys.lister.list()) {
      // Somebody's finalizer must not keep a deleted key working.
      const line = object.metadata.deletionTimestamp ? undefined : this.#lineOf(object);
      if (line !== undefined) keys.set(object.metadata.name, line);
    }

    this.#checked = await fileVersion(file);
    const changed = await editFile(file, (before) => {
      const { content, damaged } = setBlocks(before, keys, this.#written);
      if (damaged.length > 0) {
        logger.warn(
          { file, damaged },
          "Removing lone markers; check the lines that were beside them",
        );
      }
      return content;
    });
    this.#written = keys;
    if (!changed) return;
    this.#checked = undefined;
    logger.info({ file, keys: keys.size }, "Wrote the file");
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
