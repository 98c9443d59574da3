import { decodeJson, stringifyJson, type UnknownObject } from "kubeloom";
import {
  atRevision,
  CompactedError,
  type Storage,
  type StorageChange,
  type StorageListener,
  type StoragePage,
  type StorageRange,
} from "kubeloom/apiserver";
import type { Pool } from "pg";
import { migrate } from "./layout.js";
import { LOOK_AHEAD, QUERIES, type Rows, SWEPT_AT_ONCE } from "./queries.js";

/** How soon a watch sees another replica's write. Unlike a notification, a poll cannot be missed. */
const POLL_MS = 100;

/** No UTF-8 text has this byte, so it sorts after every key. */
const LAST = Buffer.of(0xff);

/** One kind's objects and their recent history, in a database that several replicas share. */
export class PostgresStorage implements Storage {
  readonly #pool: Pool;
  readonly #kind: string;
  /** Each tells a watch of a write by this replica. */
  readonly #wakers = new Set<() => void>();
  #opened: Promise<unknown> | undefined;

  /** `kind` tells its rows from those of other kinds. It connects when it is first used. */
  constructor(pool: Pool, kind: string) {
    this.#pool = pool;
    this.#kind = kind;
  }

  async revision(): Promise<number> {
    const [row] = await this.#query("revision");
    return Number(this.#known(row).revision);
  }

  async get(key: string): Promise<UnknownObject | undefined> {
    const [row] = await this.#query("get", Buffer.from(key));
    return row && objectOf(row.body, row.revision);
  }

  async list({ namespace, revision, after, limit }: StorageRange): Promise<StoragePage> {
    const prefix = namespace && `${namespace}/`;
    const low = Buffer.from(after > prefix ? after : prefix);
    const high = Buffer.concat([Buffer.from(prefix), LAST]);
    const rows = await this.#query("list", low, high, revision, limit);
    checkKept(revision, this.#known(rows[0]));
    const objects = rows.flatMap((row) => objectOf(row.body, row.revision) ?? []);
    const beyond = objects.length > 0 ? rows.length - objects.length : 0;
    const sawEnd = rows.length < limit + LOOK_AHEAD;
    return { objects, more: beyond > 0, remaining: sawEnd ? beyond : undefined };
  }

  async write(
    key: string,
    expected: number | undefined,
    object: UnknownObject | undefined,
  ): Promise<number | undefined> {
    const body = object && stringifyJson(object);
    const [row] = await this.#query("write", Buffer.from(key), expected, body);
    if (!row?.revision) return undefined;
    for (const wake of this.#wakers) wake();
    return Number(row.revision);
  }

  async watch(after: number, listener: StorageListener, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // Begun before the query, so that a write during it is not waited out.
      const { over, end } = this.#pause(signal);
      try {
        const rows = await this.#query("changes", after);
        if (signal.aborted) return;
        const head = this.#known(rows[0]);
        checkKept(after, head);
        const changes = rows.filter((row) => row.revision !== null).map(changeOf);
        const latest = Number(head.latest);
        const reached = changes.at(-1)?.revision ?? latest;
        listener(changes, reached);
        after = Math.max(after, reached);
        if (reached === latest) await over;
      } finally {
        end();
      }
    }
  }

  /** Forgets the history before a revision. Readers are refused before any of it goes. */
  async compact(revision: number): Promise<void> {
    const { compacted } = this.#known((await this.#query("expire", revision))[0]);
    while ((await this.#query("sweep", compacted)).length === SWEPT_AT_ONCE);
  }

  /** A wait for the next poll, a write by this replica or the end of the watch. */
  #pause(signal: AbortSignal): { over: Promise<void>; end: () => void } {
    let end = (): void => {};
    const over = new Promise<void>((resolve) => {
      end = () => {
        clearTimeout(timer);
        signal.removeEventListener("abort", end);
        this.#wakers.delete(end);
        resolve();
      };
      const timer = setTimeout(end, POLL_MS);
      signal.addEventListener("abort", end);
      this.#wakers.add(end);
    });
    return { over, end };
  }

  async #query<Name extends keyof Rows>(name: Name, ...values: unknown[]): Promise<Rows[Name][]> {
    await (this.#opened ??= this.#open());
    const query = { name, text: QUERIES[name], values: [this.#kind, ...values] };
    return (await this.#pool.query<Rows[Name]>(query)).rows;
  }

  async #open(): Promise<void> {
    try {
      await migrate(this.#pool);
      await this.#pool.query(QUERIES.register, [this.#kind]);
    } catch (error) {
      this.#opened = undefined;
      throw error;
    }
  }

  #known<Row>(row: Row | undefined): Row {
    if (row) return row;
    throw new Error(`The table kube_kinds has lost its row for ${this.#kind}`);
  }
}

function checkKept(revision: number, { compacted }: { compacted: string }): void {
  if (revision < Number(compacted)) throw new CompactedError(revision, Number(compacted));
}

function objectOf(body: string | null, revision: string | null): UnknownObject | undefined {
  if (body === null) return undefined;
  return atRevision(decodeJson(body) as UnknownObject, Number(revision));
}

function changeOf(row: Rows["changes"]): StorageChange {
  return {
    revision: Number(row.revision),
    key: row.key.toString(),
    before: objectOf(row.old_body, row.old_revision),
    after: objectOf(row.body, row.revision),
  };
}
