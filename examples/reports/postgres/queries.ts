// $1 is always the kind. Each read is one statement, so `compacted` is true of the rows beside it.

/** One answer stops taking bodies at this size. */
const ANSWER_BYTES = 4 * 2 ** 20;
const CHANGES_AT_ONCE = 500;

/** How far past a page a list counts. Counting to the end would make each page as slow as the table is long. */
export const LOOK_AHEAD = 100;

/** How many old versions one statement deletes, so that none runs long. */
export const SWEPT_AT_ONCE = 1000;

/** The statements of `PostgresStorage`. */
export const QUERIES = {
  register: "INSERT INTO kube_kinds (kind) VALUES ($1) ON CONFLICT DO NOTHING",

  revision: "SELECT revision FROM kube_kinds WHERE kind = $1",

  get: "SELECT revision, body FROM kube_versions WHERE kind = $1 AND key = $2 AND replaced IS NULL",

  write: "SELECT kube_write($1, $2, $3, $4) AS revision",

  // The keys between $2 and $3 at revision $4. Rows after the $5 wanted have no body.
  // "+ 0" keeps the planner, while a new table has no statistics, from sorting all rows for each page.
  list: `
    SELECT compacted, page.revision,
      CASE WHEN place <= $5 AND earlier_bytes < ${ANSWER_BYTES} THEN body END AS body
    FROM kube_kinds LEFT JOIN (
      SELECT revision, body, row_number() OVER by_key AS place,
        sum(octet_length(body)) OVER by_key - octet_length(body) AS earlier_bytes
      FROM (
        SELECT key, revision, body FROM kube_versions
        WHERE kind = $1 AND key > $2 AND key < $3
          AND revision + 0 <= $4 AND coalesce(replaced > $4, true)
        ORDER BY key LIMIT $5::integer + ${LOOK_AHEAD}
      ) AS found
      WINDOW by_key AS (ORDER BY key ROWS UNBOUNDED PRECEDING)
    ) AS page ON true
    WHERE kind = $1 ORDER BY place`,

  // The next writes after revision $2. Each began one row, or ended one, or both.
  changes: `
    SELECT compacted, kube_kinds.revision AS latest, batch.* FROM kube_kinds LEFT JOIN (
      SELECT coalesce(made.revision, ended.replaced) AS revision, coalesce(made.key, ended.key) AS key,
        ended.revision AS old_revision, ended.body AS old_body, made.body,
        sum(coalesce(octet_length(made.body), 0) + coalesce(octet_length(ended.body), 0)) OVER (
          ORDER BY coalesce(made.revision, ended.replaced)
          ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS earlier_bytes
      FROM (
        SELECT * FROM kube_versions
        WHERE kind = $1 AND revision > $2 AND revision <= $2 + ${CHANGES_AT_ONCE}
      ) AS made FULL JOIN (
        SELECT * FROM kube_versions
        WHERE kind = $1 AND replaced > $2 AND replaced <= $2 + ${CHANGES_AT_ONCE}
      ) AS ended ON ended.replaced = made.revision
    ) AS batch ON coalesce(earlier_bytes, 0) < ${ANSWER_BYTES}
    WHERE kind = $1 ORDER BY batch.revision`,

  expire: `
    UPDATE kube_kinds SET compacted = greatest(compacted, least($2, revision))
    WHERE kind = $1 RETURNING compacted`,

  sweep: `
    DELETE FROM kube_versions WHERE ctid = ANY (ARRAY (
      SELECT ctid FROM kube_versions WHERE kind = $1 AND replaced <= $2
      LIMIT ${SWEPT_AT_ONCE} FOR UPDATE SKIP LOCKED
    )) RETURNING revision`,
} as const;

/** What each statement gives. The driver gives a bigint as text. */
export interface Rows {
  register: never;
  revision: { revision: string };
  get: { revision: string; body: string };
  write: { revision: string | null };
  list: { compacted: string; revision: string | null; body: string | null };
  changes: {
    compacted: string;
    latest: string;
    revision: string | null;
    key: Buffer;
    old_revision: string | null;
    old_body: string | null;
    body: string | null;
  };
  expire: { compacted: string };
  sweep: { revision: string };
}
