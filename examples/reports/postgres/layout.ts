import type { Pool } from "pg";

/** Step N turns layout N into layout N + 1. Add to the end, and never edit a released step. */
const STEPS: readonly string[] = [
  `
  CREATE TABLE kube_kinds (
    kind text PRIMARY KEY,
    revision bigint NOT NULL DEFAULT 1,
    compacted bigint NOT NULL DEFAULT 1
  );

  -- A row is an object from the write at "revision" until the one at "replaced".
  -- Keys are bytes, so that no collation orders them. jsonb would refuse a NUL and reorder fields.
  CREATE TABLE kube_versions (
    kind text NOT NULL,
    key bytea NOT NULL,
    revision bigint NOT NULL,
    replaced bigint,
    body text NOT NULL,
    PRIMARY KEY (kind, key, revision)
  );
  CREATE UNIQUE INDEX ON kube_versions (kind, key) WHERE replaced IS NULL;
  CREATE UNIQUE INDEX ON kube_versions (revision, kind);
  CREATE UNIQUE INDEX ON kube_versions (replaced, kind) WHERE replaced IS NOT NULL;

  -- The kind's row stays locked until the commit, so writes become visible in the order of their
  -- revisions, which a sequence does not promise. As it is one call, no stalled replica holds the lock.
  CREATE FUNCTION kube_write(of_kind text, at_key bytea, expected bigint, new_body text)
  RETURNS bigint LANGUAGE plpgsql AS $$
  DECLARE
    written bigint;
    present bigint;
  BEGIN
    SELECT revision + 1 INTO STRICT written FROM kube_kinds WHERE kind = of_kind FOR UPDATE;
    SELECT revision INTO present FROM kube_versions
      WHERE kind = of_kind AND key = at_key AND replaced IS NULL;
    IF present IS DISTINCT FROM expected THEN
      RETURN NULL;
    END IF;
    UPDATE kube_kinds SET revision = written WHERE kind = of_kind;
    UPDATE kube_versions SET replaced = written WHERE revision = present AND kind = of_kind;
    IF new_body IS NOT NULL THEN
      INSERT INTO kube_versions VALUES (of_kind, at_key, written, NULL, new_body);
    END IF;
    RETURN written;
  END $$;
  `,
];

/** Brings the tables to the latest layout, in one transaction. Replicas may call it at the same time. */
export async function migrate(pool: Pool): Promise<void> {
  const client = await pool.connect();
  // A lost connection also fails the query, and an event that nobody hears would end the process.
  client.on("error", () => {});
  try {
    await client.query(`
      BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL idle_in_transaction_session_timeout = '10s';
      SELECT pg_advisory_xact_lock(hashtext('kube_layout'));
      CREATE TABLE IF NOT EXISTS kube_layout (version integer PRIMARY KEY)`);
    const { rows } = await client.query<{ version: number | null }>(
      "SELECT max(version) AS version FROM kube_layout",
    );
    const found = rows[0]?.version ?? 0;
    if (found > STEPS.length)
      throw new Error(
        `The database has layout ${found}, and this release knows layouts up to ${STEPS.length}`,
      );
    for (const [offset, step] of STEPS.slice(found).entries()) {
      await client.query(step);
      await client.query("INSERT INTO kube_layout VALUES ($1)", [found + offset + 1]);
    }
    await client.query("COMMIT");
  } finally {
    // Closing the connection rolls back what was not committed.
    client.release(true);
  }
}
