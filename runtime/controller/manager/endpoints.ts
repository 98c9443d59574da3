import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { Registry } from "prom-client";
import type { Connection } from "../../client/connection.js";
import { messageOf } from "../../util/errors.js";
import type { Logger } from "../../util/logger.js";
import type { OwnCertificate } from "../certificate/own-certificate.js";
import { type Answer, respond } from "./answer.js";
import type { ListenOptions, MetricsOptions } from "./options.js";

/** A probe's check. It fails by returning false or by throwing. */
export type Check = () => boolean | void | Promise<boolean | void>;

/** What answers each path. */
export type Routes = ReadonlyMap<string, () => Promise<Answer>>;

/** Runs checks, and answers as Kubernetes' own components do. Reasons go to the log, as anyone may ask. */
export async function probe(checks: Iterable<[string, Check]>, logger: Logger): Promise<Answer> {
  const lines = await Promise.all(
    [...checks].map(async ([name, check]) => {
      try {
        if ((await check()) !== false) return `[+]${name} ok\n`;
      } catch (err) {
        logger.warn({ check: name, err }, "A probe's check failed");
      }
      return `[-]${name} failed\n`;
    }),
  );
  const failed = lines.some((line) => line.startsWith("[-]"));
  return failed ? { status: 500, body: lines.join("") } : { status: 200, body: "ok" };
}

/** A registry's metrics in Prometheus' text format. */
async function scrape(registry: Registry): Promise<Answer> {
  return { status: 200, body: await registry.metrics(), contentType: registry.contentType };
}

/** The Manager's servers, and its certificate. Plain routes that are given the same address share a server. */
export class Endpoints {
  readonly #connection: Connection;
  readonly #closing = new AbortController();
  readonly #work: Promise<void>[] = [];
  #certificate: OwnCertificate | undefined;
  readonly #servers = new Map<string, { server: Server; routes: Routes[] }>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Keeps a certificate current until `close`. */
  keep(certificate: OwnCertificate, manager: string): void {
    const connection = this.#connection;
    const keeping = certificate.keep(connection, manager, this.#closing.signal);
    this.#certificate = certificate;
    this.#work.push(
      keeping.catch((err: unknown) => connection.logger.error({ err }, "The certificate failed")),
    );
  }

  /** Resolves with the port, once it listens. */
  async serveMetrics(options: MetricsOptions, registry: Registry): Promise<number> {
    const route = (): Promise<Answer> => scrape(registry);
    if (!options.secure) return this.serve(options, new Map([["/metrics", route]]));
    const { serveSecurely } = await import("./secure-metrics.js");
    const parts = { connection: this.#connection, certificate: this.#certificate, route };
    const { port, closed } = await serveSecurely(options, parts, this.#closing.signal);
    this.#work.push(closed);
    return port;
  }

  /** Resolves with the port, once it listens. */
  async serve({ port, host }: ListenOptions, routes: Routes): Promise<number> {
    const address = `${host ?? ""}:${port}`;
    let entry = this.#servers.get(address);
    if (!entry) {
      const { createServer } = process.getBuiltinModule("node:http");
      const all: Routes[] = [];
      const server = createServer(({ url = "" }, response) => {
        const path = url.replace(/\?.*/s, "");
        const route = all.find((each) => each.has(path))?.get(path);
        void respond(route, response, this.#connection.logger);
      });
      await once(server.listen({ port, host }), "listening").catch((cause: unknown) => {
        const paths = [...routes.keys()].join(" and ");
        throw new Error(`Cannot serve ${paths}: ${messageOf(cause)}`, { cause });
      });
      this.#servers.set(address, (entry = { server, routes: all }));
    }
    entry.routes.push(routes);
    return (entry.server.address() as AddressInfo).port;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all(this.#work);
    for (const { server } of this.#servers.values()) {
      const closed = once(server, "close");
      server.close();
      server.closeAllConnections();
      await closed;
    }
  }
}
