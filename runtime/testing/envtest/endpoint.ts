import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Connection } from "../../client/connection.js";
import type { Runnable } from "../../controller/runnable.js";
import type { CertificateAuthority } from "./certificates.js";
import { freePort } from "./ports.js";

/** Where a control plane calls a server of yours. */
export interface Endpoint {
  readonly host: string;
  readonly port: number;
  /** Holds `tls.crt` and `tls.key`, from the plane's `ca`. */
  readonly certDir: string;
}

/** What such a server needs of a control plane. */
export interface Plane {
  readonly connection: Connection;
  readonly ca: CertificateAuthority;
  apply(...objects: object[]): Promise<unknown>;
}

/** Finds a loopback port, and writes a certificate for it and for any further names. */
export async function openEndpoint(
  ca: CertificateAuthority,
  certDir: string,
  ...names: string[]
): Promise<Endpoint> {
  const { cert, key } = await ca.issueServer(["localhost", "127.0.0.1", "::1", ...names]);
  await mkdir(certDir, { recursive: true });
  await writeFile(join(certDir, "tls.crt"), cert);
  await writeFile(join(certDir, "tls.key"), key, { mode: 0o600 });
  return { host: "127.0.0.1", port: await freePort(), certDir };
}

/** Runs a server, and resolves once it listens. */
export async function runServer(
  server: Runnable & { listening(): Promise<number> },
  { connection }: Plane,
): Promise<{ stop(): Promise<void> }> {
  const stopping = new AbortController();
  const context = { connection, logger: connection.logger, registry: undefined };
  const running = server.run(stopping.signal, context);
  await Promise.race([running, server.listening()]);
  return {
    async stop() {
      stopping.abort();
      await running;
    },
  };
}
