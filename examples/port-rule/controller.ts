import { setTimeout as delay } from "node:timers/promises";
import {
  type Cached,
  type Connection,
  type InformerFor,
  isApiError,
  isDefinitionGone,
  keyOf,
  type Logger,
  WorkQueue,
} from "kubeloom";
import { CoreV1Client } from "kubeloom/kubernetes/core/v1";
import {
  type PortRule,
  ports,
} from "../../generated/examples/firewalld.fedoraproject.org/v1/index.js";
import type { Nft } from "./nft.js";
import { judge, type PortRange } from "./rules.js";
import { describeTable, ensureTable, readOpenings } from "./table.js";

/** The unit of work is the whole table, so a deletion that nobody saw closes its port too. */
const TABLE_KEY = "table";

/** What the controller manages, and how eagerly. */
export interface ControllerOptions {
  /** The ports that are closed unless a PortRule opens them. */
  readonly guarded: PortRange;
  readonly nft: Nft;
  readonly connection: Connection;
  readonly logger: Logger;
  /** How long changes are gathered into one write, and the pause between two Events. */
  readonly batchMs?: number;
  /** How often the table is checked for drift. */
  readonly driftCheckMs?: number;
}

/** Keeps a node's nftables table in step with the cluster's PortRule objects. */
export class Controller {
  readonly #rules: InformerFor<typeof ports>;
  readonly #options: Required<ControllerOptions>;
  readonly #syncs: WorkQueue;
  /** The keys of bad objects. They have their own queue, so that no Event holds up the table. */
  readonly #reports: WorkQueue;
  /** The CRD is gone, so whatever the cache still holds is too. */
  #gone = false;

  constructor(rules: InformerFor<typeof ports>, options: ControllerOptions) {
    this.#rules = rules;
    this.#options = { batchMs: 250, driftCheckMs: 10_000, ...options };
    const { logger, guarded, batchMs, driftCheckMs } = this.#options;
    this.#syncs = new WorkQueue({ logger, backoff: { initialMs: batchMs, maxMs: driftCheckMs } });
    this.#reports = new WorkQueue({ logger, backoff: { initialMs: batchMs, maxMs: 600_000 } });

    const enqueue = (): void => this.#syncs.addAfter(TABLE_KEY, batchMs);
    const onChange = (rule: Cached<PortRule>): void => {
      enqueue();
      if (judge(rule, guarded).fault) this.#reports.add(keyOf(rule));
    };
    rules.informer.addEventHandler({
      onAdd: onChange,
      onUpdate: ({ metadata: { uid, generation } }, rule) => {
        // After a gap in the watch, an object that was deleted and made again comes as an update.
        if (uid !== rule.metadata.uid || generation !== rule.metadata.generation) onChange(rule);
      },
      onDelete: enqueue,
    });
  }

  /** Works until `signal` aborts. The table stays as it is. */
  async run(signal: AbortSignal): Promise<void> {
    const unlessStopped = (error: unknown): void => {
      if (!signal.aborted) throw error;
    };
    // The ports are guarded at once, whether or not the apiserver answers.
    this.#syncs.add(TABLE_KEY);
    await Promise.all([
      work(this.#syncs, signal, () => this.#syncTable()),
      work(this.#reports, signal, (key) => this.#report(key, signal)),
      this.#syncOnceCached(signal).catch(unlessStopped),
      this.#keepChecking(signal).catch(unlessStopped),
    ]);
  }

  async #syncOnceCached(signal: AbortSignal): Promise<void> {
    await this.#rules.informer.waitForSync({ signal, timeoutMs: Infinity });
    // With no objects there are no events, and the table may still hold deleted rules.
    this.#syncs.add(TABLE_KEY);
  }

  /** Looks for the changes that no event reports. */
  async #keepChecking(signal: AbortSignal): Promise<void> {
    const { connection, logger, driftCheckMs } = this.#options;
    for (;;) {
      await delay(driftCheckMs, undefined, { signal });
      const { connected, error } = this.#rules.informer.health;
      if (!connected && !this.#gone && isApiError(error?.cause, "NotFound")) {
        this.#gone = await isDefinitionGone(connection, ports, { signal }).catch((err: unknown) => {
          if (!signal.aborted) logger.error({ err }, "Could not ask whether the CRD is gone");
          return false;
        });
      }
      this.#syncs.add(TABLE_KEY);
    }
  }

  async #syncTable(): Promise<void> {
    const { guarded, nft, logger, driftCheckMs } = this.#options;
    const { informer, lister } = this.#rules;
    if (informer.health.connected) this.#gone = false;
    // Until the first list, an empty cache would look like the deletion of every rule.
    const rules = this.#gone ? [] : informer.hasSynced ? lister.list() : undefined;
    const openings =
      rules?.flatMap((rule) => judge(rule, guarded).openings) ?? (await readOpenings(nft));
    if (await ensureTable(nft, describeTable(guarded, openings)))
      logger.info({ openings: openings.length }, "Replaced the table");
    // An opening that lapses may have stood in for a narrower one that lasts longer.
    const nextLapse = openings.reduce((first, { until }) => Math.min(first, until), Infinity);
    if (nextLapse - Date.now() < driftCheckMs)
      this.#syncs.addAfter(TABLE_KEY, nextLapse - Date.now());
  }

  async #report(key: string, signal: AbortSignal): Promise<void> {
    const { guarded, connection, logger, batchMs } = this.#options;
    const rule = this.#rules.lister.getByKey(key);
    const fault = rule && judge(rule, guarded).fault;
    if (!rule || !fault) return;
    logger.warn({ key, fault }, "Refused a PortRule");
    const { name, namespace, uid, generation } = rule.metadata;
    const now = new Date().toISOString();
    const event = {
      // Every node picks the same name, so the first one's Event is the only one.
      metadata: { name: `port-rule.${uid}.${generation}` },
      involvedObject: { apiVersion: rule.apiVersion, kind: rule.kind, name, namespace, uid },
      type: "Warning",
      reason: "Refused",
      message: fault,
      source: { component: "port-rule" },
      firstTimestamp: now,
      lastTimestamp: now,
    };
    try {
      await new CoreV1Client(connection).events(namespace).create(event, { signal });
    } catch (error) {
      if (!isApiError(error, "AlreadyExists")) throw error;
    } finally {
      await delay(batchMs, undefined, { signal });
    }
  }
}

async function work(
  queue: WorkQueue,
  signal: AbortSignal,
  handle: (key: string) => Promise<void>,
): Promise<void> {
  for await (const key of queue.keys(signal)) {
    try {
      await handle(key);
      queue.forget(key);
    } catch (error) {
      if (!signal.aborted) queue.retry(key, error);
    } finally {
      queue.done(key);
    }
  }
}
