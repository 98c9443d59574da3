import type { Logger } from "kubeloom";
import pg from "pg";

/** Connections to the database at `url`, on which nothing waits for ever. It connects when first used. */
export function openPool(url: string, logger: Logger): pg.Pool {
  const pool = new pg.Pool({
    connectionString: url,
    connectionTimeoutMillis: 10_000,
    statement_timeout: 30_000,
    // For a server that has gone without a word.
    query_timeout: 35_000,
    allowExitOnIdle: true,
  });
  // The pool drops the connection itself. The driver's error holds the client, and so the password.
  pool.on("error", ({ message }) => logger.warn({ reason: message }, "Lost a database connection"));
  return pool;
}
