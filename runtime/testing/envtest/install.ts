import { createHash } from "node:crypto";
import { createWriteStream, existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { load } from "js-yaml";
import { extract } from "tar";
import { webRequest } from "../../transport/network/web-request.js";
import { messageOf } from "../../util/errors.js";
import { Sandbox } from "./sandbox.js";

/** controller-tools' `envtest-releases.yaml`: archives by version and file name. */
interface ReleaseIndex {
  releases?: Record<string, Record<string, { hash: string; selfLink: string }>>;
}

const GO_NAMES: Record<string, string> = { win32: "windows", x64: "amd64", ppc64: "ppc64le" };
const INDEX_TIMEOUT_MS = 30_000;
const ARCHIVE_TIMEOUT_MS = 600_000;

async function get(url: string, timeoutMs: number): Promise<Readable> {
  try {
    const { ok, status, body } = await webRequest(url, { signal: AbortSignal.timeout(timeoutMs) });
    if (ok) return body;
    body.destroy();
    throw new Error(`HTTP ${status}`);
  } catch (error) {
    // A mirror's address may hold credentials.
    const { origin = "", pathname = "" } = URL.parse(url) ?? {};
    throw new Error(`GET ${origin}${pathname}: ${messageOf(error)}`);
  }
}

/** Downloads this platform's envtest release, and returns the folder of its programs. */
export async function installFromReleases(
  { folder }: Sandbox,
  version: string,
  indexUrl: string,
): Promise<string> {
  const platform = [process.platform, process.arch].map((name) => GO_NAMES[name] ?? name);
  const name = `envtest-v${version}-${platform.join("-")}.tar.gz`;
  const index = load(await text(await get(indexUrl, INDEX_TIMEOUT_MS))) as ReleaseIndex | null;
  const release = index?.releases?.[`v${version}`]?.[name];
  if (!release) throw new Error(`the index does not list ${name}`);

  const file = join(folder, name);
  const hash = createHash("sha512");
  const body = await get(release.selfLink, ARCHIVE_TIMEOUT_MS);
  await pipeline(async function* () {
    for await (const chunk of body as AsyncIterable<Buffer>) {
      hash.update(chunk);
      yield chunk;
    }
  }, createWriteStream(file));
  if (hash.digest("hex") !== release.hash) {
    throw new Error(`${name} does not have the SHA-512 checksum that the index gives`);
  }

  // The programs are in controller-tools/envtest/.
  const cwd = join(folder, "bin");
  await mkdir(cwd);
  await extract({ file, cwd, strip: 2, preserveOwner: false, strict: true });
  return cwd;
}

/** Installs conda-forge's builds, and returns the folder of their programs. */
export async function installFromConda(
  sandbox: Sandbox,
  version: string,
  micromamba: string,
): Promise<string> {
  const prefix = join(sandbox.folder, "env");
  const program = sandbox.run(micromamba, [
    ..."create --yes --quiet --override-channels --channel conda-forge".split(" "),
    // The downloaded archives then go with the sandbox, and no two installs share a lock.
    `--root-prefix=${join(sandbox.folder, "root")}`,
    `--prefix=${prefix}`,
    `kubernetes-server=${version}`,
    `kubernetes-client=${version}`,
    "etcd",
  ]);
  await program.ended;
  if (!program.succeeded) throw program.failure(program.outcome ?? "failed");
  return join(prefix, "bin");
}

/** Makes the folder that `install` returns into `target` at once, so that nobody sees half of it. */
export async function fill(
  target: string,
  install: (sandbox: Sandbox) => Promise<string>,
): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  const sandbox = new Sandbox(dirname(target));
  try {
    await rename(await install(sandbox), target);
  } catch (error) {
    // Another process may have got there first.
    if (!existsSync(target)) throw error;
  } finally {
    await sandbox.close();
  }
}
