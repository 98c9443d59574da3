import { randomUUID } from "node:crypto";
import { chownSync, existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import pg from "pg";
import { globSync } from "tinyglobby";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { type Program, Sandbox } from "../../runtime/testing/envtest/sandbox.js";
import { sleep } from "../../runtime/util/signals.js";

const folders = [
  // Debian keeps the server off the path.
  ...globSync("*/bin", { cwd: "/usr/lib/postgresql", onlyDirectories: true, absolute: true }),
  ...(process.env.PATH ?? "").split(delimiter),
];
const programs = folders.find((folder) => existsSync(join(folder, "initdb")));

/** PostgreSQL refuses to run as root. */
const NOBODY = 65534;

/** Why there is no PostgreSQL on this machine, if there is none. */
export const noPostgres: string | undefined = programs
  ? undefined
  : "There is no initdb under /usr/lib/postgresql or on the PATH. Install postgresql.";

/** A PostgreSQL server on loopback. */
export interface Postgres extends AsyncDisposable {
  /** Makes an empty database, and gives its URL. */
  newDatabase(): Promise<string>;
  /** Ends the server with no checkpoint, as a crash does, and starts it again. */
  crash(): Promise<void>;
  stop(): Promise<void>;
}

/** Starts a server that outlasts its own crash, but not the machine's. */
export async function startPostgres(): Promise<Postgres> {
  const sandbox = new Sandbox();
  const isRoot = process.geteuid?.() === 0;
  const [data, port, password] = [join(sandbox.folder, "data"), await freePort(), randomUUID()];
  const urlOf = (database: string): string =>
    `postgres://test:${password}@127.0.0.1:${port}/${database}`;
  const user = isRoot
    ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"]
    : [];
  const run = (name: string, ...args: string[]): Program => {
    const [file = "", ...rest] = [...user, join(programs ?? "", name), ...args];
    return sandbox.run(file, rest);
  };

  async function administer(statement: string): Promise<void> {
    const client = new pg.Client(urlOf("postgres"));
    await client.connect();
    await client.query(statement).finally(() => client.end());
  }

  async function serve(): Promise<Program> {
    const settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"];
    const flags = [`port=${port}`, ...settings].map((setting) => `--${setting}`);
    const program = run("postgres", "-D", data, ...flags);
    for (const deadline = Date.now() + 60_000; ; await sleep(50)) {
      const failure = await administer("SELECT").catch((error: Error) => error);
      if (!failure) return program;
      if (program.outcome || Date.now() > deadline)
        throw program.failure(program.outcome ?? `cannot be reached (${failure.message})`);
    }
  }

  let server: Program;
  try {
    const secret = sandbox.write("password", password);
    for (const path of isRoot ? [sandbox.folder, secret] : []) chownSync(path, NOBODY, NOBODY);
    const access = ["--username=test", "--auth=scram-sha-256", `--pwfile=${secret}`];
    const setUp = run("initdb", data, "--no-sync", "--encoding=UTF8", "--locale=C", ...access);
    await setUp.ended;
    if (!setUp.succeeded) throw setUp.failure("failed");
    server = await serve();
  } catch (error) {
    await sandbox.close();
    throw error;
  }

  let databases = 0;
  // After SIGKILL its shared memory would stay behind.
  const stop = (): Promise<void> => server.kill("SIGQUIT").then(() => sandbox.close());
  return {
    async newDatabase() {
      const name = `test_${++databases}`;
      await administer(`CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async crash() {
      await server.kill("SIGQUIT");
      server = await serve();
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
