import type { ServerResponse } from "node:http";
import type { Logger } from "../../util/logger.js";

/** What an endpoint sends. */
export interface Answer {
  readonly status: number;
  readonly body: string;
  readonly contentType?: string;
}

/** Sends what a route answers. It never rejects. */
export async function respond(
  route: (() => Promise<Answer>) | undefined,
  response: ServerResponse,
  logger: Logger,
): Promise<void> {
  const answer: Answer = (await route?.().catch((err: unknown) => {
    logger.error({ err }, "An endpoint failed");
    return { status: 500, body: "failed" };
  })) ?? { status: 404, body: "not found" };
  const { status, body, contentType = "text/plain; charset=utf-8" } = answer;
  response.writeHead(status, { "content-type": contentType }).end(body);
}
