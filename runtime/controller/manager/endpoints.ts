import { once } from "node:events";
import type { Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Registry } from "prom-client";
import { messageOf } from "../../util/errors.js";
import type { Logger } from "../../util/logger.js";
import type { ListenOptions } from "./options.js";

/** A probe's check. It fails by returning false or by throwing. */
export type Check = () => boolean | void | Promise<boolean | void>;

interface Answer {
  readonly status: number;
  readonly body: string;
  readonly contentType?: string;
}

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
export async function scrape(registry: Registry): Promise<Answer> {
  return { status: 200, body: await registry.metrics(), contentType: registry.contentType };
}

/** The Manager's plain HTTP servers. Routes that are given the same address share one. */
export class Endpoints {
  readonly #logger: Logger;
  readonly #servers = new Map<string, { server: Server; routes: Routes[] }>();

  constructor(logger: Logger) {
    this.#logger = logger;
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
        void this.#answer(all.find((each) => each.has(path))?.get(path), response);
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
    for (const { server } of this.#servers.values()) {
      const closed = once(server, "close");
      server.close();
      server.closeAllConnections();
      await closed;
    }
  }

  async #answer(
    route: (() => Promise<Answer>) | undefined,
    response: ServerResponse,
  ): Promise<void> {
    const answer: Answer = (await route?.().catch((err: unknown) => {
      this.#logger.error({ err }, "An endpoint failed");
      return { status: 500, body: "failed" };
    })) ?? { status: 404, body: "not found" };
    const { status, body, contentType = "text/plain; charset=utf-8" } = answer;
    response.writeHead(status, { "content-type": contentType }).end(body);
  }
}
