import { withConnection } from "../sources/connection.js";
import { migrate, type Tally } from "../upgrade/migrate/migrate.js";
import type { MigrateFlags } from "./upgrade.js";

const REPORT_EVERY_MS = 2000;

/** Runs `kubeloom migrate`. */
export async function runMigrate(name: string, flags: MigrateFlags): Promise<void> {
  const { version, rewritten, deleted } = await withConnection(flags, process.cwd(), (connection) =>
    migrate(connection, name, {
      allowLoss: flags.allowLoss,
      onProgress: progressOf(`${name} on ${connection.host}`),
    }),
  );
  const gone = deleted > 0 ? `, ${deleted} deleted meanwhile` : "";
  console.log(`${name} is now stored only at ${version} (${rewritten} rewritten${gone})`);
}

/** Prints whole lines, since this often runs as a Job and is read in a log. */
function progressOf(subject: string): (tally: Tally) => void {
  let reportedAt = 0;
  return ({ version, rewritten, deleted, refused }) => {
    if (rewritten + deleted + refused === 0) console.error(`Rewriting ${subject} at ${version}`);
    else if (performance.now() - reportedAt < REPORT_EVERY_MS) return;
    else console.error(`${rewritten} rewritten${refused > 0 ? `, ${refused} refused` : ""}`);
    reportedAt = performance.now();
  };
}
