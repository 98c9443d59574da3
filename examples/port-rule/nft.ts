import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** What the controller needs of nftables. */
export interface Nft {
  /** A table as JSON. It rejects if there is none. */
  list(table: { family: string; name: string }): Promise<string>;
  /** Runs commands as one transaction: all of them take effect at once, or none does. */
  commit(commands: object[]): Promise<void>;
}

/** How nft is run. */
export interface NftOptions {
  readonly program?: string;
  readonly timeoutMs?: number;
  /** Kills a run. A transaction is never left half done. */
  readonly signal?: AbortSignal;
}

/** Drives the `nft` program through its JSON interface, with no shell. */
export function nftProgram({ program = "nft", timeoutMs = 30_000, signal }: NftOptions): Nft {
  const limits = { timeout: timeoutMs, killSignal: "SIGKILL", maxBuffer: 64 << 20 } as const;
  const run = (...args: string[]): Promise<string> =>
    new Promise((resolve, reject) => {
      execFile(program, ["--json", ...args], { ...limits, signal }, (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const reason = error.killed ? `no answer in ${timeoutMs} ms` : stderr || error.message;
        reject(new Error(`nft failed: ${reason.trim().slice(0, 1000)}`));
      });
    });
  return {
    list: ({ family, name }) => run("list", "table", family, name),
    async commit(commands) {
      // nft opens /dev/stdin by name, which fails on the socket that Node gives a child.
      const folder = await mkdtemp(join(tmpdir(), "port-rule-"));
      try {
        const file = join(folder, "commands.json");
        await writeFile(file, JSON.stringify({ nftables: commands }));
        await run("--file", file);
      } finally {
        await rm(folder, { recursive: true });
      }
    },
  };
}
