import { randomBytes } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { type Program, Sandbox } from "../../runtime/testing/envtest/sandbox.js";
import { sleep } from "../../runtime/util/signals.js";

const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
const weed = [join(cache, "kubeloom/seaweedfs/bin"), ...(process.env.PATH ?? "").split(delimiter)]
  .map((folder) => join(folder, "weed"))
  .find((path) => existsSync(path));

/** Why there is no SeaweedFS on this machine, if there is none. */
export const noSeaweedFs: string | undefined = weed
  ? undefined
  : "There is no weed in the cache or on the PATH. Install conda-forge's seaweedfs, as .ci/run does.";

/** An S3 server on loopback. */
export interface SeaweedFs {
  readonly endpoint: string;
  readonly keys: { readonly accessKeyId: string; readonly secretAccessKey: string };
  /** A folder with a file for each of the keys. */
  readonly credentials: string;
  /** Ends it with SIGKILL. */
  kill(): Promise<void>;
  /** Starts it again, on the same ports and with its data. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

/** Starts a server that calls nothing outside, and that deletes a bucket with all that is in it. */
export async function startSeaweedFs(): Promise<SeaweedFs> {
  const sandbox = new Sandbox();
  const { folder } = sandbox;
  const [accessKey, secretKey] = [randomBytes(10).toString("hex"), randomBytes(20).toString("hex")];
  sandbox.write("accessKeyId", `${accessKey}\n`);
  sandbox.write("secretAccessKey", `${secretKey}\n`);
  const identity = { name: "test", credentials: [{ accessKey, secretKey }], actions: ["Admin"] };

  const free = new Set<number>();
  while (free.size < 8) free.add(await freePort());
  const ports = [...free];
  const parts = ["s3", "master", "volume", "filer"].map((name, index) => ({
    name,
    http: ports[index],
    grpc: ports[index + 4],
  }));
  const flags = [
    // By default it binds to the machine's own address, and puts its data and sockets in /tmp.
    "ip=127.0.0.1",
    "ip.bind=127.0.0.1",
    ...parts.flatMap(({ name, http, grpc }) => [
      `${name}.port=${http}`,
      `${name}.port.grpc=${grpc}`,
    ]),
    `dir=${folder}`,
    `filer.localSocket=${folder}/filer.sock`,
    `s3.localSocket=${folder}/s3.sock`,
    "master.telemetry=false",
    "master.telemetry.url=",
    "s3.port.iceberg=0",
    "s3.iam=false",
    "s3",
    `s3.config=${sandbox.write("s3.json", JSON.stringify({ identities: [identity] }))}`,
    "s3.allowDeleteBucketNotEmpty=true",
    "master.volumeSizeLimitMB=8",
    "volume.max=100",
    "volume.minFreeSpace=0",
  ].map((flag) => `-${flag}`);
  const endpoint = `http://127.0.0.1:${ports[0]}`;

  let server: Program;
  async function serve(): Promise<void> {
    // It reads settings from its variables, its working folder and the home folder.
    server = sandbox.run(weed ?? "", ["server", ...flags], { HOME: folder }, { cwd: folder });
    for (const deadline = Date.now() + 90_000; ; await sleep(100)) {
      const answer = await fetch(`${endpoint}/healthz`).catch(() => undefined);
      if (answer?.ok) return;
      if (server.outcome || Date.now() > deadline)
        throw server.failure(server.outcome ?? "cannot be reached");
    }
  }

  async function stop(): Promise<void> {
    await sandbox.close();
    // No flag moves these sockets.
    for (const { name, grpc } of parts)
      rmSync(`/tmp/seaweedfs-${name}-grpc-${grpc}.sock`, { force: true });
  }

  try {
    await serve();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    endpoint,
    keys: { accessKeyId: accessKey, secretAccessKey: secretKey },
    credentials: folder,
    kill: () => server.kill(),
    restart: () => server.kill().then(serve),
    stop,
  };
}
