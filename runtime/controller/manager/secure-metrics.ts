import type { IncomingMessage } from "node:http";
import type { Connection } from "../../client/connection.js";
import { CertificateFiles, type CertificateSource } from "../../serving/certificates.js";
import { Gate } from "../../serving/gate.js";
import { Listener } from "../../serving/listener.js";
import { Refusal } from "../../serving/refusal.js";
import { messageOf } from "../../util/errors.js";
import { type Answer, respond } from "./answer.js";
import type { MetricsOptions } from "./options.js";

const PATH = "/metrics";

/**
 * Serves metrics over TLS, to callers whom the cluster lets `get` their path, until `signal` aborts.
 * It opens without waiting for an own certificate, so that the lack of one holds up no controller.
 */
export async function serveSecurely(
  { port, host, certDir }: MetricsOptions,
  parts: {
    connection: Connection;
    certificate: CertificateSource | undefined;
    route: () => Promise<Answer>;
  },
  signal: AbortSignal,
): Promise<{ port: number; closed: Promise<void> }> {
  const { connection, route } = parts;
  const { logger } = connection;
  const gate = new Gate(connection);

  async function answer({ url = "", headers }: IncomingMessage): Promise<Answer> {
    if (url.replace(/\?.*/s, "") !== PATH) return { status: 404, body: "not found" };
    try {
      const user = await gate.authenticate(headers.authorization);
      if (!user) return { status: 401, body: "Unauthorized" };
      if (await gate.allows(user, { verb: "get", path: PATH })) return await route();
      return { status: 403, body: `${user.username} may not get ${PATH}` };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.cause) logger.error({ err: error.cause }, error.message);
      return { status: error.code, body: error.message };
    }
  }

  const files = certDir ? new CertificateFiles("metrics server", certDir, undefined) : undefined;
  const listener = new Listener(
    (await files?.read()) ?? { cert: "", key: "" },
    (request, response) => void respond(() => answer(request), response, logger),
  );
  const opened = await listener.listen(port, host, logger).catch((cause: unknown) => {
    throw new Error(`Cannot serve ${PATH}: ${messageOf(cause)}`, { cause });
  });
  const source = (files ?? parts.certificate) as CertificateSource;
  const closed = source
    .follow((credentials) => listener.use(credentials), logger, signal)
    .then(() => {
      listener.dropConnections();
      return listener.close();
    });
  return { port: opened, closed };
}
